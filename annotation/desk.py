"""One person working through one collection's queue. Each step is one transaction, and needs no model."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from sqlalchemy import bindparam, delete, func, select
from sqlalchemy.orm import Session

from annotation import leases, settling, suggestions
from annotation.collection import Progress, find, progress
from annotation.review import stored_pair
from recover import InputError
from recover.pairs import MAX_PROMPT_CHARACTERS, check_note, check_prompt
from storage.database import Database
from storage.tables import APPROVED, FLAG, PENDING, VOTE, Answer, Collection, Pair, Task, now

ANSWERED, SKIPPED = "answered", "skipped"
SAVED = {
    APPROVED: "Saved.",
    VOTE: "Saved as your answer. The pair is settled once everyone has given theirs.",
    PENDING: "Saved for review: the pair has another label.",
}
# A draft may be too long to save, and is still worth keeping.
_LONGEST_DRAFT = 10 * MAX_PROMPT_CHARACTERS
_LOOKED_BACK = 50

_MINE = select(Task).filter_by(person=bindparam("person"), collection_id=bindparam("collection"))
_UNFINISHED = _MINE.where(Task.done_at.is_(None))
_ON_SCREEN = select(Task).filter_by(on_screen=True)
_BY_KEY = select(Task).join(Pair).where(Pair.key == bindparam("key"), Task.person == bindparam("person"))


@dataclass(frozen=True)
class Screen:
    collection: Collection
    notice: str = ""
    pair: Pair | None = None
    """None when the queue holds nothing for this person."""
    draft: str = ""
    candidates: list[dict[str, Any]] | None = None
    """None while they are being computed."""
    blind: bool = False
    outcome: str | None = None
    """What this person did with the pair before."""


def is_blind(collection: Collection, key: str) -> bool:
    return int(key[:8], 16) % 100 < collection.blind_percent


class Desk:
    def __init__(self, database: Database, person: str, collection: str) -> None:
        self._database, self._person, self._name = database, person, collection

    @contextmanager
    def _step(self, lasting: bool = True) -> Iterator["_Step"]:
        with self._database.write(lasting) as session:
            yield _Step(session, self._person, find(session, self._name))

    def resume(self) -> Screen:
        """The pair that was on this person's screen, with its draft, or else the next."""
        with self._step(lasting=False) as step:
            task = step.current
            if task and (step.reclaim(task) or task.outcome in (ANSWERED, FLAG)):
                return step.show(task)
            lost = task and task.draft
            return step.next(f"Your last pair went to someone else. Your draft was: {lost}" if lost else "")

    def save(self, key: str, prompt: str) -> Screen:
        check_prompt(prompt)
        with self._step() as step:
            task = step.task(key)
            blind = is_blind(step.collection, step.session.get_one(Pair, task.pair_id).key) and not task.shown
            shown = settling.Shown(task.shown.get("candidates", []), task.shown.get("model_version"), blind)
            status = settling.submit(step.session, task.pair_id, prompt.strip(), self._person, shown)
            return step.finish(task, ANSWERED, prompt.strip(), SAVED[status])

    def open_to_suggestions(self) -> list[str]:
        """The keys of the pairs that this person may answer from outside the queue, beside a suggestion."""
        with self._database.read() as session:
            return _Step(session, self._person, find(session, self._name)).open_to_suggestions()

    def save_many(self, keys: Sequence[str], prompt: str, shown: settling.Shown) -> list[str]:
        """One answer for those of these pairs that are still open to it. Return their keys."""
        check_prompt(prompt)
        with self._step() as step:
            free = set(step.open_to_suggestions()) & set(keys)
            for pair_id in step.session.scalars(select(Pair.id).where(Pair.key.in_(free))).all():
                settling.submit(step.session, pair_id, prompt.strip(), self._person, shown)
                step.close(step.task_for(pair_id), ANSWERED, prompt.strip())
        return [key for key in keys if key in free]

    def undo_many(self, keys: Sequence[str]) -> None:
        with self._step() as step:
            for task in step.session.scalars(_MINE.join(Pair).where(Pair.key.in_(keys)), step.mine).all():
                step.withdraw(task)
                step.session.delete(task)

    def skip(self, key: str, draft: str = "") -> Screen:
        """Leave the pair to others. On a pair that the person went back to, this only goes on."""
        check_note("The prompt", draft, _LONGEST_DRAFT)
        with self._step() as step:
            task = step.task(key)
            if task.outcome in (ANSWERED, FLAG):
                return step.next("Left as it was.")
            return step.finish(task, SKIPPED, draft, "Skipped.")

    def flag(self, key: str, note: str) -> Screen:
        check_note("The note", note, MAX_PROMPT_CHARACTERS)
        with self._step() as step:
            task = step.task(key)
            step.withdraw(task)
            settling.flag(step.session, task.pair_id, note.strip(), self._person)
            return step.finish(task, FLAG, note, "Flagged for review.")

    def back(self) -> Screen:
        """Look at the pair before, changing nothing."""
        with self._step() as step:
            for task in step.done_before(step.current):
                if task.outcome != SKIPPED or step.reclaim(task):
                    # An edit that was left unsaved must not pass for the answer.
                    task.draft = own[-1].prompt if (own := step.own_answers(task)) else task.draft
                    return step.show(task)
            return step.stay("There is no earlier pair.")

    def undo(self) -> Screen:
        """Take back the last save, skip or flag, or the one on the screen, and reopen its pair."""
        with self._step() as step:
            task = step.current if step.current and step.current.outcome else next(step.done_before(None), None)
            if not task:
                return step.stay("There is nothing to undo.")
            step.withdraw(task)
            task.outcome = task.done_at = None
            if step.reclaim(task):
                return step.show(task, "Undone.")
            return step.next("Undone. That pair is settled, or with someone else.")

    def bring_back_skipped(self) -> Screen:
        with self._step() as step:
            for task in step.session.scalars(_MINE.filter_by(outcome=SKIPPED), step.mine):
                task.outcome = task.done_at = None
            return step.next()

    def keep_draft(self, key: str, draft: str) -> bool:
        """Typing also renews the lease. Return False if the pair has gone to someone else."""
        check_note("The prompt", draft, _LONGEST_DRAFT)
        with self._step() as step:
            task = step.task(key)
            # A draft that was still on its way must not change a finished task.
            if task.on_screen or not task.outcome:
                task.draft = draft
            return not task.on_screen or task.outcome in (ANSWERED, FLAG) or step.reclaim(task)

    def candidates(self, key: str) -> list[dict[str, Any]] | None:
        """Pages ask this often, so it writes only when they have changed."""
        with self._database.read() as session:
            step = _Step(session, self._person, find(session, self._name))
            task = step.task(key)
            if step.to_show(task) == task.shown:
                return task.shown.get("candidates")
        with self._step(lasting=False) as step:
            task = step.task(key)
            task.shown = step.to_show(task)
            return task.shown.get("candidates")

    def standing(self) -> tuple[Progress, int, int]:
        """The collection's progress, and how many pairs this person has answered and skipped."""
        with self._database.read() as session:
            collection = find(session, self._name)
            query = select(Task.outcome, func.count()).filter_by(person=self._person, collection_id=collection.id)
            own = dict(session.execute(query.group_by(Task.outcome)).all())
            return progress(session, collection), own.get(ANSWERED, 0), own.get(SKIPPED, 0)


