"""How far an input lies from the training rows, and how far is too far."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from fusewise.sampling import chunks

_FEATURES_AT_ONCE = 4096
_TRIMMED_SHARE = 200  # one row in this many is left out at each end of a range, so that an outlier cannot set it
_FEWEST_TO_TRIM = 50  # rows
_RANGE_MARGIN = 0.25  # of its width, added at each end of a range
_LEAST_SPREAD = 0.125  # of the range's width; a rare category would otherwise dominate every distance
_WILD_MULTIPLE = 4  # of the farthest training value, so that the tail of a heavy-tailed feature is never wild
_FEATURES_PER_WILD_CELL = 50  # a wider row may have more wild cells and still be sound
_FEWEST_FOR_A_WILD_CELL = 10  # features; in a narrower row, an extreme cell counts as the most extreme seen
_NEIGHBOUR_WEIGHTS = np.sqrt([2, 3, 5])  # of the values in a smoothed quantile
_QUANTILE_STEPS = 4  # at least, between the first and the last of those; an exact mean could be solved for them
_GRID_STEPS = 16  # at least, in a range's width; its ends are rounded to these, so that they give back no row's value


class Allowance(NamedTuple):
    """How far beyond the training rows a new row may lie. They set the mean and the spread, so new rows lie further."""

    quantile: float  # of the training rows' radii
    margin: float  # which multiplies that quantile
    small_sample: float  # divided by the number of rows, and added to the margin

    def limit(self, radii: np.ndarray) -> float:
        """The largest radius that is still ordinary, given the training rows' radii."""
        return float(np.quantile(radii, self.quantile) * (self.margin + self.small_sample / len(radii)))


REACH = Allowance(0.98, 1.1, 10)  # past it, an expert's scores fade
SUSPECT_NUMBERS = Allowance(0.995, 1.2, 30)  # past it, the status is `suspect`
SUSPECT_MEDIA = Allowance(0.995, 1.06, 30)  # the same for an encoder's vectors, whose radii vary little


def radius(standard: np.ndarray) -> np.ndarray:
    """Each row's mean squared standard score, which is about 1 in training."""
    return squared_norms(standard) / standard.shape[1]


def squared_distances(points: np.ndarray, anchors: np.ndarray, anchor_norms: np.ndarray | None = None) -> np.ndarray:
    """From each point (n, d) to each anchor (m, d). `anchor_norms` are the anchors' squared lengths."""
    squared = (-2 * points) @ anchors.T
    squared += squared_norms(anchors) if anchor_norms is None else anchor_norms
    squared += squared_norms(points)[:, None]
    return np.maximum(squared, 0, out=squared)


def mutual_squared_distances(points: np.ndarray) -> np.ndarray:
    """Among some points, (n, n). They are in float64, whose rounding leaves a kernel of them positive definite."""
    products = np.zeros((len(points), len(points)))
    for features in chunks(points.shape[1], _FEATURES_AT_ONCE):
        precise = points[:, features].astype(np.float64)
        products += precise @ precise.T
    norms = products.diagonal().copy()
    products *= -2
    products += norms
    products += norms[:, None]
    return np.maximum(products, 0, out=products)


