"""How training tells its caller where it is."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    phase: str
    done: float
    """The share of this phase, from 0 to 1."""
    loss: float | None = None


Report = Callable[[Progress], None]
