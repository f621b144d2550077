"""Sentence embeddings, and the sharpened cosine similarity (SCS) between them."""

import threading
from collections.abc import Sequence

import numpy as np
import torch
from sentence_transformers import SentenceTransformer

from recover.interruption import awaited_at_exit
from recover.models.hardware import release_threads
from recover.models.loading import loading
from recover.models.packed import pack
from recover.models.special_tokens import special_token_breaker


class Encoder:
    def __init__(self, name: str, device: str, dtype: torch.dtype) -> None:
        with loading(name):
            self._model = SentenceTransformer(name, device=device, model_kwargs={"dtype": dtype}).to(dtype)
        pack(self._model, device)
        self._as_text = special_token_breaker(self._model.tokenizer)
        # A fast tokenizer fails with "Already borrowed" when two threads set its truncation.
        self._lock = threading.Lock()

    @awaited_at_exit()
    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """One unit vector for each text."""
        if not texts:
            return np.zeros((0, self._model.get_embedding_dimension()), np.float32)
        position = {text: index for index, text in enumerate(dict.fromkeys(texts))}
        with self._lock:
            vectors = self._model.encode(
                [self._as_text(text) for text in position],
                batch_size=16,
                convert_to_tensor=True,
                show_progress_bar=False,
            )
        embedded = unit(vectors.float().cpu().numpy())
        release_threads()
        return embedded[[position[text] for text in texts]]

    def scs(self, answers: Sequence[str], truths: Sequence[str]) -> np.ndarray:
        """The SCS of each answer with the truth at the same position."""
        return np.einsum("ij,ij->i", self.embed(answers), self.embed(truths)) ** 3


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
