"""Erases a person's or a pair's data for good: from the history, the snapshots, and versions trained on it.

An erasure is recorded first, by a hash alone, and then applied. So a crash or a restore only makes it apply again.
"""

import json
import re
import shutil
from collections.abc import Collection as Several
from dataclasses import dataclass, field
from functools import cache
from secrets import token_hex

from sqlalchemy import delete, exists, func, select, union, update
from sqlalchemy.orm import Session

from annotation import batches, host, jobs, settling
from annotation.people import keep_an_admin
from annotation.review import delete_pairs
from annotation.versions import label_subject, pair_subject
from recover import InputError
from recover.pairs import digest
from storage import StorageError, snapshots, version_files
from storage.database import SCRATCH, Database
from storage.shelves import shelf_at
from storage.tables import (
    ACCEPTED,
    Account,
    Answer,
    Batch,
    Erasure,
    FormerLabel,
    Import,
    Job,
    Member,
    Pair,
    Proposal,
    SignIn,
    Suggestion,
    Task,
    Vector,
)

ERASED = "(erased)"
_AT_ONCE = 5000


@dataclass
class Erased:
    answers: int = 0
    pairs: int = 0
    retired: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @property
    def summary(self) -> str:
        retired = f" Versions trained on it are retired: {', '.join(self.retired)}." if self.retired else ""
        return f"Erased. Answers: {self.answers:,}. Pairs: {self.pairs:,}.{retired}"


def _person_subject(name: str) -> str:
    return digest("person", name.strip().casefold())


def _names(session: Session) -> list[str]:
    columns = (
        Answer.author,
        Answer.withdrawn_by,
        Task.person,
        Account.name,
        Proposal.author,
        Import.author,
        Batch.author,
        FormerLabel.author,
    )
    return [name for name in session.scalars(union(*map(select, columns))) if name]


def erase_person(database: Database, name: str) -> Erased:
    subject = _person_subject(name)
    with database.write() as session:
        if subject not in map(_person_subject, _names(session)):
            raise InputError(f"Nothing is stored under the name {name!r}.")
        for account in session.scalars(select(Account)).all():
            if _person_subject(account.name) == subject:
                session.execute(delete(SignIn).filter_by(name=account.name))
                session.delete(account)
                keep_an_admin(session)
        session.add(Erasure(id=token_hex(16), subject=subject))
    return _finish_everywhere(database)


def erase_pair(database: Database, key: str) -> Erased:
    """Also of a pair that was deleted, and lives on in snapshots and versions."""
    if not re.fullmatch("[0-9a-f]{32}", key):
        raise InputError("A pair's key has 32 letters and digits. The page shows it, and every answer has it.")
    with database.write() as session:
        session.add(Erasure(id=token_hex(16), subject=pair_subject(key)))
    return _finish_everywhere(database)


def _finish_everywhere(database: Database) -> Erased:
    erased = finish(database)
    if database.is_shared and database.path.exists():
        erased.problems.append(f"{database.path} is not in use, and was not changed. If it holds the data, delete it.")
    shelves = [shelf_at(one) for one in (*snapshots.known_shelves(database), host.backup_address()) if one]
    for shelf in {one.address: one for one in shelves}.values():
        try:
            snapshots.save(database, shelf)
        except (StorageError, OSError) as error:
            erased.problems.append(f"Older snapshots remain until the next `backup` to {shelf.address}. {error}")
    return erased


def finish(database: Database) -> Erased:
    """Apply the erasures that have not been applied to this database, or to this machine's files."""
    erased = Erased()
    with database.read() as session:
        waiting = dict(session.execute(select(Erasure.id, Erasure.subject).filter_by(applied=False)).all())
    if waiting:
        jobs.stop(database, jobs.CANCELLED, "Cancelled, because data was erased.")
        _erase_from_database(database, set(waiting.values()), erased)
        database.compact()
        with database.write() as session:
            session.execute(update(Erasure).where(Erasure.id.in_(waiting)).values(applied=True))
    clean_folder(database)
    return erased


def _erase_from_database(database: Database, subjects: set[str], erased: Erased) -> None:
    trained_on = _trained_pairs(database)
    with database.write() as session:
        keys = _erase_rows(session, subjects, erased)
        for version_id, trained in trained_on.items():
            if keys & trained or subjects & set(map(pair_subject, trained)):
                version_files.retire(session, version_id)
                erased.retired.append(version_id)
        # By these, a version that was trained elsewhere on the erased labels is known when it is loaded.
        session.add_all(Erasure(id=token_hex(16), subject=label_subject(key), applied=True) for key in keys)


