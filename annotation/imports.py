"""Past imports, and undoing one."""

from dataclasses import dataclass

from sqlalchemy import delete, exists, func, select, update
from sqlalchemy.orm import Session

from annotation.review import delete_pairs
from annotation.settling import restate
from recover import InputError
from storage.database import Database
from storage.tables import APPROVED, PENDING, Answer, Collection, Import, Member, Pair, Repeat, Suggestion, Task, now


@dataclass(frozen=True)
class Undone:
    pairs: int
    kept: int
    """Pairs that stay, because people have answered them since."""

    @property
    def summary(self) -> str:
        kept = f" {self.kept:,} stay, because people have answered them since." if self.kept else ""
        return f"Undone. Pairs removed: {self.pairs:,}.{kept}"


def past_imports(database: Database) -> list[tuple[Import, str]]:
    """Newest first, each with its collection's name."""
    query = select(Import, Collection.name).join(Collection).order_by(Import.id.desc())
    with database.read() as session:
        return [(one, name) for one, name in session.execute(query)]


def undo_import(database: Database, number: int) -> Undone:
    """Remove the pairs, labels and suggestions that it added. People's work and other imports stay whole."""
    with database.write() as session:
        undone = session.scalar(select(Import).where(Import.id == min(abs(number), 2**31 - 1)))
        if not undone or undone.id != number or undone.undone_at:
            raise InputError(f"There is no import {number} to undo.")
        undone.undone_at = now()
        run = session.connection().execute
        run(delete(Repeat).filter_by(import_id=number))
        _hand_over(session, undone)
        relabelled = run(delete(Answer).filter_by(import_id=number).returning(Answer.pair_id)).scalars().all()
        run(delete(Suggestion).filter_by(import_id=number))
        _promote_orphaned_conflicts(session)

        added = (Member.import_id == number) & (Member.collection_id == undone.collection_id)
        by_people = exists().where(Answer.pair_id == Member.pair_id, Answer.import_id.is_(None))
        kept = run(update(Member).where(added, by_people).values(import_id=None)).rowcount
        leaving = select(Member.pair_id).where(added)
        run(delete(Task).where(Task.collection_id == undone.collection_id, Task.pair_id.in_(leaving)))
        removed = run(delete(Member).where(added).returning(Member.pair_id)).scalars().all()
        homeless = session.scalars(select(Pair.id).where(~exists().where(Member.pair_id == Pair.id))).all()
        delete_pairs(session, homeless)
        session.get_one(Collection, undone.collection_id).grouped = False
        restate(session, {*relabelled, *removed} - set(homeless))
    return Undone(len(removed), kept)


def _hand_over(session: Session, undone: Import) -> None:
    """What a later import would have added passes to it."""
    heirs = select(func.min(Repeat.import_id))
    for table, heir in {
        Answer: heirs.where(Repeat.pair_id == Answer.pair_id, Repeat.prompt == Answer.prompt),
        Member: heirs.join(Import).where(
            Repeat.pair_id == Member.pair_id, Import.collection_id == undone.collection_id
        ),
    }.items():
        own = update(table).filter_by(import_id=undone.id).where(heir.scalar_subquery().is_not(None))
        session.connection().execute(own.values(import_id=heir.scalar_subquery()))


def _promote_orphaned_conflicts(session: Session) -> None:
    """An imported prompt that was pending only because of the undone one becomes the label."""
    live = Answer.withdrawn_at.is_(None)
    answered = select(Answer.pair_id).where((Answer.status != PENDING) | Answer.import_id.is_(None))
    waiting = select(func.min(Answer.id)).where(Answer.status == PENDING, live, Answer.import_id.is_not(None))
    for answer_id in session.scalars(waiting.where(Answer.pair_id.not_in(answered)).group_by(Answer.pair_id)).all():
        session.get_one(Answer, answer_id).status = APPROVED
    session.flush()
