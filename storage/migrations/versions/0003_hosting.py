"""Snapshots, erasures, visitors' proposals, published versions, and what several machines need to share a database."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def _create(table: str, key: dict[str, Any], *references: Any, **columns: Any) -> None:
    required = (sa.Column(name, kind, nullable=False) for name, kind in (key | columns).items())
    op.create_table(table, *required, *references, sa.PrimaryKeyConstraint(*key, name=f"pk_{table}"))


def upgrade() -> None:
    op.add_column("revision", sa.Column("changes", sa.Integer, nullable=False, server_default="0"))
    used = " OR ".join(f"EXISTS (SELECT 1 FROM {table})" for table in ("collections", "accounts", "model_versions"))
    op.execute(f"UPDATE revision SET changes = 1 WHERE {used}")
    op.add_column("jobs", sa.Column("site", sa.Text))
    op.add_column("jobs", sa.Column("alive_at", sa.DateTime))
    op.add_column("model_versions", sa.Column("retired_at", sa.DateTime))
    _create("version_files", {"version_id": sa.Text}, content=sa.LargeBinary)
    _create(
        "published",
        {"profile": sa.Text},
        sa.ForeignKeyConstraint(["version_id"], ["model_versions.id"], name="fk_published_version_id"),
        version_id=sa.Text,
    )
    _create(
        "proposals",
        {"id": sa.String(32)},
        pair_key=sa.String(32),
        original_text=sa.Text,
        rewritten_text=sa.Text,
        prompt=sa.Text,
        author=sa.Text,
        candidates=sa.JSON,
        model_version=sa.Text,
        created_at=sa.DateTime,
    )
    _create("erasures", {"id": sa.String(32)}, subject=sa.String(32), applied=sa.Boolean, created_at=sa.DateTime)
    _create(
        "snapshots", {"shelf": sa.Text, "name": sa.Text}, changes=sa.Integer, erasures=sa.Integer, confirmed=sa.Boolean
    )