def clean_folder(database: Database) -> None:
    """Each machine that shares the database does this for its own files, once for each erasure."""
    marker = database.folder / "erasures.txt"
    with database.read() as session:
        count = str(session.scalar(select(func.count()).where(Erasure.applied)))
        if count == (marker.read_text() if marker.exists() else "0"):
            return
        subjects = set(session.scalars(select(Erasure.subject)))
    for batch in batches.all_batches(database):
        if subjects & {_person_subject(batch.author), *map(pair_subject, batches.pair_keys(database, batch))}:
            batches.remove(database, batch.id)
    version_files.remove_retired(database)
    running = job.id if (job := jobs.latest(database)) and job.status == jobs.RUNNING else None
    finished = [one for one in database.folder.glob("jobs/*") if one.name != str(running)]
    with snapshots.lock(database):
        # A process that was killed leaves its scratch folder, which may hold a whole dump.
        for leftovers in (
            database.copies,
            database.folder / "uploads",
            *finished,
            *database.folder.glob(f"{SCRATCH}*"),
        ):
            shutil.rmtree(leftovers, ignore_errors=True)
    marker.write_text(count)


def _trained_pairs(database: Database) -> dict[str, set[str]]:
    with database.read() as session:
        kept = version_files.kept_ids(session)
    files = {one: version_files.folder_of(database, one) / "trained_pairs.json" for one in kept}
    return {one: set(json.loads(file.read_bytes())) for one, file in files.items() if file.exists()}


def _erase_rows(session: Session, subjects: set[str], erased: Erased) -> set[str]:
    """Return the keys of the pairs whose labels were touched."""
    names = [name for name in _names(session) if _person_subject(name) in subjects]
    pairs = {pair_id for pair_id, key in session.execute(select(Pair.id, Pair.key)) if pair_subject(key) in subjects}
    theirs = Answer.author.in_(names) & settling.BY_HAND
    settling.withdraw(session, theirs, ERASED)
    own = set(session.scalars(select(Answer.id).where(theirs)))
    # A reviewer's or an agreement's copy of an answer holds the same words.
    for answer_id, source_id in session.execute(select(Answer.id, Answer.source_id).order_by(Answer.id)):
        if source_id in own:
            own.add(answer_id)
    columns = (Answer.id, Answer.pair_id, Answer.prompt, Answer.kind, Pair.key)
    gone = [row for row in session.execute(select(*columns).join(Pair)) if row.id in own or row.pair_id in pairs]
    for first in range(0, len(gone), _AT_ONCE):
        session.execute(delete(Answer).where(Answer.id.in_([row.id for row in gone[first : first + _AT_ONCE]])))

    # Texts that the person pasted, and that nobody else has answered, are theirs too.
    touched = {row.pair_id for row in gone}
    imported = exists().where(Member.pair_id == Pair.id, Member.import_id.is_not(None) | Member.own_id.is_not(None))
    unanswered = select(Pair.id).where(~imported, ~exists().where(Answer.pair_id == Pair.id))
    pairs |= touched & set(session.scalars(unanswered))
    delete_pairs(session, sorted(pairs))
    settling.restate(session, touched - pairs)
    erased.answers, erased.pairs = len(gone), len(pairs)

    for proposal_id, key, author in session.execute(select(Proposal.id, Proposal.pair_key, Proposal.author)).all():
        if author in names or pair_subject(key) in subjects:
            session.execute(delete(Proposal).filter_by(id=proposal_id))
    former = [
        row
        for row in session.scalars(select(FormerLabel))
        if row.author in names or pair_subject(row.pair_key) in subjects
    ]
    for row in former:
        session.delete(row)
    for column in (Task.person, SignIn.name, Account.name):
        session.execute(delete(column.class_).where(column.in_(names)))
    for named in (Answer.author, Answer.withdrawn_by, Import.author):
        session.execute(update(named.class_).where(named.in_(names)).values({named.key: ERASED}))
    _scrub(
        session, {digest(row.prompt) for row in gone if row.kind != ACCEPTED} | {row.prompt_digest for row in former}
    )
    return {row.key for row in gone} | {row.pair_key for row in former}


def _scrub(session: Session, digests: Several[str | None]) -> None:
    """An erased prompt may have been shown as a candidate, embedded, or quoted in a job's result."""
    gone = set(digests) - set(map(digest, session.scalars(select(Answer.prompt).distinct())))
    is_gone = cache(lambda prompt: digest(prompt) in gone)
    for table in (Answer, Suggestion):
        for row_id, candidates in session.execute(select(table.id, table.candidates)).all():
            kept = [one for one in candidates if not is_gone(one["prompt"])]
            if len(kept) < len(candidates):
                unshown = {"model_version": None} if table is Answer and not kept else {}
                session.execute(update(table).filter_by(id=row_id).values(candidates=kept, **unshown))
    session.execute(delete(Suggestion).filter_by(import_id=None))
    session.execute(update(Task).values(shown={}))
    for draft in filter(is_gone, session.scalars(select(Task.draft).distinct()).all()):
        session.execute(update(Task).filter_by(draft=draft).values(draft=""))
    session.execute(delete(Vector))
    for job in session.scalars(select(Job)):
        job.result = {name: value for name, value in job.result.items() if name not in ("comparison", "points")}
