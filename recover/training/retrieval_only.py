"""What can be retrained without the language models: the head and the bank. Adapters and ranker stay as they serve."""

import shutil
from dataclasses import replace
from pathlib import Path

from recover.case import Case
from recover.engine import Engine
from recover.inquiry import Request
from recover.training.comparison import Comparison, compare
from recover.training.fitting import new_card, train_head, with_replay
from recover.training.progress import Progress, Report
from recover.training.splits import Split
from recover.training.stage1 import stage1_split
from recover.training.variety import by_variety
from recover.version import Version

_HEAD_SHARE = 0.6
_STAGE1_ROWS = 100


def train_retrieval(
    engine: Engine, data: Split, parent: Version, serving: Version, folder: Path, seconds: float, report: Report
) -> tuple[Version, Comparison]:
    """The two versions are compared by their first answers, which is all that differs."""
    stage1 = stage1_split(engine.profile)
    report(Progress("Embedding your prompts", 0))
    bank = parent.bank.extended([row.rewrite_prompt for row in (*data.train, *stage1.train)], engine.encoder)
    rows = with_replay(by_variety(data.train, bank), stage1.train, engine.profile.training.replay_share)
    head = train_head(engine, rows, bank, parent.head, report, seconds * _HEAD_SHARE)

    card = new_card(engine, 2, parent, serving.card.base_models)
    card.data = {"labels": len(data.train), "lessons": 0, "validation": len(data.validation)}
    card.notes.append(f"Only the head and the bank were trained; the adapters are those of {serving.card.id}.")
    trained = serving.trained_pairs | {row.key for row in data.train}
    version = replace(serving, folder=folder, card=card, head=head, bank=bank, trained_pairs=trained)
    version.save()
    if card.base_models:
        shutil.copytree(serving.folder / "adapters", folder / "adapters", dirs_exist_ok=True)

    report(Progress("Comparing the first answers", 0))
    remembered = stage1.validation[:_STAGE1_ROWS]
    old, new, old_stage1, new_stage1 = (
        [engine.first_answer(Request(Case.single(row.original_text, row.rewritten_text)), one) for row in asked]
        for one, asked in (
            (serving, data.validation),
            (version, data.validation),
            (parent, remembered),
            (version, remembered),
        )
    )
    truths = [row.rewrite_prompt for row in remembered]
    change = float((engine.metric.scs(new_stage1, truths) - engine.metric.scs(old_stage1, truths)).mean())
    return version, compare(engine.metric, data.validation, old, new, change)
