"""Writes a step of a PyTorch network as an ONNX graph."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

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
    torch.onnx.register_custom_op_symbolic("aten::_upsample_bicubic2d_aa", _smooth_resize, _OPSET)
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


def _smooth_resize(graph: Any, maps: Any, size: Any, *unused: Any) -> Any:
    """Bicubic resizing with antialiasing, which the exporter lacks. Some image models resize their positions so."""
    whole_size = graph.op("Concat", graph.op("Shape", maps, end_i=2), size, axis_i=0)
    absent = graph.op("Constant", value_t=torch.tensor([]))  # for the region and the scales
    options = {"mode_s": "cubic", "antialias_i": 1, "cubic_coeff_a_f": -0.5, "exclude_outside_i": 1}  # as in Pillow
    return graph.op("Resize", maps, absent, absent, whole_size, **options)
