"""Copies all rows from one database to another, of either kind. SQLite is the format of every dump."""

import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, MetaData, create_engine, func, select
from sqlalchemy.exc import DBAPIError

from storage import StorageError, schema

# A cache, and files that a snapshot keeps beside the database.
_NOT_DUMPED = {"vectors", "prompt_vectors", "version_files"}
_COPIED_AT_ONCE = 2000


@contextmanager
def sqlite_file(path: Path) -> Iterator[Connection]:
    engine = create_engine(URL.create("sqlite", database=str(path)), hide_parameters=True)
    try:
        with engine.begin() as connection:
            yield connection
    finally:
        engine.dispose()


def dump(source: Connection, out: Path) -> None:
    stored = schema.format_of(source, "The database") or "head"
    try:
        if source.dialect.name != "sqlite":
            with sqlite_file(out) as target:
                schema.upgrade(target, stored)
                copy_rows(source, target, _NOT_DUMPED)
            return
        with closing(sqlite3.connect(out, isolation_level=None)) as copy:
            source.connection.driver_connection.backup(copy)  # type: ignore[union-attr]
            copy.execute("PRAGMA journal_mode = OFF")
            for name in _NOT_DUMPED & {name for (name,) in copy.execute("SELECT name FROM sqlite_master")}:
                copy.execute(f"DELETE FROM {name}")
            copy.execute("VACUUM")
    except (sqlite3.Error, DBAPIError) as error:
        out.unlink(missing_ok=True)
        raise StorageError(f"The database could not be copied ({getattr(error, 'orig', error)}).") from None


def check_and_upgrade(path: Path, name: str) -> None:
    """Bring a dump, which this changes, to the current format."""
    try:
        with sqlite_file(path) as connection:
            if connection.exec_driver_sql("PRAGMA integrity_check").scalar() != "ok":
                raise StorageError(f"{name} is damaged.")
            if not schema.format_of(connection, name):
                raise StorageError(f"{name} is not a database of this program.")
            schema.upgrade(connection)
    except DBAPIError as error:
        raise StorageError(f"{name} is damaged ({error.orig}).") from None


def copy_rows(source: Connection, target: Connection, but: Collection[str] = ()) -> None:
    """Replace the target's rows. Both are in one format, which need not be the current one."""
    (theirs := MetaData()).reflect(source)
    (ours := MetaData()).reflect(target)
    tables = [table for table in ours.sorted_tables if table.name not in {"alembic_version", *but}]
    for table in reversed(tables):
        target.execute(table.delete())
    for table in tables:
        rows = source.execute(select(theirs.tables[table.name]).execution_options(yield_per=_COPIED_AT_ONCE))
        for some in rows.mappings().partitions():
            target.execute(table.insert(), list(map(dict, some)))
        if target.dialect.name == "postgresql" and (numbered := table.autoincrement_column) is not None:
            sequence = func.pg_get_serial_sequence(table.name, numbered.name)
            target.execute(select(func.setval(sequence, func.coalesce(func.max(numbered), 0) + 1, False)))
