"""Decoding steps of one fixed shape, so that a GPU can replay them as a CUDA graph.

A small model's step is otherwise bound by the Python that launches its kernels. This needs no `torch.compile`.
"""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from transformers.cache_utils import Cache, StaticLayer

log = logging.getLogger(__name__)

_CAPACITY_STEP = 512
_Step = Callable[[], torch.Tensor]


def forward(network: Any, cache: Cache, inputs: Sequence[torch.Tensor], kept: int) -> torch.Tensor:
    """From tokens, their positions and what each may see, the logits of the last `kept`."""
    tokens, positions, seen = inputs
    mask = torch.full_like(seen, torch.finfo(network.dtype).min, dtype=network.dtype).masked_fill_(seen, 0)
    # Positions, not a count: a sliced batch makes torch copy the output layer for each row.
    last = torch.arange(tokens.shape[1] - kept, tokens.shape[1], device=tokens.device)
    return network(
        input_ids=tokens, position_ids=positions, attention_mask=mask, cache=cache, use_cache=True, logits_to_keep=last
    ).logits


def record(step: _Step) -> _Step:
    """A function that repeats the step's kernels on the same tensors."""
    # Libraries set up their workspaces on first use, which may not happen during a capture.
    (side := torch.cuda.Stream()).wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        step()
    torch.cuda.current_stream().wait_stream(side)
    # Other threads go on using the GPU, for first answers.
    capture = torch.cuda.graph(graph := torch.cuda.CUDAGraph(), stream=side, capture_error_mode="thread_local")
    # A capture that fails does not put the thread's stream back itself.
    with torch.cuda.stream(side), capture:
        logits = step()

    def replay() -> torch.Tensor:
        graph.replay()
        return logits

    return replay


class StaticSteps:
    """One cache, which grows to the largest request, and the steps that were recorded on it."""

    def __init__(self, network: Any) -> None:
        self._network = network
        self.capacity, self._recordable = 0, True
        self.cache = Cache(layers=[])
        self._recorded: dict[tuple[int, Path | None], tuple[list[torch.Tensor], _Step]] = {}

    @torch.inference_mode()
    def begin(self, slots: int) -> None:
        if slots > self.capacity:
            self.forget()
            self.capacity = -(-slots // _CAPACITY_STEP) * _CAPACITY_STEP
            layers = range(self._network.config.num_hidden_layers)
            self.cache = Cache(layers=[StaticLayer(self.capacity) for _ in layers])
        else:
            self.cache.reset()

    def forget(self) -> None:
        """A recording holds the addresses of the weights and the cache, so it must go when they do."""
        self._recorded.clear()

    def step(self, inputs: Sequence[torch.Tensor], adapter: Path | None) -> torch.Tensor:
        """Logits for every token. They are overwritten by the next step."""
        key = (inputs[0].shape[1], adapter)
        if key not in self._recorded:
            self._recorded[key] = self._record([one.clone() for one in inputs])
        buffers, replay = self._recorded[key]
        for buffer, values in zip(buffers, inputs, strict=True):
            buffer.copy_(values)
        return replay()

    def _record(self, buffers: list[torch.Tensor]) -> tuple[list[torch.Tensor], _Step]:
        def step() -> torch.Tensor:
            return forward(self._network, self.cache, buffers, buffers[0].shape[1])

        filled = int(self.cache.get_seq_length())
        try:
            return buffers, record(step) if self._recordable else step
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:
            # Some architectures read values on the host in the middle of a step.
            log.warning("%s runs without CUDA graphs: %s", type(self._network).__name__, error)
            self._recordable = False
            return buffers, step
        finally:
            for layer in self.cache.layers:
                layer.cumulative_length.fill_(filled)
