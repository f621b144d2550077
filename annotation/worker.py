"""The process of one training job: `python -m annotation.worker DATA_DIR JOB_ID`."""

import contextlib
import os
import shutil
import sys
import threading
import time
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy.orm import Session

from annotation import jobs, versions
from annotation.readiness import can_train_adapters, nominal_seconds
from recover import RecoveryError
from recover.engine import Engine
from recover.profile import Profile
from recover.training.data_map import map_data
from recover.training.fitting import kept
from recover.training.progress import Progress
from recover.training.retrieval_only import train_retrieval
from recover.training.splits import Split
from recover.training.stage1 import train_stage1
from recover.training.stage2 import train_stage2
from recover.version import Version
from storage import StorageError
from storage.database import Database
from storage.tables import Job, now

_REPORT_SECONDS = 1.0
_CURVE_POINTS = 200


class Worker:
    def __init__(self, database: Database, job: Job) -> None:
        self._database, self._job = database, job
        self._profile = Profile.model_validate(job.profile)
        self._work = jobs.work_folder(database, job.id)
        self._seconds = job.minutes * 60
        self._reported = 0.0
        self._unreported: list[float] = []

    def run(self) -> None:
        engine = Engine(self._profile)
        {jobs.STAGE1: self._stage1, jobs.RETRAIN: self._retrain, jobs.DATA_MAP: self._map}[self._job.kind](engine)
        shutil.rmtree(self._work, ignore_errors=True)

    def _parent(self) -> Version:
        return Version.load(versions.stage1_folder(self._database, self._profile))

    def _stage1(self, engine: Engine) -> None:
        version = train_stage1(engine, self._work / "version", self._work, self._seconds, self._report)
        serving = versions.serving_row(self._database, self._profile)
        promote = not serving or serving.stage == 1
        verdict = "Stage 1 is trained." if promote else "Stage 1 is trained; the next retraining starts from it."
        self._finish_version(version, promote, verdict, {})

    def _retrain(self, engine: Engine) -> None:
        started = time.monotonic()
        rows = partial(jobs.frozen_rows, self._database, self._job)
        data = Split(rows("train"), rows("validation"), rows("unused"), sides={})
        rival = kept(self._work / "serving.json", lambda: versions.serving_id(self._database, self._profile))
        serving = Version.load(versions.folder_of(self._database, self._profile, rival))
        start, whole = (
            (engine, data, self._parent(), serving, self._work / "version"),
            can_train_adapters(self._profile),
        )
        if whole:
            version, comparison = train_stage2(*start, self._work, self._seconds, self._report)
        else:
            version, comparison = train_retrieval(*start, self._seconds, self._report)
        result: dict[str, Any] = {"comparison": asdict(comparison)}
        if whole and not self._job.losses:
            nominal = nominal_seconds(version.card.data["lessons"], comparison.rows)
            result["pace"] = (time.monotonic() - started) / nominal
        if versions.serving_id(self._database, self._profile) == rival:
            self._finish_version(version, comparison.better, comparison.verdict, result)
        else:
            self._finish_version(version, False, f"It was compared with {rival}, which no longer serves.", result)

    def _map(self, engine: Engine) -> None:
        rows = jobs.frozen_rows(self._database, self._job, "train")
        points = map_data(engine, rows, self._parent(), self._work, self._seconds, self._report)
        doubtful = sum(point.doubtful for point in points)
        with self._database.write() as session:
            job = self._still_running(session)
            job.result = {"points": [asdict(point) for point in points]}
            jobs.end(job, jobs.FINISHED, f"Mapped {len(points):,} of {len(rows):,} labels; {doubtful:,} may be wrong.")

    def _finish_version(self, version: Version, promote: bool, verdict: str, result: dict[str, Any]) -> None:
        """Storing, promoting and ending the job are one transaction."""
        with self._database.write() as session:
            job = self._still_running(session)
            card = versions.store(self._database, session, self._profile, version.folder, self._job.last_answer_id)
            if promote:
                versions.point_at(session, self._profile, card.id)
            job.result = result | {"version": card.id, "promoted": promote}
            outcome = f"{card.id} was promoted." if promote else f"{card.id} was not promoted."
            jobs.end(job, jobs.FINISHED, " ".join([outcome, verdict, *card.notes]))

    def _still_running(self, session: Session) -> Job:
        if (job := session.get_one(Job, self._job.id)).status != jobs.RUNNING:
            raise RecoveryError(job.message)
        return job

    def _report(self, progress: Progress) -> None:
        if progress.loss is not None:
            self._unreported.append(progress.loss)
        if progress.phase == self._job.phase and time.monotonic() - self._reported < _REPORT_SECONDS:
            return
        self._job.phase, self._reported = progress.phase, time.monotonic()
        with self._database.write(lasting=False) as session:
            job = session.get_one(Job, self._job.id)
            job.phase, job.done = progress.phase, progress.done
            if progress.loss is not None:
                self._extend_curve(job, progress)

    def _extend_curve(self, job: Job, progress: Progress) -> None:
        # A resumed job goes over again what came after its checkpoint.
        curve = [point for point in job.losses if point[0] != progress.phase or point[1] < progress.done]
        if not curve or curve[-1][0] != progress.phase or progress.done - curve[-1][1] >= 1 / _CURVE_POINTS:
            job.losses = [*curve, [progress.phase, progress.done, sum(self._unreported) / len(self._unreported)]]
            self._unreported.clear()


def _beat(database: Database, job_id: int, ended: threading.Event) -> None:
    """Tells other machines that the job lives, and ends it if one of them has cancelled it."""
    while not ended.wait(jobs.HEARTBEAT_SECONDS):
        with contextlib.suppress(StorageError), database.write(lasting=False) as session:
            job = session.get_one(Job, job_id)
            if job.status in (jobs.CANCELLED, jobs.CRASHED):
                os._exit(1)
            job.alive_at = now()


def run(database: Database, job_id: int) -> None:
    # A write waits for the transaction that started this process.
    with database.write(lasting=False) as session:
        job = session.get_one(Job, job_id)
    threading.Thread(target=_beat, args=[database, job_id, ended := threading.Event()], daemon=True).start()
    try:
        Worker(database, job).run()
    except Exception as error:
        cause = str(error) if isinstance(error, RecoveryError | StorageError) else f"{type(error).__name__}: {error}"
        with database.write() as session:
            if (job := session.get_one(Job, job_id)).status == jobs.RUNNING:
                jobs.end(job, jobs.CRASHED, cause)
        raise
    finally:
        ended.set()


def main(folder: Path, job_id: int) -> None:
    if hasattr(os, "nice"):
        os.nice(10)  # A waiting person goes before training.
    run(Database(folder), job_id)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
