"""The steps that both training stages share: adapters within a budget, then the head and the ranker."""

import json
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from secrets import token_hex
from typing import Any

import numpy as np
from sklearn.model_selection import KFold

from recover.case import Case
from recover.engine import Engine
from recover.files.jsonl import replacing
from recover.inquiry import Request
from recover.pairs import Example
from recover.stages.bank import Bank, Examples
from recover.stages.clean import clean
from recover.stages.head import Head, embed_pairs, fit_head
from recover.stages.rank import best_first, fit_ranker
from recover.training.lora import Tuner, lesson, tuning
from recover.training.progress import Progress, Report
from recover.version import Version, adapter_folder
from recover.version_card import Card

_EMBEDDED_AT_ONCE = 256
_TIMED_ROWS = 64
_FOLDS = 5


def new_card(engine: Engine, stage: int, parent: Version | None, base_models: list[str] | None = None) -> Card:
    profile, now = engine.profile, datetime.now(UTC).replace(microsecond=0)
    return Card(
        id=f"{profile.name}-{now:%Y%m%d}-{token_hex(3)}",
        created=now,
        stage=stage,
        profile=profile.name,
        parent=parent.card.id if parent else None,
        encoder=profile.encoder,
        base_models=engine.team.trainable() if base_models is None else base_models,
        settings=profile.training.model_dump(),
        notes=[f"{model} is gated, and was not trained." for model in engine.team.gated],
    )


def with_replay(rows: Sequence[Example], replayed: Sequence[Example], share: float) -> list[Example]:
    """Spread replayed rows evenly among the rows, so that they are `share` of any first part."""
    extra = random.Random(0).sample(list(replayed), min(len(replayed), round(len(rows) * share / (1 - share))))
    places = [(i / (1 - share), row) for i, row in enumerate(rows)] + [
        ((i + 1) / share, row) for i, row in enumerate(extra)
    ]
    return [row for _, row in sorted(places, key=lambda place: place[0])]


def train_adapters(
    engine: Engine,
    card: Card,
    rows: Sequence[Example],
    parent: Version | None,
    folder: Path,
    work: Path,
    seconds: float,
    report: Report,
) -> tuple[int, int]:
    """Train each model on as many of the first rows as its share of the time holds.

    Return the fewest rows that a model saw, and how many lessons that made over all passes.
    """
    counts = []
    for number, name in enumerate(card.base_models):
        with tuning(
            engine.team.model(name), engine.profile.training, parent.adapter(name) if parent else None
        ) as tuner:
            passes = range(1, engine.profile.training.passes + 1)
            share = seconds / len(card.base_models)
            history = teach(engine, name, tuner, rows, passes, share, work / f"model-{number}", report)
            tuner.save(adapter_folder(folder, card.base_models, name))
        counts.append((len({row for row, _ in history}), len(history)))
    return min(counts, default=(len(rows), 0))


def teach(
    engine: Engine,
    name: str,
    tuner: Tuner,
    rows: Sequence[Example],
    passes: range,
    seconds: float,
    work: Path,
    report: Report,
) -> list[tuple[int, float]]:
    """Train on as many of the first rows as the fewest passes allow, then for as many passes as the time allows."""
    lessons = partial(map, partial(lesson, engine.team.model(name), engine.profile))

    def plan() -> tuple[int, int, float]:
        affordable = seconds / tuner.seconds_per_row(list(lessons(rows[:_TIMED_ROWS])))
        count = min(len(rows), max(engine.profile.training.batch_size, int(affordable / passes[0])))
        return count, max(passes[0], min(passes[-1], int(affordable / count))), seconds

    count, pass_count, planned_seconds = kept(work / "plan.json", plan)
    phase = f"Training {Path(name).name}"
    return tuner.train(
        list(lessons(rows[:count])),
        pass_count,
        planned_seconds,
        work / "checkpoint.pt",
        lambda done, loss: report(Progress(phase, done, loss)),
    )


def kept(path: Path, compute: Callable[[], Any]) -> Any:
    """A JSON value that is computed once, so that a resumed job sees what the first run saw."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            json.dump(compute(), file)
    return json.loads(path.read_bytes())


def train_head(
    engine: Engine, rows: Sequence[Example], bank: Bank, start: Head | None, report: Report, seconds: float = np.inf
) -> Head:
    """On as many of the first rows as the time holds. Their prompts are in `bank`, which saves embedding them again."""
    pairs: list[np.ndarray] = []
    deadline = time.monotonic() + seconds
    for first in range(0, len(rows), _EMBEDDED_AT_ONCE):
        report(Progress("Fitting the embedding head", first / len(rows)))
        chunk = rows[first : first + _EMBEDDED_AT_ONCE]
        pairs.append(embed_pairs(engine.encoder, [clean(row.original_text, row.rewritten_text) for row in chunk]))
        if time.monotonic() > deadline:
            break
    inputs = np.vstack(pairs)
    return fit_head(inputs, bank.vectors_of([row.rewrite_prompt for row in rows[: len(inputs)]]), start)


def train_ranker(
    engine: Engine, version: Version, rows: Sequence[Example], examples: Examples | None, report: Report
) -> tuple[Version, list[str]]:
    """Fit the ranker on held-out rows. Each row's answer comes from a ranker that was fitted without it."""
    lists, scores = [], []
    for number, row in enumerate(rows):
        report(Progress("Fitting the ranker", number / len(rows)))
        (found,) = engine.shortlists([Request(Case.single(row.original_text, row.rewritten_text), examples)], version)
        lists.append(found)
        scores.append(engine.metric.scs(found.prompts, [row.rewrite_prompt] * len(found.prompts)))
    tables = [found.signals for found in lists]
    best: dict[int, int] = {}
    for fitted_on, answered in KFold(_FOLDS, shuffle=True, random_state=0).split(rows):
        ranker = fit_ranker([tables[i] for i in fitted_on], [scores[i] for i in fitted_on])
        best |= {int(i): best_first(tables[i], ranker, engine.profile.choose_by)[0] for i in answered}
    answers = [found.prompts[best[number]] for number, found in enumerate(lists)]
    return replace(version, ranker=fit_ranker(tables, scores)), answers
