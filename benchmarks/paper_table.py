"""The paper's Table I with small stand-ins, and our pipeline with one stage off at a time.

    python benchmarks/paper_table.py TRAIN.jsonl DEV.jsonl RETRAINED_VERSION WORK_FOLDER [ROWS]

Every row is a profile of the one pipeline. WORK_FOLDER keeps the second model's adapters, so a rerun skips them.
"""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from recover import Engine, Example
from recover import team as team_module
from recover.evaluation.evaluate import answer_all, constant_scs
from recover.evaluation.statistics import estimate
from recover.files.reader import read_rows
from recover.profile import Profile, Proposer, load_profile
from recover.stages.rank import SIGNALS
from recover.training.fitting import new_card, train_adapters
from recover.training.stage1 import stage1_split
from recover.version import Version, adapter_folder

TINY, SMALL, LARGE = (f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M", "1.7B"))
SECONDS_A_STAGE = 90
OURS = load_profile("small")


def labelled(path: str) -> list[Example]:
    return [Example(row.original, row.rewritten, row.prompt) for row in read_rows(Path(path)) if row.prompt]


def stand_in(name: str, *models: str) -> Profile:
    profile = load_profile(name)
    proposers = tuple(one.model_copy(update={"model": m}) for one, m in zip(profile.proposers, models, strict=True))
    templates = dict.fromkeys(models, OURS.templates[SMALL])
    return profile.model_copy(
        update={"proposers": proposers, "scorer": profile.scorer and models[-1], "templates": templates}
    )


def remember_proposals() -> None:
    """Most ablations ask a model what the full pipeline asked it already."""
    propose, known = team_module.propose, {}

    def remembering(model: Any, contexts: list[list[int]], *settings: Any) -> Any:
        key = (model.name, model.adapter, str(contexts), settings)
        if key not in known:
            known[key] = propose(model, contexts, *settings)
        return known[key]

    team_module.propose = remembering


def with_second_model(retrained: Version, train: list[Example], work: Path) -> Version:
    """The retrained version, plus an adapter for TINY that went through both stages."""
    engine = Engine(
        OURS.model_copy(update={"proposers": (Proposer(model=TINY),), "templates": {TINY: OURS.templates[SMALL]}})
    )
    parent, card = None, new_card(engine, 1, None)
    for name, rows in (
        ("stage1", stage1_split(OURS).train),
        ("stage2", [row for row in train if retrained.has_seen(row)]),
    ):
        folder = work / name
        if not (folder / "adapters").exists():
            shuffled = sorted(rows, key=lambda row: row.key)
            train_adapters(engine, card, shuffled, parent, folder, folder, SECONDS_A_STAGE, lambda progress: None)
        parent = replace(retrained, folder=folder, card=card)
    link = adapter_folder(folder, [TINY, SMALL], SMALL)
    if not link.exists():
        link.symlink_to(retrained.adapter(SMALL).resolve())
    return replace(retrained, folder=folder, card=card.model_copy(update={"base_models": [TINY, SMALL]}))


class Table:
    """Prints a Markdown row for each configuration. One engine serves all, so that models load once."""

    def __init__(self, rows: list[Example]) -> None:
        self._rows, self._truths = rows, [row.rewrite_prompt for row in rows]
        self.engine = Engine(OURS)
        print(f"| Best constant | {constant_scs(self.engine.metric, self._truths).mean(0).max():.3f} | |")

    def measure(self, name: str, profile: Profile, version: Version, against: np.ndarray | None = None) -> np.ndarray:
        self.engine.profile = self.engine.team.profile = profile
        answers = [answer.rewrite_prompt for answer in answer_all(self.engine, version, self._rows)]
        scs = self.engine.metric.scs(answers, self._truths)
        change = "" if against is None else estimate(scs - against, self._truths)
        print(f"| {name} | {estimate(scs, self._truths)} | {change} |", flush=True)
        return scs


def main(train_file: str, dev_file: str, version_folder: str, work: str, count: str = "100") -> None:
    table = Table(labelled(dev_file)[: int(count)])
    engine, measure = table.engine, table.measure
    retrained = Version.load(Path(version_folder))
    remember_proposals()

    ours = measure("Ours", OURS, retrained)
    for name, change in {
        "no bank": {"retrieved": 0},
        "no sampling": {"proposers": (Proposer(model=SMALL, samples=0),)},
        "no language model's proposals": {"proposers": ()},
        "no perplexity": {"scorer": None},
        "agreement alone ranks": {"choose_by": "agreement", "scorer": None},
    }.items():
        measure(f"Ours, {name}", OURS.model_copy(update=change), retrained, ours)
    without_head = [0 if signal == "head" else w for signal, w in zip(SIGNALS, retrained.ranker.edge, strict=True)]
    measure(
        "Ours, no head in the ranking",
        OURS,
        replace(retrained, ranker=replace(retrained.ranker, edge=without_head)),
        ours,
    )
    measure("Ours, no stage 2", OURS, engine.shipped, ours)

    both = with_second_model(retrained, labelled(train_file), Path(work))
    measure("Sentence-T5 regression and retrieval", load_profile("table-sentence-t5"), retrained, ours)
    measure("One model with LoRA: 135M for Gemma 2b", stand_in("table-gemma-2b", TINY), both, ours)
    measure("One model with LoRA: 360M for Gemma 7b", stand_in("table-gemma-7b", SMALL), both, ours)
    measure("Two models and perplexity: 135M + 360M", stand_in("table-gemma-phi", TINY, SMALL), both, ours)
    measure("Few-shot only: 1.7B for Mistral 7B", stand_in("table-mistral-7b", LARGE), engine.shipped, ours)


if __name__ == "__main__":
    main(*sys.argv[1:])
