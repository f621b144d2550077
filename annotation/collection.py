"""Named collections of pairs. A collection scopes the queue, exports and training; labels belong to the pair."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, exists, func, select, true
from sqlalchemy.orm import Session, aliased

from annotation.settling import restate
from recover import InputError
from recover.pairs import check_note
from storage.database import Database
from storage.tables import LABELLED, OPEN, REVIEW, Collection, Member

DEFAULT = "default"
TEACHING, RANDOM, FILE = "teaching", "random", "file"
ORDERS = {TEACHING: Member.priority, RANDOM: Member.lot, FILE: Member.id}
DEFAULT_ORDER = TEACHING
MOST_OVERLAP = 10
_LONGEST_NAME, _LONGEST_GUIDELINES = 80, 20_000


@dataclass(frozen=True)
class Progress:
    open: int = 0
    review: int = 0
    labelled: int = 0

    @property
    def pairs(self) -> int:
        return self.open + self.review + self.labelled


def all_collections(session: Session) -> list[Collection]:
    return list(session.scalars(select(Collection).order_by(Collection.id)))


def names(database: Database) -> list[str]:
    with database.read() as session:
        return [one.name for one in all_collections(session)]


def _same(one: str, other: str) -> bool:
    return one.casefold().split() == other.casefold().split()


def find(session: Session, name: str) -> Collection:
    known = all_collections(session)
    if not (found := next((one for one in known if _same(one.name, name)), None)):
        listed = ", ".join(repr(one.name) for one in known) or "none yet"
        raise InputError(f"There is no collection {name!r}. There are: {listed}.")
    return found


def find_or_create(session: Session, name: str) -> Collection:
    if not name.strip():
        raise InputError("A collection needs a name.")
    check_note("The collection's name", name, _LONGEST_NAME)
    if not (found := next((one for one in all_collections(session) if _same(one.name, name)), None)):
        session.add(found := Collection(name=" ".join(name.split()), queue_order=DEFAULT_ORDER))
        session.flush()
    return found


def in_collection(session: Session, name: str | None, pair_id: object) -> ColumnElement[bool]:
    """A condition on a pair's id. With no name, every pair meets it."""
    if not name:
        return true()
    member = aliased(Member)
    return exists().where(member.pair_id == pair_id, member.collection_id == find(session, name).id)


def lot_of(key: str) -> float:
    """The same for a pair in every database, and unrelated to its other uses of the key."""
    return int(key[-12:], 16) / 16**12


def progress(session: Session, collection: Collection) -> Progress:
    query = select(Member.state, func.count()).filter_by(collection_id=collection.id).group_by(Member.state)
    counts = dict(session.execute(query).all())
    return Progress(*(counts.get(state, 0) for state in (OPEN, REVIEW, LABELLED)))


def configure(
    database: Database,
    name: str,
    overlap: int | None = None,
    order: str | None = None,
    blind_percent: int | None = None,
    guidelines: str | None = None,
) -> None:
    """None leaves a setting as it is."""
    if overlap is not None and not 1 <= overlap <= MOST_OVERLAP:
        raise InputError(f"The overlap is the number of people for each pair, from 1 to {MOST_OVERLAP}.")
    if order is not None and order not in ORDERS:
        raise InputError(f"There is no order {order!r}. Choose from: {', '.join(ORDERS)}.")
    if blind_percent is not None and not 0 <= blind_percent <= 100:
        raise InputError("The share shown without suggestions is a percentage, from 0 to 100.")
    check_note("The guidelines", guidelines or "", _LONGEST_GUIDELINES)
    with database.write() as session:
        collection = find(session, name)
        collection.queue_order = order or collection.queue_order
        if blind_percent is not None:
            collection.blind_percent = blind_percent
        if guidelines is not None:
            collection.guidelines = guidelines.strip()
        if overlap not in (None, collection.overlap):
            collection.overlap = overlap or 1
            unsettled = select(Member.pair_id).filter_by(collection_id=collection.id).where(Member.state != LABELLED)
            restate(session, session.scalars(unsettled).all())