class _Step:
    def __init__(self, session: Session, person: str, collection: Collection) -> None:
        self.session, self.person, self.collection = session, person, collection
        self.mine = {"person": person, "collection": collection.id}

    @property
    def current(self) -> Task | None:
        tasks = self.session.scalars(_ON_SCREEN)
        return next(
            (one for one in tasks if (one.person, one.collection_id) == (self.person, self.collection.id)), None
        )

    def task(self, key: str) -> Task:
        if not (task := self.session.scalar(_BY_KEY, {"key": key, "person": self.person})):
            stored_pair(self.session, key)
            raise InputError("This pair is not yours any more. Reload the page for your next one.")
        return task

    def reclaim(self, task: Task) -> bool:
        return task.outcome in (None, SKIPPED) and leases.take(self.session, task)

    def done_before(self, task: Task | None) -> Iterator[Task]:
        earlier = Task.done_at < task.done_at if task and task.done_at else Task.done_at.is_not(None)
        query = _MINE.where(earlier).order_by(Task.done_at.desc()).limit(_LOOKED_BACK)
        return iter(self.session.scalars(query, self.mine).all())

    def own_answers(self, task: Task) -> list[Answer]:
        return settling.own_among(settling.live_answers(self.session, task.pair_id), self.person)

    def withdraw(self, task: Task) -> None:
        if task.outcome in (ANSWERED, FLAG):
            settling.withdraw(self.session, Answer.id.in_([one.id for one in self.own_answers(task)]), self.person)

    def open_to_suggestions(self) -> list[str]:
        drafts = self.session.scalars(_UNFINISHED.where(Task.draft != ""), self.mine)
        begun = {self.session.get_one(Pair, task.pair_id).key for task in drafts.all()}
        free = leases.free_keys(self.session, self.collection, self.person)
        return [key for key in free if key not in begun and not is_blind(self.collection, key)]

    def task_for(self, pair_id: int) -> Task:
        # The person may have begun this pair in another collection.
        fresh = Task(pair_id=pair_id, person=self.person, draft="", shown={})
        task = self.session.get(Task, (pair_id, self.person)) or fresh
        task.collection_id = self.collection.id
        return task

    def close(self, task: Task, outcome: str, draft: str) -> None:
        task.outcome, task.done_at, task.draft, task.leased_until = outcome, now(), draft, None
        self.session.add(task)

    def finish(self, task: Task, outcome: str, draft: str, notice: str) -> Screen:
        self.close(task, outcome, draft)
        return self.next(notice)

    def stay(self, notice: str) -> Screen:
        return self.show(task, notice) if (task := self.current) else self.next(notice)

    def next(self, notice: str = "") -> Screen:
        for task in self.session.scalars(_UNFINISHED, self.mine).all():
            if self.reclaim(task):
                return self.show(task, notice)
            if not task.draft:
                self.session.execute(delete(Task).filter_by(pair_id=task.pair_id, person=self.person))
        for pair_id in leases.upcoming(self.session, self.collection, self.person, 1):
            task = self.task_for(pair_id)
            task.leased_until = now() + leases.LEASE
            return self.show(task, notice)
        self._clear_screen()
        return Screen(self.collection, notice)

    def _clear_screen(self, but: Task | None = None) -> None:
        if (task := self.current) and task is not but:
            task.on_screen = False
            if task.outcome:
                task.leased_until = None

    def to_show(self, task: Task) -> dict[str, Any]:
        if is_blind(self.collection, self.session.get_one(Pair, task.pair_id).key) and not task.shown:
            return {}
        return suggestions.to_show(self.session, task.pair_id, task.shown)

    def show(self, task: Task, notice: str = "") -> Screen:
        self._clear_screen(but=task)
        pair = self.session.get_one(Pair, task.pair_id)
        task.on_screen, task.shown = True, self.to_show(task)
        self.session.add(task)
        blind = is_blind(self.collection, pair.key) and not task.shown
        return Screen(self.collection, notice, pair, task.draft, task.shown.get("candidates"), blind, task.outcome)
