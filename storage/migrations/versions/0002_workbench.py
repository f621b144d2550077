"""Collections, imports, the queue, suggestions and accounts. Stored pairs go into the collection "default"."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def _required(name: str, kind: Any, **settings: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, **settings)


def _reference(table: str, name: str, target: str, kind: Any = sa.Integer) -> sa.Column[Any]:
    return sa.Column(name, kind, sa.ForeignKey(target, name=f"fk_{table}_{name}"), nullable=False)


def _create(table: str, *columns: Any, key: tuple[str, ...] = ("id",)) -> None:
    op.create_table(table, *columns, sa.PrimaryKeyConstraint(*key, name=f"pk_{table}"))


def upgrade() -> None:
    _extend_answers()
    _create_collections()
    _create_queue()
    _create_accounts()
    _create("revision", _required("number", sa.Integer), key=("number",))
    op.execute("INSERT INTO revision VALUES (1)")
    op.rename_table("prompt_vectors", "vectors")
    _collect_stored_pairs()


def _extend_answers() -> None:
    # An answer's number must never be given out again, now that pairs can be deleted.
    rebuilt: Any = "always" if op.get_bind().dialect.name == "sqlite" else "never"
    with op.batch_alter_table("answers", recreate=rebuilt, table_kwargs={"sqlite_autoincrement": True}) as answers:
        for name in ("blind", "decided"):
            answers.add_column(_required(name, sa.Boolean, server_default=sa.false()))
        for name, kind in {
            "import_id": sa.Integer,
            "source_id": sa.Integer,
            "first_scs": sa.Double,
            "agreement": sa.Double,
            "withdrawn_at": sa.DateTime,
            "withdrawn_by": sa.Text,
        }.items():
            answers.add_column(sa.Column(name, kind))
    unscored = sa.text("first_scs IS NULL AND model_version IS NOT NULL AND source_id IS NULL")
    op.create_index("ix_answers_unscored", "answers", ["id"], sqlite_where=unscored, postgresql_where=unscored)
    op.create_index("ix_answers_status", "answers", ["status", "agreement"])
    op.create_index("ix_answers_import_id", "answers", ["import_id"])


def _create_collections() -> None:
    _create(
        "collections",
        _required("id", sa.Integer),
        _required("name", sa.Text),
        _required("guidelines", sa.Text),
        _required("overlap", sa.Integer),
        _required("queue_order", sa.Text),
        _required("blind_percent", sa.Integer),
        _required("grouped", sa.Boolean),
        sa.UniqueConstraint("name", name="uq_collections_name"),
    )
    _create(
        "members",
        _required("id", sa.Integer),
        _reference("members", "collection_id", "collections.id"),
        _reference("members", "pair_id", "pairs.id"),
        sa.Column("import_id", sa.Integer),
        _required("state", sa.Text),
        _required("lot", sa.Double),
        _required("priority", sa.Double),
        sa.Column("twin_group", sa.Integer),
        sa.Column("own_id", sa.Text),
        _required("extra", sa.JSON),
        sa.UniqueConstraint("pair_id", "collection_id", name="uq_members_pair_id"),
    )
    for name, column in {"file": "id", "lot": "lot", "priority": "priority"}.items():
        op.create_index(f"ix_members_by_{name}", "members", ["collection_id", "state", column])
    _create(
        "imports",
        _required("id", sa.Integer),
        _reference("imports", "collection_id", "collections.id"),
        _required("source", sa.Text),
        _required("author", sa.Text),
        _required("summary", sa.Text),
        _required("created_at", sa.DateTime),
        sa.Column("undone_at", sa.DateTime),
    )
    _create(
        "repeats",
        _required("id", sa.Integer),
        _reference("repeats", "import_id", "imports.id"),
        _reference("repeats", "pair_id", "pairs.id"),
        sa.Column("prompt", sa.Text),
    )
    op.create_index("ix_repeats_pair_id", "repeats", ["pair_id"])


def _create_queue() -> None:
    _create(
        "tasks",
        _reference("tasks", "pair_id", "pairs.id"),
        _required("person", sa.Text),
        _reference("tasks", "collection_id", "collections.id"),
        sa.Column("outcome", sa.Text),
        sa.Column("done_at", sa.DateTime),
        sa.Column("leased_until", sa.DateTime),
        _required("on_screen", sa.Boolean),
        _required("draft", sa.Text),
        _required("shown", sa.JSON),
        key=("pair_id", "person"),
    )
    op.create_index("ix_tasks_done", "tasks", ["person", "collection_id", "done_at"])
    op.create_index("ix_tasks_leased_until", "tasks", ["leased_until"])
    op.create_index("ix_tasks_on_screen", "tasks", ["on_screen"])
    _create(
        "suggestions",
        _required("id", sa.Integer),
        _reference("suggestions", "pair_id", "pairs.id"),
        sa.Column("import_id", sa.Integer),
        _required("candidates", sa.JSON),
        _required("model_version", sa.Text),
        _required("labels", sa.JSON),
    )
    op.create_index("ix_suggestions_pair_id", "suggestions", ["pair_id"])
    _create(
        "batches",
        _required("id", sa.String(32)),
        _required("source", sa.Text),
        _required("author", sa.Text),
        _required("rows", sa.Integer),
        _required("done", sa.Integer),
        _required("message", sa.Text),
        _required("finished", sa.Boolean),
        _required("created_at", sa.DateTime),
    )


def _create_accounts() -> None:
    _create(
        "accounts",
        _required("name", sa.Text),
        _required("role", sa.Text),
        _required("password_hash", sa.Text),
        key=("name",),
    )
    _create(
        "sign_ins",
        _required("token_hash", sa.Text),
        _reference("sign_ins", "name", "accounts.name", sa.Text),
        _required("expires_at", sa.DateTime),
        key=("token_hash",),
    )


def _collect_stored_pairs() -> None:
    op.execute(
        """INSERT INTO collections (name, guidelines, overlap, queue_order, blind_percent, grouped)
        SELECT 'default', '', 1, 'random', 5, false WHERE EXISTS (SELECT 1 FROM pairs)"""
    )
    lot = "(pairs.id * 2654435761 % 4294967296) / 4294967296.0"
    op.execute(
        f"""INSERT INTO members (collection_id, pair_id, state, lot, priority, extra)
        SELECT collections.id, pairs.id,
            CASE (SELECT status FROM answers WHERE pair_id = pairs.id ORDER BY id DESC LIMIT 1)
                WHEN 'approved' THEN 'labelled' WHEN 'pending' THEN 'review' ELSE 'open' END,
            {lot}, {lot}, pairs.extra
        FROM pairs, collections ORDER BY pairs.id"""
    )
    op.drop_column("pairs", "extra")
    members = sa.table("members", sa.column("id"), sa.column("own_id"), sa.column("extra", sa.JSON))
    for member, extra in op.get_bind().execute(sa.select(members.c.id, members.c.extra)).all():
        for value in [value for name, value in extra.items() if name.casefold() == "id" and value is not None][:1]:
            own_id = str(value).encode(errors="replace").decode()
            op.execute(members.update().where(members.c.id == member).values(own_id=own_id))
