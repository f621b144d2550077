"""Embeddings of prompts and pairs, kept in the database so that no process computes one twice."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from sqlalchemy import insert, select

from recover.engine import Engine
from recover.pairs import digest
from storage.database import Database
from storage.tables import Pair, Vector

_READ_AT_ONCE, _EMBEDDED_AT_ONCE = 2000, 128


class Vectors:
    """`most` bounds how many are embedded in one call; the rest are left out of its result."""

    def __init__(self, database: Database, engine: Engine) -> None:
        self._database, self._engine = database, engine

    def of_prompts(self, prompts: Sequence[str], most: int | None = None) -> dict[str, np.ndarray]:
        keys = {digest(self._engine.profile.encoder, prompt): prompt for prompt in prompts}
        return self._fetch(keys, self._engine.encoder.embed, most)

    def of_pairs(self, pair_keys: Sequence[str], most: int | None = None) -> dict[str, np.ndarray]:
        keys = {digest(self._engine.profile.encoder, "pair", key): key for key in pair_keys}
        return self._fetch(keys, self._embed_pairs, most)

    def _embed_pairs(self, keys: Sequence[str]) -> np.ndarray:
        query = select(Pair.key, Pair.original_text, Pair.rewritten_text).where(Pair.key.in_(keys))
        with self._database.read() as session:
            texts = {key: (original, rewritten) for key, original, rewritten in session.execute(query)}
        if len(texts) < len(keys):
            raise PairDeleted
        return self._engine.embed_pairs([texts[key] for key in keys])

    def _stored(self, session: Any, keys: Sequence[str]) -> dict[str, bytes]:
        found: dict[str, bytes] = {}
        for first in range(0, len(keys), _READ_AT_ONCE):
            query = select(Vector.key, Vector.vector).where(Vector.key.in_(keys[first : first + _READ_AT_ONCE]))
            found |= dict(session.execute(query).all())
        return found

    def _fetch(
        self, wanted: Mapping[str, str], embed: Callable[[Sequence[str]], np.ndarray], most: int | None
    ) -> dict[str, np.ndarray]:
        with self._database.read() as session:
            found = self._stored(session, list(wanted))
        missing = [key for key in wanted if key not in found][:most]
        for first in range(0, len(missing), _EMBEDDED_AT_ONCE):
            keys = missing[first : first + _EMBEDDED_AT_ONCE]
            try:
                embedded = embed([wanted[key] for key in keys]).astype("<f4")
            except PairDeleted:
                continue
            with self._database.write(lasting=False) as session:
                found |= self._stored(session, keys)
                new = {key: one.tobytes() for key, one in zip(keys, embedded, strict=True) if key not in found}
                if new:
                    session.execute(insert(Vector), [{"key": key, "vector": one} for key, one in new.items()])
            found |= new
        return {wanted[key]: np.frombuffer(vector, "<f4") for key, vector in found.items()}


class PairDeleted(Exception):
    """A pair went away while it waited to be embedded."""
