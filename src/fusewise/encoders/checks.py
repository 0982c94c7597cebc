"""Tries out an encoder that the user named, so that one which would give nonsense is refused with the reason."""

from typing import Any

import torch
from torch import Tensor

from fusewise.encoders.hub import first_line, was_drawn
from fusewise.errors import InputError

_ROUNDING = 1e-3  # two runs on one input may differ by this much


def check_network(network: Any, name: str) -> None:
    """Raise `InputError` unless the network runs, repeats itself, and uses only weights from its checkpoint.

    The network's method `trial` gives its vectors for a made-up input.
    """
    network.eval()
    try:
        with torch.enable_grad():
            first = network.trial()
        second = network.trial()
    except Exception as error:  # each family of models fails in its own way
        raise InputError(f"The encoder {name!r} cannot be used: {first_line(error)}") from error
    if lacking := _drawn_weights_behind(first, network):
        raise InputError(
            f"The encoder {name!r} would run on random weights: its checkpoint lacks {len(lacking)} that "
            f"its configuration calls for, such as {lacking[0].removeprefix('model.')!r}."
        )
    if not first.isfinite().all():
        raise InputError(f"The encoder {name!r} gives values that are not finite, so its weights are damaged.")
    if not torch.allclose(first, second, atol=_ROUNDING):
        raise InputError(f"The encoder {name!r} gives other vectors each time it reads the same input.")


def _drawn_weights_behind(vectors: Tensor, network: Any) -> list[str]:
    """The names of the random weights that these vectors depend on. A checkpoint may lack others, such as a head."""
    drawn = {name: weight for name, weight in network.named_parameters() if was_drawn(weight) and weight.requires_grad}
    if not drawn:
        return []
    gradients = torch.autograd.grad(vectors, list(drawn.values()), torch.ones_like(vectors), allow_unused=True)
    return [name for name, gradient in zip(drawn, gradients) if gradient is not None]
