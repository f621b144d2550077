"""A collection's open pairs, sorted into clusters that share a prompt, so that each is labelled in one step.

Clusters are a way to look at the pairs, and are not stored. Sorting again reuses the stored embeddings.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np
from sqlalchemy import select

from annotation import settling
from annotation.desk import Desk
from annotation.vectors import Vectors
from recover import InputError, Recovery
from recover.case import MOST_CLUSTERED, Case
from recover.engine import Engine
from recover.inquiry import Request
from recover.stages.clusters import cluster
from recover.version import Version
from storage.database import Database
from storage.tables import Pair

_EMBEDDED_IN_A_STEP, _NAMED_FROM = 32, 3


@dataclass
class Group:
    keys: list[str]
    """The most typical first."""
    answer: Recovery | None = None
    seen: bool = False
    """Only those that someone looks at are named."""


class Pile:
    def __init__(self, database: Database, name: str, person: str, earlier: "Pile | None" = None) -> None:
        self._database, self._name = database, name
        self._answers: dict[str, Recovery] = earlier._answers if earlier else {}
        """By prompt. Someone may still be looking at one from an earlier sorting."""
        keys = Desk(database, person, name).open_to_suggestions()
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
            with self._database.read() as session:
                stored = session.scalars(select(Pair.key).where(Pair.key.in_(self.keys))).all()
            found = vectors.of_pairs(stored)
            keys = [key for key in self.keys if key in found]
            clusters = cluster(np.array([found[key] for key in keys]), version)
            self.groups = [Group([keys[at] for at in members]) for members in clusters if len(members) > 1]
        elif group := next((one for one in self.groups if one.seen and not one.answer), None):
            if typical := self.pairs(group.keys[:_NAMED_FROM]):
                case = Case.of([(pair.original_text, pair.rewritten_text) for pair in typical])
                # Without the team's examples, no label that is withdrawn later can linger in a name.
                (answer,) = engine.answer([Request(case)], version)
                group.answer = self._answers[answer.rewrite_prompt] = answer
            else:
                self.groups.remove(group)
        else:
            return False
        return True

    def waiting_for(self, person: str) -> list[tuple[Group, list[str]]]:
        """Each cluster that has pairs which this person may still answer, with those."""
        free = set(Desk(self._database, person, self._name).open_to_suggestions())
        found = ((one, [key for key in one.keys if key in free]) for one in self.groups or [])
        return [(one, keys) for one, keys in found if keys]

    def pairs(self, keys: Sequence[str]) -> list[Pair]:
        with self._database.read() as session:
            found = {pair.key: pair for pair in session.scalars(select(Pair).where(Pair.key.in_(keys)))}
        return [found[key] for key in keys if key in found]

    def label(self, keys: Sequence[str], prompt: str, person: str, suggested: str) -> list[str]:
        """Give the person's answer to each pair that is still theirs to answer, and return those."""
        if not keys:
            raise InputError("No pair is ticked.")
        answer = self._answers.get(suggested)
        shown = settling.Shown([asdict(answer.candidates[0])], answer.model_version) if answer else settling.Shown()
        return Desk(self._database, person, self._name).save_many(keys, prompt, shown)
