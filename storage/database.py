"""Opens a data folder's SQLite database, migrated to the current format."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from filelock import FileLock
from sqlalchemy import URL, Connection, Engine, create_engine, event
from sqlalchemy.exc import DatabaseError
from sqlalchemy.orm import Session

from storage import StorageError

_WAIT_FOR_WRITER_SECONDS = 60


class Database:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.expanduser().resolve()
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        self.path = self.folder / "prompt-recovery.db"
        self._engine = create_engine(
            URL.create("sqlite", database=str(self.path)),
            connect_args={"timeout": _WAIT_FOR_WRITER_SECONDS},
            hide_parameters=True,
            max_overflow=-1,
        )
        self._writer = self._engine.execution_options(writing=True)
        # SQLite makes a second writer sleep and try again, for far longer than a write takes.
        self._turn = threading.RLock()
        event.listen(self._engine, "connect", _configure)
        event.listen(self._engine, "begin", _begin)
        with FileLock(self.folder / "migration.lock"), self.read() as session:
            self._migrate(session.connection())

    def read(self) -> AbstractContextManager[Session]:
        """One consistent view."""
        return self._transaction(self._engine)

    @contextmanager
    def write(self) -> Iterator[Session]:
        """One transaction that holds the write lock from its start, so that what it read still holds at its end."""
        with self._turn, self._transaction(self._writer) as session:
            yield session

    @contextmanager
    def _transaction(self, engine: Engine) -> Iterator[Session]:
        try:
            with Session(engine, expire_on_commit=False) as session, session.begin():
                yield session
        except DatabaseError as error:
            raise StorageError(f"The database could not be used ({error.orig}). Nothing was changed.") from error

    def _migrate(self, connection: Connection) -> None:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "storage:migrations")
        try:
            command.upgrade(config, "head")
        except CommandError as error:
            raise StorageError(f"{self.path} was written by a newer release. Upgrade to open it.") from error


def _configure(connection: Any, _: Any) -> None:
    # The driver's own transactions leave out reads and schema changes.
    connection.isolation_level = None
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
        connection.execute(f"PRAGMA {pragma}")
    # SQLite's own knows only ASCII letters.
    connection.create_function("lower", 1, lambda text: text and text.lower(), deterministic=True)


def _begin(connection: Connection) -> None:
    connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.get_execution_options().get("writing") else "BEGIN")
