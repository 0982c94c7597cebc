"""Writes a step of a PyTorch network as an ONNX graph."""

import warnings
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

from fusewise.encoders.graphs import argument_names

_OPSET = 20  # the first with GELU as one operator


class _Step(nn.Module):
    """A function as the module that the exporter asks for."""

    def __init__(self, owner: nn.Module, function: Callable[..., Tensor]) -> None:
        super().__init__()
        self.owner, self.function = owner, function

    def forward(self, *arguments: Tensor) -> Tensor:
        return self.function(*arguments)


def write_graph(
    file: Path, owner: nn.Module, function: Callable[..., Tensor], example: tuple[Tensor, ...], free_axes: int = 0
) -> None:
    """Trace a function of the owner's weights on an example. The first `free_axes` of each argument may take any size.

    A trace follows only the example's path through the code, so check the graph on inputs of other sizes.
    """
    names = argument_names(len(example))
    free = {}
    for name, argument in zip(names, example):
        free[name] = {axis: f"axis_{axis}" for axis in range(min(free_axes, argument.ndim))}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of each size that the trace takes as fixed, and of this exporter's age
        torch.onnx.export(
            _Step(owner, function).eval(),
            example,
            str(file),
            input_names=names,
            dynamic_axes=free,
            opset_version=_OPSET,
            dynamo=False,
        )
