"""Lets callers that arrive at the same time share one pass of the models."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Generic, TypeVar

from recover.interruption import Interrupted, stop_if_asked

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


@dataclass(eq=False)
class _Caller(Generic[_Item, _Result]):
    kind: object
    items: Sequence[_Item]
    results: Sequence[_Result] | None = None
    shares: bool = True


class Together(Generic[_Item, _Result]):
    """One caller works at a time, first come first served, and also does the work of those waiting behind it."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._line: list[_Caller[_Item, _Result]] = []

    @contextmanager
    def _turn(self, caller: _Caller[_Item, _Result]) -> Iterator[None]:
        try:
            with self._changed:
                self._line.append(caller)
                self._changed.wait_for(lambda: caller not in self._line or self._line[0] is caller)
            yield
        finally:
            self._leave([caller])

    def _leave(self, callers: Sequence[_Caller[_Item, _Result]]) -> None:
        with self._changed:
            self._line = [one for one in self._line if one not in callers]
            self._changed.notify_all()

    @contextmanager
    def alone(self) -> Iterator[None]:
        with self._turn(_Caller(None, ())):
            yield

    def run(
        self,
        kind: object,
        items: Sequence[_Item],
        work: Callable[[list[_Item]], Sequence[_Result]],
        at_once: Callable[[], int],
    ) -> Sequence[_Result]:
        """Only items of the same `kind` share a call of `work`. If it fails, each caller does its own."""
        with self._turn(mine := _Caller[_Item, _Result](kind, items)):
            while mine.results is None:
                stop_if_asked()
                served = self._company(mine, at_once())
                try:
                    results = iter(work([item for one in served for item in one.items]))
                except Interrupted:
                    raise
                except Exception:
                    if len(served) == 1:
                        raise
                    for one in served:
                        one.shares = False
                    continue
                for one in served:
                    one.results = [next(results) for _ in one.items]
                self._leave(served)
        return mine.results

    def _company(self, first: _Caller[_Item, _Result], room: int) -> list[_Caller[_Item, _Result]]:
        served = [first]
        for other in self._line[1:] if first.shares else []:
            fits = sum(len(one.items) for one in (*served, other)) <= room
            if fits and other.shares and other.kind is first.kind:
                served.append(other)
        return served
