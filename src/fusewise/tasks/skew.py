"""The scale on which a quantity is learned: like its logarithm if it is skewed, as prices are, and else as it is."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from fusewise.tasks.weights import Weights, weighted_variance

_TOLERATED_SKEW = 1.0  # up to this, a quantity is learned as it is
_WANTED_SKEW = 0.2  # a more skewed one is compressed only until it gets here
_KNEES = 40  # candidates
_LOWEST_KNEE_QUANTILE = 0.02  # of the positive values
_TOLERATED_NEGATIVES = 0.05  # such as refunds among prices: their number and their sum, as shares of the positives'
_HEADROOM = 0.5  # from the upper quartile to a ceiling, in interquartile ranges
_FEWEST_AT_CEILING = 3  # rows that must share the highest value, for a model to save it as it is
_FEWEST_ROWS = 20  # from which a skew can be told


@dataclass(frozen=True)
class TargetScale:
    """Standard scores of asinh((y - origin) / knee), which is straight near the origin and a logarithm past the knee.

    Unlike a logarithm it takes zeros. A knee of 0 means standard scores of y itself.
    """

    knee: float
    centre: float
    deviation: float
    signed: bool = False  # training values lay on both sides of the origin
    origin: float = 0.0  # where the long tail points down from a ceiling, as marks out of 100 do, it is that ceiling
    reach: float = math.inf  # if there is a knee, about how far from the origin the furthest training value lay

    @classmethod
    def fit(cls, y: np.ndarray, weights: Weights = None) -> Self:
        """The scale that suits these values."""
        origin, knee = 0.0, _knee(y, weights) or _knee(-y, weights)
        if not knee and _has_ceiling(y):
            ceiling = _ceiling(y)
            knee = _knee(ceiling - y, weights)
            origin = ceiling if knee else 0.0
        compressed = np.arcsinh((y - origin) / knee) if knee else y
        centre, deviation = np.average(compressed, weights=weights), np.sqrt(weighted_variance(compressed, weights))
        reach = _ceiling(np.abs(y - origin)) if knee else math.inf
        return cls(knee, float(centre), float(deviation) or 1.0, bool(y.min() < origin < y.max()), origin, reach)

    def standardise(self, y: np.ndarray) -> np.ndarray:
        """Standard scores, from values on the user's scale."""
        compressed = np.arcsinh((y - self.origin) / self.knee) if self.knee else y
        return (compressed - self.centre) / self.deviation

    def restore(self, standard: np.ndarray) -> np.ndarray:
        """The inverse of `standardise`. A compressed quantity that never passed its origin in training does not now."""
        compressed = self.centre + self.deviation * standard
        if not self.knee:
            return compressed
        if not self.signed:
            compressed = compressed.clip(min=0) if self.centre > 0 else compressed.clip(max=0)
        with np.errstate(over="ignore"):  # an unbounded interval
            return self.origin + self.knee * np.sinh(compressed)

    def slope(self, standard: np.ndarray) -> np.ndarray:
        """How many of the user's units one standard score spans at these places."""
        if not self.knee:
            return np.full_like(standard, self.deviation)
        return self.knee * self.deviation * np.cosh(self.centre + self.deviation * standard)


def _knee(y: np.ndarray, weights: Weights) -> float:
    """The highest knee that brings a positive quantity's skew down far enough, or 0 if none is needed."""
    if len(y) < _FEWEST_ROWS or not _mostly_positive(y, weights) or _skew(y, weights) <= _TOLERATED_SKEW:
        return 0.0
    # Many zeros are a skew that no compression removes, and a low knee would only hide the sizes of the rest.
    lowest = np.quantile(y[y > 0], max(_LOWEST_KNEE_QUANTILE, float(np.mean(y <= 0))))
    for knee in np.geomspace(y.max(), lowest, _KNEES):
        if _skew(np.arcsinh(y / knee), weights) <= _WANTED_SKEW:
            break
    return float(knee)


def _has_ceiling(y: np.ndarray) -> bool:
    """Whether the values crowd under their highest. If they thin out toward it, a logarithm would magnify noise."""
    lower, upper = np.quantile(y, [0.25, 0.75])
    return bool(y.max() - upper <= _HEADROOM * (upper - lower))


def _ceiling(y: np.ndarray) -> float:
    """The highest value. Unless rows share it, it is rounded up, so that a saved model holds no one row's target."""
    highest, lower = float(y.max()), float(np.quantile(y, 0.25))
    if np.sum(y == highest) >= _FEWEST_AT_CEILING or highest == lower:
        return highest
    decimals = 1 - math.floor(math.log10(highest - lower))  # for steps of a tenth to a hundredth of that distance
    return max(highest, round(math.ceil(highest * 10.0**decimals) / 10.0**decimals, decimals))


def _mostly_positive(y: np.ndarray, weights: Weights) -> bool:
    negatives, positives = np.average([y < 0, y > 0], axis=1, weights=weights)
    losses, gains = np.average([-y.clip(max=0), y.clip(min=0)], axis=1, weights=weights)
    return bool(negatives <= _TOLERATED_NEGATIVES * positives and losses <= _TOLERATED_NEGATIVES * gains)


def _skew(values: np.ndarray, weights: Weights = None) -> float:
    centre, deviation = np.average(values, weights=weights), np.sqrt(weighted_variance(values, weights))
    return float(np.average(((values - centre) / deviation) ** 3, weights=weights)) if deviation else 0.0