def squared_norms(points: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", points, points)


def smoothed_quantiles(ordered: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Quantiles of values that are sorted along the first axis.

    Each is a rounded mean of a few neighbours, so that a saved quantile is not one row's value.
    """
    weights = _NEIGHBOUR_WEIGHTS[: len(ordered)] / _NEIGHBOUR_WEIGHTS[: len(ordered)].sum()
    starts = np.round(shares * (len(ordered) - len(weights))).astype(int)
    neighbours = ordered[starts[:, None] + np.arange(len(weights))].swapaxes(0, 1)
    mean = np.tensordot(weights, neighbours, 1)
    step = power_of_two((neighbours[-1] - neighbours[0]).astype(float) / _QUANTILE_STEPS)
    rounded = (np.floor(mean / step) + 0.5) * step
    return rounded.clip(neighbours[0], neighbours[-1]).astype(ordered.dtype)


def knot_shares(rows: int, most: int) -> np.ndarray:
    """Evenly spaced shares from 0 to 1: at most `most`, and so few that their quantiles rest on different rows."""
    return np.linspace(0, 1, np.clip(rows // len(_NEIGHBOUR_WEIGHTS), 2, most))


class Measured(NamedTuple):
    """Vectors, set against the training range."""

    inside: np.ndarray  # (n, width) the vectors, brought within the range
    standard: np.ndarray  # (n, width) their standard scores as they came
    radius: np.ndarray  # (n,)
    fade: np.ndarray  # (n,) 1 within reach of the training rows, falling to 0 far outside


@dataclass(frozen=True, eq=False)
class TrainingRange:
    """Where each feature lay in training."""

    low: np.ndarray  # (width,)
    high: np.ndarray
    mean: np.ndarray
    precision: np.ndarray  # 1 over the spread; 0 for a constant feature
    wild: np.ndarray  # the distance from the mean beyond which a cell is wild; infinite for a key feature
    most_wild_cells: int  # up to this many are dropped as glitches; a row with more is far out as a whole
    reach: float  # the radius beyond which a row is pulled in
    largest_score: float = 50.0  # standard scores are clipped here

    @classmethod
    def fit(cls, vectors: np.ndarray) -> Self:
        low, high = _trimmed_range(vectors)
        width = high - low
        step = power_of_two(width / _GRID_STEPS)
        low = np.where(width > 0, np.floor((low - _RANGE_MARGIN * width) / step) * step, low)
        high = np.where(width > 0, np.ceil((high + _RANGE_MARGIN * width) / step) * step, high)
        clipped = vectors.clip(low, high)
        mean = clipped.mean(0, dtype=np.float64).astype(np.float32)
        offsets = clipped - mean
        spread = np.maximum(np.sqrt(np.square(offsets).mean(0)), _LEAST_SPREAD * width)
        varies = width > 1e-6 * np.abs(mean) + 1e-18  # by more than float32's rounding
        precision = np.divide(1, spread, out=np.zeros_like(spread), where=varies)

        farthest = np.maximum(vectors.max(0) - mean, mean - vectors.min(0))
        wild = _WILD_MULTIPLE * np.ceil(farthest / (2 * step)) * 2 * step
        features = vectors.shape[1]
        most_wild_cells = (features >= _FEWEST_FOR_A_WILD_CELL) + features // _FEATURES_PER_WILD_CELL
        reach = max(REACH.limit(radius(offsets * precision)), 1e-6)
        return cls(low, high, mean, precision, wild, most_wild_cells, reach)

    def with_key_features(self, is_key: np.ndarray, vectors: np.ndarray) -> Self:
        """In the features that a mask marks, an extreme value is no glitch, and counts as the most extreme seen."""
        low, high = self.low.copy(), self.high.copy()
        ends = smoothed_quantiles(np.sort(vectors[:, is_key], axis=0), np.array([0, 1]))
        varies = ends[1] > ends[0]
        low[is_key] = np.where(varies, np.maximum(low[is_key], ends[0]), low[is_key])
        high[is_key] = np.where(varies, np.minimum(high[is_key], ends[1]), high[is_key])
        return replace(self, low=low, high=high, wild=np.where(is_key, np.float32(np.inf), self.wild))

    def clip(self, vectors: np.ndarray) -> np.ndarray:
        return np.minimum(np.maximum(vectors, self.low), self.high)

    def measure(self, vectors: np.ndarray) -> Measured:
        """Drop a few wild cells, clip the others, and pull a far row back to the edge of the training rows."""
        centred = vectors - self.mean
        offsets = self.clip(vectors) - self.mean
        np.copyto(centred, offsets, where=np.isinf(self.wild))
        wild = np.abs(centred) > self.wild
        if wild.any():
            dropped = wild & (wild.sum(1, keepdims=True) <= self.most_wild_cells)
            centred[dropped] = offsets[dropped] = 0
        radii = radius(offsets * self.precision)
        fade = np.maximum(radii / self.reach, 1) ** -0.5
        standard = (centred * self.precision).clip(-self.largest_score, self.largest_score)
        return Measured(self.mean + offsets * fade[:, None], standard, radii, fade)


def power_of_two(sizes: np.ndarray) -> np.ndarray:
    """The largest that is at most each size."""
    return np.ldexp(sizes.dtype.type(0.5), np.frexp(sizes)[1])


def _trimmed_range(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's lowest and highest value but for a few outliers, unless those are all that varies."""
    trim = max(1, len(vectors) // _TRIMMED_SHARE) if len(vectors) >= _FEWEST_TO_TRIM else 0
    ordered = np.sort(vectors, axis=0)
    varies = ordered[-1 - trim] > ordered[trim]
    return np.where(varies, ordered[trim], ordered[0]), np.where(varies, ordered[-1 - trim], ordered[-1])
