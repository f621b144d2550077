"""Which pairs a person may be given. A lease holds one of a pair's places, until it runs out."""

from datetime import timedelta

from sqlalchemy import bindparam, exists, func, select
from sqlalchemy.orm import Session, aliased

from annotation.collection import ORDERS
from annotation.settling import LIVE, overlap_of, vote_count
from storage.tables import OPEN, VOTE, Answer, Collection, Member, Pair, Task, now

LEASE = timedelta(minutes=15)

_other = aliased(Task)
_leased_by_others = select(func.count()).where(
    _other.pair_id == Member.pair_id, _other.person != bindparam("person"), _other.leased_until > bindparam("now")
)
_voted = exists().where(
    Answer.pair_id == Member.pair_id, Answer.author == bindparam("person"), Answer.status == VOTE, LIVE
)
_dealt_with = exists().where(
    Task.pair_id == Member.pair_id, Task.person == bindparam("person"), Task.outcome.is_not(None)
)
_WITH_A_PLACE = select(Member.pair_id).where(
    Member.collection_id == bindparam("collection"),
    Member.state == OPEN,
    ~_voted,
    vote_count(Member.pair_id) + _leased_by_others.scalar_subquery() < overlap_of(Member.pair_id),
)
_HAS_A_PLACE = _WITH_A_PLACE.where(Member.pair_id == bindparam("pair"))
_UPCOMING = {
    name: _WITH_A_PLACE.where(~_dealt_with).order_by(column).limit(bindparam("count"))
    for name, column in ORDERS.items()
}


def upcoming(session: Session, collection: Collection, person: str, count: int) -> list[int]:
    """The ids of the pairs that this person would get next."""
    asked = {"collection": collection.id, "person": person, "now": now(), "count": count}
    return list(session.scalars(_UPCOMING[collection.queue_order], asked))


def free_keys(session: Session, collection: Collection, person: str) -> list[str]:
    """Every pair that has a place for this person, in the file's order."""
    query = _WITH_A_PLACE.join(Pair).with_only_columns(Pair.key, maintain_column_froms=True).order_by(Member.id)
    return list(session.scalars(query, {"collection": collection.id, "person": person, "now": now()}))


def take(session: Session, task: Task) -> bool:
    """Lease the task's pair to its person, or renew the lease, if there is a place."""
    asked = {"collection": task.collection_id, "person": task.person, "now": now(), "pair": task.pair_id}
    free = session.scalar(_HAS_A_PLACE, asked) is not None
    task.leased_until = now() + LEASE if free else None
    return free
