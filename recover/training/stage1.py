"""Stage 1: a profile's first version, from the model-written data alone."""

import shutil
from dataclasses import replace
from pathlib import Path

from recover.engine import Engine
from recover.errors import InputError
from recover.evaluation.evaluate import constant_scs
from recover.pairs import Example
from recover.profile import Profile
from recover.stage1_data import read_instructions, read_triples
from recover.stages.bank import Bank
from recover.stages.facts import changed_words
from recover.stages.rank import BY_AGREEMENT
from recover.training.fitting import new_card, train_adapters, train_head, train_ranker
from recover.training.openings import with_opening
from recover.training.progress import Progress, Report
from recover.training.splits import FEWEST_VALIDATION_ROWS, Split, split
from recover.training.variety import by_variety
from recover.version import Version
from recover.version_card import Card, read_card

_PERCENT_WITHOUT_ORIGINAL = 10
# Written rewrites show their prompt more plainly than real ones, on which the same signals mean this much less SCS.
_PLAINNESS = 0.05


def stage1_split(profile: Profile) -> Split:
    rows = [with_opening(triple) for triple in read_triples(profile.data)]
    return split(rows, profile.training.validation_rows)


def _sometimes_without_original(row: Example) -> Example:
    """So that the model learns to read a rewrite alone. An edit of a few words shows nothing without its original."""
    drawn = int(row.key, 16) % 100 < _PERCENT_WITHOUT_ORIGINAL
    return replace(row, original_text="") if drawn and not changed_words(row.original_text, row.rewritten_text) else row


def train_stage1(engine: Engine, folder: Path, work: Path, seconds: float, report: Report) -> Version:
    """Write a version to `folder`. `seconds` bounds the adapters' training; `work` holds checkpoints."""
    data = stage1_split(engine.profile)
    if len(data.validation) < FEWEST_VALIDATION_ROWS or not data.train:
        raise InputError(f"{engine.profile.data} has too few triples with distinct prompts and originals.")

    report(Progress("Embedding the bank", 0))
    held_out = {row.rewrite_prompt for row in data.validation}
    prompts = [prompt for prompt in read_instructions(engine.profile.data) if prompt not in held_out]
    bank = Bank(prompts, engine.encoder.embed(prompts))

    card = new_card(engine, 1, None)
    rows = list(map(_sometimes_without_original, by_variety(data.train, bank)))
    trained, lessons = train_adapters(engine, card, rows, None, folder, work, seconds, report)
    head = train_head(engine, data.train, bank, None, report)
    card.data = {
        "triples": len(data.train),
        "adapter_rows": trained,
        "lessons": lessons,
        "validation": len(data.validation),
        "bank": len(prompts),
    }
    Version(folder, card, head, bank, BY_AGREEMENT, frozenset(row.key for row in data.train)).save()

    version, answers = train_ranker(engine, Version.load(folder), data.validation, None, report)
    version = replace(version, ranker=replace(version.ranker, intercept=version.ranker.intercept - _PLAINNESS))
    truths = [row.rewrite_prompt for row in data.validation]
    version.card.scores = {
        "scs": round(float(engine.metric.scs(answers, truths).mean()), 4),
        "best_constant": round(float(constant_scs(engine.metric, truths).mean(0).max()), 4),
    }
    version.save()
    return version


def build_stage1(engine: Engine, out: Path, seconds: float, fresh: bool, report: Report) -> Card:
    """Train beside `out`, resuming unless `fresh`, and replace `out` only when the new version is whole."""
    if out.exists() and any(out.iterdir()):
        read_card(out)  # Refuses to replace anything but a version.
    work = out.resolve().with_name(f".{out.resolve().name}.training")
    if fresh:
        shutil.rmtree(work, ignore_errors=True)
    version = train_stage1(engine, work / "version", work, seconds, report)
    if out.exists():
        out.rename(work / "replaced")
    version.folder.rename(out)
    shutil.rmtree(work)
    return version.card
