"""Starts, watches and stops training jobs. Each runs in a process of its own, one at a time."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
from dataclasses import asdict
from datetime import timedelta
from pathlib import Path

import psutil
from sqlalchemy import select
from sqlalchemy.orm import Session

from annotation import labels
from annotation.readiness import FEWEST_LABELS, TooFewLabels, can_train_adapters, remember_sides, split_labels
from recover import Example, InputError, crew
from recover.files.jsonl import read_jsonl, write_jsonl
from recover.profile import Profile
from storage.database import URL_VARIABLE, Database
from storage.tables import Job, now

STAGE1, RETRAIN, DATA_MAP = "stage 1", "retraining", "data map"
RUNNING, FINISHED, CRASHED, CANCELLED = "running", "finished", "crashed", "cancelled"
DEFAULT_MINUTES = 55
MAX_MINUTES = 7 * 24 * 60
_FEWEST_MAPPED = FEWEST_LABELS // 4
_ENDING_SECONDS = 10
HEARTBEAT_SECONDS = 10
_SILENCE = timedelta(minutes=3)

# The processes that this one started. Only their parent learns how they ended.
_children: dict[int, subprocess.Popen[bytes]] = {}


def work_folder(database: Database, job_id: int) -> Path:
    return database.folder / "jobs" / str(job_id)


def frozen_rows(database: Database, job: Job, name: str) -> list[Example]:
    """The labels as they were when the job began, so that a resumed job trains on the same."""
    return [Example(**row) for row in read_jsonl(work_folder(database, job.id) / f"{name}.jsonl")]


def budget(minutes: float | None) -> float:
    if minutes is not None and not 0 < minutes <= MAX_MINUTES:
        raise InputError(f"The time budget must be above 0 and at most {MAX_MINUTES:,} minutes.")
    return minutes or DEFAULT_MINUTES


def start(
    database: Database, profile: Profile, kind: str, minutes: float | None = None, scope: str | None = None
) -> Job:
    """`scope` is the name of the collection whose labels it takes; without one, it takes all."""
    minutes = budget(minutes)
    if kind != RETRAIN and not can_train_adapters(profile):
        raise InputError(f"A {kind} job trains adapters, which this hardware cannot for the profile {profile.name}.")
    last_answer_id = labels.last_answer_id(database) if kind != STAGE1 else 0
    frozen = {}
    if kind == RETRAIN:
        data = split_labels(database, profile, scope)
        remember_sides(database, data)
        frozen = {"train": data.train, "validation": data.validation, "unused": data.unused}
    elif kind == DATA_MAP:
        frozen = {"train": [label.example for label in labels.settled_labels(database, scope)]}
        if len(frozen["train"]) < _FEWEST_MAPPED:
            raise TooFewLabels(f"A data map takes {_FEWEST_MAPPED} labels; there are {len(frozen['train'])}.")

    with database.write() as session:
        _refuse_if_running(database, session)
        for earlier in session.scalars(select(Job.id).filter_by(kind=kind)):
            shutil.rmtree(work_folder(database, earlier), ignore_errors=True)
        job = Job(
            kind=kind,
            profile=profile.model_dump(mode="json"),
            minutes=minutes,
            last_answer_id=last_answer_id,
            status=RUNNING,
        )
        session.add(job)
        session.flush()
        work = work_folder(database, job.id)
        work.mkdir(parents=True, exist_ok=True)
        for name, rows in frozen.items():
            write_jsonl(work / f"{name}.jsonl", map(asdict, rows))
        _spawn(database, job)
    return job


def can_resume(database: Database, profile: Profile, kind: str) -> bool:
    job = latest(database, kind)
    if not job or job.status != CRASHED or not work_folder(database, job.id).exists():
        return False
    return Profile.model_validate(job.profile | {"automatic": profile.automatic}) == profile


def resume(database: Database, kind: str) -> Job:
    """Carry on with the latest job of a kind, from its checkpoint."""
    with database.write() as session:
        _refuse_if_running(database, session)
        job = _latest(session, kind)
        if not job or job.status != CRASHED or not work_folder(database, job.id).exists():
            raise InputError(f"There is no interrupted {kind} to resume.")
        _spawn(database, job)
    return job


def latest(database: Database, kind: str | None = None) -> Job | None:
    """The running job or else the last one, of any kind or of one. A job whose process is gone is marked so."""
    with database.read() as session:
        job = _latest(session, kind)
    if job and job.status == RUNNING and not _is_alive(database, job):
        with database.write(lasting=False) as session:
            _notice_crash(database, session)
            return _latest(session, kind)
    return job


def stop(
    database: Database, status: str = CANCELLED, message: str = "Cancelled. The serving version is unchanged."
) -> None:
    """End the running job. As CRASHED, it keeps its checkpoint."""
    with database.write() as session:
        job = session.scalar(select(Job).filter_by(status=RUNNING))
        if not job:
            return
        # On another machine, the job sees its status at its next heartbeat.
        if _is_here(database, job) and (process := _process(job)):
            with contextlib.suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
                process.kill()
                process.wait(_ENDING_SECONDS)
        end(job, status, message)
    if status == CANCELLED:
        shutil.rmtree(work_folder(database, job.id), ignore_errors=True)


def end(job: Job, status: str, message: str) -> None:
    job.status, job.message, job.ended_at = status, message, now()


def _latest(session: Session, kind: str | None) -> Job | None:
    query = select(Job).order_by(Job.status != RUNNING, Job.id.desc()).limit(1)
    return session.scalar(query.filter_by(kind=kind) if kind else query)


def _refuse_if_running(database: Database, session: Session) -> None:
    if running := _notice_crash(database, session):
        raise InputError(f"A {running.kind} job is running. Wait for it, or cancel it.")


def _notice_crash(database: Database, session: Session) -> Job | None:
    """Return the job that is really running."""
    job = session.scalar(select(Job).filter_by(status=RUNNING))
    if not job or _is_alive(database, job):
        return job
    child = _children.get(job.process_id or 0) if _is_here(database, job) else None
    code = child.wait() if child else None
    if code and code < 0:
        cause = f"Its process was killed by {signal.Signals(-code).name}; a lack of memory is the usual reason."
    else:
        cause = "Its process ended without a result: it was killed, or the machine restarted."
    end(job, CRASHED, cause)
    return None


def _site(database: Database) -> str:
    return f"{socket.gethostname()}:{database.folder}"


def _is_here(database: Database, job: Job) -> bool:
    return not database.is_shared or job.site == _site(database)


def _is_alive(database: Database, job: Job) -> bool:
    return bool(_process(job)) if _is_here(database, job) else now() - (job.alive_at or job.started_at) < _SILENCE


def _started(process: psutil.Process) -> float:
    # Counted from boot, because the wall clock can be set.
    return process.create_time() - psutil.boot_time()


def _process(job: Job) -> psutil.Process | None:
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(job.process_id)
        if abs(_started(process) - (job.process_started or 0)) < 2 and process.status() != psutil.STATUS_ZOMBIE:
            return process
    return None


def _spawn(database: Database, job: Job) -> None:
    """Under `accelerate launch` the job stays in this process, which the others follow, and the caller runs it."""
    process = psutil.Process(os.getpid() if crew.size() > 1 else _start_worker(database, job))
    job.process_id, job.process_started = process.pid, _started(process)
    job.site, job.alive_at = _site(database), now()
    job.status, job.phase, job.done, job.message, job.ended_at = RUNNING, "Loading the models", 0.0, "", None


def _start_worker(database: Database, job: Job) -> int:
    paths = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path[1:]])
    with (work_folder(database, job.id) / "log.txt").open("ab") as log:
        child = subprocess.Popen(
            # -P and PYTHONPATH: this copy of the code, whatever lies in the working directory.
            [sys.executable, "-P", "-m", "annotation.worker", str(database.folder), str(job.id)],
            env=os.environ | {"PYTHONPATH": paths, URL_VARIABLE: database.url},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            # Its own group escapes the terminal's Ctrl-C. Its own session would make Linux ignore its low priority.
            process_group=0 if os.name == "posix" else None,
        )
    _children[child.pid] = child
    threading.Thread(target=child.wait, daemon=True).start()
    return child.pid
