"""Opens a data folder's SQLite database, or a PostgreSQL one, migrated to the current format."""

import logging
import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock
from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url, update
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlalchemy.orm import Session

from storage import StorageError, copying, schema
from storage.tables import Revision, now

log = logging.getLogger(__name__)

URL_VARIABLE = "PROMPT_RECOVERY_DATABASE_URL"
SCRATCH = ".scratch-"
_WAIT_FOR_WRITER_SECONDS = 60
_COUNT_CHANGE = update(Revision).values(changes=Revision.changes + 1)


def configured_url(folder: Path) -> str:
    return os.environ.get(URL_VARIABLE, "")


class Database:
    def __init__(self, folder: Path, url: str | None = None) -> None:
        """Without a `url`, the environment decides. An empty one means the folder's own SQLite file."""
        self.folder = folder.expanduser().resolve()
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        self.path = self.folder / "prompt-recovery.db"
        self.copies = self.folder / "copies"
        """Where the database is copied before a migration or a restore changes it."""
        self.url = configured_url(self.folder) if url is None else url
        self.saving_is_off: str | None = None
        """Why, if a save would not last."""
        self._engine = _postgresql(self.url) if self.url else _sqlite(self.path)
        self._reader = self._engine.execution_options(**{"isolation_level": "REPEATABLE READ"} if self.url else {})
        self._writer = self._engine.execution_options(writing=True)
        # SQLite makes a second writer sleep and try again, for far longer than a write takes.
        self._turn = threading.RLock()
        with FileLock(self.folder / "migration.lock"):
            self._migrate()

    @property
    def is_shared(self) -> bool:
        """Other machines may use it too, so what they need must be in it and not in the folder."""
        return bool(self.url)

    def read(self) -> AbstractContextManager[Session]:
        """One consistent view."""
        return self._transaction(self._reader)

    @contextmanager
    def write(self, lasting: bool = True) -> Iterator[Session]:
        """One transaction that holds the write lock from its start, so that what it read still holds at its end.

        What can be computed again is not `lasting`, and calls for no snapshot.
        """
        with self._turn, self._transaction(self._writer) as session:
            if lasting and self.saving_is_off:
                raise StorageError(self.saving_is_off)
            yield session
            if lasting:
                session.connection().execute(_COUNT_CHANGE)

    def scratch(self) -> tempfile.TemporaryDirectory[str]:
        """Within the data folder, so that files can be moved from it, and an erasure finds what a crash leaves."""
        return tempfile.TemporaryDirectory(prefix=SCRATCH, dir=self.folder, ignore_cleanup_errors=True)

    def dump(self, out: Path) -> None:
        """Write a consistent SQLite file, with no caches and no trace of deleted rows."""
        with self.read() as session:
            copying.dump(session.connection(), out)

    def keep_a_copy(self, reason: str) -> Path:
        self.copies.mkdir(exist_ok=True)
        self.dump(out := self.copies / f"{now():%Y%m%dT%H%M%S%f}-{reason}.db")
        return out

    def compact(self) -> None:
        """Rewrite the files, so that deleted rows are gone from the disk too."""
        raw = self._engine.raw_connection()
        raw.detach()
        driver: Any = raw.dbapi_connection
        # A bare VACUUM FULL would lock the server's catalogs and other programs' tables too, and can deadlock.
        ours = [f'VACUUM FULL "{table}"' for table in Revision.metadata.tables]
        try:
            if self.url:
                driver.rollback()
                driver.autocommit = True
            for statement in ours if self.url else ["VACUUM", "PRAGMA wal_checkpoint(TRUNCATE)"]:
                with self._turn:
                    driver.execute(statement)
        except self._engine.dialect.loaded_dbapi.Error as error:
            raise _unusable(error) from error
        finally:
            raw.close()

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _transaction(self, engine: Engine) -> Iterator[Session]:
        try:
            with Session(engine, expire_on_commit=False) as session, session.begin():
                yield session
        except DBAPIError as error:
            # PostgreSQL's further lines, and so a traceback, may quote a user's text.
            raise _unusable(error.orig) from None

    def _migrate(self) -> None:
        with self.read() as session:
            stored = schema.format_of(session.connection(), "The database")
        if stored == schema.newest_format():
            return
        if stored:
            self.keep_a_copy(f"format-{stored}")
        with self.write(lasting=False) as session:
            schema.upgrade(session.connection())


def _unusable(error: object) -> StorageError:
    cause = str(error).partition("\n")[0]
    # A failure to reach PostgreSQL names its host and user, and visitors may see this message.
    if getattr(error, "sqlstate", "") is None:
        log.warning(cause)
        cause = "its server did not answer as it should"
    return StorageError(f"The database could not be used ({cause}). Nothing was changed.")


def _sqlite(path: Path) -> Engine:
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        connect_args={"timeout": _WAIT_FOR_WRITER_SECONDS},
        hide_parameters=True,
        max_overflow=-1,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        # The driver's own transactions leave out reads and schema changes.
        connection.isolation_level = None
        for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
            connection.execute(f"PRAGMA {pragma}")
        # SQLite's own knows only ASCII letters.
        connection.create_function("lower", 1, lambda text: text and text.lower(), deterministic=True)

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.get_execution_options().get("writing") else "BEGIN")

    return engine


def _postgresql(url: str) -> Engine:
    try:
        parsed = make_url(url)
    except (ArgumentError, ValueError):
        parsed = None
    if not parsed or not parsed.drivername.startswith("postgres"):
        raise StorageError(f"{URL_VARIABLE} must look like postgresql://USER:PASSWORD@HOST/NAME.")
    engine = create_engine(
        parsed.set(drivername="postgresql+psycopg"),
        hide_parameters=True,
        pool_pre_ping=True,
        pool_size=20,
        max_overflow=10,
        pool_timeout=_WAIT_FOR_WRITER_SECONDS,
    )

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # One writer at a time, as in SQLite, so that the same rules hold on both.
        if connection.get_execution_options().get("writing"):
            connection.exec_driver_sql("SELECT pg_advisory_xact_lock(hashtext('prompt-recovery'))")

    return engine
