"""Where models run, and in which precision."""

import ctypes
import os
import platform
from functools import cache

import torch

# On a CPU, torch keeps a compiled kernel for each shape of input: up to 1,024 of them, in two places, and over 500 MB.
for _variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
    os.environ.setdefault(_variable, "256")
_SOFT_PAUSE = 1


def return_free_memory() -> None:
    """Tensors of ever new sizes leave holes in glibc's heap, which it keeps unless asked."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def release_threads() -> None:
    """Each thread that has computed keeps OpenMP workers. Once they outnumber the cores, all work a fifth slower."""
    if platform.libc_ver()[0] == "glibc" and hasattr(library := _torch_library(), "omp_pause_resource_all"):
        library.omp_pause_resource_all(_SOFT_PAUSE)


@cache
def _torch_library() -> ctypes.CDLL:
    return ctypes.CDLL(torch._C.__file__)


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
