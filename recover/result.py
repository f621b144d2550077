"""What a recovery returns. `Recovery.to_dict()` is a line of `batch` and the answer of `/recover`."""

from dataclasses import asdict, dataclass, field
from typing import Any

from recover.pairs import Example

BANK = "prompt bank"
LABELS = "your labels"
SAVED = "saved correction"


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
    pair_key: str = ""
    """A hash of the two texts, by which `import` finds the pair that a line of `batch` answers."""
    drawn_on: list[Example] = field(default_factory=list, compare=False, repr=False)
    """The labelled examples that took part. Not in `to_dict`."""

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
        return best | {"candidates": [asdict(one) for one in self.candidates]} | rest
