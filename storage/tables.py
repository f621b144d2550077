"""The tables. A change here needs a migration in `storage/migrations/versions`."""

from datetime import UTC, datetime
from typing import Any, ClassVar

from sqlalchemy import JSON, DateTime, ForeignKey, MetaData, String, Text
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

APPROVED, PENDING = "approved", "pending"
ACCEPTED, EDITED, TYPED, IMPORTED = "accepted", "edited", "typed", "imported"


def now() -> datetime:
    """UTC, without a zone, as it is stored."""
    return datetime.now(UTC).replace(tzinfo=None)


class Table(DeclarativeBase):
    # SQLite can only alter constraints that have names.
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map: ClassVar = {str: Text, datetime: DateTime, dict[str, Any]: JSON, list[Any]: JSON}


class Pair(Table):
    __tablename__ = "pairs"

    id: Mapped[int] = mapped_column(primary_key=True)
    key: Mapped[str] = mapped_column(String(32), unique=True)
    original_text: Mapped[str]
    rewritten_text: Mapped[str]
    extra: Mapped[dict[str, Any]] = mapped_column(default=dict)
    """The other columns of the imported row."""
    side: Mapped[str | None]
    """Training or validation, once a retraining has used the pair."""
    created_at: Mapped[datetime] = mapped_column(default=now)


class Answer(Table):
    """Answers are only ever added. A pair's settled prompt is its latest approved answer."""

    __tablename__ = "answers"

    id: Mapped[int] = mapped_column(primary_key=True)
    pair_id: Mapped[int] = mapped_column(ForeignKey("pairs.id"), index=True)
    prompt: Mapped[str]
    author: Mapped[str]
    status: Mapped[str]
    kind: Mapped[str]
    candidates: Mapped[list[Any]] = mapped_column(default=list)
    model_version: Mapped[str | None]
    created_at: Mapped[datetime] = mapped_column(default=now)


class PromptVector(Table):
    """A cache of embeddings, shared so that every process retrieves the same examples."""

    __tablename__ = "prompt_vectors"

    key: Mapped[str] = mapped_column(String(32), primary_key=True)
    vector: Mapped[bytes]


class ModelVersion(Table):
    """A version whose folder is complete."""

    __tablename__ = "model_versions"

    id: Mapped[str] = mapped_column(primary_key=True)
    profile: Mapped[str]
    stage: Mapped[int]
    last_answer_id: Mapped[int] = mapped_column(default=0)
    """Answers up to this one existed when its training began."""
    created_at: Mapped[datetime] = mapped_column(default=now)


class Serving(Table):
    """A profile with no row here serves its shipped version."""

    __tablename__ = "serving"

    profile: Mapped[str] = mapped_column(primary_key=True)
    profile_source: Mapped[str]
    version_id: Mapped[str] = mapped_column(ForeignKey("model_versions.id"))
    since: Mapped[datetime] = mapped_column(default=now)


class Job(Table):
    __tablename__ = "jobs"

    id: Mapped[int] = mapped_column(primary_key=True)
    kind: Mapped[str]
    profile: Mapped[dict[str, Any]]
    minutes: Mapped[float]
    last_answer_id: Mapped[int]
    status: Mapped[str]
    process_id: Mapped[int | None]
    process_started: Mapped[float | None]
    """Seconds after boot. It tells the job's process from a later one with the same id."""
    phase: Mapped[str] = mapped_column(default="")
    done: Mapped[float] = mapped_column(default=0.0)
    losses: Mapped[list[Any]] = mapped_column(default=list)
    message: Mapped[str] = mapped_column(default="")
    result: Mapped[dict[str, Any]] = mapped_column(default=dict)
    started_at: Mapped[datetime] = mapped_column(default=now)
    ended_at: Mapped[datetime | None]
