"""Decides whether a new version should replace the serving one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from recover.evaluation.evaluate import constant_scs
from recover.evaluation.statistics import Estimate, estimate
from recover.models.encoder import Encoder
from recover.pairs import Example

# Taking on a team's wording alone costs about 0.05 on stage-1 rows, and the check is on few rows.
# This is nearly half of stage 1's lead over a constant answer.
MOST_STAGE1_LOSS = 0.10
_SHOWN_EXAMPLES = 8


@dataclass(frozen=True)
class Comparison:
    better: bool
    verdict: str
    rows: int
    serving: Estimate
    new: Estimate
    gain: Estimate
    best_constant: float
    stage1_change: float
    examples: list[dict[str, str | float]]
    """From the largest gain to the largest loss, evenly spaced."""


def compare(
    metric: Encoder, rows: Sequence[Example], old: Sequence[str], new: Sequence[str], stage1_change: float
) -> Comparison:
    """`old` and `new` are the two versions' answers to the same rows."""
    truths = [row.rewrite_prompt for row in rows]
    against_every_truth = (metric.embed(new) @ metric.embed(truths).T) ** 3
    old_scs, new_scs = metric.scs(old, truths), against_every_truth.diagonal()
    gain = estimate(new_scs - old_scs, truths)
    # Learning only how the labels are worded raises SCS too, even when they are shuffled.
    fit_to_own_pair = estimate(new_scs - against_every_truth.mean(0), truths)

    better = False
    if not _surely_positive(gain):
        verdict = f"It is not clearly better than the version that served (SCS change {gain})."
    elif not _surely_positive(fit_to_own_pair):
        verdict = "Its answers fit other pairs' labels as well as their own. Check that labels and texts line up."
    elif stage1_change < -MOST_STAGE1_LOSS:
        verdict = f"It has forgotten stage 1 (SCS change {stage1_change:+.3f} there)."
    else:
        better, verdict = True, f"It is better than the version that served (SCS gain {gain})."

    order = np.argsort(old_scs - new_scs)
    shown = order[np.unique(np.linspace(0, len(rows) - 1, _SHOWN_EXAMPLES).astype(int))]
    examples: list[dict[str, str | float]] = [
        {"truth": truths[i], "old": old[i], "old_scs": float(old_scs[i]), "new": new[i], "new_scs": float(new_scs[i])}
        for i in shown
    ]
    constant = float(constant_scs(metric, truths).mean(0).max())
    serving, fresh = estimate(old_scs, truths), estimate(new_scs, truths)
    return Comparison(better, verdict, len(rows), serving, fresh, gain, constant, stage1_change, examples)


def _surely_positive(value: Estimate) -> bool:
    return value.margin is not None and value.mean > value.margin
