"""Where and how encoders run. None of it is part of a fitted model."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import torch

from fusewise.encoders.cache import VectorCache
from fusewise.errors import InputError

# Runs `work(job, runtime)` on other machines for each job, and yields the results in any order.
Cluster = Callable[[Callable[[Any, "Runtime"], Any], Iterable[Any]], Iterator[Any]]
CLUSTER: ContextVar[Cluster | None] = ContextVar("cluster", default=None)  # set while one is connected


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    dtype: torch.dtype
    cache: VectorCache | None = None
    cluster: Cluster | None = None

    @classmethod
    def choose(cls, device: str = "auto", cache: bool = True) -> Self:
        chosen = _device(device)
        fast = _has_bfloat16(chosen) and os.environ.get("FUSEWISE_BFLOAT16") != "0"
        store = VectorCache.from_environment() if cache else None
        return cls(chosen, torch.bfloat16 if fast else torch.float32, store, CLUSTER.get())


@contextmanager
def plain_torch() -> Iterator[None]:
    """Float32 and ordinary tensors, whatever the caller's program has made PyTorch's defaults."""
    dtype = torch.get_default_dtype()
    torch.set_default_dtype(torch.float32)
    try:
        with torch.inference_mode(False), torch.no_grad():
            yield
    finally:
        torch.set_default_dtype(dtype)


@cache
def _device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
    except RuntimeError as error:
        raise InputError(f"Unknown device {name!r}. Use 'auto', 'cpu', 'cuda' or 'cuda:1'.") from error
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"PyTorch finds no device {name!r} on this machine. Use 'auto' or 'cpu'.")
    return device


@cache
def _has_bfloat16(device: torch.device) -> bool:
    """Emulated bfloat16 is far slower than float32, so it is used only where the hardware has it."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
