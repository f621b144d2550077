"""Snapshots of the database and the model versions on a shelf, and restoring one.

The database records the snapshots that it wrote or started from. If a shelf's newest is not among them, another
instance has been at work there, and this one must not write over it.
"""

import gzip
import logging
import re
import shutil
import zlib
from collections.abc import Iterable
from pathlib import Path
from secrets import token_hex

from filelock import FileLock
from sqlalchemy import delete, func, select, union, update
from sqlalchemy.orm import Session

from storage import StorageError, copying, version_files
from storage.database import Database
from storage.shelves import Shelf
from storage.tables import Erasure, ModelVersion, Published, Revision, Serving, Snapshot, VersionFile, now

log = logging.getLogger(__name__)

LATEST_KEPT, DAYS_KEPT = 5, 7
_NAME = re.compile(r"(?:snapshots|aside)/(?P<number>\d{8})-(?P<day>\d{8})T\d{6}Z-e(?P<erasures>\d+)-\w+\.db\.gz")
_VERSION = re.compile(r"versions/[^/]+\.zip")
_QUICK_COMPRESSION = 3


class Overtaken(StorageError):
    def __init__(self, shelf: Shelf, kept: str | None = None) -> None:
        super().__init__(
            f"{shelf.address} has a newer snapshot from another instance. `prompt-recovery restore` takes it."
            + (f" What was saved here is kept as {kept}." if kept else "")
        )


def snapshots_among(names: Iterable[str]) -> list[str]:
    """Oldest first."""
    return sorted(name for name in names if name.startswith("snapshots/") and _NAME.fullmatch(name))


def _part(name: str, part: str) -> int:
    return int(found[part]) if (found := _NAME.fullmatch(name)) else 0


def lock(database: Database) -> FileLock:
    return FileLock(database.folder / "snapshot.lock")


def _state(session: Session) -> tuple[int, int]:
    """How many lasting changes and erasures there have been."""
    erasures = session.scalar(select(func.count()).where(Erasure.applied)) or 0
    return session.scalars(select(Revision.changes)).one(), erasures


def _last(session: Session, shelf: Shelf) -> Snapshot | None:
    return session.scalar(select(Snapshot).filter_by(shelf=shelf.address, confirmed=True))


def is_unused(database: Database) -> bool:
    """Nothing was ever saved in it or restored into it."""
    with database.read() as session:
        return _state(session)[0] == 0


def has_news(database: Database, shelf: Shelf) -> bool:
    with database.read() as session:
        last = _last(session, shelf)
        return _state(session) != ((last.changes, last.erasures) if last else (0, 0))


def known_shelves(database: Database) -> list[str]:
    with database.read() as session:
        return list(session.scalars(select(Snapshot.shelf).distinct()))


def look(database: Database, shelf: Shelf) -> set[str]:
    """The names on the shelf, unless another instance has overtaken this one."""
    with lock(database):
        _check_not_overtaken(database, shelf, names := shelf.names())
    return names


def lost_a_race(database: Database, shelf: Shelf) -> bool:
    """Another snapshot has the number of this database's last."""
    with database.read() as session:
        own = last.name if (last := _last(session, shelf)) else ""
    return any(name != own and _part(name, "number") == _part(own, "number") for name in snapshots_among(shelf.names()))


def _check_not_overtaken(database: Database, shelf: Shelf, names: set[str]) -> None:
    with database.read() as session:
        for newest in snapshots_among(names)[-1:]:
            if not session.get(Snapshot, (shelf.address, newest)):
                raise Overtaken(shelf)


def save(database: Database, shelf: Shelf, aside: bool = False) -> str:
    """Return the snapshot's name. One that is put `aside` is never restored unless it is asked for by name."""
    with lock(database), database.scratch() as scratch:
        names = shelf.names()
        if not aside:
            _check_not_overtaken(database, shelf, names)
        earlier = snapshots_among(names)
        number = _part(earlier[-1], "number") + 1 if earlier else 1
        # Recorded first: after a crash in mid-upload, this database must still know the snapshot as its own.
        with database.write(lasting=False) as session:
            changes, erasures = _state(session)
            purged = last.erasures if (last := _last(session, shelf)) else 0
            name = f"{number:08}-{now():%Y%m%dT%H%M%S}Z-e{erasures}-{token_hex(3)}.db.gz"
            name = f"aside/{name}" if aside else f"snapshots/{name}"
            session.add(Snapshot(shelf=shelf.address, name=name, changes=changes, erasures=erasures))

        added, kept_versions = _files(database, name, names, Path(scratch))
        # The names tell, so that a purge that was cut short is finished by any later instance.
        tainted = {one for one in filter(_NAME.fullmatch, names) if _part(one, "erasures") < erasures}
        erased = not aside and (bool(tainted) or erasures > purged)
        removed = set() if aside else _expired([*earlier, name])
        if erased:
            removed |= tainted | set(filter(_VERSION.fullmatch, names - kept_versions))
        shelf.change(added, removed, forget=erased)
        if not aside:
            with database.write(lasting=False) as session:
                session.execute(delete(Snapshot).where(Snapshot.shelf == shelf.address, Snapshot.name != name))
                session.execute(update(Snapshot).filter_by(shelf=shelf.address).values(confirmed=True))
    return name


