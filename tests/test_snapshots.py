"""Nothing lost: snapshots on a folder and on the Hub, restoring, kills, and a full disk."""

import gzip
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest
import toy
from sqlalchemy import event
from stand_in_hub import Repository

from annotation import keeping, labels, versions
from annotation.people import owner
from annotation.service import Service
from recover.case import Case
from storage import StorageError, snapshots
from storage.database import Database
from storage.shelves import FolderShelf, shelf_at

pytestmark = pytest.mark.sqlite_only


@pytest.fixture(params=["folder", "hub"])
def shelf(request, tmp_path, monkeypatch):
    address = str(tmp_path / "bucket") if request.param == "folder" else "hf://team/snapshots"
    request.getfixturevalue("hub")
    monkeypatch.setenv("PROMPT_RECOVERY_BACKUP", address)
    (shelf := shelf_at(address)).create()
    return shelf


def save(database, rewrite):
    labels.save_correction(database, "river", rewrite, f"Make it {rewrite}.", owner(), None)


def rewrites(database):
    return [label.example.rewritten_text for label in labels.settled_labels(database)]


def test_after_a_wiped_disk_the_labels_and_the_serving_model_are_back(shelf, tmp_path, profile, add_version, run):
    database, keeper = keeping.open_kept(tmp_path / "data")
    versions.serve_version(database, profile, add_version(database, "trained"))
    run("import", toy.write_rows(tmp_path / "rows.jsonl", toy.team_rows()[:3]))
    before = Service(database, profile).recover(Case.single("river", "river dry memo"))
    assert not snapshots.has_news(database, shelf)
    database.close()
    shutil.rmtree(tmp_path / "data")

    database, keeper = keeping.open_kept(tmp_path / "data")

    assert labels.counts(database).labelled == 3 and before.model_version == "trained"
    assert Service(database, profile).recover(Case.single("river", "river dry memo")) == before
    keeper.finish()
    assert len(snapshots.snapshots_among(shelf.names())) == 1


def test_a_local_database_is_never_replaced_at_the_start(shelf, tmp_path):
    save(theirs := Database(tmp_path / "theirs"), "theirs")
    newest = snapshots.save(theirs, shelf)
    save(Database(tmp_path / "data"), "ours")

    database, keeper = keeping.open_kept(tmp_path / "data")
    keeper.attempt()

    assert rewrites(database) == ["ours"] and snapshots.snapshots_among(shelf.names()) == [newest]
    with pytest.raises(StorageError, match="Saving is off, because another instance"):
        save(database, "more")
    (aside,) = [name for name in shelf.names() if name.startswith("aside/")]
    assert aside in keeper.problem
    keeping.restore(elsewhere := Database(tmp_path / "elsewhere"), None, aside)
    assert rewrites(elsewhere) == ["ours"]


def test_a_new_instance_takes_up_what_the_old_one_saved_last(shelf, tmp_path):
    old, old_keeper = keeping.open_kept(tmp_path / "old")
    save(old, "first")
    old_keeper.attempt()
    new, new_keeper = keeping.open_kept(tmp_path / "new")
    save(old, "last")
    old_keeper.finish()

    new_keeper.attempt()
    save(new, "next")
    new_keeper.finish()

    assert rewrites(keeping.open_kept(tmp_path / "third")[0]) == ["first", "last", "next"]


@pytest.mark.parametrize(
    "content",
    [b"not gzip", gzip.compress(b"not a database" * 99), gzip.compress(b"")],
    ids=["not gzip", "not a database", "empty"],
)
def test_a_failed_restore_stops_the_app_until_an_earlier_snapshot_is_chosen(shelf, tmp_path, run, content):
    save(first := Database(tmp_path / "first"), "kept")
    earlier = snapshots.save(first, shelf)
    (tmp_path / "broken").write_bytes(content)
    shelf.change({"snapshots/00000002-20270101T000000Z-e0-0.db.gz": tmp_path / "broken"}, [])

    for _ in range(2):
        status, _, err = run("serve")
        assert status == 1 and "The snapshot snapshots/00000002" in err

    assert earlier in run("restore", "--list")[1] and run("restore", "--snapshot", earlier)[0] == 0
    assert rewrites(keeping.open_kept(tmp_path / "after a wipe")[0]) == ["kept"]


