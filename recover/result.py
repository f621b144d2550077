"""What a recovery returns. `Recovery.to_dict()` is a line of `batch` and the answer of `/recover`."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any

from recover.pairs import Example

BANK = "prompt bank"
EVIDENT = "the difference"
LABELS = "your labels"
SAVED = "saved correction"
TYPED = "you typed it"


@dataclass(frozen=True)
class Candidate:
    prompt: str
    perplexity: float | None
    """Of the rewrite, given the original and this prompt. None in a profile without a scorer."""
    expected_scs: float
    sources: list[str]
    scs: float | None = None
    """Against the reference prompt, when one was given."""

    @property
    def shown_scs(self) -> float:
        return self.expected_scs if self.scs is None else self.scs


@dataclass(frozen=True)
class Recovery:
    candidates: list[Candidate]
    """Best first; never empty."""
    model_version: str
    notes: list[str]
    """The warnings, and then how the texts were read."""
    pair_key: str = ""
    """A hash of the two texts, by which `import` finds the pair that a line of `batch` answers."""
    drawn_on: list[Example] = field(default_factory=list, compare=False, repr=False)
    """The labelled examples that took part. Not in `to_dict`."""
    warnings: list[str] = field(default_factory=list)
    """Reasons not to trust the answer."""
    misfits: list[int] = field(default_factory=list)
    """Of several pairs, those that do not fit the others, counted from 0."""

    @property
    def rewrite_prompt(self) -> str:
        return self.candidates[0].prompt

    @property
    def perplexity(self) -> float | None:
        return self.candidates[0].perplexity

    @property
    def expected_scs(self) -> float:
        return self.candidates[0].expected_scs

    @property
    def has_reference(self) -> bool:
        return self.candidates[0].scs is not None

    def to_dict(self) -> dict[str, Any]:
        best = {"rewrite_prompt": self.rewrite_prompt, "perplexity": self.perplexity, "expected_scs": self.expected_scs}
        rest = {"model_version": self.model_version, "notes": self.notes, "pair_key": self.pair_key}
        doubts = {"warnings": self.warnings, "misfits": self.misfits}
        return best | {"candidates": [asdict(one) for one in self.candidates]} | rest | doubts


@dataclass(frozen=True)
class Replay:
    """What a model makes of the original with a prompt."""

    prompt: str
    text: str
    similarity: float
    """The cosine between this text and as much of the real rewrite."""
    original_similarity: float
    """The same for the unchanged original. A prompt that explains the rewrite should beat it."""
    cut_off: bool
    model: str


@dataclass(frozen=True)
class Word:
    text: str
    """With the space before it."""
    gain: float
    """The natural logarithm of how many times likelier the prompt makes it."""

    @property
    def is_explained(self) -> bool:
        return self.gain >= math.log(1.5)


@dataclass(frozen=True)
class Explanation:
    prompt: str
    words: list[Word]
    """A passage of the rewrite."""
    perplexity: float
    perplexity_without: float
    """With no prompt at all, over the same words."""
    cut_off: bool


@dataclass(frozen=True)
class Cluster:
    """Pairs that seem to share a prompt."""

    members: list[int]
    """Their places in the input, the most typical first."""
    answer: Recovery
    """Its `misfits` count within `members`."""

    def to_dict(self) -> dict[str, Any]:
        return {"members": self.members} | self.answer.to_dict()
