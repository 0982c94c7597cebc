"""Brings a modality's vectors to the scale at which its expert compares them."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

KNOTS = 33  # quantiles per feature, for rank scaling


def _unit(x: Tensor) -> Tensor:
    return x / torch.linalg.vector_norm(x, dim=1, keepdim=True).clamp(min=1e-12)


_TRANSFORMS: dict[str, Callable[[Tensor], Tensor]] = {
    "linear": lambda x: x,
    "unit": _unit,
    "root": lambda x: _unit(x.sign() * x.abs().sqrt()),
}


class Scaled(NamedTuple):
    points: Tensor  # (n, width)
    radius: Tensor  # (n,) the mean squared standard score, about 1 in training
    fade: Tensor  # (n,) 1 within reach of the training rows, falling to 0 far outside


class Scaler(nn.Module):
    """Clips wild cells, pulls a far row back to the edge of the training rows, then transforms and weights."""

    low: Tensor
    high: Tensor
    mean: Tensor
    precision: Tensor
    reach: Tensor  # the radius beyond which a row is pulled in
    knots: Tensor
    centre: Tensor
    gain: Tensor

    def __init__(self, width: int, transform: str) -> None:
        super().__init__()
        self.transform = transform
        for name in ("low", "high", "mean", "precision", "centre", "gain"):
            self.register_buffer(name, torch.zeros(width))
        self.register_buffer("reach", torch.ones(()))
        self.register_buffer("knots", torch.zeros(width, KNOTS if transform == "rank" else 0))

    def forward(self, vectors: Tensor) -> Scaled:
        offset = vectors.clamp(self.low, self.high) - self.mean
        radius = (offset * self.precision).square().mean(1)
        fade = (radius / self.reach).clamp(min=1).rsqrt()
        pulled = torch.addcmul(self.mean, offset, fade[:, None])
        points = self._ranks(pulled) if self.transform == "rank" else _TRANSFORMS[self.transform](pulled)
        return Scaled((points - self.centre) * self.gain, radius, fade)

    def _ranks(self, x: Tensor) -> Tensor:
        """Piecewise linear between the quantiles, so that rounding never makes a rank jump."""
        x = x.T.contiguous()
        above = torch.searchsorted(self.knots, x).clamp(1, KNOTS - 1)
        low, high = self.knots.gather(1, above - 1), self.knots.gather(1, above)
        return (above + ((x - low) / (high - low).clamp(min=1e-30)).clamp(0, 1)).T
