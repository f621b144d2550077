"""Pairs, answers, model versions and jobs."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "pairs",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("key", sa.String(32), nullable=False),
        sa.Column("original_text", sa.Text, nullable=False),
        sa.Column("rewritten_text", sa.Text, nullable=False),
        sa.Column("extra", sa.JSON, nullable=False),
        sa.Column("side", sa.Text),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_pairs"),
        sa.UniqueConstraint("key", name="uq_pairs_key"),
    )
    op.create_table(
        "answers",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("pair_id", sa.Integer, sa.ForeignKey("pairs.id", name="fk_answers_pair_id"), nullable=False),
        sa.Column("prompt", sa.Text, nullable=False),
        sa.Column("author", sa.Text, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("candidates", sa.JSON, nullable=False),
        sa.Column("model_version", sa.Text),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_answers"),
    )
    op.create_index("ix_answers_pair_id", "answers", ["pair_id"])
    op.create_table(
        "prompt_vectors",
        sa.Column("key", sa.String(32), nullable=False),
        sa.Column("vector", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("key", name="pk_prompt_vectors"),
    )
    op.create_table(
        "model_versions",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("profile", sa.Text, nullable=False),
        sa.Column("stage", sa.Integer, nullable=False),
        sa.Column("last_answer_id", sa.Integer, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_model_versions"),
    )
    op.create_table(
        "serving",
        sa.Column("profile", sa.Text, nullable=False),
        sa.Column("profile_source", sa.Text, nullable=False),
        sa.Column(
            "version_id", sa.Text, sa.ForeignKey("model_versions.id", name="fk_serving_version_id"), nullable=False
        ),
        sa.Column("since", sa.DateTime, nullable=False),
        sa.PrimaryKeyConstraint("profile", name="pk_serving"),
    )
    op.create_table(
        "jobs",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("profile", sa.JSON, nullable=False),
        sa.Column("minutes", sa.Double, nullable=False),
        sa.Column("last_answer_id", sa.Integer, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("process_id", sa.Integer),
        sa.Column("process_started", sa.Double),
        sa.Column("phase", sa.Text, nullable=False),
        sa.Column("done", sa.Double, nullable=False),
        sa.Column("losses", sa.JSON, nullable=False),
        sa.Column("message", sa.Text, nullable=False),
        sa.Column("result", sa.JSON, nullable=False),
        sa.Column("started_at", sa.DateTime, nullable=False),
        sa.Column("ended_at", sa.DateTime),
        sa.PrimaryKeyConstraint("id", name="pk_jobs"),
    )
