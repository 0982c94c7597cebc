"""The candidate scalings of a modality, fitted to its training vectors."""

from functools import cached_property

import numpy as np
import torch
from scipy.special import betainccinv
from torch import Tensor

from fusewise.learners.scaling import KNOTS, Scaler


def standardise(vectors: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Each feature's widened range, mean and reciprocal spread. A constant feature gets no weight."""
    trim = max(1, len(vectors) // 200) if len(vectors) >= 50 else 0  # a huge outlier must not set the range
    lowest, highest = (vectors.T.contiguous().topk(trim + 1, largest=largest).values for largest in (False, True))
    varied = highest[:, -1] > lowest[:, -1]
    low, high = (torch.where(varied, ends[:, -1], ends[:, 0]) for ends in (lowest, highest))
    width = high - low
    low, high = low - width / 4, high + width / 4
    clipped = vectors.clamp(low, high)
    mean = clipped.mean(0)
    spread = torch.maximum((clipped - mean).square().mean(0).sqrt(), width / 8)  # or a rare category would dominate
    return low, high, mean, torch.where(width > 1e-6 * mean.abs() + 1e-18, 1 / spread, 0)


class Scalings:
    def __init__(self, vectors: Tensor) -> None:
        self.vectors = vectors
        self.low, self.high, self.mean, self.precision = standardise(vectors)

    def blind(self) -> dict[str, Scaler]:
        """The scalers that need no labels, by name. The first is the default."""
        scalers = {"standard": self._fit("linear", self.precision), "rank": self._fit("rank")}
        if len(self.mean) > 2:
            scalers |= {"unit": self._fit("unit"), "root": self._fit("root"), "plain": self._fit("linear")}
        return scalers

    def relevant(self, labels: Tensor, rows: Tensor | slice = slice(None)) -> Scaler | None:
        """Weights each feature by its correlation ratio with the class on these rows, less what chance reaches."""
        classes, labels, counts = labels[rows].unique(return_inverse=True, return_counts=True)
        if len(self.mean) == 1 or not 1 < len(classes) < len(labels) - 1:
            return None
        standard = (self.vectors[rows].clamp(self.low, self.high) - self.mean) * self.precision
        standard -= standard.mean(0)
        sums = standard.new_zeros(len(classes), len(self.mean)).index_add_(0, labels, standard)
        explained = (sums.square() / counts[:, None]).sum(0) / standard.square().sum(0).clamp(min=1e-12)
        luck = betainccinv((len(classes) - 1) / 2, (len(labels) - len(classes)) / 2, 0.1 / len(self.mean))
        relevance = (explained - luck).clamp(min=0).sqrt()
        return self._fit("linear", self.precision * relevance) if relevance.any() else None

    def _fit(self, transform: str, weights: Tensor | float = 1.0) -> Scaler:
        scaler, vectors = Scaler(len(self.mean), transform), self.vectors
        scaler.low, scaler.high, scaler.mean, scaler.precision = self.low, self.high, self.mean, self.precision
        scaler.wild, scaler.reach = self._wild, self._reach
        if transform == "rank":
            places = torch.linspace(0, len(vectors) - 1, KNOTS).round().long()
            scaler.knots = torch.from_numpy(np.sort(vectors.T.numpy())[:, places].copy())
        points = scaler.transformed(vectors.clamp(self.low, self.high))
        scaler.centre = points.mean(0)
        variance = float(((points - scaler.centre) * weights).square().mean(0).sum(dtype=torch.float64))
        scaler.gain += weights * ((2 * variance) ** -0.5 if variance > 1e-30 else 0.0)  # a mean squared distance of 1
        return scaler

    @cached_property
    def _wild(self) -> Tensor:
        """Far past anything in training, so that the tail of a heavy-tailed feature is never wild."""
        return 4 * (self.vectors - self.mean).abs().amax(0)

    @cached_property
    def _reach(self) -> Tensor:
        """The training rows set the mean and the spread, so new rows lie somewhat further out."""
        radius = ((self.vectors.clamp(self.low, self.high) - self.mean) * self.precision).square().mean(1)
        return (radius.quantile(0.98) * (1.1 + 10 / len(radius))).clamp(min=1e-6)
