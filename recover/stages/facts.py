"""Plain facts about the difference between two texts, which a model that reads only their openings would miss."""

import re
from functools import cache
from itertools import pairwise

from babel import Locale
from py3langid.langid import MODEL_FILE, LanguageIdentifier
from rapidfuzz.distance import Levenshtein

_FORMS = {
    "numbered list": re.compile(r"^[ \t*]{0,8}\d{1,3}[.)][ *]", re.MULTILINE),
    "bullet list": re.compile(r"^[ \t]{0,8}[-*•] ", re.MULTILINE),
    "table": re.compile(r"^\|.*\|$", re.MULTILINE),
    "code block": re.compile(r"^```", re.MULTILINE),
}
_CODE_LINE = re.compile(
    r"[{};]$(?<![a-z]{3};)|^\s*(?:def |class \w+[:(]|import [\w.]+$|from [\w.]+ import |#include|fn |func |SELECT )"
    r"|^\s*(?:[\w.\[\]]+ [-+]?= \S|return\b.{0,80}[^.]$|(?:for|if|while) .{1,120}:$|[\w.]+\(.{0,200}\)$)"
)
_TOKEN = re.compile(r"\w+(?:['’]\w+)?|\S")
_SAMPLE_CHARACTERS, _TOO_SHORT_TO_TELL, _SURE = 400, 15, 0.5
_SHORTER, _REUSED = 0.7, 0.7
_MOST_CHANGED, _NAMED_CHANGES, _WORDS_IN_A_CHANGE, _CHARACTERS_IN_A_CHANGE = 0.35, 4, 3, 40

Change = tuple[list[str], list[str]]


def facts(original: str, rewrite: str) -> list[str]:
    forms = [name for name, marker in _FORMS.items() if len(marker.findall(rewrite)) > 1]
    changes = [shortening(original, rewrite), changed_words(original, rewrite)] if original else []
    return [*forms, *filter(None, [translation(original, rewrite), *changes])]


def is_code(text: str) -> bool:
    lines = [line[:300].rstrip() for line in text.split("\n", 40)[:40] if line.strip()]
    return sum(bool(_CODE_LINE.search(line)) for line in lines) > len(lines) / 4


@cache
def identifier() -> LanguageIdentifier:
    model = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    # Those with a longer code include pidgins, for which slangy English is mistaken.
    model.set_languages([code for code in model.labels if len(code) == 2])
    return model


def language_of(text: str) -> str | None:
    code, confidence = identifier().classify(text[:_SAMPLE_CHARACTERS])
    return Locale("en").languages.get(code) if confidence >= _SURE and not is_code(text) else None


def translation(original: str, rewrite: str) -> str | None:
    before, after = language_of(original), language_of(rewrite)
    if before == after or (not before and 0 < len(original) < _TOO_SHORT_TO_TELL):
        return None
    if after not in (None, "English"):
        return f"in {after}"
    return None if before in (None, "English") else f"from {before}"


def shortening(original: str, rewrite: str) -> str | None:
    """Many restyled texts are shorter too, but in other words."""
    known, used = set(_TOKEN.findall(original.casefold())), set(_TOKEN.findall(rewrite.casefold()))
    return "shorter" if len(rewrite) < _SHORTER * len(original) and len(used & known) >= _REUSED * len(used) else None


def word_changes(original: str, rewrite: str, most_changed: float = _MOST_CHANGED) -> list[Change]:
    """What was replaced by what, where most of the words stayed."""
    old, new = _TOKEN.findall(original), _TOKEN.findall(rewrite)
    most = int(most_changed * max(len(old), len(new)))
    if Levenshtein.distance(old, new, score_cutoff=most) > most:
        return []
    kept = [(0, 0, 0), *((one.a, one.b, one.size) for one in Levenshtein.opcodes(old, new).as_matching_blocks())]
    gaps = ((old[a + size : c], new[b + size : d]) for (a, b, size), (c, d, _) in pairwise(kept))
    return list(filter(any, gaps))


def changed_words(original: str, rewrite: str) -> str | None:
    """The first changes."""
    changes = dict.fromkeys(f"{_brief(before)} → {_brief(after)}" for before, after in word_changes(original, rewrite))
    named = "; ".join(list(changes)[:_NAMED_CHANGES])
    return (f"only {named}" if len(changes) == 1 else named) or None


def _brief(tokens: list[str]) -> str:
    if tokens == ["-"]:
        return "'-'"
    return " ".join(tokens[:_WORDS_IN_A_CHANGE])[:_CHARACTERS_IN_A_CHANGE] or "-"
