"""The engine together with a data folder: which version answers, and which labels it may draw on.

The page, the HTTP endpoint and the commands all recover through here, so they give the same answers.
"""

import gc
import logging
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from annotation import host, jobs, labels, versions
from annotation.borrowed_gpu import BorrowedGpu, NoGpu
from annotation.examples import TeamExamples
from annotation.piles import Pile
from recover import InputError, Recovery
from recover.case import Case, Pair
from recover.engine import Engine
from recover.errors import GpuMemoryError
from recover.inquiry import Request
from recover.models.hardware import gpu_gb
from recover.pairs import digest
from recover.profile import Profile, load_profile
from recover.result import Cluster, Explanation, Replay
from recover.stages.bank import Examples
from recover.version import Version
from recover.version_card import read_card
from storage.database import Database
from storage.keeper import Keeper

log = logging.getLogger(__name__)

STAND_IN = "small"
_GPU_FULL = f"The GPU is too full, so the {STAND_IN} profile answers from the CPU."
_PAIRS_EMBEDDED_IN_A_STEP = 8


@dataclass(frozen=True)
class Setup:
    """What one request runs on from start to end."""

    engine: Engine
    version: Version
    examples: Examples | None

    @property
    def fingerprint(self) -> str:
        return digest(self.engine.profile.model_dump(mode="json"), self.version.card.id)

    @property
    def at_once(self) -> int:
        return self.engine.team.at_once(self.version)


