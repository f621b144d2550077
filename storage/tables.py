"""The tables. A change here needs a migration in `storage/migrations/versions`."""

from datetime import UTC, datetime
from typing import Any, ClassVar

from sqlalchemy import JSON, DateTime, ForeignKey, Index, MetaData, String, Text, UniqueConstraint, text
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

# An answer's status.
APPROVED, PENDING, VOTE, FLAG = "approved", "pending", "vote", "flag"
# An answer's kind.
ACCEPTED, EDITED, TYPED, IMPORTED = "accepted", "edited", "typed", "imported"
# A member's state.
OPEN, REVIEW, LABELLED = "open", "review", "labelled"

_UNSCORED = text("first_scs IS NULL AND model_version IS NOT NULL AND source_id IS NULL")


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
    side: Mapped[str | None]
    """Training or validation, once a retraining has used the pair."""
    created_at: Mapped[datetime] = mapped_column(default=now)


class Answer(Table):
    """Answers are added and withdrawn, never changed. A pair's settled prompt is its latest approved answer.

    A pending answer or a flag waits for review until an approved one follows it. A vote is one of an overlap's answers.
    """

    __tablename__ = "answers"
    __table_args__ = (
        Index("ix_answers_unscored", "id", sqlite_where=_UNSCORED, postgresql_where=_UNSCORED),
        Index("ix_answers_status", "status", "agreement"),
        {"sqlite_autoincrement": True},
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    pair_id: Mapped[int] = mapped_column(ForeignKey("pairs.id"), index=True)
    prompt: Mapped[str]
    """Of a flag, its note."""
    author: Mapped[str]
    status: Mapped[str]
    kind: Mapped[str]
    candidates: Mapped[list[Any]] = mapped_column(default=list)
    model_version: Mapped[str | None]
    created_at: Mapped[datetime] = mapped_column(default=now)
    blind: Mapped[bool] = mapped_column(default=False)
    """The pair was shown with no suggestions on purpose."""
    decided: Mapped[bool] = mapped_column(default=False)
    """Given as a reviewer. Going back in the queue does not touch it."""
    import_id: Mapped[int | None] = mapped_column(index=True)
    source_id: Mapped[int | None]
    """The answer that a reviewer or an agreement chose, of which this is the approved copy."""
    first_scs: Mapped[float | None]
    """Of the first candidate shown, against this answer."""
    agreement: Mapped[float | None]
    """Of a vote, its mean SCS with the pair's other votes."""
    withdrawn_at: Mapped[datetime | None]
    withdrawn_by: Mapped[str | None]


class Collection(Table):
    __tablename__ = "collections"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    guidelines: Mapped[str] = mapped_column(default="")
    overlap: Mapped[int] = mapped_column(default=1)
    """How many people answer each pair."""
    queue_order: Mapped[str]
    blind_percent: Mapped[int] = mapped_column(default=5)
    grouped: Mapped[bool] = mapped_column(default=False)
    """The members' `twin_group` is up to date."""


class Member(Table):
    """A pair in a collection. Every pair is in at least one. The queue reads this table, which holds no texts."""

    __tablename__ = "members"
    __table_args__ = (
        UniqueConstraint("pair_id", "collection_id"),
        Index("ix_members_by_file", "collection_id", "state", "id"),
        Index("ix_members_by_lot", "collection_id", "state", "lot"),
        Index("ix_members_by_priority", "collection_id", "state", "priority"),
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    collection_id: Mapped[int] = mapped_column(ForeignKey("collections.id"))
    pair_id: Mapped[int] = mapped_column(ForeignKey("pairs.id"))
    import_id: Mapped[int | None]
    state: Mapped[str] = mapped_column(default=OPEN)
    """Follows from the answers; `annotation.settling.restate` keeps it so."""
    lot: Mapped[float]
    """A fixed random number from 0 to 1."""
    priority: Mapped[float]
    """Below 0 once the pair is picked for what it teaches; until then, its lot."""
    twin_group: Mapped[int | None]
    """The first pair among its near-duplicates."""
    own_id: Mapped[str | None]
    """The imported row's id, as text to search by."""
    extra: Mapped[dict[str, Any]] = mapped_column(default=dict)
    """The other columns of the imported row."""


class Import(Table):
    __tablename__ = "imports"

    id: Mapped[int] = mapped_column(primary_key=True)
    collection_id: Mapped[int] = mapped_column(ForeignKey("collections.id"))
    source: Mapped[str]
    author: Mapped[str]
    summary: Mapped[str] = mapped_column(default="")
    created_at: Mapped[datetime] = mapped_column(default=now)
    undone_at: Mapped[datetime | None]


class Repeat(Table):
    """A row that an import found stored already. It passes to that import when the one that brought it is undone."""

    __tablename__ = "repeats"

    id: Mapped[int] = mapped_column(primary_key=True)
    import_id: Mapped[int] = mapped_column(ForeignKey("imports.id"))
    pair_id: Mapped[int] = mapped_column(ForeignKey("pairs.id"), index=True)
    prompt: Mapped[str | None]


class Task(Table):
    """One person's dealings with one pair of the queue: the lease, the draft and what was shown."""

    __tablename__ = "tasks"
    __table_args__ = (Index("ix_tasks_done", "person", "collection_id", "done_at"),)

    pair_id: Mapped[int] = mapped_column(ForeignKey("pairs.id"), primary_key=True)
    person: Mapped[str] = mapped_column(primary_key=True)
    collection_id: Mapped[int] = mapped_column(ForeignKey("collections.id"))
    outcome: Mapped[str | None]
    done_at: Mapped[datetime | None]
    leased_until: Mapped[datetime | None] = mapped_column(index=True)
    on_screen: Mapped[bool] = mapped_column(default=False, index=True)
    draft: Mapped[str] = mapped_column(default="")
    shown: Mapped[dict[str, Any]] = mapped_column(default=dict)


class Suggestion(Table):
    """Candidates for a pair, computed ahead or imported from `batch`. Never a label."""

    __tablename__ = "suggestions"

    id: Mapped[int] = mapped_column(primary_key=True)
    pair_id: Mapped[int] = mapped_column(ForeignKey("pairs.id"), index=True)
    import_id: Mapped[int | None]
    candidates: Mapped[list[Any]]
    model_version: Mapped[str]
    labels: Mapped[dict[str, Any]] = mapped_column(default=dict)
    """The labels that it drew on: prompts by pair key. It is void once one of them is not settled."""


class Batch(Table):
    """An upload that is being answered. Its rows and answers lie in its folder."""

    __tablename__ = "batches"

    id: Mapped[str] = mapped_column(String(32), primary_key=True)
    source: Mapped[str]
    author: Mapped[str]
    rows: Mapped[int]
    done: Mapped[int] = mapped_column(default=0)
    message: Mapped[str] = mapped_column(default="")
    finished: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[datetime] = mapped_column(default=now)


class Account(Table):
    __tablename__ = "accounts"

    name: Mapped[str] = mapped_column(primary_key=True)
    role: Mapped[str]
    password_hash: Mapped[str]
    """Empty where the name is a Hugging Face user's."""


class SignIn(Table):
    __tablename__ = "sign_ins"

    token_hash: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(ForeignKey("accounts.name"))
    expires_at: Mapped[datetime]


class Revision(Table):
    """One row, whose number grows with every change to the answers."""

    __tablename__ = "revision"

    number: Mapped[int] = mapped_column(primary_key=True)
    changes: Mapped[int]
    """Grows with every change that a snapshot should hold."""


class Snapshot(Table):
    """A snapshot that this database wrote or started from, with the counts that it covers."""

    __tablename__ = "snapshots"

    shelf: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    changes: Mapped[int]
    erasures: Mapped[int]
    confirmed: Mapped[bool] = mapped_column(default=False)


class Erasure(Table):
    __tablename__ = "erasures"

    id: Mapped[str] = mapped_column(String(32), primary_key=True)
    subject: Mapped[str] = mapped_column(String(32))
    """A hash of the person's name, or of a pair's key."""
    applied: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[datetime] = mapped_column(default=now)


class FormerLabel(Table):
    """Who had answered a pair that is deleted. A version may have been trained on that answer."""

    __tablename__ = "former_labels"

    id: Mapped[int] = mapped_column(primary_key=True)
    pair_key: Mapped[str] = mapped_column(String(32))
    author: Mapped[str] = mapped_column(Text)
    prompt_digest: Mapped[str | None] = mapped_column(String(32))
    """Of their own words, which others may have been shown as a candidate."""


class Proposal(Table):
    """A visitor's correction that waits for review."""

    __tablename__ = "proposals"

    id: Mapped[str] = mapped_column(String(32), primary_key=True)
    pair_key: Mapped[str] = mapped_column(String(32))
    original_text: Mapped[str]
    rewritten_text: Mapped[str]
    prompt: Mapped[str]
    author: Mapped[str]
    candidates: Mapped[list[Any]]
    model_version: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=now)


class Vector(Table):
    """A cache of embeddings, shared so that every process retrieves the same examples."""

    __tablename__ = "vectors"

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
    retired_at: Mapped[datetime | None]
    """It was trained on data that has been erased, and its files are gone."""


class VersionFile(Table):
    """A version's folder as a zip file, in a database that machines share."""

    __tablename__ = "version_files"

    version_id: Mapped[str] = mapped_column(primary_key=True)
    content: Mapped[bytes]


class Published(Table):
    """The version that visitors get. A profile with no row here gives them its shipped one."""

    __tablename__ = "published"

    profile: Mapped[str] = mapped_column(primary_key=True)
    version_id: Mapped[str] = mapped_column(ForeignKey("model_versions.id"))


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
    site: Mapped[str | None]
    """The machine and data folder that run it. From elsewhere, only `alive_at` shows that it does."""
    alive_at: Mapped[datetime | None]
    phase: Mapped[str] = mapped_column(default="")
    done: Mapped[float] = mapped_column(default=0.0)
    losses: Mapped[list[Any]] = mapped_column(default=list)
    message: Mapped[str] = mapped_column(default="")
    result: Mapped[dict[str, Any]] = mapped_column(default=dict)
    started_at: Mapped[datetime] = mapped_column(default=now)
    ended_at: Mapped[datetime | None]
