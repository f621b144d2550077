"""Texts in, ranked prompts out; training; evaluation. Knows no database and no page."""

from typing import TYPE_CHECKING, Any

from recover.errors import InputError, RecoveryError
from recover.pairs import Example
from recover.result import Candidate, Recovery

if TYPE_CHECKING:
    from recover.engine import Engine

__all__ = ["Candidate", "Engine", "Example", "InputError", "Recovery", "RecoveryError"]


def __getattr__(name: str) -> Any:
    # torch takes seconds to import, which `--help`, `import` and `export` should not pay.
    if name == "Engine":
        from recover.engine import Engine

        return Engine
    raise AttributeError(name)
