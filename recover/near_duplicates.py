"""Groups pairs that are nearly the same: MinHash finds likely ones, edit distance decides, and links make groups."""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice

import numpy as np
from rapidfuzz.distance import Levenshtein
from rensa import RMinHash
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

Texts = tuple[str, str]

_BANDS, _HASHES_PER_BAND = 16, 3
# Each pair meets this many of its bucket, so a bucket of thousands costs no more for each than one of ten.
_NEIGHBOURS = 3
_LEAST_SHARED_HASHES = 0.4
_MOST_CHANGED = 0.1
# Two light edits of one original are close too. Twins differ by far less than a rewrite does from its original.
_MOST_OF_THE_EDIT = 0.25
_HASHED_AT_ONCE = 1000
_HASHED_CHARACTERS = 4000
_FEWEST_WORDS, _LONGEST_WORD = 20, 15


def group_near_duplicates(pairs: Iterable[Texts], texts_at: Callable[[int], Texts]) -> list[int | None]:
    """For each pair, the position of the first in its group, or None. `texts_at` spares holding every text."""
    signatures = _signatures(pairs)
    if not len(signatures):
        return []
    links = [link for link in _likely(signatures) if _are_twins(texts_at(link[0]), texts_at(link[1]))]
    ends = np.array(links, int).reshape(-1, 2).T
    _, groups = connected_components(coo_array((np.ones(len(links)), tuple(ends)), (len(signatures),) * 2), False)
    _, firsts, sizes = np.unique(groups, return_index=True, return_counts=True)
    return [int(firsts[group]) if sizes[group] > 1 else None for group in groups]


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())


def _tokens(text: str) -> list[str]:
    """Words; or runs of letters, where one changed word would be much of the text or spaces do not part words."""
    text = text[:_HASHED_CHARACTERS].casefold()
    words = text.split()
    if len(words) >= max(_FEWEST_WORDS, len(text) / _LONGEST_WORD):
        return words
    text = " ".join(words)
    return [text[i : i + 3] for i in range(max(1, len(text) - 2))]


def _signatures(pairs: Iterable[Texts]) -> np.ndarray:
    """Indexed by pair, text, band and hash."""
    texts = (text for pair in pairs for text in pair)
    parts = [np.zeros((0, _BANDS * _HASHES_PER_BAND), np.uint32)]
    while chunk := list(map(_tokens, islice(texts, _HASHED_AT_ONCE))):
        parts.append(np.array(RMinHash.digests_from_token_sets(chunk, _BANDS * _HASHES_PER_BAND, 0), np.uint32))
    return np.concatenate(parts).reshape(-1, 2, _BANDS, _HASHES_PER_BAND)


def _likely(signatures: np.ndarray) -> Sequence[tuple[int, int]]:
    """A bucket takes hashes of both texts, so sharing an original alone does not put pairs together."""
    likely: set[tuple[int, int]] = set()
    for band in range(_BANDS):
        keys = signatures[:, :, band].reshape(len(signatures), -1)
        order = np.lexsort(keys.T)
        for step in range(1, _NEIGHBOURS + 1):
            met = (keys[order[:-step]] == keys[order[step:]]).all(1)
            ones, others = order[:-step][met], order[step:][met]
            close = (signatures[ones] == signatures[others]).mean((2, 3)).min(1) >= _LEAST_SHARED_HASHES
            likely.update(zip(ones[close].tolist(), others[close].tolist(), strict=True))
    return sorted(likely)


def _are_twins(one: Texts, other: Texts) -> bool:
    originals, rewrites = ([_plain(text) for text in texts] for texts in zip(one, other, strict=True))
    apart = []
    for first, second in (originals, rewrites):
        allowed = int(_MOST_CHANGED * max(len(first), len(second)))
        apart.append(Levenshtein.distance(first, second, score_cutoff=allowed))
        if apart[-1] > allowed:
            return False
    needed = int(max(0, apart[1] - apart[0]) / _MOST_OF_THE_EDIT)
    return all(
        Levenshtein.distance(*texts, score_cutoff=needed) >= needed for texts in zip(originals, rewrites, strict=True)
    )
