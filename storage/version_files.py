"""The folders of model versions. A shared database holds them too, for the machines that did not train them."""

import io
import shutil
import tempfile
import zipfile
from pathlib import Path

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from storage import StorageError
from storage.database import SCRATCH, Database
from storage.tables import ModelVersion, Published, Serving, VersionFile, now


def place_of(database: Database, version_id: str) -> Path:
    return database.folder / "versions" / version_id


def folder_of(database: Database, version_id: str) -> Path:
    """Fetched first, if another machine stored it."""
    folder = place_of(database, version_id)
    if database.is_shared and not folder.exists():
        with database.read() as session:
            content = session.scalar(select(VersionFile.content).filter_by(version_id=version_id))
        if content:
            unpack(content, folder)
    return folder


def kept_ids(session: Session) -> list[str]:
    return list(session.scalars(select(ModelVersion.id).filter_by(retired_at=None)))


def retire(session: Session, version_id: str) -> None:
    version = session.get_one(ModelVersion, version_id)
    version.retired_at = version.retired_at or now()
    for table in (Serving, Published, VersionFile):
        session.execute(delete(table).filter_by(version_id=version_id))


def share(database: Database, session: Session, version_id: str) -> None:
    if database.is_shared and (folder := place_of(database, version_id)).exists():
        session.merge(VersionFile(version_id=version_id, content=packed(folder)))


def packed(folder: Path) -> bytes:
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for path in sorted(folder.rglob("*")):
            archive.write(path, path.relative_to(folder))
    return content.getvalue()


def unpack(content: bytes, folder: Path) -> None:
    """The folder appears whole or not at all."""
    folder.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=SCRATCH, dir=folder.parent.parent) as scratch:
        try:
            zipfile.ZipFile(io.BytesIO(content)).extractall(whole := Path(scratch, "version"))
        except zipfile.BadZipFile as error:
            raise StorageError(f"The stored copy of the version {folder.name} is damaged.") from error
        try:
            whole.rename(folder)
        except OSError:
            if not folder.exists():  # Otherwise another thread was quicker.
                raise


def remove_retired(database: Database) -> None:
    """Also folders that no row names, unless they may belong to the folder's own SQLite file."""
    may_be_another_s = database.is_shared and database.path.exists()
    with database.write(lasting=False) as session:
        kept, known = kept_ids(session), set(session.scalars(select(ModelVersion.id)))
        for folder in (database.folder / "versions").glob("*"):
            if folder.name not in kept and (folder.name in known or not may_be_another_s):
                shutil.rmtree(folder)
