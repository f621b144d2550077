"""What each of `small`'s shortcuts costs in SCS: the change when it is taken back.

python benchmarks/shortcuts.py DEV.jsonl [ROWS]
"""

import sys

from paper_table import OURS, Table, labelled, remember_proposals

table = Table(labelled(sys.argv[1])[: int(sys.argv[2]) if sys.argv[2:] else 60])
remember_proposals()
shipped = table.measure("As shipped", OURS, table.engine.shipped)
for name, change in {
    "The models read 300 tokens of each text": {"original_tokens": 300, "rewrite_tokens": 300},
    "16 candidates are scored on 300 tokens": {"candidates": 16, "scored_tokens": 300},
}.items():
    table.measure(name, OURS.model_copy(update=change), table.engine.shipped, shipped)
