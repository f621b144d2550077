"""Many continuations of several prefixes in one key-value cache.

Each prefix is a tree, and a row of the batch. Tokens of all its branches lie side by side in that row. The attention
mask lets each see only its ancestors, and its position is its depth, so the model computes what it would for each
branch alone, and nothing shared is copied.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch
from transformers import DynamicCache

from recover.interruption import stop_if_asked
from recover.models.static_steps import forward

if TYPE_CHECKING:
    from recover.models.language_model import LanguageModel

ROOT = -1


@dataclass(frozen=True)
class Growth:
    """The most that a tree will hold: a prefix, and then `steps` passes of up to `width` tokens."""

    prefix: int
    width: int
    steps: int


class Tree:
    def __init__(self) -> None:
        self.tokens: list[int] = []
        self.paths: list[np.ndarray] = []
        self.slots = np.zeros(0, np.int64)
        """Where each computed node lies in the cache."""

    def add(self, parent: int, tokens: Sequence[int]) -> list[int]:
        """Hang a chain of tokens under a node and return the new nodes."""
        nodes = list(range(len(self.tokens), len(self.tokens) + len(tokens)))
        above = self.paths[parent] if parent != ROOT else np.zeros(0, np.int64)
        path = np.concatenate([above, np.array(nodes, np.int64)])
        self.tokens += tokens
        self.paths += [path[: len(above) + depth + 1] for depth in range(len(tokens))]
        return nodes

    def due(self, wanted: Sequence[int]) -> list[int]:
        """The nodes to compute for these, with these last."""
        return [*sorted({*range(len(self.slots), max(wanted, default=-1))} - {*wanted}), *wanted]


class Forest:
    def __init__(self, model: "LanguageModel", count: int, growth: Growth | None = None) -> None:
        """With a known `growth`, a single tree runs in fixed shapes where the model has them."""
        self.trees = [Tree() for _ in range(count)]
        self._model, self._filled = model, 0
        self._static = model.static if growth and count == 1 else None
        self._width = growth.width if growth and self._static else 1
        self._cache = DynamicCache()
        if growth and self._static:
            self._static.begin(growth.prefix + growth.width * (growth.steps + 1))

    @torch.inference_mode()
    def shed(self) -> None:
        """Drop from the cache what no waiting node descends from. No branch may grow after this."""
        needed = np.zeros(self._filled, bool)
        for tree in self.trees:
            for path in tree.paths[len(tree.slots) :]:
                # A waiting node further down has the same computed ancestors as the first on its branch.
                if len(path) > 1 and path[-2] < len(tree.slots):
                    needed[tree.slots[path[:-1]]] = True
        kept = torch.from_numpy(np.flatnonzero(needed)).to(self._model.network.device)
        places = needed.cumsum() - 1
        for layer in self._cache.layers:
            layer.keys, layer.values = layer.keys[:, :, kept], layer.values[:, :, kept]
        for tree in self.trees:
            tree.slots = places[tree.slots]
        self._filled = len(kept)

    @torch.inference_mode()
    def logits_after(self, wanted: Sequence[Sequence[int]]) -> torch.Tensor:
        """Compute each tree up to the last of its wanted nodes, and return one row for each of these alone.

        Nodes are asked for in the order they were added, each once.
        """
        stop_if_asked()
        due = [tree.due(nodes) for tree, nodes in zip(self.trees, wanted, strict=True)]
        width, kept = max(self._width, *map(len, due)), max(map(len, wanted))
        start, self._filled = self._filled, self._filled + width
        tokens, positions = np.zeros((2, len(due), width), np.int64)
        seen = np.zeros((len(due), 1, width, self._static.capacity if self._static else self._filled), bool)
        # Padding sees itself, since attention over nothing is not a number.
        seen[:, 0, range(width), range(start, self._filled)] = True
        for row, (tree, nodes) in enumerate(zip(self.trees, due, strict=True)):
            first = width - len(nodes)
            tree.slots = np.concatenate([tree.slots, start + first + np.argsort(np.array(nodes, np.int64))])
            for column, node in enumerate(nodes, first):
                tokens[row, column], positions[row, column] = tree.tokens[node], len(tree.paths[node]) - 1
                seen[row, 0, column, tree.slots[tree.paths[node]]] = True

        inputs = [torch.from_numpy(array).to(self._model.network.device) for array in (tokens, positions, seen)]
        if not self._static:
            logits = forward(self._model.network, self._cache, inputs, kept)
        elif start and width == self._width:
            logits = self._static.step(inputs, self._model.adapter)
        else:
            logits = forward(self._model.network, self._static.cache, inputs, kept)
        rows = [own[len(own) - len(nodes) :] for own, nodes in zip(logits, wanted, strict=True)]
        return torch.cat(rows) if len(rows) > 1 else rows[0]
