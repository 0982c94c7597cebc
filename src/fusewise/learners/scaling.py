"""Brings a modality's vectors to the scale at which a kernel compares them."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from fusewise.learners.distance import TrainingRange, knot_shares, smoothed_quantiles
from fusewise.modalities.base import COLUMNS, VECTORS, Inputs, take_inputs
from fusewise.sampling import chunks

POINTS = "points"  # the representation that a kernel reads: the mean squared distance between rows is 1
STANDARD = "standard"  # the representation that the linear fallback reads: standard scores
_KNOTS = 33  # quantiles of each feature, for ranks
_RANKED_AT_ONCE = 2**21  # cells, since ranking makes several copies
_LUCKY_FEATURES = 0.1  # how many of all the features may look relevant by chance


@dataclass(frozen=True, eq=False)
class Scaling:
    """A transform of each row, then a shift and a factor for each feature."""

    transform: str  # "linear", "rank", "unit" (to unit length) or "root" (signed square roots, to unit length)
    knots: np.ndarray  # (width, knots) each feature's quantiles; empty unless the transform is "rank"
    centre: np.ndarray  # (width,)
    gain: np.ndarray  # (width,)

    @classmethod
    def fit(cls, vectors: np.ndarray, seen: TrainingRange, transform: str, weights: np.ndarray | float = 1.0) -> Self:
        """`weights` set the features' sizes against each other."""
        knots = np.zeros((vectors.shape[1], 0), np.float32)
        if transform == "rank":
            knots = np.ascontiguousarray(
                smoothed_quantiles(np.sort(vectors, axis=0), knot_shares(len(vectors), _KNOTS)).T
            )
        transformed = _transform(seen.clip(vectors), transform, knots)
        centre = transformed.mean(0, dtype=np.float64).astype(np.float32)
        variance = np.square((transformed - centre) * weights).mean(0, dtype=np.float64).sum()
        factor = float(2 * variance) ** -0.5 if variance > 1e-30 else 0.0
        return cls(transform, knots, centre, np.full_like(centre, factor) * weights)

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        return (_transform(vectors, self.transform, self.knots) - self.centre) * self.gain


class Scaled(NamedTuple):
    """An expert's input."""

    inputs: Inputs  # the modality's representations, with POINTS and STANDARD added
    radius: np.ndarray  # (n,) see `Measured`
    fade: np.ndarray  # (n,) what is left of the evidence: 1 for a sound input, and 0 for one that has faded away
    damage: np.ndarray | None = None  # (n,) from 0 for a clean input to about 1 for a ruined one, where that is known
    beyond: np.ndarray | None = None  # (n,) the share of what a table's learners rely on that is out of their range

    def for_joint(self) -> "Scaled":
        """With only the representations that a joint expert reads."""
        return self._replace(inputs={name: self.inputs[name] for name in (POINTS, COLUMNS) if name in self.inputs})

    def take(self, rows: np.ndarray) -> "Scaled":
        damage, beyond = (None if own is None else own[rows] for own in (self.damage, self.beyond))
        return Scaled(take_inputs(self.inputs, rows), self.radius[rows], self.fade[rows], damage, beyond)


@dataclass(frozen=True, eq=False)
class Scaler:
    """Brings vectors within the training range, and scales them."""

    seen: TrainingRange
    scaling: Scaling

    def __call__(self, inputs: Inputs) -> Scaled:
        measured = self.seen.measure(inputs[VECTORS])
        added = {POINTS: self.scaling(measured.inside), STANDARD: measured.standard}
        return Scaled(inputs | added, measured.radius, measured.fade)


def unsupervised_scalings(vectors: np.ndarray, seen: TrainingRange) -> dict[str, Scaling]:
    """The candidates that need no labels, by name. The first is the default."""
    scalings = {
        "standard": Scaling.fit(vectors, seen, "linear", seen.precision),
        "rank": Scaling.fit(vectors, seen, "rank"),
    }
    if vectors.shape[1] > 2:  # with fewer features, a row's length is most of what it says
        for name, transform in (("unit", "unit"), ("root", "root"), ("plain", "linear")):
            scalings[name] = Scaling.fit(vectors, seen, transform)
    return scalings


def relevance(standard: np.ndarray, strata: np.ndarray) -> np.ndarray | None:
    """Each feature's correlation ratio with the strata, less what chance reaches; None if no feature has any."""
    from scipy.special import betainccinv

    found, codes, counts = np.unique(strata, return_inverse=True, return_counts=True)
    (rows, features), groups = standard.shape, len(found)
    if features == 1 or not 1 < groups < rows - 1:
        return None
    centred = standard - standard.mean(0)
    between = (np.square(sums_by_code(centred, codes, groups)) / counts[:, None]).sum(0)
    explained = between / np.square(centred).sum(0).clip(min=1e-12)
    by_chance = betainccinv((groups - 1) / 2, (rows - groups) / 2, _LUCKY_FEATURES / features)
    weights = np.sqrt((explained - by_chance).clip(min=0)).astype(np.float32)
    return weights if weights.any() else None


def sums_by_code(values: np.ndarray, codes: np.ndarray, count: int) -> np.ndarray:
    """The sum (count, width) of the rows that have each code. A row may have one code (n,) or several (n, T)."""
    from scipy.sparse import csc_array

    each = 1 if codes.ndim == 1 else codes.shape[1]
    starts = each * np.arange(len(codes) + 1)
    return csc_array((np.ones(codes.size, values.dtype), codes.ravel(), starts), (count, len(codes))) @ values


def _transform(vectors: np.ndarray, transform: str, knots: np.ndarray) -> np.ndarray:
    if transform == "linear":
        return vectors
    if transform == "rank":
        step = max(1, _RANKED_AT_ONCE // vectors.shape[1])
        return np.concatenate([_ranks(vectors[rows], knots) for rows in chunks(len(vectors), step)])
    if transform == "root":
        vectors = np.copysign(np.sqrt(np.abs(vectors)), vectors)
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    return vectors / lengths.clip(min=1e-12)[:, None]


def _ranks(vectors: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Piecewise linear between the quantiles, so that rounding never makes a rank jump."""
    above = np.ones(vectors.shape, np.uint8)  # the first knot that is not below the value
    for knot in np.ascontiguousarray(knots.T[1:-1]):
        above += vectors > knot
    places = above + np.arange(0, knots.size, knots.shape[1])
    low, high = knots.take(places - 1), knots.take(places)
    step = np.maximum(high - low, 1e-30)
    return above + (vectors - low).clip(0, step) / step
