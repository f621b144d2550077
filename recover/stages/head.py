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
    originals = encoder.embed([pair.original[:ORIGINAL_CHARACTERS] for pair in pairs])
    rewrites = encoder.embed([pair.rewrite[:REWRITE_CHARACTERS] for pair in pairs])
    return np.hstack([rewrites, originals])


@dataclass(frozen=True)
class Head:
    weight: np.ndarray
    bias: np.ndarray

    def predict(self, pairs: np.ndarray) -> np.ndarray:
        return unit(pairs @ self.weight + self.bias)

    def kind_of(self, pairs: np.ndarray, centre: np.ndarray) -> np.ndarray:
        """How each pair's predicted prompt differs from prompts in general. Rewrites of one kind lie close."""
        predicted = self.predict(pairs)
        return unit(predicted - np.outer(predicted @ centre, centre))


def fit_head(pairs: np.ndarray, prompts: np.ndarray, start: Head | None = None) -> Head:
    """With `start`, fit only what it gets wrong, so that a few rows refine it and do not replace it."""
    start = start or Head(np.zeros((pairs.shape[1], prompts.shape[1]), np.float32), np.zeros(prompts.shape[1]))
    ridge = Ridge(_PENALTY).fit(pairs, prompts - pairs @ start.weight - start.bias)
    return Head((start.weight + ridge.coef_.T).astype(np.float32), (start.bias + ridge.intercept_).astype(np.float32))
