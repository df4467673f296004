"""Getting the most from this processor."""

import ctypes
import platform

import torch


def native_bfloat16() -> bool:
    """Where it is native, bfloat16 doubles the convolutions' rate; emulated, it is far slower than float32."""
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


def keep_freed_memory() -> None:
    """Stop glibc from unmapping each layer's tensors and faulting them in again for the next."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        for option, megabytes in ((trim_threshold, 512), (top_pad, 64), (mmap_threshold, 32)):
            ctypes.CDLL(None).mallopt(option, megabytes * 2**20)
