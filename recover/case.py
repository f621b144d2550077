"""What the engine is asked about: one or more pairs that share a prompt."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from recover.errors import InputError
from recover.pairs import check_pair, check_prompt, digest, pair_key

MOST_TYPED, MOST_PAIRS_READ = 8, 12
# Clustering compares every pair with every other.
MOST_CLUSTERED = 5000

Pair = tuple[str, str]


@dataclass(frozen=True)
class Case:
    pairs: tuple[Pair, ...]
    """Each an original, which may be empty, and its rewrite."""
    reference: str | None = None
    """The true prompt, which gives each candidate its SCS."""
    typed: tuple[str, ...] = ()
    """Prompts to score beside the candidates."""

    @classmethod
    def of(cls, pairs: Any, reference: str | None = None, typed: Sequence[str] = ()) -> "Case":
        """Checks what a caller gave."""
        if not isinstance(typed, list | tuple) or len(typed) > MOST_TYPED:
            raise InputError(f"Give the prompts to score as a list of at most {MOST_TYPED}.")
        for prompt in (*typed, *filter(None, [reference])):
            check_prompt(prompt)
        return cls(checked_pairs(pairs), reference or None, tuple(dict.fromkeys(map(str.strip, typed))))

    @classmethod
    def single(cls, original: str, rewritten: str) -> "Case":
        return cls.of([(original, rewritten)])

    @property
    def key(self) -> str:
        keys = [pair_key(*pair) for pair in self.pairs]
        return keys[0] if len(keys) == 1 else digest(*keys)


def check_pile(count: int) -> None:
    if count > MOST_CLUSTERED:
        raise InputError(f"There are {count:,} pairs, and at most {MOST_CLUSTERED:,} are sorted at once. Split them.")


def checked_pairs(pairs: Any) -> tuple[Pair, ...]:
    def is_pair(one: object) -> bool:
        return isinstance(one, list | tuple) and len(one) == 2

    if not isinstance(pairs, list | tuple) or not pairs or not all(map(is_pair, pairs)):
        raise InputError("Give the pairs as a list of at least one [original, rewrite].")
    for number, pair in enumerate(pairs, 1):
        try:
            check_pair(*pair)
        except InputError as error:
            raise InputError(f"Pair {number}: {error}" if len(pairs) > 1 else str(error)) from None
    return tuple((original or "", rewritten) for original, rewritten in pairs)
