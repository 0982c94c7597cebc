"""A GPU in name only, to test where tensors are placed. The arithmetic runs on the CPU.

It is as strict as Apple's: it has no float64, gives NumPy nothing, and does not mix its tensors with the CPU's.
"""

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

GPU = torch.device("mps")
_MAY_MIX = {"copy_", "_has_compatible_shallow_copy_type", "__set__", "view_as", "expand_as", "backward"}


def is_on_gpu(tensor):
    return hasattr(tensor.untyped_storage(), "on_gpu")


def _place(result):
    for tensor in _tensors(result):
        if tensor.dtype == torch.float64:
            raise TypeError("The GPU has no float64.")
        tensor.untyped_storage().on_gpu = True
    return result


def _tensors(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]


def _is_gpu(device):
    return isinstance(device, str | torch.device) and torch.device(device).type == GPU.type


class PretendGPU(TorchFunctionMode):
    """Within it, `device="mps"` works. `operations` counts those that ran there."""

    operations = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), function.__name__
        if name in ("to", "cpu"):
            return self._move(name, *args, **kwargs)
        if _is_gpu(kwargs.get("device")):
            return _place(function(*args, **kwargs | {"device": "cpu"}))
        tensors = _tensors((args, kwargs))
        if not any(map(is_on_gpu, tensors)):
            return function(*args, **kwargs)
        if name == "__get__" and function.__self__.__name__ in ("device", "is_cpu"):
            return {"device": GPU, "is_cpu": False}[function.__self__.__name__]
        if name == "__array__" or (name == "numpy" and not kwargs.get("force")):
            raise TypeError("NumPy cannot read a tensor on the GPU.")
        if name in ("__getitem__", "__setitem__") and is_on_gpu(args[0]):
            tensors = _tensors(args[2:])  # indices may be on the CPU
        if name not in _MAY_MIX and any(tensor.ndim and not is_on_gpu(tensor) for tensor in tensors):
            raise RuntimeError(f"{name} got tensors on two devices.")
        self.operations += 1
        result = function(*args, **kwargs)
        return result if name == "copy_" else _place(result)

    def _move(self, name, tensor, *args, **kwargs):
        device, dtype, _, _ = torch._C._nn._parse_to(*args or ["cpu"]) if args or name == "cpu" else (None,) * 4
        to_gpu = is_on_gpu(tensor) if device is None else _is_gpu(device)
        copies = to_gpu != is_on_gpu(tensor) or kwargs.get("copy", False)
        moved = tensor.to(dtype or kwargs.get("dtype", tensor.dtype), copy=copies)
        return _place(moved) if to_gpu else moved
