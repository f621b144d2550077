"""Known prompts, searched by embedding."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from recover.models.encoder import Encoder, unit
from recover.pairs import Example
from recover.result import BANK, LABELS
from recover.stages.head import Head

MOST_CORRECTIONS = 500
# Below this, a similar pair's prompt is no better than the models' own answer.
_SIMILAR = 0.65


@dataclass(frozen=True)
class Bank:
    prompts: list[str]
    vectors: np.ndarray

    @cached_property
    def centre(self) -> np.ndarray:
        """Where the most general prompts lie."""
        return unit(self.vectors.mean(0))

    def nearest(self, vector: np.ndarray, count: int) -> list[int]:
        return np.argsort(-(self.vectors @ vector), kind="stable")[:count].tolist()

    def vectors_of(self, prompts: Sequence[str]) -> np.ndarray:
        rows = {prompt: row for row, prompt in enumerate(self.prompts)}
        return self.vectors[[rows[prompt] for prompt in prompts]]

    def extended(self, prompts: Sequence[str], encoder: Encoder) -> "Bank":
        known = set(self.prompts)
        new = [prompt for prompt in dict.fromkeys(prompts) if prompt not in known]
        return Bank(self.prompts + new, np.vstack([self.vectors, encoder.embed(new)]))


@dataclass(frozen=True)
class Examples:
    """Labelled pairs to draw on as candidates and few-shot context: one for each prompt of `bank`."""

    rows: list[Example]
    bank: Bank
    corrections: list["Correction"] = field(default_factory=list)
    """Latest first. These are found by their pair, which works also where the head predicts another prompt."""

    def most_similar(self, pair: np.ndarray, head: Head, centre: np.ndarray) -> "Match | None":
        if not self.corrections:
            return None
        kinds = head.kind_of(np.array([pair, *(one.pair_vector for one in self.corrections)]), centre)
        similarity = kinds[1:] @ kinds[0]
        best = self.corrections[int(similarity.argmax())]
        match = Match(best.example.rewrite_prompt, best.prompt_vector, LABELS, best.example)
        return match if similarity.max() >= _SIMILAR else None

    @classmethod
    def of(cls, rows: Sequence[Example], vectors_of: Callable[[list[str]], np.ndarray]) -> "Examples":
        """The last row of each prompt."""
        latest = {row.rewrite_prompt: row for row in rows}
        return cls(list(latest.values()), Bank(list(latest), vectors_of(list(latest))))


@dataclass(frozen=True)
class Correction:
    example: Example
    pair_vector: np.ndarray
    prompt_vector: np.ndarray


@dataclass(frozen=True)
class Match:
    prompt: str
    vector: np.ndarray
    source: str
    example: Example | None = None


def retrieve(vector: np.ndarray, count: int, bank: Bank, examples: Examples | None) -> list[Match]:
    """The nearest prompts of the bank and the labelled examples together, nearest first."""
    matches = [Match(bank.prompts[row], bank.vectors[row], BANK) for row in bank.nearest(vector, count)]
    if examples:
        own = examples.bank
        matches += [
            Match(own.prompts[row], own.vectors[row], LABELS, examples.rows[row]) for row in own.nearest(vector, count)
        ]
    by_prompt = {match.prompt: match for match in matches}
    return sorted(by_prompt.values(), key=lambda match: -match.vector @ vector)[:count]
