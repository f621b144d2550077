"""Orders rows so that any first few are as varied as possible."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from recover.pairs import Example, digest
from recover.stages.bank import Bank

# Farthest-first costs a pass over the prompts for each pick; past this many picks, order hardly matters.
_MOST_PICKS = 3000


def by_variety(rows: Sequence[Example], bank: Bank) -> list[Example]:
    """One row of each prompt, the prompts farthest first; then a second of each; and so on."""
    prompts = sorted({row.rewrite_prompt for row in rows}, key=digest)
    vectors = bank.vectors_of(prompts)
    closeness = np.full(len(prompts), -np.inf)
    picked: dict[str, int] = {}
    for pick in range(min(len(prompts), _MOST_PICKS)):
        farthest = int(closeness.argmin())
        picked[prompts[farthest]] = pick
        closeness = np.maximum(closeness, vectors @ vectors[farthest])
        closeness[farthest] = np.inf

    turns: Counter[str] = Counter()
    order = {}
    for row in sorted(rows, key=lambda row: row.key):
        order[row] = (turns[row.rewrite_prompt], picked.get(row.rewrite_prompt, _MOST_PICKS), row.key)
        turns[row.rewrite_prompt] += 1
    return sorted(order, key=order.__getitem__)
