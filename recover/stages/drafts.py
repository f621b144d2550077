"""Guesses how an instruction goes on, from known ones, so that one pass of a model can confirm several tokens."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

Tokens = tuple[int, ...]

_START = (-1, -1)
_FEWEST_SEEN = 3
# On a CPU, a less likely guess costs more in wasted tokens than it saves in passes.
_WORTH_TRYING = 0.4


class Drafts:
    def __init__(self, answers: Iterable[Sequence[int]] = ()) -> None:
        counts: dict[Tokens, Counter[int]] = defaultdict(Counter)
        for answer in answers:
            for first, second, token in zip((*_START, *answer), (_START[1], *answer), answer, strict=False):
                for before in ((first, second), (second,), ()):
                    counts[before][token] += 1
        self._next = {
            before: [(token, count / (seen.total() + 1)) for token, count in seen.most_common(3)]
            for before, seen in counts.items()
            if seen.total() >= _FEWEST_SEEN
        }

    def after(self, path: Tokens, weight: float, most_tokens: int) -> list[tuple[float, Tokens]]:
        """Longer paths that are worth computing with this one. Each weighs less than the one that it extends."""
        before = (*_START, *path)[-2:]
        found = []
        for token, chance in self._next.get(before) or self._next.get(before[1:]) or self._next.get((), []):
            if weight * chance >= _WORTH_TRYING and len(path) + 1 < most_tokens:
                longer = (*path, token)
                found += [(weight * chance, longer), *self.after(longer, weight * chance, most_tokens)]
        return found
