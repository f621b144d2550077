"""The database's formats. `formats/` holds one file of each, written by the release that introduced it."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import select

import storage
from annotation import browse, labels
from annotation.desk import Desk
from annotation.keeping import restore
from annotation.people import identify, owner, sign_in
from recover.stages.rank import SIGNALS
from recover.version import Version
from recover.version_card import FORMAT
from storage import StorageError
from storage.database import Database
from storage.tables import Job, Pair, Serving, Table, Vector

FORMATS = sorted((Path(__file__).parent / "formats").glob("*.db"))


def differences(database):
    with database.read() as session:
        return compare_metadata(MigrationContext.configure(session.connection()), Table.metadata)


def test_the_migrations_make_the_tables_that_the_code_expects(database):
    assert differences(database) == []


def test_every_format_has_a_file():
    revisions = ScriptDirectory(Path(storage.__file__).parent / "migrations").walk_revisions()
    assert [path.stem for path in FORMATS] == sorted(one.revision for one in revisions)


@pytest.mark.parametrize("path", FORMATS, ids=lambda path: path.stem)
def test_every_format_opens_whole(path, tmp_path, exported):
    database = opened(path, tmp_path)

    assert differences(database) == []
    river, stone, train = exported(database, "default")
    assert (river["rewrite_prompt"], river["prompt_recovery"]["kind"]) == ("Rewrite this as a ballad.", "accepted")
    assert river["prompt_recovery"]["pending_prompts"] == ["Write a hymn."]
    assert (stone["id"], stone["rewritten_text"], stone["rewrite_prompt"]) == ("007", "- 海\r\n🙂", "Make a list.")
    assert (train["id"], train["rewrite_prompt"]) == ("008", None)
    assert browse.search(database, "default", "007").total == 1
    rows = browse.search(database, "default").rows
    assert [row.state for row in rows] == ["review", "labelled", "open"]
    first = browse.detail(database, rows[0].key, owner()).history[0]
    assert (first.prompt, first.author, first.candidates[0]["perplexity"]) == ("Sing it.", "ada", 9.5)
    with database.read() as session:
        assert session.scalar(select(Serving.version_id)) == "small-1"
        assert session.scalar(select(Job.message)) == "small-1 was promoted."
        assert session.scalar(select(Vector.vector)) == b"\0\0\x80?"
        assert session.scalar(select(Pair.side).filter_by(original_text="stone")) == "validation"

    desk = Desk(database, "bo", "default")
    desk.save(desk.resume().pair.key, "Slow it down.")
    assert labels.saved_prompt(database, "train", "slow train") == "Slow it down."


def test_a_database_from_a_newer_release_is_refused_untouched(database):
    with database.write() as session:
        session.connection().exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    database.close()
    before = database.is_shared or database.path.read_bytes()
    with pytest.raises(StorageError, match="newer release"):
        Database(database.folder)
    assert before == (database.is_shared or database.path.read_bytes()) and not database.copies.exists()


def opened(path, folder):
    """As an upgrade finds it; or on PostgreSQL, as a restore brings it."""
    shutil.copy(path, folder / "prompt-recovery.db")
    if (database := Database(folder)).is_shared:
        restore(database, str(path), None)
    return database


def test_every_model_version_format_opens_whole():
    folders = sorted((Path(__file__).parent / "formats").glob("version-*"))
    assert [folder.name for folder in folders] == [f"version-{number}" for number in range(1, FORMAT + 1)]
    for version in map(Version.load, folders):
        assert (version.card.id, version.bank.prompts, version.trained_pairs) == ("kept", ["One.", "Two."], {"0" * 32})
        assert version.bank.nearest(version.head.predict(np.array([0, 1, 0, 0])), 1) == [1]
        assert (
            version.ranker.expected_scs(np.full((1, len(SIGNALS)), 0.5), 1) == [0.5]
            and version.adapter("tiny").is_dir()
        )


@pytest.mark.parametrize("path", FORMATS[1:], ids=lambda path: path.stem)
def test_accounts_settings_and_drafts_open_too(path, tmp_path):
    database = opened(path, tmp_path)
    screen = Desk(database, "bo", "default").resume()
    assert (screen.draft, screen.collection.guidelines) == ("Slow it", "Be brief.")
    assert identify(database, sign_in(database, "ada", "correct horse"), False).role == "admin"
