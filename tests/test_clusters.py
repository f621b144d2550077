"""Sorting embedded pairs, with a head that predicts the rewrite's own embedding."""

from types import SimpleNamespace

import numpy as np
import pytest

from recover.models.encoder import unit
from recover.stages.clusters import cluster
from recover.stages.head import Head

SIZE = 200
VERSION = SimpleNamespace(
    head=Head(np.eye(2 * SIZE, SIZE), np.zeros(SIZE), np.zeros(SIZE)), bank=SimpleNamespace(centre=np.zeros(SIZE))
)


def pile(counts, alike):
    """The pairs of one prompt are about `alike`, and the others not at all."""
    random = np.random.default_rng(0)
    prompts = np.repeat(unit(random.normal(size=(len(counts), SIZE))), counts, 0)
    noise, originals = unit(random.normal(size=(2, len(prompts), SIZE)))
    return np.hstack([unit(alike**0.5 * prompts + (1 - alike) ** 0.5 * noise), originals])


def sizes(pairs):
    found = cluster(pairs, VERSION)
    assert sorted(member for members in found for member in members) == list(range(len(pairs)))
    return list(map(len, found))


@pytest.mark.parametrize("counts", [[2], [1, 1], [1] * 9, [4, 3, 2, 1], [4] * 20, [40, 30, 3]], ids=str)
def test_small_and_large_clusters_are_found(counts):
    assert sizes(pile(counts, 0.65)) == counts


@pytest.mark.parametrize("counts", [[1], [4], [4, 3, 1]], ids=str)
def test_copies_change_no_cluster(counts):
    assert sizes(np.tile(pile(counts, 0.55), (3, 1))) == [3 * count for count in counts]
