import gzip
import shutil

import pytest

from annotation import browse, collection, erasure, keeping, labels, people, proposals, review, versions
from annotation.desk import Desk
from annotation.importing import import_rows
from annotation.suggestions import store
from recover import Candidate, InputError, Recovery
from recover.files.reader import Row
from recover.pairs import pair_key
from storage.database import Database

BO, KEY = people.Person("Bobbin", people.ANNOTATOR), pair_key("river", "one")


def everything_under(*folders):
    files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    return b"".join(gzip.decompress(f.read_bytes()) if f.suffix == ".gz" else f.read_bytes() for f in files)


def test_erasing_a_person_leaves_no_trace_and_no_restore_revives_it(database, profile, add_version, tmp_path, run):
    people.add(database, "ada", people.ADMIN, "correct horse")
    people.add(database, BO.name, BO.role, "correct horse")
    import_rows(database, [Row(1, "river", "one"), Row(2, "river", "two")], "ada")
    collection.configure(database, "default", order="file", blind_percent=0, overlap=2)
    bo, ada = (Desk(database, name, "default") for name in (BO.name, "ada"))
    second = bo.save(bo.resume().pair.key, "hunter2 wrote this").pair.key
    bo.keep_draft(second, "hunter2 drafted this")
    review.settle(database, KEY, "hunter2 wrote this", "ada")
    shown = [Candidate(prompt, 9.5, 0.7, ["your labels"]) for prompt in ("hunter2 wrote this", "Ada's pick.")]
    store(database, Recovery(shown, "v1", [], second))
    ada.save(ada.resume().pair.key, "Ada's pick.")
    labels.save_correction(database, "hunter2 pasted this", "too", "Do.", BO, None)
    proposals.propose(database, "hunter2 proposed", "this", "Do.", BO.name, None)
    versions.serve_version(database, profile, add_version(database, "tainted", [KEY]))
    versions.publish(database, profile, "tainted")
    add_version(database, "clean", [second])
    versions.pack(database, profile, "tainted", tmp_path / "tainted.zip")
    keeping.back_up(database, str(tmp_path / "bucket"))
    database.dump(tmp_path / "taken away.db")
    database.keep_a_copy("replaced")

    status, out, _ = run("erase", "--person", "bobbin", "--yes")

    assert status == 0 and "Answers: 3. Pairs: 1. Versions trained on it are retired: tainted." in out
    for _ in range(2):
        stored = everything_under(database.folder, tmp_path / "bucket")
        database.dump(tmp_path / "now.db")
        assert b"Ada's pick." in stored and not list(database.folder.glob("versions/tainted"))
        assert not any(trace in stored + (tmp_path / "now.db").read_bytes() for trace in (b"hunter2", b"Bobbin"))
        assert [row.state for row in browse.search(database, "default").rows] == ["open", "open"]
        assert [card.id for card in versions.cards(database, profile)][:-1] == ["clean"]
        assert (
            versions.serving_folder(database, profile)
            == versions.published_folder(database, profile)
            == profile.version
        )
        with pytest.raises(InputError, match="has been erased"):
            versions.unpack(database, profile, tmp_path / "tainted.zip")
        (tmp_path / "now.db").unlink()
        keeping.restore(database, str(tmp_path / "taken away.db"), None)


def test_erasing_a_person_reaches_what_came_of_their_deleted_pair(database, add_version):
    labels.save_correction(database, "river", "one", "hunter2 wrote this", BO, None)
    labels.save_correction(database, "river", "two", "Do.", people.owner(), None)
    shown = Recovery([Candidate("hunter2 wrote this", 9.5, 0.7, ["your labels"])], "v1", [], pair_key("river", "three"))
    labels.save_correction(database, "river", "three", "Do.", people.owner(), shown)
    for name, key in {"tainted": KEY, "clean": pair_key("river", "two")}.items():
        add_version(database, name, [key])
        review.delete_pair(database, key)

    assert erasure.erase_person(database, BO.name).retired == ["tainted"]

    database.dump(database.folder / "now.db")
    assert not any(trace in everything_under(database.folder) for trace in (b"hunter2", b"Bobbin"))


def test_erasing_a_pair_reaches_the_hub_s_history(database, profile, add_version, hub):
    labels.save_correction(database, "hunter2", "one", "Do.", people.owner(), None)
    labels.save_correction(database, "river", "two", "Do.", people.owner(), None)
    add_version(database, "tainted", [key := pair_key("hunter2", "one")])
    for _ in range(2):
        keeping.back_up(database, "hf://team/snapshots")
    review.delete_pair(database, key)

    erased = erasure.erase_pair(database, key)

    repository = hub.repositories["team/snapshots"]
    assert (erased.retired, erased.problems, repository.history) == (["tainted"], [], [])
    (snapshot,) = map(gzip.decompress, repository.files.values())
    assert b"river" in snapshot and b"hunter2" not in snapshot


@pytest.mark.sqlite_only
def test_an_erasure_outlives_a_purge_cut_short_and_a_wiped_disk(database, tmp_path, monkeypatch):
    monkeypatch.setenv("PROMPT_RECOVERY_BACKUP", str(bucket := tmp_path / "bucket"))
    labels.save_correction(database, "hunter2", "one", "Do.", people.owner(), None)
    keeping.back_up(database, None)
    database.dump(tmp_path / "old.db")
    (bucket / "snapshots" / "notes.txt").write_text("The owner's own.")
    (database.folder / ".scratch-left").mkdir()
    shutil.copytree(bucket, tmp_path / "before")
    erasure.erase_pair(database, pair_key("hunter2", "one"))
    assert not (database.folder / ".scratch-left").exists()
    shutil.copytree(tmp_path / "before", bucket, dirs_exist_ok=True)

    keeping.restore(fresh := Database(tmp_path / "fresh"), str(tmp_path / "old.db"), None)
    keeping.back_up(fresh, None)

    stored = everything_under(fresh.folder, bucket)
    assert b"hunter2" not in stored and b"The owner's own." in stored


def test_an_unknown_name_and_the_last_admin_are_refused(database):
    people.add(database, "ada", people.ADMIN, "correct horse")
    people.add(database, BO.name, BO.role, "correct horse")
    for name, cause in {"nobody": "Nothing is stored", "ada": "needs an admin"}.items():
        with pytest.raises(InputError, match=cause):
            erasure.erase_person(database, name)
    assert len(people.everyone(database)) == 2
