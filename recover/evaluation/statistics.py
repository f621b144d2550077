"""A mean with its 95% interval."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats


@dataclass(frozen=True)
class Estimate:
    mean: float
    margin: float | None
    """Half the width of the 95% interval. None when all rows share one prompt."""

    def __str__(self) -> str:
        return f"{self.mean:.3f}" + ("" if self.margin is None else f" ± {self.margin:.3f}")


def estimate(values: np.ndarray, prompts: Sequence[str]) -> Estimate:
    """Rows that share a true prompt rise and fall together, so the error is taken between prompts."""
    _, group = np.unique(prompts, return_inverse=True)
    groups = group.max() + 1
    if groups < 2:
        return Estimate(float(values.mean()), None)
    totals = np.bincount(group, values - values.mean())
    error = np.sqrt((totals**2).sum() * groups / (groups - 1)) / len(values)
    return Estimate(float(values.mean()), float(stats.t.ppf(0.975, groups - 1) * error))
