"""Prepares a pair for the models without erasing evidence.

Markdown, list markers and chat preambles all tell what was asked, so they stay. Models read only a window of each
text, so the window moves to the first difference, and facts about the whole are named beside it.
"""

import re
from dataclasses import dataclass
from functools import cached_property

from rapidfuzz.distance import Prefix

from recover.pairs import plain_lines
from recover.stages.facts import facts

_PREAMBLE = re.compile(
    r"[*#_ ]{0,4}(?:"
    r"(?:sure|certainly|of course|okay|absolutely)[,!.](?: here\b[^\n]{0,300}?(?::|$)|[^\n]{0,300}?:$|$)"
    r"|(?:here(?:'s|’s| is| are)|below is)\b[^\n]{0,300}?:"
    r")\**",
    re.IGNORECASE | re.MULTILINE,
)
_REFUSAL = re.compile(
    r"(?:(?:i['’]m |i am )?sorry,? (?:but )?|i apologi[sz]e,? (?:but )?|as an ai[^,\n]{0,30}, )?"
    r"i(?: am|['’]m)? ?(?:unable to|not able to|cannot|can['’]t|will not|won['’]t) "
    r"(?:provide|fulfil+|complete|generate|rewrite|create|assist|comply|help with|write|answer|do that)"
    r"|(?:the|this) (?:\w+ )?text does not [^\n]{0,250}?\bI (?:cannot|am unable)",
    re.IGNORECASE,
)
_LONG_SHARED_OPENING = 120
_CONTEXT_BEFORE_DIFFERENCE = 40


@dataclass(frozen=True)
class Evidence:
    original: str
    """Empty where there is only the rewrite."""
    rewrite: str
    preamble: str
    """The chat opening ("Sure, here's the sea shanty:"), which is still part of `rewrite`."""
    refused: bool
    skipped: int
    """Characters at the start that both texts share, and that were left out."""

    @property
    def body(self) -> str:
        return self.rewrite.removeprefix(self.preamble).lstrip()

    @cached_property
    def facts(self) -> list[str]:
        return facts(self.original, self.body)


def clean(original: str, rewritten: str) -> Evidence:
    original, rewrite = _tidy(original), _tidy(rewritten)
    preamble = preamble_of(rewrite, original)
    refused = bool(_REFUSAL.match(rewrite)) and not _REFUSAL.match(original)

    body = rewrite.removeprefix(preamble).lstrip()
    shared = Prefix.similarity(original, body)
    skipped = 0
    if shared > _LONG_SHARED_OPENING:
        context = shared - _CONTEXT_BEFORE_DIFFERENCE
        skipped = max(context, original.find(" ", context, shared - 1) + 1)
    # A model overlooks a preamble that runs on into the text, so it gets a paragraph of its own.
    rewrite = "\n\n".join(filter(None, [preamble, body[skipped:]]))
    return Evidence(original[skipped:], rewrite, preamble, refused, skipped)


def preamble_of(text: str, other: str) -> str:
    """A chat opening that the other text does not have."""
    opening = _PREAMBLE.match(text)
    return opening[0] if opening and not other.startswith(opening[0]) else ""


def _tidy(text: str) -> str:
    lines = "\n".join(line.rstrip() for line in plain_lines(text).split("\n"))
    return re.sub(r"\n{3,}", "\n\n", lines)
