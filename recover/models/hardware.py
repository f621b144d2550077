"""Where models run, and in which precision."""

import ctypes
import os
import platform
from pathlib import Path

import psutil
import torch

# On a CPU, torch keeps a compiled kernel for each shape of input: up to 1,024 of them, in two places, and over 500 MB.
for _variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
    os.environ.setdefault(_variable, "256")

_ON_GLIBC = platform.libc_ver()[0] == "glibc"
_TORCH_LIBRARY = ctypes.CDLL(torch._C.__file__) if _ON_GLIBC else None
_SOFT_PAUSE = 1
_CONTAINER_LIMITS = [Path("/sys/fs/cgroup", name) for name in ("memory.max", "memory/memory.limit_in_bytes")]


def return_free_memory() -> None:
    """Tensors of ever new sizes leave holes in glibc's heap, which it keeps unless asked."""
    if _ON_GLIBC:
        ctypes.CDLL(None).malloc_trim(0)


def release_threads() -> None:
    """Each thread that has computed keeps OpenMP workers. Once they outnumber the cores, all work a fifth slower."""
    if pause := getattr(_TORCH_LIBRARY, "omp_pause_resource_all", None):
        pause(_SOFT_PAUSE)


def memory_bytes() -> int:
    """The machine's, or a container's share of it."""
    limits = [file.read_text().strip() for file in _CONTAINER_LIMITS if file.exists()]
    return min([psutil.virtual_memory().total, *(int(limit) for limit in limits if limit.isdecimal())])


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
