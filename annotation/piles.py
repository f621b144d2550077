"""A collection's open pairs, sorted into clusters that share a prompt, so that each is labelled in one step.

Clusters are a way to look at the pairs, and are not stored. Sorting again reuses the stored embeddings.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np
from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from annotation import settling
from annotation.collection import find
from annotation.desk import is_blind
from annotation.vectors import Vectors
from recover import InputError, Recovery
from recover.case import Case
from recover.engine import Engine
from recover.inquiry import Request
from recover.pairs import check_prompt
from recover.stages.clusters import MOST_CLUSTERED, cluster
from recover.version import Version
from storage.database import Database
from storage.tables import OPEN, Answer, Member, Pair, Task, now

_EMBEDDED_IN_A_STEP, _NAMED_FROM = 32, 3


@dataclass
class Group:
    keys: list[str]
    """The most typical first."""
    answer: Recovery | None = None
    seen: bool = False
    """Only those that someone looks at are named."""


class Pile:
    def __init__(self, database: Database, name: str) -> None:
        self._database = database
        with database.read() as session:
            self._collection = find(session, name)
            query = (
                select(Pair.key).join(Member).where(Member.collection_id == self._collection.id, Member.state == OPEN)
            )
            # A blind pair must not be seen beside a suggestion.
            keys = [key for key in session.scalars(query.order_by(Member.id)) if not is_blind(self._collection, key)]
        self.keys, self.left_out = keys[:MOST_CLUSTERED], len(keys[MOST_CLUSTERED:])
        self.embedded = 0
        self.groups: list[Group] | None = None
        """Those of two pairs or more, the largest first. None until they are known."""

    def step(self, engine: Engine, version: Version) -> bool:
        """Embed a few pairs, or sort them all, or name one cluster. Return whether there was work."""
        vectors = Vectors(self._database, engine)
        if some := self.keys[self.embedded :][:_EMBEDDED_IN_A_STEP]:
            vectors.of_pairs(some)
            self.embedded += len(some)
        elif self.groups is None:
            found = vectors.of_pairs(self.keys)
            keys = [key for key in self.keys if key in found]
            clusters = cluster(np.array([found[key] for key in keys]), version)
            self.groups = [Group([keys[at] for at in members]) for members in clusters if len(members) > 1]
        elif group := next((one for one in self.groups if one.seen and not one.answer), None):
            with self._database.read() as session:
                typical = _pairs(session, group.keys[:_NAMED_FROM])
            if typical:
                case = Case.of([(pair.original_text, pair.rewritten_text) for pair in typical])
                # Without the team's examples, no label that is withdrawn later can linger in a name.
                (group.answer,) = engine.answer([Request(case)], version)
            else:
                self.groups.remove(group)
        else:
            return False
        return True

    def waiting_for(self, person: str) -> list[tuple[Group, list[str]]]:
        """Each cluster that has pairs which this person may still answer, with those."""
        with self._database.read() as session:
            free = _free_keys(session, self._collection.id, person)
        found = ((one, [key for key in one.keys if key in free]) for one in self.groups or [])
        return [(one, keys) for one, keys in found if keys]

    def pairs(self, keys: Sequence[str]) -> list[Pair]:
        with self._database.read() as session:
            return _pairs(session, keys)

    def label(self, keys: Sequence[str], prompt: str, person: str) -> int:
        """Give the person's answer to each pair that is still theirs to answer, and return how many."""
        check_prompt(prompt)
        if not keys:
            raise InputError("No pair is ticked.")
        answer = next((one.answer for one in self.groups or [] if keys[0] in one.keys), None)
        shown = settling.Shown([asdict(answer.candidates[0])], answer.model_version) if answer else settling.Shown()
        with self._database.write() as session:
            pairs = _pairs(session, list(_free_keys(session, self._collection.id, person) & {*keys} & {*self.keys}))
            for pair in pairs:
                settling.submit(session, pair.id, prompt.strip(), person, shown)
        return len(pairs)


def _pairs(session: Session, keys: Sequence[str]) -> list[Pair]:
    found = {pair.key: pair for pair in session.scalars(select(Pair).where(Pair.key.in_(keys)))}
    return [found[key] for key in keys if key in found]


def _free_keys(session: Session, collection_id: int, person: str) -> set[str]:
    leased = exists().where(Task.pair_id == Pair.id, Task.person != person, Task.leased_until > now())
    answered = exists().where(Answer.pair_id == Pair.id, Answer.author == person, settling.LIVE)
    own = select(Pair.key).join(Member).where(Member.collection_id == collection_id, Member.state == OPEN)
    return set(session.scalars(own.where(~leased, ~answered)))
