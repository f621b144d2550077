"""Sorts a pile of pairs by the instruction behind them."""

import numpy as np
from sklearn.cluster import AgglomerativeClustering

from recover.models.encoder import unit
from recover.version import Version

_APART = 0.45


def cluster(pairs: np.ndarray, version: Version, apart: float = _APART) -> list[list[int]]:
    """Embedded pairs in groups: the largest group first, and in each its most typical member first."""
    if len(pairs) < 2:
        return [[0]] * len(pairs)
    kinds = version.head.kind_of(pairs, version.bank.centre)
    labels = AgglomerativeClustering(
        None, metric="precomputed", linkage="average", distance_threshold=apart
    ).fit_predict(np.clip(1 - kinds @ kinds.T, 0, None))
    groups = sorted((np.flatnonzero(labels == label) for label in set(labels)), key=lambda rows: (-len(rows), rows[0]))
    return [rows[np.argsort(-kinds[rows] @ unit(kinds[rows].mean(0)), kind="stable")].tolist() for rows in groups]
