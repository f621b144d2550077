"""Who had labelled a pair that is deleted, so that erasing them finds the versions trained on it."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "former_labels",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("pair_key", sa.String(32), nullable=False),
        sa.Column("author", sa.Text, nullable=False),
        sa.Column("prompt_digest", sa.String(32)),
        sa.PrimaryKeyConstraint("id", name="pk_former_labels"),
    )
