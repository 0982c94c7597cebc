"""What the networks that train by gradient descent share."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from fusewise.modalities.rows import Context
from fusewise.models.base import FusionModel, Output

_FARTHEST = 1e6  # standard deviations: it keeps the arithmetic finite, and leaves noise as it is


class Standardiser(nn.Module):
    mean: Tensor
    precision: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("precision", torch.ones(width))

    def forward(self, vectors: Tensor, present: Tensor) -> Tensor:
        return torch.where(present[:, None], ((vectors - self.mean) * self.precision).clamp(-_FARTHEST, _FARTHEST), 0)


class Network(FusionModel):
    def __init__(self, widths: Sequence[int], **config: Any) -> None:
        super().__init__()
        self.config = {"widths": list(widths), **config}
        self.standardisers = nn.ModuleList(Standardiser(width) for width in widths)

    def standardise(self, vectors: list[Tensor], present: Tensor) -> list[Tensor]:
        """A missing modality becomes zeros."""
        return [scale(own, has) for scale, own, has in zip(self.standardisers, vectors, present.T)]

    def validate(self, vectors: list[Tensor], present: Tensor, context: Context | None = None) -> Output:
        """The answer by which the best epoch is chosen."""
        return self(vectors, present, context)


def tower(width: int, hidden: int, dropout: float) -> nn.Module:
    """Features of width `hidden or width`: one hidden layer, or none."""
    layers = [nn.Linear(width, hidden), nn.ReLU()] if hidden else []
    return nn.Sequential(*layers, nn.Dropout(dropout))


def concatenate(features: list[Tensor], present: Tensor) -> Tensor:
    """Side by side, with zeros for a missing modality."""
    return torch.cat([own * has[:, None] for own, has in zip(features, present.T)], 1)
