"""Saving corrections, and reading the labels that are settled."""

import getpass
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from rapidfuzz import fuzz, process
from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session, aliased

from recover import Example, Recovery
from recover.pairs import check_pair, check_prompt, pair_key
from storage.database import Database
from storage.tables import ACCEPTED, APPROVED, EDITED, PENDING, TYPED, Answer, Pair

_LEAST_KEPT_BY_AN_EDIT = 70


@dataclass(frozen=True)
class Label:
    example: Example
    kind: str
    side: str | None


@dataclass(frozen=True)
class Counts:
    pairs: int
    labelled: int
    pending: int


def owner_name() -> str:
    """Until there are accounts, the author of every label is the account that runs the app."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container may run under a user id that has no name.
        return "owner"


def pairs_with_settled_answer() -> Select[Pair, Answer]:
    """Each pair with its latest approved answer, or with None."""
    approved = aliased(Answer)
    latest = select(func.max(approved.id)).where(approved.pair_id == Pair.id, approved.status == APPROVED)
    return (
        select(Pair, Answer).outerjoin(Answer, Answer.id == latest.correlate(Pair).scalar_subquery()).order_by(Pair.id)
    )


def _settled(session: Session, key: str) -> Answer | None:
    row = session.execute(pairs_with_settled_answer().where(Pair.key == key)).first()
    return row[1] if row else None


def saved_prompt(database: Database, original: str, rewritten: str) -> str | None:
    with database.read() as session:
        answer = _settled(session, pair_key(original, rewritten))
    return answer.prompt if answer else None


def save_correction(
    database: Database, original: str, rewritten: str, prompt: str, author: str, shown: Recovery | None
) -> None:
    """Settle a pair's prompt. Earlier answers stay as history."""
    check_pair(original, rewritten)
    check_prompt(prompt)
    prompt, key = prompt.strip(), pair_key(original, rewritten)
    candidates = shown.candidates if shown else []
    with database.write() as session:
        current = _settled(session, key)
        if current and current.prompt == prompt:
            return
        pair = session.scalar(select(Pair).filter_by(key=key))
        if not pair:
            pair = Pair(key=key, original_text=original, rewritten_text=rewritten)
            session.add(pair)
            session.flush()
        session.add(
            Answer(
                pair_id=pair.id,
                prompt=prompt,
                author=author,
                status=APPROVED,
                kind=_kind(prompt, [candidate.prompt for candidate in candidates]),
                candidates=[asdict(candidate) for candidate in candidates],
                model_version=shown.model_version if shown else None,
            )
        )


def _kind(prompt: str, shown: Sequence[str]) -> str:
    if prompt in shown:
        return ACCEPTED
    return (
        EDITED if process.extractOne(prompt, shown, scorer=fuzz.ratio, score_cutoff=_LEAST_KEPT_BY_AN_EDIT) else TYPED
    )


def settled_labels(database: Database) -> list[Label]:
    query = pairs_with_settled_answer().where(Answer.id.is_not(None))
    columns = query.with_only_columns(Pair.original_text, Pair.rewritten_text, Answer.prompt, Answer.kind, Pair.side)
    with database.read() as session:
        return [Label(Example(*row[:3]), *row[3:]) for row in session.execute(columns)]


def last_answer_id(database: Database) -> int:
    """Grows with every change to the labels."""
    with database.read() as session:
        return session.scalar(select(func.max(Answer.id))) or 0


def labelled_since(database: Database, answer_id: int) -> int:
    query = select(func.count(Answer.pair_id.distinct())).where(Answer.status == APPROVED, Answer.id > answer_id)
    with database.read() as session:
        return session.scalar(query) or 0


def counts(database: Database) -> Counts:
    with database.read() as session:
        pairs = session.scalar(select(func.count(Pair.id))) or 0
        pending = session.scalar(select(func.count(Answer.id)).where(Answer.status == PENDING)) or 0
    return Counts(pairs, labelled_since(database, 0), pending)
