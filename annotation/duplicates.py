"""A collection's groups of near-duplicates. They are shown, and nothing is removed."""

from collections.abc import Callable, Iterator
from itertools import groupby

from sqlalchemy import bindparam, func, select, update

from annotation.collection import find
from recover.near_duplicates import group_near_duplicates
from storage.database import Database
from storage.tables import Collection, Member, Pair


def update_groups(database: Database, name: str, pause: Callable[[], None] = lambda: None) -> int:
    """Group again if the collection has changed, calling `pause` often. Return how many pairs have a twin."""
    with database.read() as session:
        collection = find(session, name)
        own = Member.collection_id == collection.id
        if collection.grouped:
            return session.scalar(select(func.count(Member.twin_group)).where(own)) or 0
        members = select(Member.pair_id).where(own).order_by(Member.pair_id)
        ids = session.scalars(members).all()
        run = session.connection().execute
        texts = select(Pair.original_text, Pair.rewritten_text)
        one = texts.where(Pair.id == bindparam("pair"))

        def everything() -> Iterator[tuple[str, str]]:
            for row in run(texts.where(Pair.id.in_(members)).order_by(Pair.id).execution_options(yield_per=1000)):
                pause()
                yield row

        firsts = group_near_duplicates(everything(), lambda at: run(one, {"pair": ids[at]}).one())
    found = [{"pair": id_, "first": ids[first]} for id_, first in zip(ids, firsts, strict=True) if first is not None]
    with database.write(lasting=False) as session:
        session.execute(update(Member).where(own, Member.twin_group.is_not(None)).values(twin_group=None))
        if found:
            grouping = update(Member).where(own, Member.pair_id == bindparam("pair"))
            session.connection().execute(grouping.values(twin_group=bindparam("first")), found)
        session.get_one(Collection, collection.id).grouped = session.scalars(members).all() == ids
    return len(found)


def groups(database: Database, name: str) -> list[list[tuple[Pair, Member]]]:
    update_groups(database, name)
    with database.read() as session:
        query = select(Pair, Member).join(Member).where(Member.collection_id == find(session, name).id)
        rows = session.execute(query.where(Member.twin_group.is_not(None)).order_by(Member.twin_group, Pair.id))
        return [list(group) for _, group in groupby(rows, lambda row: row[1].twin_group)]
