"""Stored model versions, and which one serves each profile. A folder is whole before the database names it."""

import contextlib
import logging
import shutil
import tempfile
import zipfile
from pathlib import Path

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from recover import InputError
from recover.profile import Profile, load_profile
from recover.version_card import Card, read_card
from storage.database import Database
from storage.tables import ModelVersion, Serving, now

log = logging.getLogger(__name__)

MAX_VERSION_BYTES = 1_000_000_000
SHIPPED = "shipped"


def _folder(database: Database, version_id: str) -> Path:
    return database.folder / "versions" / version_id


def stored_versions(database: Database, profile: Profile) -> list[ModelVersion]:
    """Newest first."""
    query = select(ModelVersion).filter_by(profile=profile.name).order_by(ModelVersion.created_at.desc())
    with database.read() as session:
        return list(session.scalars(query))


def cards(database: Database, profile: Profile) -> list[Card]:
    """Newest first, ending with the shipped version's."""
    stored = []
    for row in stored_versions(database, profile):
        # `Service` tells of a missing folder when it matters; here it must not hide the versions to roll back to.
        with contextlib.suppress(InputError):
            stored.append(read_card(_folder(database, row.id)))
    return [*stored, read_card(profile.version)]


def serving_row(database: Database, profile: Profile) -> ModelVersion | None:
    with database.read() as session:
        return session.scalar(select(ModelVersion).join(Serving).where(Serving.profile == profile.name))


def serving_id(database: Database, profile: Profile) -> str:
    row = serving_row(database, profile)
    return row.id if row else read_card(profile.version).id


def serving_folder(database: Database, profile: Profile) -> Path:
    row = serving_row(database, profile)
    return _folder(database, row.id) if row else profile.version


def stage1_folder(database: Database, profile: Profile) -> Path:
    """Where stage 2 starts: the profile's latest own stage 1, or else the shipped one."""
    own = (_folder(database, row.id) for row in stored_versions(database, profile) if row.stage == 1)
    return next(own, profile.version)


def folder_of(database: Database, profile: Profile, version_id: str) -> Path:
    if version_id in (SHIPPED, read_card(profile.version).id):
        return profile.version
    known = [row.id for row in stored_versions(database, profile)]
    if version_id not in known:
        raise InputError(
            f"The profile {profile.name} has no version {version_id!r}. It has: {', '.join([*known, SHIPPED])}."
        )
    return _folder(database, version_id)


def choose_profile(database: Database, name: str | Profile | None) -> Profile:
    if name:
        return load_profile(name)
    from recover.selection import default_profile  # Loads torch to look for a GPU.

    return default_profile(_trained_profiles(database))


def _trained_profiles(database: Database) -> list[Profile]:
    """The profiles that serve a trained version, the latest promotion first."""
    with database.read() as session:
        sources = list(session.scalars(select(Serving.profile_source).order_by(Serving.since.desc())))
    profiles = []
    for source in sources:
        try:
            profiles.append(load_profile(source))
        except InputError as error:
            log.warning("A profile with a trained version is passed over. %s", error)
    return profiles


def serve_version(database: Database, profile: Profile, version_id: str) -> None:
    """Promote or roll back. Running apps follow from their next request."""
    folder = folder_of(database, profile, version_id)
    if folder != profile.version:
        read_card(folder).check_base_models(profile)
    with database.write() as session:
        if folder == profile.version:
            session.execute(delete(Serving).filter_by(profile=profile.name))
        else:
            point_at(session, profile, version_id)


def point_at(session: Session, profile: Profile, version_id: str) -> None:
    session.merge(Serving(profile=profile.name, profile_source=profile.source, version_id=version_id, since=now()))


def store(database: Database, session: Session, profile: Profile, finished: Path, last_answer_id: int = 0) -> Card:
    """Move a finished folder into the data folder, and name it in this transaction."""
    card = read_card(finished)
    if session.get(ModelVersion, card.id) or card.id in (SHIPPED, read_card(profile.version).id):
        raise InputError(f"The version {card.id} is here already.")
    folder = _folder(database, card.id)
    folder.parent.mkdir(exist_ok=True)
    # Left by a process that was killed between the move and the commit.
    shutil.rmtree(folder, ignore_errors=True)
    finished.rename(folder)
    session.add(ModelVersion(id=card.id, profile=profile.name, stage=card.stage, last_answer_id=last_answer_id))
    session.flush()
    return card


def pack(database: Database, profile: Profile, version_id: str, out: Path) -> None:
    if out.suffix != ".zip":
        raise InputError(f"Cannot write {out.name}: name a .zip file.")
    shutil.make_archive(str(out.with_suffix("")), "zip", folder_of(database, profile, version_id))


def unpack(database: Database, profile: Profile, archive: Path) -> Card:
    """Store a version that `pack` wrote elsewhere. It does not serve until it is asked to."""
    from recover.version import Version  # Loads torch, which the other functions here do without.

    with tempfile.TemporaryDirectory(dir=database.folder) as scratch:
        folder = Path(scratch, "version")
        try:
            with zipfile.ZipFile(archive) as content:
                if sum(member.file_size for member in content.infolist()) > MAX_VERSION_BYTES:
                    raise InputError(f"{archive.name} unpacks to more than {MAX_VERSION_BYTES // 10**6:,} MB.")
                if "card.json" not in content.namelist():
                    raise InputError(f"{archive.name} is not a model version: it has no card.json.")
                content.extractall(folder)
        except zipfile.BadZipFile as error:
            raise InputError(f"{archive.name} is not a whole zip file.") from error
        Version.load(folder).card.check_base_models(profile)
        with database.write() as session:
            return store(database, session, profile, folder)
