"""Splits labelled rows so that validation shares no prompt, no original and no near-duplicate with training."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from rapidfuzz import fuzz, process

from recover.pairs import Example, digest
from recover.stages.wording import gist, words

TRAIN, VALIDATION = "train", "validation"
VALIDATION_SHARE = 0.3
FEWEST_VALIDATION_ROWS = 24
_MOST_BARRED = 0.4
_NEAR = 90
_COMPARED_CHARACTERS = 240
# Each try compares with all training rows, so tries are bounded to keep the time linear.
_TRIES_PER_WANTED_ROW = 10


@dataclass(frozen=True)
class Split:
    train: list[Example]
    validation: list[Example]
    unused: list[Example]
    """Rows that would link the two sides."""
    sides: dict[str, str]
    """By pair key. Hand it to the next split, and no row changes side. A row that touches both sides has none."""


class _Side:
    def __init__(self) -> None:
        self._prompts: set[str] = set()
        self._originals: set[str] = set()

    def add(self, row: Example) -> None:
        self._prompts.add(gist(row.rewrite_prompt))
        self._originals.add(_outline(row))

    def touches(self, row: Example) -> bool:
        return _is_near(gist(row.rewrite_prompt), self._prompts) or _is_near(_outline(row), self._originals)


class _Allowance:
    """Holding out a prompt or an original bars all its rows from training. This bounds how many."""

    def __init__(self, values: Iterable[str]) -> None:
        self._free = Counter(values)
        self._left = self._free.total() * _MOST_BARRED

    def allows(self, value: str) -> bool:
        return self._free[value] <= max(self._left, 0)

    def take(self, value: str) -> None:
        self._left -= self._free.pop(value, 0)


def _outline(row: Example) -> str:
    return " ".join(words((row.original_text.strip() or row.rewritten_text)[:_COMPARED_CHARACTERS]))


def _is_near(text: str, others: set[str]) -> bool:
    return text in others or process.extractOne(text, others, scorer=fuzz.ratio, score_cutoff=_NEAR) is not None


def validation_quota(rows: int, wanted: int) -> int:
    return min(wanted, round(rows * VALIDATION_SHARE))


def split(
    rows: Sequence[Example],
    wanted: int,
    earlier: Mapping[str, str] | None = None,
    train_only: Collection[str] = (),
    preferred: Collection[str] = (),
) -> Split:
    """Aim at `wanted` validation rows, within VALIDATION_SHARE.

    Pairs in `train_only` never validate, and those in `preferred` are tried first.
    """
    sides = dict(earlier or {})
    train, validation = _Side(), _Side()
    groups: dict[str, list[Example]] = defaultdict(list)
    held = 0
    for row in rows:
        if row.key in sides:
            (train if sides[row.key] == TRAIN else validation).add(row)
            held += sides[row.key] == VALIDATION and row.key not in train_only
        else:
            groups[gist(row.rewrite_prompt)].append(row)

    quota = validation_quota(len(rows), wanted)
    by_prompt = _Allowance(gist(row.rewrite_prompt) for row in rows)
    by_original = _Allowance(map(_outline, rows))
    for row in rows:
        if sides.get(row.key) == VALIDATION:
            by_prompt.take(gist(row.rewrite_prompt))
            by_original.take(_outline(row))
    for group in groups.values():
        group.sort(key=lambda row: row.key not in preferred)
    names = sorted(groups, key=lambda name: (groups[name][0].key not in preferred, digest(name)))
    for name in names[: wanted * _TRIES_PER_WANTED_ROW]:
        # A verdict should rest on several prompts.
        enough = min(quota, held + max(1, quota // 3))
        for row in groups[name]:
            if held >= enough or not by_prompt.allows(name):
                break
            if row.key not in train_only and by_original.allows(_outline(row)) and not train.touches(row):
                sides[row.key] = VALIDATION
                validation.add(row)
                by_prompt.take(name)
                by_original.take(_outline(row))
                held += 1

    # In hash order, so that any first part is a fair sample.
    held_out = sorted((row for row in rows if sides.get(row.key) == VALIDATION), key=lambda row: row.key)
    training = [row for row in rows if sides.get(row.key) != VALIDATION and not validation.touches(row)]
    sides |= {row.key: TRAIN for row in training}
    scored = [row for row in held_out if row.key not in train_only]
    used = {*training, *scored}
    return Split(training, scored, [row for row in rows if row not in used], sides)
