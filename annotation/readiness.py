"""Whether there are enough labels to retrain, and how long it would take."""

import math
from dataclasses import dataclass

from sqlalchemy import bindparam, select, update

from annotation import host, labels, versions
from recover import InputError
from recover.profile import Profile
from recover.training.splits import FEWEST_VALIDATION_ROWS, VALIDATION_SHARE, Split, split, validation_quota
from recover.version_card import read_card
from storage.database import Database
from storage.tables import ACCEPTED, Job, Pair

FEWEST_LABELS = math.ceil(FEWEST_VALIDATION_ROWS / VALIDATION_SHARE)
# `small` on two cores. After a first retraining, the estimate is scaled to what that one took.
_FIXED_SECONDS, _SECONDS_PER_LESSON, _SECONDS_PER_VALIDATION_ROW = 160, 0.45, 5.0
_SECONDS_PER_EMBEDDING = 0.1


@dataclass(frozen=True)
class Readiness:
    new_labels: int
    minutes: int
    """The time that all labels would take, with no budget."""
    shortfall: str | None
    lacks_stage1: bool
    trains_adapters: bool


def readiness(database: Database, profile: Profile, scope: str | None = None) -> Readiness:
    serving = versions.serving_row(database, profile)
    new = labels.labelled_since(database, serving.last_answer_id if serving else 0, scope)
    total = labels.labelled_since(database, 0, scope)
    with database.read() as session:
        results = session.scalars(
            select(Job.result).where(Job.profile["name"].as_string() == profile.name).order_by(Job.id.desc())
        )
        pace = next((result["pace"] for result in results if "pace" in result), 1.0)
    validation = validation_quota(total, profile.training.validation_rows)
    lessons = (total - validation) * profile.training.passes / (1 - profile.training.replay_share)
    shortfall = None
    if total < FEWEST_LABELS:
        shortfall = (
            f"Too few corrections to judge a new version: there are {total}, and it takes {FEWEST_LABELS}. "
            f"Save or import {FEWEST_LABELS - total} more."
        )
    whole = can_train_adapters(profile)
    seconds = pace * nominal_seconds(lessons, validation) if whole else _FIXED_SECONDS + total * _SECONDS_PER_EMBEDDING
    return Readiness(new, math.ceil(seconds / 60), shortfall, whole and lacks_stage1(database, profile), whole)


def can_train_adapters(profile: Profile) -> bool:
    """A Space's CPU is too small for large models, and ZeroGPU lends a GPU for seconds only."""
    if not host.on_space() or not profile.training_gb:
        return True
    from recover.models.hardware import gpu_gb  # Loads torch.

    return not host.on_zero_gpu() and gpu_gb() >= profile.training_gb


def lacks_stage1(database: Database, profile: Profile) -> bool:
    trained = read_card(versions.stage1_folder(database, profile)).base_models
    return bool(profile.trainable_models) and not set(trained) & set(profile.trainable_models)


def nominal_seconds(lessons: float, validation_rows: int) -> float:
    return _FIXED_SECONDS + lessons * _SECONDS_PER_LESSON + validation_rows * _SECONDS_PER_VALIDATION_ROW


def split_labels(database: Database, profile: Profile, scope: str | None = None) -> Split:
    """Split the settled labels, or say what is missing."""
    if shortfall := readiness(database, profile, scope).shortfall:
        raise TooFewLabels(shortfall)
    settled = labels.settled_labels(database, scope)
    data = split(
        [label.example for label in settled],
        profile.training.validation_rows,
        {label.example.key: label.side for label in settled if label.side},
        # An accepted suggestion scores 1.0 for the version that made it.
        train_only={label.example.key for label in settled if label.kind == ACCEPTED},
        preferred={label.example.key for label in settled if label.blind},
    )
    if (missing := FEWEST_VALIDATION_ROWS - len(data.validation)) > 0:
        raise TooFewLabels(
            f"Too few corrections to judge a new version: {len(data.validation)} can be held out, and it takes "
            f"{FEWEST_VALIDATION_ROWS}. Add at least {missing} more that are typed, edited or imported, "
            "each with a new prompt and a new original."
        )
    if not data.train:
        raise TooFewLabels("Every label shares a prompt or an original with a held-out one. Add labels that do not.")
    return data


class TooFewLabels(InputError):
    """Retraining is declined until there are more."""


def remember_sides(database: Database, data: Split) -> None:
    statement = update(Pair).where(Pair.key == bindparam("pair")).values(side=bindparam("chosen"))
    with database.write() as session:
        session.connection().execute(statement, [{"pair": key, "chosen": side} for key, side in data.sides.items()])