def _files(database: Database, name: str, stored: set[str], scratch: Path) -> tuple[dict[str, Path], set[str]]:
    """What to add, the database last; and the names of all versions that it refers to."""
    database.dump(plain := scratch / "database")
    with copying.sqlite_file(plain) as connection, Session(connection) as session:
        versions = {f"versions/{one}.zip": one for one in version_files.kept_ids(session)}
    added = {}
    for file, version_id in versions.items():
        if file not in stored and (folder := version_files.folder_of(database, version_id)).exists():
            (path := scratch / f"{version_id}.zip").write_bytes(version_files.packed(folder))
            added[file] = path
    with plain.open("rb") as source, gzip.open(packed := scratch / "packed", "wb", _QUICK_COMPRESSION) as target:
        shutil.copyfileobj(source, target)
    return added | {name: packed}, set(versions)


def _expired(snapshots: list[str]) -> set[str]:
    last_of_day = {_part(name, "day"): name for name in snapshots}
    return set(snapshots) - {*snapshots[-LATEST_KEPT:], *list(last_of_day.values())[-DAYS_KEPT:]}


def restore(database: Database, shelf: Shelf, wanted: str | None = None) -> str:
    """Replace the database's rows with a snapshot's, by default the newest, in one transaction. Return its name."""
    with lock(database), database.scratch() as scratch:
        names = shelf.names()
        newest = snapshots_among(names)[-1:]
        fitting = [one for one in names if wanted in (one, one.rpartition("/")[2]) and one.endswith(".db.gz")]
        if not (name := next(iter(fitting if wanted else newest), None)):
            raise StorageError(f"{shelf.address} has no snapshot{f' {wanted!r}' if wanted else ''}.")
        try:
            with (
                gzip.open(shelf.fetch(name, Path(scratch))) as source,
                (plain := Path(scratch, "db")).open("wb") as out,
            ):
                shutil.copyfileobj(source, out)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise StorageError(f"The snapshot {name} is damaged ({error}). Restore an earlier one.") from error
        copying.check_and_upgrade(plain, f"The snapshot {name}")
        _fetch_versions(database, shelf, names, plain, Path(scratch), strict=not wanted)
        with database.write(lasting=False) as session:
            load(database, session, plain)
            # Going back to an earlier one is a change, which the next snapshot makes the newest.
            for one in newest:
                acknowledge(session, shelf, one, up_to_date=name == one)
    return name


def _fetch_versions(
    database: Database, shelf: Shelf, names: set[str], plain: Path, scratch: Path, strict: bool
) -> None:
    with copying.sqlite_file(plain) as connection, Session(connection) as session:
        wanted = version_files.kept_ids(session)
        in_use = set(session.scalars(union(select(Serving.version_id), select(Published.version_id))))
    for version_id in wanted:
        folder, file = version_files.place_of(database, version_id), f"versions/{version_id}.zip"
        if folder.parent != database.folder / "versions":
            raise StorageError(f"The snapshot names a version {version_id!r}, which this program never would.")
        if not folder.exists() and file in names:
            version_files.unpack(shelf.fetch(file, scratch).read_bytes(), folder)
        elif not folder.exists() and strict and version_id in in_use:
            raise StorageError(
                f"{shelf.address} lacks the serving version {version_id}. To do without it, restore a snapshot by name."
            )
        elif not folder.exists():
            log.warning("%s lacks the files of the version %s.", shelf.address, version_id)


def load(database: Database, session: Session, plain: Path) -> None:
    """Take a dump's rows. Erasures that it does not know are kept, to be applied to it; retired versions stay so."""
    retired = session.scalars(select(ModelVersion).where(ModelVersion.retired_at.is_not(None))).all()
    erasures = [(one.id, one.subject, one.created_at) for one in session.scalars(select(Erasure))]
    number, changes = session.execute(select(Revision.number, Revision.changes)).one()
    session.expunge_all()
    with copying.sqlite_file(plain) as source:
        copying.copy_rows(source, session.connection(), but=[Snapshot.__tablename__, VersionFile.__tablename__])
    # Past both, so that every process and every shelf sees a change.
    session.execute(update(Revision).values(number=Revision.number + number, changes=Revision.changes + changes + 1))
    for erasure_id, subject, created_at in erasures:
        if not session.get(Erasure, erasure_id):
            session.add(Erasure(id=erasure_id, subject=subject, created_at=created_at))
    for version in retired:
        version_files.retire(session, session.merge(version).id)
    session.execute(delete(VersionFile).where(VersionFile.version_id.not_in(select(ModelVersion.id))))
    for version_id in version_files.kept_ids(session):
        version_files.share(database, session, version_id)


def acknowledge(session: Session, shelf: Shelf, newest: str, up_to_date: bool) -> None:
    """This database may write after the shelf's newest snapshot."""
    changes, erasures = _state(session)
    session.execute(delete(Snapshot).filter_by(shelf=shelf.address))
    known = changes if up_to_date else 0
    session.add(Snapshot(shelf=shelf.address, name=newest, changes=known, erasures=erasures, confirmed=True))
