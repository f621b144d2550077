"""What a reviewer does to stored pairs: settle, change, reopen, delete, and revert one person's work."""

from collections.abc import Sequence

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from annotation import settling
from annotation.collection import in_collection
from recover import InputError
from recover.pairs import check_prompt, digest
from storage.database import Database
from storage.tables import ACCEPTED, FLAG, Answer, Collection, FormerLabel, Member, Pair, Repeat, Suggestion, Task

_DELETED_AT_ONCE = 5000


def stored_pair(session: Session, key: str) -> Pair:
    if not (pair := session.scalar(select(Pair).filter_by(key=key))):
        raise InputError("This pair is not stored any more.")
    return pair


def settle(database: Database, key: str, prompt: str, reviewer: str) -> None:
    check_prompt(prompt)
    with database.write() as session:
        settling.decide(session, stored_pair(session, key).id, prompt.strip(), reviewer, settling.Shown())


def dismiss_flags(database: Database, key: str, reviewer: str) -> None:
    with database.write() as session:
        pair_id = stored_pair(session, key).id
        settling.withdraw(session, (Answer.pair_id == pair_id) & (Answer.status == FLAG), reviewer)
        session.execute(update(Answer).filter_by(pair_id=pair_id).values(agreement=None))
        session.execute(
            update(Task).filter_by(pair_id=pair_id, outcome=FLAG).values(outcome=None, done_at=None, draft="")
        )


def reopen(database: Database, key: str, reviewer: str) -> None:
    """Withdraw every answer, so that the pair goes back to everyone's queue."""
    with database.write() as session:
        pair_id = stored_pair(session, key).id
        settling.withdraw(session, Answer.pair_id == pair_id, reviewer)
        session.execute(delete(Task).filter_by(pair_id=pair_id))


def revert(database: Database, author: str, reviewer: str, scope: str | None = None) -> int:
    """Withdraw all that one person answered or flagged by hand, and return the number of pairs."""
    with database.write() as session:
        authors = session.scalars(select(Answer.author).where(settling.BY_HAND).distinct()).all()
        if author not in authors:
            raise InputError(f"{author!r} has given no answer. These have: {', '.join(sorted(authors)) or 'nobody'}.")
        theirs = (Answer.author == author) & settling.BY_HAND & in_collection(session, scope, Answer.pair_id)
        pair_ids = settling.withdraw(session, theirs, reviewer)
        done = Task.outcome.is_not(None) & in_collection(session, scope, Task.pair_id)
        session.execute(delete(Task).where(Task.person == author, done))
        return len(pair_ids)


def delete_pair(database: Database, key: str) -> None:
    """From every collection, with its history."""
    with database.write() as session:
        delete_pairs(session, [stored_pair(session, key).id])


def delete_pairs(session: Session, pair_ids: Sequence[int]) -> None:
    for first in range(0, len(pair_ids), _DELETED_AT_ONCE):
        some = pair_ids[first : first + _DELETED_AT_ONCE]
        twinned = select(Member.collection_id).where(Member.pair_id.in_(some), Member.twin_group.is_not(None))
        session.execute(update(Collection).where(Collection.id.in_(twinned)).values(grouped=False))
        _note_former_labels(session, some)
        for column in (Answer.pair_id, Task.pair_id, Suggestion.pair_id, Repeat.pair_id, Member.pair_id, Pair.id):
            session.connection().execute(delete(column.class_).where(column.in_(some)))
    settling.restate(session, [])


def _note_former_labels(session: Session, pair_ids: Sequence[int]) -> None:
    answers = select(Pair.key, Answer.author, Answer.prompt, Answer.kind).join(Answer).distinct()
    session.add_all(
        FormerLabel(pair_key=key, author=author, prompt_digest=None if kind == ACCEPTED else digest(prompt))
        for key, author, prompt, kind in session.execute(answers.where(Pair.id.in_(pair_ids), settling.BY_HAND))
    )
    session.flush()
