"""Stored model versions, and which one serves each profile. A folder is whole before the database names it."""

import contextlib
import logging
import shutil
import zipfile
from datetime import UTC
from pathlib import Path

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from recover import InputError
from recover.pairs import digest
from recover.profile import Profile, load_profile
from recover.version_card import Card, read_card
from storage import version_files
from storage.database import Database
from storage.tables import Erasure, ModelVersion, Published, Serving, now

log = logging.getLogger(__name__)

MAX_VERSION_BYTES = 1_000_000_000
SHIPPED = "shipped"


def stored_versions(database: Database, profile: Profile) -> list[ModelVersion]:
    """Newest first."""
    query = (
        select(ModelVersion).filter_by(profile=profile.name, retired_at=None).order_by(ModelVersion.created_at.desc())
    )
    with database.read() as session:
        return list(session.scalars(query))


def cards(database: Database, profile: Profile) -> list[Card]:
    """Newest first, ending with the shipped version's."""
    stored = []
    for row in stored_versions(database, profile):
        # `Service` tells of a missing folder when it matters; here it must not hide the versions to roll back to.
        with contextlib.suppress(InputError):
            stored.append(read_card(version_files.folder_of(database, row.id)))
    return [*stored, read_card(profile.version)]


def serving_row(database: Database, profile: Profile) -> ModelVersion | None:
    with database.read() as session:
        return session.scalar(select(ModelVersion).join(Serving).where(Serving.profile == profile.name))


def serving_id(database: Database, profile: Profile) -> str:
    row = serving_row(database, profile)
    return row.id if row else read_card(profile.version).id


def serving_folder(database: Database, profile: Profile) -> Path:
    row = serving_row(database, profile)
    return version_files.folder_of(database, row.id) if row else profile.version


def stage1_folder(database: Database, profile: Profile) -> Path:
    """Where stage 2 starts: the profile's latest own stage 1, or else the shipped one."""
    own = (version_files.folder_of(database, row.id) for row in stored_versions(database, profile) if row.stage == 1)
    return next(own, profile.version)


def folder_of(database: Database, profile: Profile, version_id: str) -> Path:
    if version_id in (SHIPPED, read_card(profile.version).id):
        return profile.version
    known = [row.id for row in stored_versions(database, profile)]
    if version_id not in known:
        raise InputError(
            f"The profile {profile.name} has no version {version_id!r}. It has: {', '.join([*known, SHIPPED])}."
        )
    return version_files.folder_of(database, version_id)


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


def published_id(database: Database, profile: Profile) -> str | None:
    """None while visitors get the shipped version."""
    with database.read() as session:
        return session.scalar(select(Published.version_id).filter_by(profile=profile.name))


def published_folder(database: Database, profile: Profile) -> Path:
    version_id = published_id(database, profile)
    return version_files.folder_of(database, version_id) if version_id else profile.version


def publish(database: Database, profile: Profile, version_id: str) -> None:
    """Give visitors this version. Publishing the shipped one takes the others away from them."""
    folder = folder_of(database, profile, version_id)
    with database.write() as session:
        session.execute(delete(Published).filter_by(profile=profile.name))
        if folder != profile.version:
            read_card(folder).check_base_models(profile)
            session.add(Published(profile=profile.name, version_id=version_id))


def retired_ids(database: Database, profile: Profile) -> list[str]:
    query = select(ModelVersion.id).filter_by(profile=profile.name).where(ModelVersion.retired_at.is_not(None))
    with database.read() as session:
        return list(session.scalars(query.order_by(ModelVersion.created_at)))


def pair_subject(key: str) -> str:
    """How an erasure names a pair."""
    return digest("pair", key)


def label_subject(key: str) -> str:
    """How it names a pair that stays, but whose label was erased."""
    return digest("label", key)


def point_at(session: Session, profile: Profile, version_id: str) -> None:
    if session.get_one(ModelVersion, version_id).retired_at:
        raise InputError(f"The version {version_id} is retired.")
    session.merge(Serving(profile=profile.name, profile_source=profile.source, version_id=version_id, since=now()))


def store(database: Database, session: Session, profile: Profile, finished: Path, last_answer_id: int = 0) -> Card:
    """Move a finished folder into the data folder, and name it in this transaction."""
    card = read_card(finished)
    if (known := session.get(ModelVersion, card.id)) and known.retired_at:
        raise InputError(f"The version {card.id} is retired: it was trained on data that has been erased.")
    if known or card.id in (SHIPPED, read_card(profile.version).id):
        raise InputError(f"The version {card.id} is here already.")
    folder = version_files.place_of(database, card.id)
    folder.parent.mkdir(exist_ok=True)
    # Left by a process that was killed between the move and the commit.
    shutil.rmtree(folder, ignore_errors=True)
    finished.rename(folder)
    session.add(ModelVersion(id=card.id, profile=profile.name, stage=card.stage, last_answer_id=last_answer_id))
    session.flush()
    version_files.share(database, session, card.id)
    return card


def pack(database: Database, profile: Profile, version_id: str, out: Path) -> None:
    if out.suffix != ".zip":
        raise InputError(f"Cannot write {out.name}: name a .zip file.")
    out.write_bytes(version_files.packed(folder_of(database, profile, version_id)))


def unpack(database: Database, profile: Profile, archive: Path) -> Card:
    """Store a version that `pack` wrote elsewhere. It does not serve until it is asked to."""
    from recover.version import Version  # Loads torch, which the other functions here do without.

    with database.scratch() as scratch:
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
        (version := Version.load(folder)).card.check_base_models(profile)
        with database.write() as session:
            made = version.card.created.astimezone(UTC).replace(tzinfo=None)
            erased = set(session.scalars(select(Erasure.subject).where(Erasure.created_at >= made)))
            if any({pair_subject(key), label_subject(key)} & erased for key in version.trained_pairs):
                raise InputError(f"The version {version.card.id} was trained on data that has been erased since.")
            return store(database, session, profile, folder)
