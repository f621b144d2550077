"""The database's format, which is its Alembic revision."""

from functools import cache

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from storage import StorageError


def _config(connection: Connection | None = None) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "storage:migrations")
    return config


@cache
def formats() -> list[str]:
    return sorted(one.revision for one in ScriptDirectory.from_config(_config()).walk_revisions())


def newest_format() -> str:
    return formats()[-1]


def format_of(connection: Connection, name: str) -> str | None:
    """None for an empty database."""
    stored = MigrationContext.configure(connection).get_current_revision()
    if stored and stored not in formats():
        raise StorageError(f"{name} was written by a newer release. Upgrade to open it.")
    return stored


def upgrade(connection: Connection, to: str = "head") -> None:
    command.upgrade(_config(connection), to)
