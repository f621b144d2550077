"""The `paper` profile before any training, with SmolLM2-1.7B standing in, against `small` as installed.

    python benchmarks/untrained.py DEV.jsonl [ROWS]

All three use `small`'s windows and scorer, so that only the proposers differ.
"""

import sys

from paper_table import LARGE, OURS, SMALL, Table, labelled, remember_proposals

from recover.profile import load_profile

table = Table(labelled(sys.argv[1])[: int(sys.argv[2]) if sys.argv[2:] else 40])
remember_proposals()
untrained = load_profile("paper").proposers[0].model_copy(update={"model": LARGE})
templates = dict.fromkeys((SMALL, LARGE), OURS.templates[SMALL])

small = table.measure("`small`", OURS, table.engine.shipped)
for name, proposers in {"1.7B, few-shot": (untrained,), "Both": (untrained, *OURS.proposers)}.items():
    table.measure(
        name, OURS.model_copy(update={"proposers": proposers, "templates": templates}), table.engine.shipped, small
    )