class Service:
    def __init__(self, database: Database, profile: str | Profile | None = None, keeper: Keeper | None = None) -> None:
        self.database, self.keeper = database, keeper
        self.profile = versions.choose_profile(database, profile)
        self.borrowed = BorrowedGpu(self.profile) if host.on_zero_gpu() else None
        self._lock = threading.Lock()
        self._engine: Engine | None = None
        self._retired: weakref.ref[Engine] | None = None
        self._gpu_was_full = False
        self._served: dict[bool, tuple[Path, Version, str | None]] = {}
        """For the team and for visitors: the folder that should serve, the version that does, and why they differ."""
        self._ready: dict[tuple[Case, str], Recovery] = {}
        """Answers to the page's examples, by case and setup."""
        self._examples: TeamExamples | None = None
        self.embeds_gradually = False
        """With background work to catch up, no request waits until all of a large import is embedded."""
        self.waiting_people: set[object] = set()
        self.piles: dict[str, Pile] = {}
        """By collection, the clusters that someone has asked for."""
        self.setup(for_team=False)

    def setup(self, for_team: bool = True) -> Setup:
        """Catch up with the database. A visitor gets the shipped or the published version, and no labels."""
        with self._lock:
            engine = self._current_engine()
            if not for_team:
                return Setup(engine, self._serving(engine, for_team=False), None)
            self._examples = self._examples or TeamExamples(self.database, engine)
            most = _PAIRS_EMBEDDED_IN_A_STEP if self.embeds_gradually else None
            return Setup(engine, self._serving(engine), self._examples.current(most))

    @property
    def examples_are_complete(self) -> bool:
        return not (examples := self._examples) or examples.complete

    @contextmanager
    def _someone_waits(self) -> Iterator[None]:
        self.waiting_people.add(mark := object())
        try:
            yield
        finally:
            self.waiting_people.remove(mark)

    def first_answer(self, case: Case, for_team: bool = True) -> str:
        with self._someone_waits():
            setup = self.setup(for_team)
            request = self._request(case, for_team, setup)
            return request.saved or setup.engine.first_answer(request, setup.version)

    def recover(self, case: Case, for_team: bool = True) -> Recovery:
        with self._someone_waits():
            setup = self.setup(for_team)
            if not self.borrowed:
                return self.answer([case], setup, for_team)[0]
            try:
                folder = self._folder(self.profile, for_team)
                return self.borrowed.recover(self._request(case, for_team, setup), folder, for_team)
            except NoGpu as cause:
                (result,) = self.answer([case], setup, for_team)
                note = f"{cause}, so the {setup.engine.profile.name} profile answered from the CPU."
                return replace(result, notes=[note, *result.notes])

    def replay(self, original: str, rewritten: str, prompt: str) -> Replay:
        """This and `explain` run the base models, so they show nothing of the team's."""
        with self._someone_waits():
            return self.setup(for_team=False).engine.replay(original, rewritten, prompt)

    def explain(self, original: str, rewritten: str, prompt: str) -> Explanation:
        with self._someone_waits():
            return self.setup(for_team=False).engine.explain(original, rewritten, prompt)

    def find_prompts(self, pairs: Sequence[Pair]) -> list[Cluster]:
        with self._someone_waits():
            setup = self.setup()
            return setup.engine.find_prompts(pairs, version=setup.version, examples=setup.examples)

    def prepared(self, case: Case, for_team: bool) -> Recovery | None:
        """The answer, if it is that of `prepare_example`."""
        setup = self.setup(for_team)
        own = self._request(case, for_team, setup).saved or setup.examples or setup.version is not setup.engine.shipped
        return None if for_team and own else self._ready.get((case, setup.fingerprint))

    def prepare_example(self, case: Case) -> bool:
        """Compute a visitor's answer ahead, so that it comes at once. Return whether there was work."""
        setup = self.setup(for_team=False)
        if missing := (key := (case, setup.fingerprint)) not in self._ready:
            (result,) = self.answer([case], setup, for_team=False)
            notes = ["This example was answered ahead, on the CPU."] if self.borrowed else []
            self._ready[key] = replace(result, notes=notes + result.notes)
        return missing

    def answer(self, cases: Sequence[Case], setup: Setup, for_team: bool = True) -> list[Recovery]:
        """`recover`, with nobody waiting for it, and with one version and one set of examples over many calls."""
        return setup.engine.answer([self._request(case, for_team, setup) for case in cases], setup.version)

    def notices(self, for_team: bool = True) -> list[str]:
        """Why something else is running than the profile and the serving version name."""
        engine = self.borrowed.engine if self.borrowed else self.setup(for_team).engine
        notices = list(engine.team.gated.values())
        if self._gpu_was_full:
            notices.append(_GPU_FULL)
        elif engine.profile != self.profile:
            notices.append(f"Training needs the GPU, so the {STAND_IN} profile answers from the CPU until it ends.")
        notices.append(self.database.saving_is_off or "")
        if for_team:
            served = self._served.get(True)
            notices += [(served and served[2]) or "", (self.keeper and self.keeper.problem) or ""]
        return list(filter(None, notices))

    def _request(self, case: Case, for_team: bool, setup: Setup) -> Request:
        saved = labels.saved_prompt(self.database, *case.pairs[0]) if for_team and len(case.pairs) == 1 else None
        return Request(case, setup.examples, saved)

    def _current_engine(self) -> Engine:
        crowded = not self.borrowed and 0 < gpu_gb() < self.profile.serving_gb + self.profile.training_gb
        job = jobs.latest(self.database) if crowded else None
        off_gpu = self._gpu_was_full or bool(self.borrowed) or (job is not None and job.status == jobs.RUNNING)
        fits_a_cpu = self.borrowed and not self.profile.serving_gb
        profile = load_profile(STAND_IN) if off_gpu and not fits_a_cpu else self.profile
        if self._engine and self._engine.profile != profile:
            self._retired, self._engine, self._examples = weakref.ref(self._engine), None, None
        self._release_retired()
        if not self._engine:
            self._served = {}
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

    def version_on_the_gpu(self, for_team: bool) -> str:
        folder = self._folder(self.profile, for_team)
        return read_card(folder).id if folder == self.profile.version else folder.name

    def _folder(self, profile: Profile, for_team: bool) -> Path:
        return (versions.serving_folder if for_team else versions.published_folder)(self.database, profile)

    def _serving(self, engine: Engine, for_team: bool = True) -> Version:
        folder = self._folder(engine.profile, for_team)
        if for_team not in self._served or self._served[for_team][0] != folder:
            problem = None
            try:
                version = engine.shipped if folder == engine.profile.version else engine.open_version(folder)
                if for_team:
                    engine.prepare(version)
            except InputError as error:
                version, problem = engine.shipped, f"{error} The shipped version answers instead."
                log.warning(problem)
            if not for_team and version is not engine.shipped:
                # A trained version's bank holds the team's prompts word for word.
                version = replace(version, bank=engine.shipped.bank)
            self._served[for_team] = (folder, version, problem)
        return self._served[for_team][1]
