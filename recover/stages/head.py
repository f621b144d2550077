"""Predicts the prompt's embedding from the embeddings of both texts, by ridge regression."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import Ridge

from recover.models.encoder import Encoder, unit
from recover.stages.clean import Evidence

ORIGINAL_CHARACTERS = 200
REWRITE_CHARACTERS = 400
_PENALTY = 0.3


def embed_pairs(encoder: Encoder, pairs: Sequence[Evidence]) -> np.ndarray:
    # Not every encoder takes an empty text.
    originals = encoder.embed([pair.original[:ORIGINAL_CHARACTERS] or "." for pair in pairs])
    rewrites = encoder.embed([pair.rewrite[:REWRITE_CHARACTERS] for pair in pairs])
    return np.hstack([rewrites, originals])


@dataclass(frozen=True)
class Head:
    weight: np.ndarray
    bias: np.ndarray
    direction: np.ndarray
    """From originals toward rewrites. All zero in a version that has not learned it."""

    def forwardness(self, pair: np.ndarray) -> float:
        """About 1 for a text and its rewrite, and about -1 for the two swapped."""
        return float(_difference(pair) @ self.direction)

    def predict(self, pairs: np.ndarray) -> np.ndarray:
        return unit(pairs @ self.weight + self.bias)

    def kind_of(self, pairs: np.ndarray, centre: np.ndarray) -> np.ndarray:
        """Rewrites of one kind lie close."""
        return distinctive(self.predict(pairs), centre)


def distinctive(prompts: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """How each prompt's embedding differs from those of prompts in general."""
    return unit(prompts - np.outer(prompts @ centre, centre))


def _difference(pairs: np.ndarray) -> np.ndarray:
    return np.subtract(*np.split(pairs, 2, -1))


def fit_head(pairs: np.ndarray, prompts: np.ndarray, start: Head | None = None) -> Head:
    """With `start`, fit only what it gets wrong, so that a few rows refine it and do not replace it."""
    size = prompts.shape[1]
    start = start or Head(np.zeros((2 * size, size), np.float32), np.zeros(size), np.zeros(size))
    ridge = Ridge(_PENALTY).fit(pairs, prompts - pairs @ start.weight - start.bias)
    steps = _difference(pairs)
    forward = Ridge(_PENALTY, fit_intercept=False).fit(steps, 1 - steps @ start.direction)
    parts = (start.weight + ridge.coef_.T, start.bias + ridge.intercept_, start.direction + forward.coef_)
    return Head(*(part.astype(np.float32) for part in parts))
