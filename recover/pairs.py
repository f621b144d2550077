"""What counts as a usable pair or prompt, and how each is identified."""

import hashlib
import json
import re
from dataclasses import dataclass
from typing import Any

from recover.errors import InputError

MAX_TEXT_CHARACTERS = 100_000
MAX_PROMPT_CHARACTERS = 2_000

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


@dataclass(frozen=True)
class Example:
    """A pair with the prompt that caused it."""

    original_text: str
    rewritten_text: str
    rewrite_prompt: str

    @property
    def key(self) -> str:
        return pair_key(self.original_text, self.rewritten_text)


def plain_lines(text: str) -> str:
    """The text as any interface would deliver it: browsers and files differ in line ends and outer space."""
    return text.replace("\r\n", "\n").replace("\r", "\n").strip()


def storable(value: object) -> str:
    """For names and ids, which are only shown: a broken character becomes a question mark."""
    return _UNSTORABLE.sub("?", str(value))


def digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:32]


def pair_key(original: str, rewritten: str) -> str:
    return digest(plain_lines(original), plain_lines(rewritten))


def check_pair(original: Any, rewritten: Any) -> None:
    """The original may be empty."""
    _check_text("The original", original, MAX_TEXT_CHARACTERS, may_be_empty=True)
    _check_text("The rewrite", rewritten, MAX_TEXT_CHARACTERS)
    if plain_lines(original or "") == plain_lines(rewritten):
        raise InputError("The two texts are identical, so there is no change to explain.")


def check_replayable(original: Any, rewritten: Any) -> None:
    check_pair(original, rewritten)
    if not (original or "").strip():
        raise InputError("A replay runs the prompt on the original, and the original is empty.")


def check_prompt(prompt: Any) -> None:
    _check_text("The prompt", prompt, MAX_PROMPT_CHARACTERS)


def _check_text(name: str, text: object, limit: int, may_be_empty: bool = False) -> None:
    if text is not None and not isinstance(text, str):
        raise InputError(f"{name} must be text, not {type(text).__name__}.")
    if not may_be_empty and (not text or text.isspace()):
        raise InputError(f"{name} is empty.")
    check_note(name, text or "", limit)


def check_note(name: str, text: str, limit: int) -> None:
    """Text that is to be stored, and may be empty."""
    if len(text) > limit:
        raise InputError(f"{name} has {len(text):,} characters; the limit is {limit:,}.")
    if broken := _UNSTORABLE.search(text):
        raise InputError(f"{name} has a broken character (U+{ord(broken[0]):04X}) at position {broken.start() + 1}.")
