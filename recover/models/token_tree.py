"""Many continuations of one prefix in one key-value cache.

Tokens of all branches lie side by side in a single sequence. The attention mask lets each see only its ancestors, and
its position is its depth, so the model computes what it would for each branch alone, and nothing shared is copied.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from transformers import DynamicCache

from recover.interruption import stop_if_asked

ROOT = -1


class TokenTree:
    def __init__(self, network: Any) -> None:
        self._network = network
        self._cache = DynamicCache()
        self._tokens: list[int] = []
        self._paths: list[np.ndarray] = []
        self._computed = 0

    def add(self, parent: int, tokens: Sequence[int]) -> list[int]:
        """Hang a chain of tokens under a node and return the new nodes."""
        nodes = list(range(len(self._tokens), len(self._tokens) + len(tokens)))
        above = self._paths[parent] if parent != ROOT else np.zeros(0, np.int64)
        path = np.concatenate([above, np.array(nodes, np.int64)])
        self._tokens += tokens
        self._paths += [path[: len(above) + depth + 1] for depth in range(len(tokens))]
        return nodes

    @torch.inference_mode()
    def logits_after(self, nodes: Sequence[int]) -> torch.Tensor:
        """Compute all tokens up to the last of these nodes, and return logits for these alone.

        Nodes are asked for in the order they were added, each once.
        """
        stop_if_asked()
        start, stop = self._computed, max(nodes) + 1
        paths = self._paths[start:stop]
        hidden = np.ones((len(paths), stop), bool)
        for row, path in enumerate(paths):
            hidden[row, path] = False
        device, dtype = self._network.device, self._network.dtype
        mask = torch.zeros(hidden.shape, dtype=dtype).masked_fill(torch.from_numpy(hidden), torch.finfo(dtype).min)
        output = self._network(
            input_ids=torch.tensor([self._tokens[start:stop]], device=device),
            position_ids=torch.tensor([[len(path) - 1 for path in paths]], device=device),
            attention_mask=mask[None, None].to(device),
            cache=self._cache,
            use_cache=True,
            logits_to_keep=torch.tensor(nodes, device=device) - start,
        )
        self._computed = stop
        return output.logits[0].float()
