"""What only a database server has: machines that share it, and the move to it."""

import shutil
from datetime import timedelta

import pytest
import toy
from sqlalchemy import update

from annotation import jobs, keeping, labels, versions
from annotation.desk import Desk
from annotation.importing import import_rows
from annotation.people import owner
from annotation.service import Service
from recover import InputError
from recover.case import Case
from recover.files.reader import Row
from storage.database import Database
from storage.tables import Job, now

pytestmark = pytest.mark.postgresql_only


@pytest.fixture
def other_machine(database, tmp_path):
    return Database(tmp_path / "other machine", database.url)


def test_two_machines_share_the_queue_and_the_serving_version(database, other_machine, profile, add_version):
    import_rows(database, [Row(n, "river", f"rewrite {n}") for n in range(2)], "ada")
    assert len({Desk(one, str(one.folder), "default").resume().pair.key for one in (database, other_machine)}) == 2

    service = Service(other_machine, profile)
    versions.serve_version(database, profile, add_version(database, "trained"))
    assert service.recover(Case.single("river", "river dry memo")).model_version == "trained"


def test_two_machines_share_the_retraining_lock(database, other_machine, profile, add_labels):
    add_labels(toy.team_rows())
    jobs.start(database, profile, jobs.RETRAIN)
    try:
        assert jobs.latest(other_machine).status == jobs.RUNNING
        with pytest.raises(InputError, match="is running"):
            jobs.start(other_machine, profile, jobs.RETRAIN)
        process = jobs._process(jobs.latest(database))
        process.suspend()
        process.kill()
        with database.write() as session:
            session.execute(update(Job).values(alive_at=now() - timedelta(minutes=5)))
        assert jobs.latest(other_machine).status == jobs.CRASHED
        assert [jobs.can_resume(one, profile, jobs.RETRAIN) for one in (database, other_machine)] == [True, False]
    finally:
        jobs.stop(database)


def test_compacting_rewrites_our_tables_and_no_others(database):
    def files():
        with database.read() as session:
            asked = "SELECT pg_relation_filenode('pairs'), pg_relation_filenode('pg_attribute')"
            return session.connection().exec_driver_sql(asked).one()

    ours, catalog = files()
    database.compact()
    assert files()[0] != ours and files()[1] == catalog


def test_the_data_moves_to_the_server_and_back(database, other_machine, profile, add_version, exported, run, tmp_path):
    local = Database(database.folder, url="")
    import_rows(local, [Row(1, "a", "海\r\n🙂", "Do.", {"id": "007", "odd": "\ud83d\x00"}), Row(2, "a", "b")], "ada")
    versions.serve_version(local, profile, add_version(local, "trained"))

    assert "Pairs: 2. With a prompt: 1." in run("copy-database")[1]
    assert "in use already" in run("copy-database")[2]

    assert exported(other_machine) == exported(local)
    labels.save_correction(other_machine, "new", "pair", "Do.", owner(), None)
    import_rows(other_machine, [Row(1, "a", "c", "Do.")], "ada", "second")
    shutil.rmtree(database.folder / "versions")
    keeping.back_up(other_machine, str(tmp_path / "bucket"))
    keeping.restore(back := Database(tmp_path / "back", url=""), str(tmp_path / "bucket"), None)
    assert exported(back) == exported(other_machine) and len(exported(back)) == 4
    assert Service(back, profile).recover(Case.single("river", "river dry memo")).model_version == "trained"
