"""Which unlabelled pairs teach the most: varied ones by vote-k (Su et al., 2022), then those of low confidence."""

import numpy as np

from recover.version import Version

_NEIGHBOURS = 10
# How much less a pair's vote counts for each of its neighbours that is picked already.
_DISCOUNT = 10.0
_VARIED_SHARE = 0.5


def teaching_order(pairs: np.ndarray, version: Version, count: int, labelled: np.ndarray | None = None) -> list[int]:
    """`count` rows of `pairs`, best first. Both arrays are from `embed_pairs`; `labelled` counts as picked."""
    count = min(count, len(pairs))
    everything = pairs if labelled is None else np.vstack([pairs, labelled])
    picked = _vote_k(version.head.kind_of(everything, version.bank.centre), len(pairs), round(count * _VARIED_SHARE))
    # The head is unsure where it predicts something that no known prompt is near.
    confidence = (version.head.predict(pairs) @ version.bank.vectors.T).max(1)
    confidence[picked] = np.inf
    return picked + np.argsort(confidence, kind="stable")[: count - len(picked)].tolist()


def _vote_k(vectors: np.ndarray, free: int, count: int) -> list[int]:
    """Each of the first `free` rows votes for its neighbours. The other rows are taken."""
    similarity = vectors[:free] @ vectors.T
    np.fill_diagonal(similarity, -np.inf)
    votes = np.zeros(similarity.shape, np.float32)
    np.put_along_axis(votes, np.argsort(-similarity, axis=1)[:, :_NEIGHBOURS], 1, axis=1)
    covered = votes[:, free:].sum(1)
    picked: list[int] = []
    for _ in range(count):
        scores = _DISCOUNT**-covered @ votes[:, :free]
        scores[picked] = -1
        picked.append(int(scores.argmax()))
        covered += votes[:, picked[-1]]
    return picked
