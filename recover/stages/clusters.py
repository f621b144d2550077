"""Sorts a pile of pairs by the instruction behind them."""

import numpy as np
from sklearn.cluster import AgglomerativeClustering

from recover.models.encoder import unit
from recover.version import Version

# The cosine distance up to which clusters merge, without and with the language models' proposals.
_APART_BY_THE_HEAD, _APART_BY_BOTH = 0.44, 0.33


def cluster(pairs: np.ndarray, version: Version, proposed: np.ndarray | None = None) -> list[list[int]]:
    """Embedded pairs in groups: the largest group first, and in each its most typical member first.

    `proposed` is each pair's `Inquiry.kinds`, which takes ten times as long to get and sorts better.
    """
    if len(pairs) < 2:
        return [[0]] * len(pairs)
    kinds, apart = version.head.kind_of(pairs, version.bank.centre), _APART_BY_THE_HEAD
    if proposed is not None:
        kinds, apart = unit(np.hstack([kinds, proposed])), _APART_BY_BOTH
    merging = AgglomerativeClustering(None, metric="precomputed", linkage="average", distance_threshold=apart)
    labels = merging.fit_predict(np.clip(1 - kinds @ kinds.T, 0, None))
    groups = sorted((np.flatnonzero(labels == label) for label in set(labels)), key=lambda rows: (-len(rows), rows[0]))
    return [rows[np.argsort(-kinds[rows] @ unit(kinds[rows].mean(0)), kind="stable")].tolist() for rows in groups]
