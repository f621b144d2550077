"""Saving corrections, and reading the labels that are settled."""

from dataclasses import asdict, dataclass

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from annotation import collection, settling
from annotation.people import REVIEWER, Person
from annotation.settling import IS_DISPUTED, IS_SETTLED, LIVE, Shown, pairs_with_settled_answer
from recover import Example, Recovery
from recover.pairs import check_pair, check_prompt, pair_key
from storage.database import Database
from storage.tables import APPROVED, Answer, Member, Pair, Revision


@dataclass(frozen=True)
class Label:
    example: Example
    kind: str
    side: str | None
    blind: bool


@dataclass(frozen=True)
class Counts:
    pairs: int
    labelled: int
    pending: int
    """Answers and flags that wait for review."""


def saved_prompt(database: Database, original: str, rewritten: str) -> str | None:
    query = pairs_with_settled_answer().with_only_columns(Answer.prompt).select_from(Pair)
    with database.read() as session:
        return session.scalar(query.where(Pair.key == pair_key(original, rewritten)))


def next_pair_id(session: Session) -> int:
    """Imports number their pairs themselves, which PostgreSQL's own counter would not know."""
    return (session.scalar(select(func.max(Pair.id))) or 0) + 1


def find_or_add_pair(session: Session, original: str, rewritten: str, into: str) -> Pair:
    key = pair_key(original, rewritten)
    if not (pair := session.scalar(select(Pair).filter_by(key=key))):
        session.add(pair := Pair(id=next_pair_id(session), key=key, original_text=original, rewritten_text=rewritten))
        home, lot = collection.find_or_create(session, into), collection.lot_of(key)
        session.flush()
        session.add(Member(collection_id=home.id, pair_id=pair.id, lot=lot, priority=lot))
        home.grouped = False
    return pair


def save_correction(
    database: Database, original: str, rewritten: str, prompt: str, person: Person, shown: Recovery | None
) -> str:
    """Answer a pair from outside the queue, and return the answer's status. A reviewer's answer settles the pair."""
    check_pair(original, rewritten)
    check_prompt(prompt)
    seen = Shown(list(map(asdict, shown.candidates)), shown.model_version) if shown else Shown()
    with database.write() as session:
        pair = find_or_add_pair(session, original, rewritten, collection.DEFAULT)
        if not person.may(REVIEWER):
            return settling.submit(session, pair.id, prompt.strip(), person.name, seen)
        settling.decide(session, pair.id, prompt.strip(), person.name, seen)
        return APPROVED


def settled_labels(database: Database, scope: str | None = None) -> list[Label]:
    """`scope` is a collection's name."""
    columns = (Pair.original_text, Pair.rewritten_text, Answer.prompt, Answer.kind, Pair.side, Answer.blind)
    with database.read() as session:
        query = select(*columns).join(Answer).where(IS_SETTLED, collection.in_collection(session, scope, Pair.id))
        return [Label(Example(*row[:3]), *row[3:]) for row in session.execute(query.order_by(Pair.id))]


def revision(database: Database) -> int:
    """Grows with every change to the answers."""
    with database.read() as session:
        return session.scalars(select(Revision.number)).one()


def last_answer_id(database: Database) -> int:
    with database.read() as session:
        return session.scalar(select(func.max(Answer.id))) or 0


def labelled_since(database: Database, answer_id: int, scope: str | None = None) -> int:
    query = select(func.count(Answer.pair_id.distinct())).where(Answer.status == APPROVED, LIVE, Answer.id > answer_id)
    with database.read() as session:
        return session.scalar(query.where(collection.in_collection(session, scope, Answer.pair_id))) or 0


def counts(database: Database) -> Counts:
    with database.read() as session:
        pairs = session.scalar(select(func.count(Pair.id))) or 0
        pending = session.scalar(select(func.count(Answer.id)).where(IS_DISPUTED)) or 0
    return Counts(pairs, labelled_since(database, 0), pending)
