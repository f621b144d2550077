"""Finds where a long pair changed, and picks a few aligned passages from across those changes."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from rapidfuzz.distance import Levenshtein

from recover.stages.clean import Evidence, clean

MOST_PASSAGES = 4
_LONG_CHARACTERS, _PASSAGE_CHARACTERS = 2000, 3000
# Shorter stretches are alike by chance, and align nothing.
_UNCHANGED_WORDS, _CONTEXT_WORDS = 26, 12
# In a script without spaces, a clause counts as a word.
_WORD = re.compile(r"(?:[^\s，。、！？]+[，。、！？]*|\S)\s*")
_SENTENCE_END = re.compile(r"[.!?。][\"”’')]*\s*$|\n")

_Words = list[str]


@dataclass(frozen=True)
class Passage:
    evidence: Evidence
    weight: float
    """Its share of the pair's change."""


def passages(whole: Evidence, most: int = MOST_PASSAGES) -> list[Passage]:
    """In the texts' order. Each gets the chat preamble, which speaks for all."""
    if max(len(whole.original), len(whole.body)) <= _LONG_CHARACTERS:
        return [Passage(whole, 1)]
    stretches = _changed_stretches(_WORD.findall(whole.original), _WORD.findall(whole.body))
    pieces = [piece for stretch in stretches for piece in _pieces(*stretch)]
    reach = np.cumsum([_change(*piece) for piece in pieces])
    if not pieces or not reach[-1]:
        return [Passage(whole, 1)]
    marks = np.linspace(1, reach[-1], most) if most > 1 else [reach[-1] / 2]
    return [
        Passage(clean("".join(pieces[at][0]), f"{whole.preamble}\n\n{''.join(pieces[at][1])}"), count / most)
        for at, count in Counter(np.searchsorted(reach, marks).tolist()).items()
    ]


def _bare(words: _Words) -> _Words:
    return [word.rstrip() for word in words]


def _changed_stretches(old: _Words, new: _Words) -> Iterator[tuple[_Words, _Words]]:
    """Each with enough unchanged words around it to make whole sentences."""
    start = (0, 0)
    for a, b, size in Levenshtein.opcodes(_bare(old), _bare(new)).as_matching_blocks():
        if size >= _UNCHANGED_WORDS:
            ends = [at + 1 for at in range(size - 1) if _SENTENCE_END.search(old[a + at][-40:])]
            after = min([_CONTEXT_WORDS, *ends])
            before = max([size - _CONTEXT_WORDS, *ends])
            yield old[start[0] : a + after], new[start[1] : b + after]
            start = (a + before, b + before)
    yield old[start[0] :], new[start[1] :]


def _pieces(old: _Words, new: _Words) -> Iterator[tuple[_Words, _Words]]:
    """Where nothing aligns the texts, they are cut at the same shares of their lengths."""
    count = min(len(new), round(sum(map(len, new)) / _PASSAGE_CHARACTERS)) or 1
    is_short = sum(map(len, old)) < _LONG_CHARACTERS
    for (a, b), (c, d) in pairwise((_cut(old, at, count), _cut(new, at, count)) for at in range(count + 1)):
        yield old if is_short else old[a:c], new[b:d]


def _cut(words: _Words, number: int, count: int) -> int:
    """The start of a sentence, if one is near."""
    place = len(words) * number // count
    near = range(place, min(len(words), place + _UNCHANGED_WORDS)) if number else ()
    return next((at for at in near if _SENTENCE_END.search(words[at - 1][-40:])), place)


def _change(old: _Words, new: _Words) -> int:
    """How many pairs of neighbouring words came or went. A piece with no rewrite has nothing to read."""
    before, after = (Counter(pairwise(["", *_bare(words), ""])) for words in (old, new))
    return ((before - after) + (after - before)).total() if new else 0
