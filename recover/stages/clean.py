"""Prepares a pair for the models without erasing evidence.

Markdown, list markers and chat preambles all tell what was asked, so they stay. Models read only a window of each
text, so the window moves to the first difference, and the form of the whole rewrite is named beside it.
"""

import re
from dataclasses import dataclass

from rapidfuzz.distance import Prefix

from recover.pairs import plain_lines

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
    r"(?:provide|fulfil+|complete|generate|rewrite|create|assist|comply|help with|write|answer|do that)",
    re.IGNORECASE,
)
_FORMS = {
    "numbered list": re.compile(r"^[ \t*]{0,8}\d{1,3}[.)][ *]", re.MULTILINE),
    "bullet list": re.compile(r"^[ \t]{0,8}[-*•] ", re.MULTILINE),
    "table": re.compile(r"^\|.*\|$", re.MULTILINE),
    "code block": re.compile(r"^```", re.MULTILINE),
}
_LONG_SHARED_OPENING = 120
_CONTEXT_BEFORE_DIFFERENCE = 40


@dataclass(frozen=True)
class Evidence:
    original: str
    rewrite: str
    preamble: str
    """The chat opening ("Sure, here's the sea shanty:"), which is still part of `rewrite`."""
    forms: tuple[str, ...]
    refused: bool
    skipped: int
    """Characters at the start that both texts share, and that were left out."""


def clean(original: str, rewritten: str) -> Evidence:
    original, rewrite = _tidy(original), _tidy(rewritten)
    opening = _PREAMBLE.match(rewrite)
    preamble = opening[0] if opening and not original.startswith(opening[0]) else ""
    forms = tuple(name for name, marker in _FORMS.items() if len(marker.findall(rewrite)) > 1)
    refused = bool(_REFUSAL.match(rewrite)) and not _REFUSAL.match(original)

    body = rewrite.removeprefix(preamble).lstrip()
    shared = Prefix.similarity(original, body)
    skipped = 0
    if shared > _LONG_SHARED_OPENING:
        context = shared - _CONTEXT_BEFORE_DIFFERENCE
        skipped = max(context, original.find(" ", context, shared - 1) + 1)
    # A model overlooks a preamble that runs on into the text, so it gets a paragraph of its own.
    rewrite = "\n\n".join(filter(None, [preamble, body[skipped:]]))
    return Evidence(original[skipped:], rewrite, preamble, forms, refused, skipped)


def _tidy(text: str) -> str:
    lines = "\n".join(line.rstrip() for line in plain_lines(text).split("\n"))
    return re.sub(r"\n{3,}", "\n\n", lines)
