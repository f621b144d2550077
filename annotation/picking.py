"""Moves the pairs that teach the most to the front of a queue, choosing from one bounded sample at a time."""

import numpy as np
from sqlalchemy import bindparam, exists, func, select, update

from annotation.collection import TEACHING
from annotation.service import Setup
from annotation.vectors import Vectors
from recover.training.teaching_order import teaching_order
from storage.database import Database
from storage.tables import OPEN, Collection, Member, Pair, Task

# The sample grows from the first to the second, so that the first picks come within a minute on a CPU.
FIRST_SAMPLE, LARGEST_SAMPLE = 200, 2000
PICKED_SHARE = 0.1
_FEWEST_WAITING = 20
_EMBEDDED_IN_A_STEP = 8
COMPARED_LABELS = 500


def sample_size(picked: int) -> int:
    return min(LARGEST_SAMPLE, max(FIRST_SAMPLE, int(picked / PICKED_SHARE)))


class Picker:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._embedded: set[str] = set()

    def step(self, collection: Collection, setup: Setup) -> bool:
        """Embed a few more of the sample, or pick from it. Return whether there was work."""
        if collection.queue_order != TEACHING:
            return False
        own = Member.collection_id == collection.id
        keys = select(Pair.key).join(Member).where(own)
        with self._database.read() as session:
            dealt_with = exists().where(Task.pair_id == Member.pair_id, Task.outcome.is_not(None))
            waiting = select(func.count()).where(own, Member.state == OPEN, Member.priority < 0, ~dealt_with)
            if (session.scalar(waiting) or 0) >= _FEWEST_WAITING:
                return False
            free = keys.where(Member.state == OPEN, Member.priority >= 0).order_by(Member.priority)
            if len(session.scalars(free.limit(_FEWEST_WAITING)).all()) < _FEWEST_WAITING:
                return False
            picked = session.scalars(keys.where(Member.priority < 0).order_by(Member.priority.desc())).all()
            sample = session.scalars(free.limit(sample_size(len(picked)))).all()

        vectors = Vectors(self._database, setup.engine)
        if missing := [key for key in sample if key not in self._embedded]:
            self._embedded.update(vectors.of_pairs(missing, _EMBEDDED_IN_A_STEP))
            return True
        found, earlier = vectors.of_pairs(sample, 0), vectors.of_pairs(picked[:COMPARED_LABELS], 0)
        self._embedded = set(found)
        sample = [key for key in sample if key in found]
        order = teaching_order(
            np.array([found[key] for key in sample]),
            setup.version,
            max(1, round(len(sample) * PICKED_SHARE)),
            np.array(list(earlier.values())) if earlier else None,
        )
        # Later picks come after earlier ones, and all before 0.
        places = [{"key": sample[row], "place": -1 / (len(picked) + n)} for n, row in enumerate(order, 1)]
        pair_id = select(Pair.id).where(Pair.key == bindparam("key")).scalar_subquery()
        with self._database.write(lasting=False) as session:
            moving = update(Member).where(own, Member.pair_id == pair_id).values(priority=bindparam("place"))
            session.connection().execute(moving, places)
        return True
