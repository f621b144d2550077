"""The settled labels, in the form the engine draws on."""

from functools import partial

import numpy as np
from sqlalchemy import select
from sqlalchemy.dialects.sqlite import insert

from annotation.labels import settled_labels
from recover.engine import Engine
from recover.pairs import digest
from recover.stages.bank import Examples
from storage.database import Database
from storage.tables import PromptVector

_STORED_AT_ONCE = 512


def team_examples(database: Database, engine: Engine) -> Examples | None:
    rows = [label.example for label in settled_labels(database)]
    return Examples.of(rows, partial(_stored_vectors, database, engine)) if rows else None


def _stored_vectors(database: Database, engine: Engine, wanted: list[str]) -> np.ndarray:
    """Embeds only the prompts that no process has embedded before."""
    keys = {prompt: digest(engine.profile.encoder, prompt) for prompt in wanted}
    with database.read() as session:
        stored = set(session.scalars(select(PromptVector.key)))
    missing = [prompt for prompt, key in keys.items() if key not in stored]
    for first in range(0, len(missing), _STORED_AT_ONCE):
        prompts = missing[first : first + _STORED_AT_ONCE]
        embedded = zip(prompts, engine.encoder.embed(prompts).astype("<f4"), strict=True)
        values = [{"key": keys[prompt], "vector": vector.tobytes()} for prompt, vector in embedded]
        with database.write() as session:
            session.execute(insert(PromptVector).on_conflict_do_nothing(), values)
    with database.read() as session:
        vectors = {row.key: row.vector for row in session.execute(select(PromptVector.key, PromptVector.vector))}
    return np.array([np.frombuffer(vectors[key], "<f4") for key in keys.values()])