def test_saves_on_two_instances_at_once_are_all_kept_somewhere(shelf, tmp_path, monkeypatch):
    instances = {name: keeping.open_kept(tmp_path / name) for name in ("one", "two", "three")}
    for name, (database, _) in instances.items():
        save(database, name)
    with monkeypatch.context() as racing:
        racing.setattr(type(shelf), "names", lambda _: set())
        for name in ("one", "two"):
            instances[name][1].attempt()
    for _, keeper in instances.values():
        keeper.attempt()

    found = []
    for number, name in enumerate([None, *(one for one in shelf.names() if one.startswith("aside/"))]):
        snapshots.restore(restored := Database(tmp_path / f"restored {number}"), shelf, name)
        found += rewrites(restored)
    assert sorted(found) == ["one", "three", "two"]
    late, keeper = instances["three"]
    assert "aside/" in keeper.problem and not late.saving_is_off


def test_a_restore_keeps_what_it_replaces(database, tmp_path, run):
    save(database, "early")
    run("backup", tmp_path / "by hand")
    save(database, "late")

    assert run("restore", tmp_path / "by hand")[0] == 0 and rewrites(database) == ["early"]
    (copy,) = database.copies.iterdir()
    assert run("restore", copy)[0] == 0 and rewrites(database) == ["early", "late"]


def test_a_missing_folder_or_a_public_or_used_repository_is_refused(hub, tmp_path, monkeypatch, run):
    hub.repositories["team/open"] = Repository(private=False)
    hub.repositories["team/used"] = Repository(files={"train.csv": b""})
    causes = {
        str(tmp_path / "unmounted"): "does not exist",
        "hf://team/open": "is public",
        "hf://team/used": "other files",
    }
    for address, cause in causes.items():
        monkeypatch.setenv("PROMPT_RECOVERY_BACKUP", address)
        assert cause in run("serve")[2]
    assert not hub.repositories["team/open"].files


def test_the_latest_and_one_a_day_are_kept(database, tmp_path):
    (shelf := FolderShelf(tmp_path / "bucket")).create()
    old = [f"snapshots/{n:08}-202601{n // 2 + 1:02}T000000Z-e0-0.db.gz" for n in range(20)]
    shelf.change(dict.fromkeys(old, Path(__file__)), [])
    with database.write() as session:
        snapshots.acknowledge(session, shelf, old[-1], up_to_date=False)

    newest = snapshots.save(database, shelf)

    assert snapshots.snapshots_among(shelf.names()) == [old[9], old[11], old[13], old[15], *old[16:], newest]


def test_on_a_space_saving_stops_while_snapshots_fail(tmp_path, monkeypatch):
    monkeypatch.setenv("SPACE_ID", "team/app")
    with pytest.raises(StorageError, match="nowhere lasting"):
        save(keeping.open_kept(tmp_path / "data")[0], "lost")

    (bucket := tmp_path / "bucket").mkdir()
    monkeypatch.setenv("PROMPT_RECOVERY_BACKUP", str(bucket))
    database, keeper = keeping.open_kept(tmp_path / "data")
    save(database, "first")
    bucket.rmdir()
    keeper.attempt()
    monkeypatch.setattr("storage.keeper.LONGEST_LOSS_SECONDS", 0)
    keeper.bound_the_loss()
    assert "does not exist" in keeper.problem
    with pytest.raises(StorageError, match="until a snapshot succeeds"):
        save(database, "second")
    bucket.mkdir()
    keeper.attempt()
    monkeypatch.setattr("storage.keeper.LONGEST_LOSS_SECONDS", 60)
    keeper.bound_the_loss()
    save(database, "third")
    assert keeper.problem is None and rewrites(database) == ["first", "third"]


def test_a_full_disk_gives_a_clear_error_and_loses_nothing(database):
    save(database, "kept")
    database.close()
    event.listen(database._engine, "connect", lambda connection, _: connection.execute("PRAGMA max_page_count = 1"))
    with pytest.raises(StorageError, match=r"disk is full.*Nothing was changed"):
        labels.save_correction(database, "a" * 99_999, "b", "Do.", owner(), None)
    assert rewrites(Database(database.folder)) == ["kept"]


def test_a_copy_is_kept_before_a_migration(tmp_path):
    shutil.copy(Path(__file__).parent / "formats" / "0001.db", tmp_path / "prompt-recovery.db")
    (copy,) = Database(tmp_path).copies.iterdir()
    assert sqlite3.connect(copy).execute(
        "SELECT version_num, (SELECT count(*) FROM pairs) FROM alembic_version"
    ).fetchall() == [("0001", 3)]


def test_kills_lose_nothing_that_was_confirmed():
    script = Path(__file__).parents[1] / "benchmarks" / "kills.py"
    assert "7 kills; nothing confirmed was lost" in subprocess.check_output([sys.executable, script, "7"], text=True)
