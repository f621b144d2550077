"""The engine together with a data folder: which version answers, and which labels it may draw on.

The page, the HTTP endpoint and the commands all recover through here, so they give the same answers.
"""

import contextlib
import gc
import threading
import time
import weakref
from dataclasses import dataclass

import torch

from annotation import jobs, labels, versions
from annotation.examples import team_examples
from recover import Recovery, RecoveryError
from recover.engine import Engine
from recover.models.hardware import gpu_gb
from recover.pairs import check_pair, digest
from recover.profile import Profile, load_profile
from recover.stages.bank import Examples
from recover.version import Version
from storage import StorageError
from storage.database import Database

STAND_IN = "small"
_WATCH_SECONDS = 1


@dataclass(frozen=True)
class Setup:
    """What one request runs on from start to end."""

    engine: Engine
    version: Version
    examples: Examples | None


class Service:
    def __init__(self, database: Database, profile: str | Profile | None = None) -> None:
        self.database = database
        self.profile = versions.choose_profile(database, profile)
        self._named = bool(profile)
        self._lock = threading.Lock()
        self._engine: Engine | None = None
        self._version: Version | None = None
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

    def recover(self, original: str, rewritten: str, reference: str | None = None, for_team: bool = True) -> Recovery:
        saved, setup = self._saved(original, rewritten, for_team), self.setup(for_team)
        return setup.engine.recover(
            original, rewritten, reference, version=setup.version, examples=setup.examples, saved=saved
        )

    def fingerprint(self) -> str:
        """Changes with anything but the pair that could change an answer."""
        setup = self.setup()
        state = (str(self.database.folder), labels.last_answer_id(self.database))
        return digest(setup.engine.profile.model_dump(mode="json"), setup.version.card.id, state)

    def notices(self) -> list[str]:
        """Why other models are running than the profile names."""
        engine = self.setup().engine
        notices = list(engine.team.gated.values())
        if engine.profile != self.profile:
            notices.append(f"Training needs the GPU, so the {STAND_IN} profile answers from the CPU until it ends.")
        return notices

    def _saved(self, original: str, rewritten: str, for_team: bool) -> str | None:
        check_pair(original, rewritten)
        return labels.saved_prompt(self.database, original, rewritten) if for_team else None

    def _current_engine(self) -> Engine:
        crowded = 0 < gpu_gb() < self.profile.serving_gb + self.profile.training_gb
        job = jobs.latest(self.database) if crowded else None
        yielding = job is not None and job.status == jobs.RUNNING
        profile = load_profile(STAND_IN) if yielding else self.profile
        if not self._engine or self._engine.profile != profile:
            self._engine, self._version, self._examples = None, None, (0, None)
            gc.collect()
            torch.cuda.empty_cache()
            engine = Engine(profile, "cpu" if yielding else None, skip_gated=not self._named)
            self._serving(engine)
            self._engine = engine
        return self._engine

    def _serving(self, engine: Engine) -> Version:
        folder = versions.serving_folder(self.database, engine.profile)
        if not self._version or self._version.folder != folder:
            version = engine.shipped if folder == engine.profile.version else engine.open_version(folder)
            engine.prepare(version)
            self._version = version
        return self._version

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
