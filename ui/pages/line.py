"""The line of people who wait for the language models: first come, first served, and of bounded length."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, TypeVar

from recover import RecoveryError
from recover.interruption import interruptible, stop_if_asked

LONGEST_LINE = 32
_Result = TypeVar("_Result")


class Line:
    def __init__(self, at_once: int = 1) -> None:
        self._pool = ThreadPoolExecutor(at_once, "line")
        self._waiting: list[Future[Any]] = []
        self._lock = threading.Lock()

    def join(self, work: Callable[[], _Result], has_left: Callable[[], bool] = lambda: False) -> Future[_Result]:
        """The work is dropped, also in its middle, once its person has left."""

        def take_turn() -> _Result:
            with interruptible(has_left):
                stop_if_asked()
                return work()

        with self._lock:
            self._waiting = [one for one in self._waiting if not one.done()]
            if len(self._waiting) >= LONGEST_LINE:
                raise RecoveryError(f"{LONGEST_LINE} requests are waiting already. Try again in a minute.")
            # ZeroGPU finds the visitor, whose quota it is, in the context.
            self._waiting.append(turn := self._pool.submit(copy_context().run, take_turn))
        return turn

    def ahead_of(self, turn: Future[Any]) -> int:
        with self._lock:
            earlier = self._waiting[: self._waiting.index(turn)] if turn in self._waiting and not turn.running() else []
        return sum(not one.done() for one in earlier)
