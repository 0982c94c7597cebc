"""The scores that may stand for DU in PDF's calibration (Table 4): never negative, and rising with certainty."""

import math
from collections.abc import Callable

from torch import Tensor, special
from torch.nn.functional import softplus

from fusewise.fusion.evidential import dirichlet
from fusewise.fusion.pdf import distribution_uniformity


def _max_probability(logits: Tensor) -> Tensor:
    return logits.softmax(-1).amax(-1)


def _entropy(logits: Tensor) -> Tensor:
    return (math.log(logits.shape[-1]) - special.entr(logits.softmax(-1)).sum(-1)).clamp(min=0)


def _evidence(logits: Tensor) -> Tensor:
    return 1 - 1 / dirichlet(logits).mean(-1)


def _energy(logits: Tensor) -> Tensor:
    return softplus(logits.logsumexp(-1))


CERTAINTIES: dict[str, Callable[[Tensor], Tensor]] = {
    "du": distribution_uniformity,
    "mcp": _max_probability,
    "entropy": _entropy,
    "evidence": _evidence,
    "energy": _energy,
}
