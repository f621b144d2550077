"""One ranking over all signals, on the scale of SCS.

Expected SCS has two linear parts. The *level* says how well the pair as a whole can be answered, from the
candidates' mean signals. The *edge* says how much better one candidate is than the others, from its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import Ridge

from recover.stages.clean import Evidence
from recover.stages.wording import gist, words

SIGNALS = ("agreement", "head", "generality", "topic", "echo", "perplexity")
AGREEMENT, HEAD, PERPLEXITY = (SIGNALS.index(name) for name in ("agreement", "head", "perplexity"))
_COMPARED_CHARACTERS = 600
_ECHOED_CHARACTERS = 160
_PENALTY = 0.05


def signals(
    passages: Sequence[Evidence],
    prompts: Sequence[str],
    vectors: np.ndarray,
    votes: np.ndarray,
    predicted: np.ndarray,
    centre: np.ndarray,
) -> np.ndarray:
    """A row of SIGNALS for each prompt. Perplexity costs the most, so it stays 0 until the list is short."""
    head = (vectors @ predicted) ** 3
    # The mean SCS if the truth were drawn from the models' proposals.
    agreement = (vectors @ vectors.T) ** 3 @ votes / votes.sum() if votes.any() else head
    original = {word for one in passages for word in words(one.original[:_COMPARED_CHARACTERS])}
    announced = {word for one in passages for word in words(one.rewrite[:_ECHOED_CHARACTERS])} - original
    content = [{word for word in gist(prompt).split() if len(word) > 3} for prompt in prompts]
    topic, echo = ([len(own & known) / max(len(own), 1) for own in content] for known in (original, announced))
    return np.column_stack([agreement, head, (vectors @ centre) ** 3, topic, echo, np.zeros(len(prompts))])


def _level_inputs(table: np.ndarray) -> np.ndarray:
    # Perplexity differs between texts for reasons that have nothing to do with the prompt.
    return np.delete(table.mean(0), PERPLEXITY)


@dataclass(frozen=True)
class Ranker:
    edge: list[float]
    level: list[float]
    intercept: float

    def order(self, table: np.ndarray) -> np.ndarray:
        return table @ self.edge

    def expected_scs(self, table: np.ndarray, own: int) -> np.ndarray:
        """The first `own` rows set the level. The rest are a user's prompts, which must not move it."""
        level = _level_inputs(table[:own]) @ self.level + self.intercept
        return np.clip(level + self.order(table - table[:own].mean(0)), 0, 1)


def best_first(table: np.ndarray, ranker: Ranker, choose_by: str) -> list[int]:
    merit = {
        "ranker": ranker.order(table),
        "agreement": table[:, AGREEMENT],
        "head": table[:, HEAD],
        "perplexity": -table[:, PERPLEXITY],
    }[choose_by]
    return np.argsort(-merit, kind="stable").tolist()


# Serves while a first version's own ranker is being fitted.
BY_AGREEMENT = Ranker([1.0, 0, 0, 0, 0, 0], [1.0, 0, 0, 0, 0], 0.0)


def fit_ranker(tables: Sequence[np.ndarray], scores: Sequence[np.ndarray]) -> Ranker:
    """From each pair's signals and its candidates' true SCS."""
    edge = Ridge(_PENALTY, fit_intercept=False).fit(
        np.vstack([table - table.mean(0) for table in tables]), np.concatenate([scs - scs.mean() for scs in scores])
    )
    level = Ridge(_PENALTY).fit([_level_inputs(table) for table in tables], [scs.mean() for scs in scores])
    return Ranker(edge.coef_.tolist(), level.coef_.tolist(), float(level.intercept_))
