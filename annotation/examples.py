"""The latest settled labels, in the form the engine draws on. Kept in memory, and caught up after each change."""

from dataclasses import replace

import numpy as np
from sqlalchemy import select

from annotation import labels
from annotation.settling import BY_HAND, IS_SETTLED
from annotation.vectors import Vectors
from recover import Example
from recover.engine import Engine
from recover.stages.bank import MOST_CORRECTIONS, Correction, Examples
from storage.database import Database
from storage.tables import APPROVED, Answer, Pair

# Older labels reach the answers through retraining.
MOST_EXAMPLES = 5000
_PROMPTS_IN_THE_TIME_OF_A_PAIR = 8


class TeamExamples:
    def __init__(self, database: Database, engine: Engine) -> None:
        self._database, self._vectors = database, Vectors(database, engine)
        self._revision = 0
        self._rows: dict[int, tuple[str, Example]] = {}
        """By answer, with the pair's key."""
        self._prompts: dict[str, np.ndarray] = {}
        self._pairs: dict[str, np.ndarray] = {}
        self._examples: Examples | None = None
        self.complete = False

    def current(self, most_embedded: int | None = None) -> Examples | None:
        """With a bound on the pairs embedded in this call, older labels are left out until a later one."""
        revision = labels.revision(self._database)
        if revision != self._revision or not self.complete:
            self._catch_up(most_embedded)
            self._revision = revision
        return self._examples

    def _catch_up(self, most: int | None) -> None:
        latest = select(Answer.id).where(Answer.status == APPROVED, IS_SETTLED).order_by(Answer.id.desc())
        with self._database.read() as session:
            corrected = session.scalars(latest.where(BY_HAND).limit(MOST_CORRECTIONS)).all()
            ids = list(dict.fromkeys([*corrected, *session.scalars(latest.limit(MOST_EXAMPLES))]))
            texts = select(Answer.id, Pair.key, Pair.original_text, Pair.rewritten_text, Answer.prompt).join(Pair)
            new = session.execute(texts.where(Answer.id.in_([one for one in ids if one not in self._rows])))
            rows = self._rows | {answer_id: (key, Example(*example)) for answer_id, key, *example in new}
        self._rows = {answer_id: rows[answer_id] for answer_id in ids}

        prompts = dict.fromkeys(example.rewrite_prompt for _, example in self._rows.values())
        keys = [rows[answer_id][0] for answer_id in corrected]
        missing = [prompt for prompt in prompts if prompt not in self._prompts]
        known = self._prompts | self._vectors.of_prompts(missing, most and most * _PROMPTS_IN_THE_TIME_OF_A_PAIR)
        self._prompts = {prompt: known[prompt] for prompt in prompts if prompt in known}
        known = self._pairs | self._vectors.of_pairs([key for key in keys if key not in self._pairs], most)
        self._pairs = {key: known[key] for key in keys if key in known}
        self.complete = (len(self._prompts), len(self._pairs)) == (len(prompts), len(keys))

        ready = [rows[one][1] for one in sorted(ids) if rows[one][1].rewrite_prompt in self._prompts]
        corrections = [
            Correction(example, self._pairs[key], self._prompts[example.rewrite_prompt])
            for key, example in map(rows.__getitem__, corrected)
            if key in self._pairs and example.rewrite_prompt in self._prompts
        ]
        examples = Examples.of(ready, lambda wanted: np.array([self._prompts[prompt] for prompt in wanted]))
        self._examples = replace(examples, corrections=corrections) if ready else None
