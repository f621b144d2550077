"""Retraining as users run it: in its own process, against the database."""

import random
import shutil
import time
import zipfile
from dataclasses import replace

import psutil
import pytest
import toy

from annotation import jobs, labels, versions
from annotation.people import owner
from annotation.readiness import readiness
from annotation.service import Service
from recover import Candidate, Example, InputError, Recovery
from recover.case import Case
from storage.database import Database

ROW = toy.team_rows(seed=1)[5]
PAIR = (ROW.original_text, ROW.rewritten_text)


@pytest.fixture(autouse=True)
def no_job_left_running(database):
    yield
    jobs.stop(database)


def wait_for(database, condition):
    deadline = time.monotonic() + 240
    while not condition(job := jobs.latest(database)):
        assert time.monotonic() < deadline, (job.status, job.phase, job.message)
        time.sleep(0.05)
    return job


def test_retrain_promotes_without_a_restart_and_rolls_back(service, database, profile, add_labels, run, tmp_path):
    shipped = service.recover(Case.single(*PAIR)).model_version
    add_labels(toy.team_rows())
    assert readiness(database, profile).new_labels == 288

    status, out, _ = run("retrain", "--profile", profile.source)

    answer = service.recover(Case.single(*PAIR))
    assert status == 0 and f"{answer.model_version} was promoted" in out
    assert answer.model_version != shipped and answer.rewrite_prompt.startswith("Paint one")
    assert readiness(database, profile).new_labels == 0
    assert service.recover(Case.single(*PAIR), for_team=False).model_version == shipped
    assert Service(database).profile.source == profile.source

    assert run("versions", "--save", tmp_path / "v.zip")[0] == 0
    elsewhere = Database(tmp_path / "elsewhere")
    options = ["--profile", profile.source, "--data-dir", elsewhere.folder]
    assert run("versions", "--load", tmp_path / "v.zip", "--serve", answer.model_version, *options)[0] == 0
    assert Service(elsewhere).recover(Case.single(*PAIR)).rewrite_prompt.startswith("Paint one")
    assert "here already" in run("versions", "--load", tmp_path / "v.zip", *options)[2]

    shutil.rmtree(elsewhere.folder / "versions")
    assert "shipped version answers instead" in Service(elsewhere).notices()[0]

    assert run("versions", "--serve", "shipped")[0] == 0
    assert service.recover(Case.single(*PAIR)).model_version == shipped


def test_a_version_trained_on_shuffled_labels_is_not_promoted(database, profile, add_labels, run):
    rows = toy.team_rows()
    prompts = random.Random(1).sample([row.rewrite_prompt for row in rows], len(rows))
    add_labels([replace(row, rewrite_prompt=prompt) for row, prompt in zip(rows, prompts, strict=True)])

    status, out, _ = run("retrain", "--profile", profile.source)

    assert status == 0 and "was not promoted" in out
    assert versions.serving_folder(database, profile) == profile.version
    assert len(versions.stored_versions(database, profile)) == 1


def test_a_killed_job_is_marked_and_resumes(database, profile, add_labels, run):
    add_labels(toy.team_rows())
    started = jobs.start(database, profile, jobs.RETRAIN)
    with pytest.raises(InputError, match="is running"):
        jobs.start(database, profile, jobs.DATA_MAP)
    wait_for(database, lambda job: job.phase == "Fitting the ranker")
    psutil.Process(started.process_id).kill()

    crashed = wait_for(database, lambda job: job.status != jobs.RUNNING)
    assert crashed.status == jobs.CRASHED and "SIGKILL" in crashed.message
    assert not versions.stored_versions(database, profile)

    status, out, progress = run("retrain", "--profile", profile.source)
    assert status == 0 and "was promoted" in out
    assert "Resuming" in progress and "Training llama" not in progress
    assert jobs.latest(database).id == started.id


def test_a_version_chosen_during_a_job_is_not_replaced(database, profile, add_labels, run):
    run("train", "--profile", profile.source, "--minutes", 0.02)
    add_labels(toy.team_rows())
    jobs.start(database, profile, jobs.RETRAIN)
    wait_for(database, lambda job: job.phase == "Scoring the serving version")
    versions.serve_version(database, profile, "shipped")

    assert "no longer serves" in wait_for(database, lambda job: job.status != jobs.RUNNING).message
    assert versions.serving_folder(database, profile) == profile.version


def test_a_failing_job_reports_its_cause(database, profile, add_labels):
    add_labels(toy.team_rows())
    jobs.start(database, profile.model_copy(update={"encoder": str(profile.data)}), jobs.RETRAIN)
    job = wait_for(database, lambda job: job.status != jobs.RUNNING)
    assert job.status == jobs.CRASHED and "Could not load" in job.message


def test_cancelling_ends_the_process_and_changes_nothing(database, profile, add_labels):
    add_labels(toy.team_rows())
    job = jobs.start(database, profile, jobs.RETRAIN)
    jobs.stop(database)

    assert jobs.latest(database).status == jobs.CANCELLED
    assert not psutil.pid_exists(job.process_id)
    assert not versions.stored_versions(database, profile)


def test_stage_2_starts_from_a_profiles_own_stage_1(database, profile, run):
    assert run("train", "--profile", profile.source, "--minutes", 0.02)[0] == 0
    assert versions.stage1_folder(database, profile) == versions.serving_folder(database, profile) != profile.version


def test_too_few_corrections_says_how_many_more(database, profile, add_labels, run):
    add_labels(toy.team_rows()[:30])
    status, out, _ = run("retrain", "--profile", profile.source)
    assert status == 0 and "50 more" in out
    assert jobs.latest(database) is None


def test_accepted_suggestions_alone_cannot_judge_a_version(database, profile):
    for row in toy.team_rows(1):
        shown = Recovery([Candidate(row.rewrite_prompt, 1, 1, [])], "v", [])
        labels.save_correction(database, row.original_text, row.rewritten_text, row.rewrite_prompt, owner(), shown)
    with pytest.raises(InputError, match="24 more that are typed, edited or imported"):
        jobs.start(database, profile, jobs.RETRAIN)


@pytest.mark.parametrize("minutes", [0, -1, float("nan"), float("inf")])
def test_a_senseless_budget_is_refused(database, profile, minutes):
    with pytest.raises(InputError, match="time budget"):
        jobs.start(database, profile, jobs.STAGE1, minutes)


@pytest.mark.parametrize(
    ("left_out", "cause"), [("card.json", "no card"), ("bank.json", "damaged"), ("adapter_model", "lacks")]
)
def test_an_incomplete_version_is_refused(database, profile, tmp_path, left_out, cause):
    with zipfile.ZipFile(tmp_path / "v.zip", "w") as archive:
        for path in profile.version.rglob("*.*"):
            if left_out not in path.name:
                archive.write(path, path.relative_to(profile.version))
    with pytest.raises(InputError, match=cause):
        versions.unpack(database, profile, tmp_path / "v.zip")


def test_a_label_helps_at_once_but_only_the_team(service, add_labels):
    secret = "Rewrite this as a gloomy ballad ballad."
    add_labels([Example("stone garden", "stone gloomy ballad", secret)])

    def prompts(*pair, **who):
        return str(service.recover(Case.single(*pair), **who).to_dict())

    assert "your labels" in prompts("train letter", "train gloomy ballad")
    assert service.first_answer(Case.single("stone garden", "stone gloomy ballad")) == secret
    for pair in (("train letter", "train gloomy ballad"), ("stone garden", "stone gloomy ballad")):
        assert secret not in prompts(*pair, for_team=False) + service.first_answer(Case.single(*pair), for_team=False)
