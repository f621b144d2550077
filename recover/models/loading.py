"""Turns a model or an adapter that does not load into a message that names the cause."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from huggingface_hub.errors import GatedRepoError
from peft import LoraConfig, PeftModel
from safetensors import SafetensorError

from recover.errors import InputError, ModelAccessError, RecoveryError


@contextmanager
def loading(model: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        if isinstance(error, GatedRepoError) or isinstance(error.__cause__, GatedRepoError):
            raise ModelAccessError(
                f"{model} is gated. Accept its licence at https://huggingface.co/{model}, "
                "then run `hf auth login` or set HF_TOKEN."
            ) from error
        raise RecoveryError(f"Could not load {model}: {error}") from error


def attach_adapter(network: Any, folder: Path) -> Any:
    """The network is shared, so a load that fails leaves nothing on it."""
    adapted: Any = None
    try:
        config: Any = LoraConfig.from_pretrained(str(folder))
        if config.peft_type != "LORA" or config.use_dora or config.modules_to_save or config.bias != "none":
            raise ValueError("it is not plain LoRA")
        adapted = PeftModel(network, config, autocast_adapter_dtype=False)
        adapted.load_adapter(folder, "default", autocast_adapter_dtype=False, torch_device="cpu")
    except (OSError, ValueError, TypeError, RuntimeError, SafetensorError) as error:
        if adapted:
            adapted.unload()
        if isinstance(error, torch.OutOfMemoryError):
            raise
        raise InputError(f"The adapter {folder.name} does not load: {str(error)[:300].rstrip('.')}.") from error
    return adapted.eval()
