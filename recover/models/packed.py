"""Linear layers whose weights are laid out once for an x86 CPU's kernels.

Left alone, torch rearranges a weight in every product, which for a few tokens takes as long as the product. The
modules keep their own weights, for training; only their `forward` changes.
"""

from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import torch
from peft.tuners.lora import LoraLayer
from transformers.pytorch_utils import Conv1D

from recover.errors import InputError
from recover.models.hardware import memory_bytes
from recover.models.loading import attach_adapter

_Forward = Callable[[torch.Tensor], torch.Tensor]

_TYPICAL_ROWS = 32
# With adapters, the copies take up to three times the weights' size, and a retraining job has copies of its own.
_MOST_OF_THE_MEMORY = 0.1
# The team's and the visitors', which take turns.
_ADAPTERS_KEPT = 2


def pack(network: Any, device: str) -> "Packed | None":
    """Changes the network in place. None, and no change, where it does not suit the model or the machine."""
    on_x86 = device == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    fits = sum(weight.nbytes for weight in network.parameters()) <= _MOST_OF_THE_MEMORY * memory_bytes()
    is_linear = not any(isinstance(layer, Conv1D) for layer in network.modules())
    return Packed(network) if on_x86 and torch.backends.mkldnn.is_available() and fits and is_linear else None


class Packed:
    def __init__(self, network: Any) -> None:
        layers: list[Any] = [layer for layer in network.modules() if isinstance(layer, torch.nn.Linear)]
        self._base = {layer: _trainable_through(layer.weight, layer.bias) for layer in layers}
        self._merged = lru_cache(_ADAPTERS_KEPT)(partial(_merge, network))
        self.use_adapter(None)

    def use_adapter(self, folder: Path | None) -> None:
        for layer, forward in (self._base | (self._merged(folder) if folder else {})).items():
            layer.forward = forward

    def drop_adapters(self) -> None:
        self.use_adapter(None)
        self._merged.cache_clear()


@torch.no_grad()
def _merge(network: Any, folder: Path) -> dict[Any, _Forward]:
    """For each layer that an adapter changes, a `forward` with it merged in. The base weights stay as they are."""
    adapted = attach_adapter(network, folder)
    try:
        layers: list[Any] = [layer for layer in network.modules() if isinstance(layer, LoraLayer)]
        if any(one.lora_variant or not isinstance(one.base_layer, torch.nn.Linear) for one in layers):
            raise InputError(f"The adapter {folder.name} is not plain LoRA on linear layers.")
        return {one.base_layer: _packed(one.weight + one.get_delta_weight("default"), one.bias) for one in layers}
    finally:
        adapted.unload()


def _trainable_through(weight: torch.Tensor, bias: torch.Tensor | None) -> _Forward:
    """The packed product has no gradient."""
    packed = _packed(weight, bias)
    return lambda inputs: torch.nn.functional.linear(inputs, weight, bias) if inputs.requires_grad else packed(inputs)


def _packed(weight: torch.Tensor, bias: torch.Tensor | None) -> _Forward:
    # The two operators are those that `torch.compile` emits, which would need a C++ compiler.
    laid_out = torch.ops.mkldnn._reorder_linear_weight(weight.detach(), _TYPICAL_ROWS)
    offset = None if bias is None else bias.detach()
    return lambda inputs: torch.ops.mkldnn._linear_pointwise(
        inputs.to(laid_out.dtype), laid_out, offset, "none", [], ""
    )
