"""Recovery on ZeroGPU, where a GPU is lent for one call at a time, to a forked worker.

The worker sees nothing that changes in this process after the fork, so each call brings its version and examples.
"""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from recover import Recovery, RecoveryError
from recover.engine import Engine
from recover.inquiry import Request
from recover.profile import Profile
from recover.version import Version

# A visitor's quota must cover this much, however little is used.
_SECONDS = 20


class NoGpu(Exception):
    """The visitor's quota is spent, or no GPU came."""


class BorrowedGpu:
    def __init__(self, profile: Profile) -> None:
        """Must run in the main thread before the page starts: `spaces` then moves the weights to the worker."""
        import spaces

        self.engine = engine = Engine(profile)
        engine.team.load_base_models(engine.shipped)

        @lru_cache(2)
        def version_in(folder: Path, for_team: bool) -> Version:
            version = engine.shipped if folder == profile.version else engine.open_version(folder)
            return version if for_team else replace(version, bank=engine.shipped.bank)

        @spaces.GPU(duration=_SECONDS)
        def recover(request: Request, folder: Path, for_team: bool) -> Recovery | str:
            # `spaces` would print a traceback, and hand back only the error's class.
            try:
                return engine.answer([request], version_in(folder, for_team))[0]
            except RecoveryError as error:
                return str(error)

        self._recover = recover

    def recover(self, request: Request, folder: Path, for_team: bool) -> Recovery:
        try:
            result = self._recover(request, folder, for_team)
        except Exception as error:
            spent = "quota" in str(getattr(error, "title", "")).lower()
            raise NoGpu("Your GPU quota is spent" if spent else "No GPU was to be had") from error
        if isinstance(result, str):
            raise NoGpu("The GPU gave no answer")
        return result
