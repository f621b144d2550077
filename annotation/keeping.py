"""Opening the data as every command and the app do, and moving it: backup, restore, and the move to PostgreSQL."""

import contextlib
import shutil
from pathlib import Path

from sqlalchemy import select

from annotation import erasure, host
from recover import InputError
from storage import StorageError, copying, snapshots
from storage.database import URL_VARIABLE, Database
from storage.keeper import Keeper
from storage.shelves import Shelf, shelf_at
from storage.tables import Snapshot

NOWHERE_LASTING = (
    "Saving is off, because this Space has nowhere lasting to write. "
    f"Its owner can set {host.BACKUP_VARIABLE} or {URL_VARIABLE}."
)


def open_kept(folder: Path) -> tuple[Database, Keeper | None]:
    """With a keeper, where snapshots are configured. PostgreSQL outlives the app, and needs none."""
    database, keeper = Database(folder), None
    if not database.is_shared:
        if address := host.backup_address():
            (keeper := Keeper(database, shelf_at(address), disk_lasts=not host.on_space())).restore_if_new()
        elif host.on_space():
            database.saving_is_off = NOWHERE_LASTING
    erasure.finish(database)
    return database, keeper


def chosen_shelf(address: str | None) -> Shelf:
    if not (address := address or host.backup_address()):
        raise InputError(f"Name a folder or hf://OWNER/NAME, or set {host.BACKUP_VARIABLE}.")
    return shelf_at(address)


def back_up(database: Database, address: str | None) -> str:
    (shelf := chosen_shelf(address)).create()
    return snapshots.save(database, shelf)


def restore(database: Database, address: str | None, name: str | None) -> tuple[str, Path | None]:
    """From a shelf, or from a `.db` file. Return what was restored, and where what it replaced is kept."""
    is_file = bool(address) and Path(address or "").is_file()
    shelf = None if is_file else chosen_shelf(address)
    replaced = None if snapshots.is_unused(database) else database.keep_a_copy("replaced")
    if not replaced and host.backup_address():
        # The usual shelf's newest snapshot knows the erasures, which must hold for an older one too.
        with contextlib.suppress(StorageError):
            snapshots.restore(database, chosen_shelf(None))
    if shelf:
        restored = snapshots.restore(database, shelf, name)
    else:
        with database.scratch() as scratch:
            copying.check_and_upgrade(plain := Path(shutil.copy(restored := str(address), scratch)), restored)
            with database.write(lasting=False) as session:
                snapshots.load(database, session, plain)
    # Restoring from elsewhere is also a decision to go on from there on the usual shelf.
    if host.backup_address() and (usual := chosen_shelf(None)).address != (shelf and shelf.address):
        for newest in snapshots.snapshots_among(usual.names())[-1:]:
            with database.write(lasting=False) as session:
                snapshots.acknowledge(session, usual, newest, up_to_date=False)
    erasure.finish(database)
    return restored, replaced


def copy_to_server(folder: Path) -> Database:
    """From the folder's SQLite file, which stays as it is, to the configured PostgreSQL database."""
    if not (target := Database(folder)).is_shared:
        raise InputError(f"Set {URL_VARIABLE} to the PostgreSQL database to copy into.")
    if not target.path.exists():
        raise InputError(f"{target.folder} has no SQLite database to copy.")
    with target.scratch() as scratch:
        Database(folder, url="").dump(plain := Path(scratch, "database"))
        with target.write(lasting=False) as session:
            if not snapshots.is_unused(target):
                raise InputError("The PostgreSQL database is in use already. Nothing was copied.")
            snapshots.load(target, session, plain)
            # So that `backup` and `erase` go on where the file's snapshots left off.
            with copying.sqlite_file(plain) as source:
                for row in source.execute(select(Snapshot.__table__)).mappings():
                    session.add(Snapshot(**row))
    return target
