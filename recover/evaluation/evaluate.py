"""Mean SCS on labelled rows, beside the constant answers on the same rows.

The engine gets no saved answer and no labelled example, so a row cannot be answered by looking it up.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from recover.case import Case
from recover.engine import Engine
from recover.evaluation.statistics import Estimate, estimate
from recover.inquiry import Request
from recover.models.encoder import Encoder
from recover.pairs import Example
from recover.result import Recovery
from recover.stages.clean import clean
from recover.version import Version

# Answers that ignore the input, known from Kaggle's "LLM Prompt Recovery". Baselines only: never in the bank.
CONSTANTS = (
    "Improve that text.",
    "Improve the text to this.",
    "Please improve this text using the writing style with maintaining the original meaning but altering the tone.",
)


@dataclass(frozen=True)
class Score:
    rows: int
    scs: Estimate
    constants: dict[str, float]
    expected_scs_error: float
    expected_scs_rank_correlation: float | None

    @property
    def best_constant(self) -> float:
        return max(self.constants.values())


def constant_scs(metric: Encoder, truths: Sequence[str]) -> np.ndarray:
    """A row for each truth, a column for each constant."""
    return (metric.embed(truths) @ metric.embed(CONSTANTS).T) ** 3


def answer_all(
    engine: Engine, version: Version, rows: Sequence[Example], on_row: Callable[[int], None] = lambda done: None
) -> list[Recovery]:
    answers: list[Recovery] = []
    while some := rows[len(answers) :][: engine.team.at_once(version)]:
        answers += engine.answer([Request(Case.single(row.original_text, row.rewritten_text)) for row in some], version)
        on_row(len(answers))
    return answers


def score(engine: Engine, version: Version, rows: Sequence[Example], answers: Sequence[Recovery]) -> dict[str, Score]:
    """By group of rows; a group without rows is left out. Rows seen in training count only in their own group."""
    truths = np.array([row.rewrite_prompt for row in rows], object)
    scs = engine.metric.scs([answer.rewrite_prompt for answer in answers], list(truths))
    constants = constant_scs(engine.metric, list(truths))
    expected = np.array([answer.expected_scs for answer in answers])
    seen = np.array([version.has_seen(row) for row in rows])
    preamble = np.array([bool(clean(row.original_text, row.rewritten_text).preamble) for row in rows])
    groups = {"all": ~seen, "no preamble": ~seen & ~preamble, "seen in training": seen}
    return {
        name: Score(
            int(members.sum()),
            estimate(scs[members], list(truths[members])),
            dict(zip(CONSTANTS, constants[members].mean(0).tolist(), strict=True)),
            float(np.abs(expected - scs)[members].mean()),
            _rank_correlation(expected[members], scs[members]),
        )
        for name, members in groups.items()
        if members.any()
    }


def _rank_correlation(one: np.ndarray, other: np.ndarray) -> float | None:
    varied = len(one) > 2 and np.ptp(one) > 0 and np.ptp(other) > 0
    return float(stats.spearmanr(one, other).statistic) if varied else None
