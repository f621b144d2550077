"""Linear layers whose weights are laid out once for an x86 CPU's kernels.

Left alone, torch rearranges a weight in every product, which for a few tokens takes as long as the product. The
modules keep their own weights, for training and for peft; only their `forward` changes.
"""

from collections.abc import Callable

import psutil
import torch
from peft.tuners import lora

Forward = Callable[[torch.Tensor], torch.Tensor]

_TYPICAL_ROWS = 32
# The copies take up to twice the weights' size, and a retraining job has copies of its own.
_MOST_OF_THE_MEMORY = 0.1


def pack(network: torch.nn.Module, device: str) -> bool:
    """Return whether it suits this machine, and was done."""
    size = sum(weight.nbytes for weight in network.parameters())
    on_x86 = device == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    if (
        not (on_x86 and torch.backends.mkldnn.is_available())
        or size > _MOST_OF_THE_MEMORY * psutil.virtual_memory().total
    ):
        return False
    for layer in network.modules():
        if type(layer) is torch.nn.Linear:
            layer.forward = _packed(layer.weight, layer.bias)  # type: ignore[method-assign, assignment]
    return True


@torch.no_grad()
def pack_merged(network: torch.nn.Module) -> dict[lora.Linear, Forward]:
    """For each layer with an adapter, a `forward` that has it merged in. The base weights stay as they are."""
    return {
        layer: _packed(layer.weight + layer.get_delta_weight("default"), layer.bias)
        for layer in network.modules()
        if isinstance(layer, lora.Linear) and type(layer.base_layer) is torch.nn.Linear and not layer.lora_variant
    }


def _packed(weight: torch.Tensor, bias: torch.Tensor | None) -> Forward:
    # The two operators are those that `torch.compile` emits, which would need a C++ compiler.
    laid_out = torch.ops.mkldnn._reorder_linear_weight(weight.detach(), _TYPICAL_ROWS)
    offset = None if bias is None else bias.detach()

    def forward(inputs: torch.Tensor) -> torch.Tensor:
        if inputs.requires_grad:
            return torch.nn.functional.linear(inputs, weight, bias)
        return torch.ops.mkldnn._linear_pointwise(inputs.to(weight.dtype), laid_out, offset, "none", [], "")

    return forward
