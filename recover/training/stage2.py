"""Stage 2: a version from the user's labels, started from stage 1, and its comparison with the serving one."""

import time
from collections.abc import Sequence
from pathlib import Path

from recover.engine import Engine
from recover.pairs import Example
from recover.stages.bank import Examples
from recover.training.comparison import Comparison, compare
from recover.training.fitting import kept, new_card, train_adapters, train_head, train_ranker, with_replay
from recover.training.progress import Progress, Report
from recover.training.splits import FEWEST_VALIDATION_ROWS, Split
from recover.training.stage1 import stage1_split
from recover.training.variety import by_variety
from recover.version import Version

# Shares of the time budget. The adapters get what these and the second validation leave, and at least their share.
_VALIDATION_SHARE = 0.09
_HEAD_SHARE = 0.05
_LEAST_ADAPTER_SHARE = 0.3
_STAGE1_ROWS = 30


def train_stage2(
    engine: Engine,
    data: Split,
    parent: Version,
    serving: Version,
    folder: Path,
    work: Path,
    seconds: float,
    report: Report,
) -> tuple[Version, Comparison]:
    """Write a version to `folder`. `parent` is the stage-1 version to start from."""
    deadline = time.monotonic() + seconds
    stage1 = stage1_split(engine.profile)
    remembered = stage1.validation[:_STAGE1_ROWS]

    report(Progress("Embedding your prompts", 0))
    bank = parent.bank.extended([row.rewrite_prompt for row in (*data.train, *stage1.train)], engine.encoder)
    examples = Examples.of(data.train, bank.vectors_of)

    def baseline() -> tuple[list[str], list[str], float]:
        started = time.monotonic()
        limit = seconds * _VALIDATION_SHARE
        ours = _answers(engine, serving, data.validation, examples, "Scoring the serving version", report, limit)
        theirs = _answers(engine, parent, remembered, None, "Scoring stage 1", report)
        return ours, theirs, time.monotonic() - started

    old, old_stage1, validation_seconds = kept(work / "baseline.json", baseline)
    validation = data.validation[: len(old)]

    rows = with_replay(by_variety(data.train, bank), stage1.train, engine.profile.training.replay_share)
    head = train_head(engine, rows, bank, parent.head, report, seconds * _HEAD_SHARE)
    card = new_card(engine, 2, parent)
    left = max(seconds * _LEAST_ADAPTER_SHARE, deadline - time.monotonic() - 1.2 * validation_seconds)
    trained, lessons = train_adapters(engine, card, rows, parent, folder, work, left, report)
    labels = len(set(rows[:trained]) & set(data.train))
    card.data = {
        "labels": len(data.train),
        "adapter_labels": labels,
        "replayed": trained - labels,
        "lessons": lessons,
        "validation": len(validation),
    }
    if data.unused:
        card.notes.append(
            f"{len(data.unused):,} labels were left out: they share a prompt or original with a held-out one."
        )
    if labels < len(data.train):
        card.notes.append(f"The time held only the {labels:,} most varied of {len(data.train):,} training labels.")
    Version(folder, card, head, bank, parent.ranker, parent.trained_pairs | {row.key for row in data.train}).save()

    version, new = train_ranker(engine, Version.load(folder), validation, examples, report)
    new_stage1 = _answers(engine, version, remembered, None, "Checking that stage 1 is not forgotten", report)
    truths = [row.rewrite_prompt for row in remembered]
    change = float((engine.metric.scs(new_stage1, truths) - engine.metric.scs(old_stage1, truths)).mean())
    comparison = compare(engine.metric, validation, old, new, change)
    scores = {"scs": comparison.new.mean, "best_constant": comparison.best_constant, "stage1_change": change}
    version.card.scores = {name: round(value, 4) for name, value in scores.items()}
    version.save()
    return version, comparison


def _answers(
    engine: Engine,
    version: Version,
    rows: Sequence[Example],
    examples: Examples | None,
    phase: str,
    report: Report,
    seconds: float = float("inf"),
) -> list[str]:
    """The first answer to each row, stopping early once the time is spent and there are enough to judge."""
    deadline = time.monotonic() + seconds
    answers: list[str] = []
    for row in rows:
        if len(answers) >= FEWEST_VALIDATION_ROWS and time.monotonic() > deadline:
            break
        report(Progress(phase, len(answers) / len(rows)))
        answer = engine.recover(row.original_text, row.rewritten_text, version=version, examples=examples)
        answers.append(answer.rewrite_prompt)
    return answers
