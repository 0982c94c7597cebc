"""Where and how encoders run: the device, the precision, the cache and the cluster. No model saves these."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from threading import Lock
from typing import TYPE_CHECKING, Any, Self

from fusewise.encoders.cache import VectorCache
from fusewise.errors import InputError

if TYPE_CHECKING:
    import torch

# Runs `work(job, worker's runtime)` on other machines for each job, a list of items, as the caller's runtime asks.
# In any order, it yields each job or piece of one with its result. That is None for an item that kills its worker.
Work = Callable[[list[Any], "Runtime"], Any]
Cluster = Callable[[Work, Iterable[list[Any]], "Runtime"], Iterator[tuple[list[Any], Any]]]
CLUSTER: ContextVar[Cluster | None] = ContextVar("cluster", default=None)  # set while one is connected
_AUTOCAST_DEVICES = ("cpu", "cuda", "mps", "xpu")  # each has a switch of its own
_found_dtypes: list["torch.dtype"] = []  # one for each open block of `plain_torch`, in any thread
_dtype_lock = Lock()


@dataclass(frozen=True, kw_only=True)
class Runtime:
    """How to run encoders. PyTorch is imported only when `device` or `dtype` is first read."""

    device_name: str = "auto"
    allow_bfloat16: bool = True
    cache: VectorCache | None = None
    cluster: Cluster | None = None

    @classmethod
    def choose(cls, device: str = "auto", cache: bool = True) -> Self:
        """The runtime for an estimator's options and the environment. A bad device name raises `InputError`."""
        if device not in ("auto", "cpu"):  # these two exist on every machine
            _find_device(device)
        return cls(
            device_name=device,
            allow_bfloat16=os.environ.get("FUSEWISE_BFLOAT16") != "0",
            cache=VectorCache.from_environment() if cache else None,
            cluster=CLUSTER.get(),
        )

    @property
    def device(self) -> "torch.device":
        """The device that the name stands for on this machine."""
        return _find_device(self.device_name)

    @property
    def dtype(self) -> "torch.dtype":
        """The precision of pretrained encoders: bfloat16 if it is allowed and the device has it, else float32."""
        import torch

        return torch.bfloat16 if self.allow_bfloat16 and _has_bfloat16(self.device) else torch.float32


@contextmanager
def plain_torch() -> Iterator[None]:
    """Use ordinary float32 tensors on the CPU, with no gradients and no autocast, whatever the caller has set."""
    import torch

    with _default_float32(), torch.inference_mode(False), torch.no_grad(), ExitStack() as undone:
        for device_type in filter(torch.is_autocast_enabled, _AUTOCAST_DEVICES):
            undone.enter_context(torch.autocast(device_type, enabled=False))
        if torch.get_default_device().type != "cpu":  # only then, since this context slows every operation
            undone.enter_context(torch.device("cpu"))
        yield


@contextmanager
def _default_float32() -> Iterator[None]:
    """All threads share the default, so the last block to end restores what the first to begin found."""
    import torch

    with _dtype_lock:
        _found_dtypes.append(torch.get_default_dtype())
        torch.set_default_dtype(torch.float32)
    try:
        yield
    finally:
        with _dtype_lock:
            torch.set_default_dtype(_found_dtypes.pop())


@cache
def _find_device(name: str) -> "torch.device":
    import torch

    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
    except RuntimeError as error:
        raise InputError(f"Unknown device {name!r}. Use 'auto', 'cpu', 'cuda' or 'cuda:1'.") from error
    if device.type == "cpu":
        return device
    present = torch.accelerator.current_accelerator(check_available=True)
    if present is None or present.type != device.type or (device.index or 0) >= torch.accelerator.device_count():
        raise InputError(f"PyTorch finds no device {name!r} on this machine. Use 'auto' or 'cpu'.")
    return device


@cache
def _has_bfloat16(device: "torch.device") -> bool:
    """Emulated bfloat16 is far slower than float32, so it is used only where the hardware has it."""
    import torch

    if device.type == "cuda":
        with torch.cuda.device(device):  # it answers for the current one
            return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
