"""Pools the prompts of all sources, and picks a short list of real alternatives."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from recover.stages.wording import gist

_SAME_MEANING = 0.975


@dataclass
class Lead:
    """A prompt in the running."""

    prompt: str
    sources: list[str] = field(default_factory=list)
    votes: float = 0
    """How often language models proposed exactly this."""


class Pool:
    def __init__(self) -> None:
        self._leads: dict[str, Lead] = {}

    def add(self, prompt: str, source: str, votes: float = 0) -> None:
        lead = self._leads.setdefault(prompt, Lead(prompt))
        lead.votes += votes
        if source not in lead.sources:
            lead.sources.append(source)

    @property
    def leads(self) -> list[Lead]:
        return list(self._leads.values())


def shortlist(leads: Sequence[Lead], vectors: np.ndarray, order: Sequence[int], size: int) -> dict[int, list[str]]:
    """The first `size` leads in `order` that differ in meaning, each with the sources of its near-duplicates."""
    gists = [gist(lead.prompt) for lead in leads]
    kept: dict[int, list[str]] = {}
    for row in order:
        twins = (k for k in kept if gists[k] == gists[row] or vectors[k] @ vectors[row] >= _SAME_MEANING)
        twin = next(twins, None)
        if twin is not None:
            kept[twin] = list(dict.fromkeys(kept[twin] + leads[row].sources))
        elif len(kept) < size:
            kept[row] = leads[row].sources
    return kept
