"""Where models run, and in which precision."""

import torch


def best_device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


def gpu_gb() -> float:
    return torch.cuda.get_device_properties(0).total_memory / 1e9 if torch.cuda.is_available() else 0.0


def free_gpu_bytes() -> int:
    """With what torch holds in reserve."""
    return torch.cuda.mem_get_info()[0] + torch.cuda.memory_reserved() - torch.cuda.memory_allocated()


def working_dtype(device: str) -> torch.dtype:
    """bf16 on every GPU, even where it is emulated, because Phi-2 gives NaNs in fp16.

    A CPU without bf16 instructions is much slower in bf16 than in fp32.
    """
    if device == "cpu" and not torch.cpu._is_avx512_bf16_supported():
        return torch.float32
    return torch.bfloat16
