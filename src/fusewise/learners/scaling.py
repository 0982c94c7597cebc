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
    standard: Tensor  # (n, width) standard scores, not clipped
    radius: Tensor  # (n,) the mean squared standard score, about 1 in training
    fade: Tensor  # (n,) 1 within reach of the training rows, falling to 0 far outside


class Scaler(nn.Module):
    """Drops a few wild cells, clips, pulls a far row back to the edge of the training rows, and transforms."""

    low: Tensor
    high: Tensor
    mean: Tensor
    precision: Tensor
    wild: Tensor  # the distance from the mean beyond which a cell is wild
    reach: Tensor  # the radius beyond which a row is pulled in
    knots: Tensor
    centre: Tensor
    gain: Tensor

    def __init__(self, width: int, transform: str) -> None:
        super().__init__()
        self.transform = transform
        self.glitches = (width > 3) + width // 50  # wild cells that a row may have and still be sound
        for name in ("low", "high", "mean", "precision", "wild", "centre", "gain"):
            self.register_buffer(name, torch.zeros(width))
        self.register_buffer("reach", torch.ones(()))
        self.register_buffer("knots", torch.zeros(width, KNOTS if transform == "rank" else 0))

    def forward(self, vectors: Tensor) -> Scaled:
        centred = vectors - self.mean
        wild = centred.abs() > self.wild
        glitch = wild & (wild.sum(1, keepdim=True) <= self.glitches)
        offset = (vectors.clamp(self.low, self.high) - self.mean).masked_fill(glitch, 0)
        radius = (offset * self.precision).square().mean(1)
        fade = (radius / self.reach).clamp(min=1).rsqrt()
        points = self.transformed(torch.addcmul(self.mean, offset, fade[:, None]))
        standard = (centred * self.precision).masked_fill(glitch, 0).clamp(-50, 50)
        return Scaled((points - self.centre) * self.gain, standard, radius, fade)

    def transformed(self, vectors: Tensor) -> Tensor:
        return self._ranks(vectors) if self.transform == "rank" else _TRANSFORMS[self.transform](vectors)

    def _ranks(self, x: Tensor) -> Tensor:
        """Piecewise linear between the quantiles, so that rounding never makes a rank jump."""
        x = x.T.contiguous()
        above = torch.searchsorted(self.knots, x).clamp(1, KNOTS - 1)
        low, high = self.knots.gather(1, above - 1), self.knots.gather(1, above)
        return (above + ((x - low) / (high - low).clamp(min=1e-30)).clamp(0, 1)).T
