"""Sorts a pile of pairs by the instruction behind them.

No one distance separates instructions: all poems lie close, and all rewrites for a child lie far apart. So two pairs
join when they are about as alike as each is to its own nearest neighbours.
"""

import numpy as np
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import silhouette_score

from recover.models.encoder import unit
from recover.version import Version

# The right count is near the size of the clusters, which is not known.
_NEIGHBOURS = (5, 10, 20, 40, 80, 160)
_CLEARLY_BETTER = 0.01
# What counts as near stays between these, also in a pile where no two pairs, or all, share a prompt.
_LEAST_NEAR, _MOST_NEAR = 0.4, 0.7
# Chosen on labelled piles.
_SLACK, _MANNER_BESIDE_PROPOSALS = 0.02, 1.5
_COPY, _ROUNDING = 0.95, 1e-3


def cluster(pairs: np.ndarray, version: Version, proposed: np.ndarray | None = None) -> list[list[int]]:
    """Embedded pairs in groups: the largest group first, and in each its most typical member first.

    `proposed` is each pair's `Inquiry.kinds`, which takes ten times as long to get and sorts better.
    """
    if len(pairs) < 2:
        return [[0]] * len(pairs)
    predicted, manner = version.head.kind_of(pairs, version.bank.centre), _manner(pairs)
    parts = [predicted, manner] if proposed is None else [predicted, proposed, _MANNER_BESIDE_PROPOSALS * manner]
    kinds = unit(np.hstack(parts, dtype=np.float32))
    similarity = kinds @ kinds.T
    # Copies would be each other's nearest neighbours, and every other pair would look far.
    firsts, first_of = np.unique(
        ((similarity >= _COPY) | np.eye(len(kinds), dtype=bool)).argmax(1), return_inverse=True
    )
    labels = _labels(similarity[np.ix_(firsts, firsts)])[first_of] if len(firsts) > 1 else first_of
    groups = sorted((np.flatnonzero(labels == label) for label in set(labels)), key=lambda rows: (-len(rows), rows[0]))
    return [rows[np.argsort(-kinds[rows] @ unit(kinds[rows].mean(0)), kind="stable")].tolist() for rows in groups]


def _manner(pairs: np.ndarray) -> np.ndarray:
    """The rewrite's embedding without the topic that it has from its original."""
    rewrites, originals = np.split(pairs, 2, 1)
    rest = rewrites - originals * (rewrites * originals).sum(1, keepdims=True)
    return rest / np.linalg.norm(rest, axis=1, keepdims=True).clip(_ROUNDING)


def _labels(similarity: np.ndarray) -> np.ndarray:
    """The finest sorting that is about as clear-cut as any."""
    distance = np.clip(1 - similarity, 0, None)
    np.fill_diagonal(distance, 0)
    nearest = np.sort(similarity)[:, -2 : -2 - max(_NEIGHBOURS) : -1].copy()
    sortings = [
        _joined(distance, nearest, count) for count in _NEIGHBOURS if count <= max(len(nearest), _NEIGHBOURS[0])
    ]
    clarity = [
        silhouette_score(distance, labels, metric="precomputed") if 1 < len(set(labels)) < len(labels) else 0
        for labels in sortings
    ]
    return next(labels for labels, own in zip(sortings, clarity, strict=True) if own >= max(clarity) - _CLEARLY_BETTER)


def _joined(distance: np.ndarray, nearest: np.ndarray, count: int) -> np.ndarray:
    """Pairs join where their similarity, with some slack, reaches the mean of what is near for each."""
    # In a pile with too few neighbours, the missing ones count as far.
    near = (_LEAST_NEAR + (nearest[:, :count] - _LEAST_NEAR).sum(1) / count).clip(_LEAST_NEAR, _MOST_NEAR)
    joining = AgglomerativeClustering(None, metric="precomputed", linkage="average", distance_threshold=1 + _SLACK)
    return joining.fit_predict(distance + (near[:, None] + near) / 2)
