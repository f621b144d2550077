"""The processes that `accelerate launch` starts, on one machine or several.

The first leads: it alone keeps the clock, the files and the database. The others only compute what it hands them, so
the result is that of one process, and they need no shared disk.
"""

import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from typing import Any

from recover.errors import RecoveryError

# Followers wait while the leader fits the head and validates.
_PATIENCE = timedelta(days=7)


def size() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


@cache
def _state() -> Any:
    import torch
    from accelerate import PartialState

    return PartialState(cpu=not torch.cuda.is_available(), timeout=_PATIENCE)


def rank() -> int:
    """Also gives this process its GPU, so call it before loading a model."""
    return _state().process_index if size() > 1 else 0


def tell(*order: Any) -> None:
    """The leader's half of `follow`."""
    if size() > 1:
        from accelerate.utils import broadcast_object_list

        broadcast_object_list([order])


def orders() -> Iterator[tuple[Any, ...]]:
    """What the leader tells, up to an empty order."""
    from accelerate.utils import broadcast_object_list

    while order := broadcast_object_list([None])[0]:
        yield order


def follow(duties: Mapping[str, Callable[..., object]]) -> None:
    for name, *arguments in orders():
        duties[name](*arguments)


@contextmanager
def leading() -> Iterator[None]:
    """After an error the launcher ends the followers, which may be in the middle of an order."""
    yield
    tell()


def own_share(items: Sequence[Any]) -> Sequence[Any]:
    each = math.ceil(len(items) / size())
    return items[rank() * each :][:each]


def gather(results: Sequence[Any]) -> list[Any]:
    """The results of every process's `own_share`, in the items' order."""
    if size() == 1:
        return list(results)
    from accelerate.utils import gather_object

    return gather_object(list(results))


class Spread:
    """Has each process answer a share of the cases. A failure fails that share, and no other."""

    def __init__(self, recover: Callable[[Sequence[Any]], Sequence[Any]], setup: str) -> None:
        self._recover, self._setup = recover, setup

    def __call__(self, cases: Sequence[Any]) -> list[Any]:
        tell("answer", cases, self._setup)
        return self.answer(cases, self._setup)

    def answer(self, cases: Sequence[Any], setup: str) -> list[Any]:
        if setup != self._setup:
            raise RecoveryError("The processes run different profiles or versions. Give them one database.")
        share = own_share(cases)
        try:
            results = self._recover(share) if share else []
        except RecoveryError as error:
            results = [error] * len(share)
        return gather(results)
