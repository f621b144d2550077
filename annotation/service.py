"""The engine together with a data folder: which version answers, and which labels it may draw on.

The page, the HTTP endpoint and the commands all recover through here, so they give the same answers.
"""

import contextlib
import gc
import logging
import threading
import time
import weakref
from dataclasses import dataclass
from pathlib import Path

import torch

from annotation import jobs, labels, versions
from annotation.examples import team_examples
from recover import InputError, Recovery, RecoveryError
from recover.engine import Engine
from recover.errors import GpuMemoryError
from recover.models.hardware import gpu_gb
from recover.pairs import check_pair, digest
from recover.profile import Profile, load_profile
from recover.stages.bank import Examples
from recover.version import Version
from storage import StorageError
from storage.database import Database

log = logging.getLogger(__name__)

STAND_IN = "small"
_GPU_FULL = f"The GPU is too full, so the {STAND_IN} profile answers from the CPU."
_WATCH_SECONDS = 1


@dataclass(frozen=True)
class Setup:
    """What one request runs on from start to end."""

    engine: Engine
    version: Version
    examples: Examples | None

    @property
    def fingerprint(self) -> str:
        return digest(self.engine.profile.model_dump(mode="json"), self.version.card.id)


class Service:
    def __init__(self, database: Database, profile: str | Profile | None = None) -> None:
        self.database = database
        self.profile = versions.choose_profile(database, profile)
        self._lock = threading.Lock()
        self._engine: Engine | None = None
        self._retired: weakref.ref[Engine] | None = None
        self._gpu_was_full = False
        self._served: tuple[Path, Version, str | None] | None = None
        """The folder that should serve, the version that does, and why they differ."""
        self._examples: tuple[int, Examples | None] = (0, None)
        self.setup()

    def setup(self, for_team: bool = True) -> Setup:
        """Catch up with the database. Anyone outside the team gets the shipped version and no labels."""
        with self._lock:
            engine = self._current_engine()
            if not for_team:
                return Setup(engine, engine.shipped, None)
            return Setup(engine, self._serving(engine), self._team_examples(engine))

    def watch(self) -> None:
        """Keep catching up in the background: free the GPU for a job, and load a new version before it is asked for."""
        threading.Thread(target=_keep_up, args=[weakref.ref(self)], daemon=True).start()

    def first_answer(self, original: str, rewritten: str, for_team: bool = True) -> str:
        saved, setup = self._saved(original, rewritten, for_team), self.setup(for_team)
        return saved or setup.engine.first_answer(original, rewritten, version=setup.version, examples=setup.examples)

    def recover(
        self,
        original: str,
        rewritten: str,
        reference: str | None = None,
        for_team: bool = True,
        setup: Setup | None = None,
    ) -> Recovery:
        """Pass a `setup` to keep one version and one set of examples over many calls."""
        saved, setup = self._saved(original, rewritten, for_team), setup or self.setup(for_team)
        return setup.engine.recover(
            original, rewritten, reference, version=setup.version, examples=setup.examples, saved=saved
        )

    def notices(self, for_team: bool = True) -> list[str]:
        """Why something else is running than the profile and the serving version name."""
        engine = self.setup().engine
        notices = list(engine.team.gated.values())
        if self._gpu_was_full:
            notices.append(_GPU_FULL)
        elif engine.profile != self.profile:
            notices.append(f"Training needs the GPU, so the {STAND_IN} profile answers from the CPU until it ends.")
        if for_team and (served := self._served) and served[2]:
            notices.append(served[2])
        return notices

    def _saved(self, original: str, rewritten: str, for_team: bool) -> str | None:
        check_pair(original, rewritten)
        return labels.saved_prompt(self.database, original, rewritten) if for_team else None

    def _current_engine(self) -> Engine:
        crowded = 0 < gpu_gb() < self.profile.serving_gb + self.profile.training_gb
        job = jobs.latest(self.database) if crowded else None
        off_gpu = self._gpu_was_full or (job is not None and job.status == jobs.RUNNING)
        profile = load_profile(STAND_IN) if off_gpu else self.profile
        if self._engine and self._engine.profile != profile:
            self._retired, self._engine = weakref.ref(self._engine), None
        self._release_retired()
        if not self._engine:
            self._served, self._examples = None, (0, None)
            try:
                engine = Engine(profile, "cpu" if off_gpu else None)
                self._serving(engine)
            except GpuMemoryError:
                if off_gpu or not profile.automatic:
                    raise
                log.warning(_GPU_FULL)
                self._gpu_was_full = True
                return self._current_engine()
            self._engine = engine
        return self._engine

    def _release_retired(self) -> None:
        """A request may still hold the old engine, so this goes on until it is gone."""
        if self._retired:
            gc.collect()
            self._retired = self._retired if self._retired() else None
            torch.cuda.empty_cache()

    def _serving(self, engine: Engine) -> Version:
        folder = versions.serving_folder(self.database, engine.profile)
        if not self._served or self._served[0] != folder:
            problem = None
            try:
                version = engine.shipped if folder == engine.profile.version else engine.open_version(folder)
            except InputError as error:
                version, problem = engine.shipped, f"{error} The shipped version answers instead."
                log.warning(problem)
            engine.prepare(version)
            self._served = (folder, version, problem)
        return self._served[1]

    def _team_examples(self, engine: Engine) -> Examples | None:
        revision = labels.last_answer_id(self.database)
        if revision != self._examples[0]:
            self._examples = (revision, team_examples(self.database, engine))
        return self._examples[1]


def _keep_up(reference: "weakref.ref[Service]") -> None:
    while service := reference():
        # The next request meets the same error, and has someone to tell.
        with contextlib.suppress(RecoveryError, StorageError):
            service.setup()
        del service
        time.sleep(_WATCH_SECONDS)
