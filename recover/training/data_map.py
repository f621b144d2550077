"""A data map: how confidently, and how steadily, a model learns each label over several passes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from recover.engine import Engine
from recover.errors import InputError
from recover.models.language_model import LanguageModel
from recover.pairs import Example
from recover.training.fitting import teach
from recover.training.lora import answer_losses, lesson, tuning
from recover.training.progress import Progress, Report
from recover.version import Version

_PASSES = range(3, 6)
# Measuring the support takes the rest of the time.
_TRAINING_SHARE = 0.7
# A label is doubted when its own pair makes it less than this many nats likelier than a stranger's pair does.
_LEAST_SUPPORT = 0.0


@dataclass(frozen=True)
class Point:
    key: str
    prompt: str
    rewrite_opening: str
    confidence: float
    """The mean, over passes, of the label's probability per token."""
    variability: float
    """Its standard deviation."""
    region: str
    support: float
    """Log-odds of the label given its own pair against another pair, before any training on it."""
    doubtful: bool


def map_data(
    engine: Engine, rows: Sequence[Example], parent: Version, work: Path, seconds: float, report: Report
) -> list[Point]:
    """Trains a throwaway adapter on as many rows as the time holds. The least supported labels come first."""
    models = engine.team.trainable()
    if not models:
        raise InputError(f"The profile {engine.profile.name} has no model to train.")
    model, start = engine.team.model(models[0]), parent.adapter(models[0])
    rows = sorted(rows, key=lambda row: row.key)
    with tuning(model, engine.profile.training, start) as tuner:
        history = teach(engine, model.name, tuner, rows, _PASSES, seconds * _TRAINING_SHARE, work, report)
    chances = defaultdict(list)
    for number, loss in history:
        chances[number].append(np.exp(-loss))
    mapped = [rows[number] for number in chances]
    confidence = np.array([np.mean(values) for values in chances.values()])
    variability = np.array([np.std(values) for values in chances.values()])
    regions = np.where(confidence >= np.median(confidence), "easy", "hard").astype(object)
    regions[variability > np.quantile(variability, 2 / 3)] = "ambiguous"

    model.use_adapter(start)
    support = _support(engine, model, mapped, report)
    points = [
        Point(
            row.key, row.rewrite_prompt, row.rewritten_text[:160], sure, varied, region, backed, backed < _LEAST_SUPPORT
        )
        for row, sure, varied, region, backed in zip(
            mapped, confidence.tolist(), variability.tolist(), regions, support, strict=True
        )
    ]
    return sorted(points, key=lambda point: point.support)


@torch.inference_mode()
def _support(engine: Engine, model: LanguageModel, rows: Sequence[Example], report: Report) -> list[float]:
    """Low confidence alone would also doubt every correct label in an unusual wording."""
    support = []
    for number, row in enumerate(rows):
        report(Progress("Weighing each label against its pair", number / len(rows)))
        others = (rows[number - back] for back in range(1, len(rows)))
        stranger = next((other for other in others if other.rewrite_prompt != row.rewrite_prompt), row)
        lessons = [
            lesson(model, engine.profile, one) for one in (row, replace(stranger, rewrite_prompt=row.rewrite_prompt))
        ]
        own, strange = answer_losses(model.network, lessons).tolist()
        support.append((strange - own) * len(lessons[0].answer))
    return support
