"""Linear discriminant analysis that allows for noise.

Far from the training rows a kernel's scores fall to zero, so this linear model is used there: heavy noise drowns a
kernel long before it hides the classes' means.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from fusewise.learners.base import Examples
from fusewise.learners.distance import radius
from fusewise.learners.scaling import STANDARD, sums_by_code
from fusewise.tasks.weights import Weights, take_weights, weighted

_MOST_AXES = 48  # along which the covariance is estimated
_ROWS_PER_AXIS = 4
_COVARIANCE_ROWS = 2048
_LEAST_VARIANCE = 0.5  # in any direction, where a feature's own is 1
_POWER_ITERATIONS = 3
_FEWEST_EFFECTIVE_ROWS = 1.5  # behind a mean that is saved


@dataclass(frozen=True, eq=False)
class LinearFallback:
    """Each outcome is a Gaussian in standard scores. A row's variance beyond that of training counts as noise.

    The shared covariance is `axis_variances` along a few `axes`, and `other_variance` in every other direction.
    """

    means: np.ndarray  # (width, T * O) of the rows that have each outcome of each target
    axes: np.ndarray  # (width, A)
    axis_variances: np.ndarray  # (A,)
    other_variance: float

    @classmethod
    def fit(cls, standard: np.ndarray, codes: np.ndarray, count: int, weights: Weights = None) -> Self:
        """`codes` (n, T) give each row's outcomes, as places among the `count` means."""
        means = _Sums.of(standard, codes, count, weights).means()
        outcomes_each = count // codes.shape[1]
        sample, sample_codes = standard[:_COVARIANCE_ROWS], codes[:_COVARIANCE_ROWS]
        within = sample - means.T[sample_codes[:, 0]] if codes.shape[1] == 1 else sample
        supported = max(0, len(sample) - outcomes_each) // _ROWS_PER_AXIS
        axes = _principal_axes(within, min(_MOST_AXES, standard.shape[1], supported))

        off_axes = means - axes @ (axes.T @ means)
        directions = off_axes / np.linalg.norm(off_axes, axis=0).clip(min=1e-3)
        # With few rows per outcome the means lie too near their own rows, which the second term makes up for.
        overfit = outcomes_each / max(1, len(codes))
        other = _mean_squares(within @ directions).mean() + overfit * _mean_squares(sample @ directions).mean()
        axis_variances = _mean_squares(within @ axes).clip(min=_LEAST_VARIANCE)
        return cls(means, axes, axis_variances, max(float(other), _LEAST_VARIANCE))

    def predict(self, standard: np.ndarray) -> np.ndarray:
        """Log-likelihood ratios (n, T * O), each against a Gaussian at the origin."""
        noise = np.maximum(radius(standard) - 1, 0)[:, None]
        precision = 1 / (self.other_variance + noise)
        extra_precision = 1 / (self.axis_variances + noise) - precision  # along the axes
        spherical = (standard @ self.means - self._half_norms) * precision
        along = self._means_along_axes
        return spherical + (standard @ self.axes * extra_precision) @ along - extra_precision @ (along * along) / 2

    @cached_property
    def _half_norms(self) -> np.ndarray:
        return np.square(self.means).sum(0) / 2

    @cached_property
    def _means_along_axes(self) -> np.ndarray:
        return self.axes.T @ self.means


class CrossFitFallback(NamedTuple):
    fallback: LinearFallback
    out_of_fold: Callable[[np.ndarray, np.ndarray], np.ndarray]  # as `predict`, given each row's fold too


def fit_fallback(examples: Examples) -> CrossFitFallback:
    """A fold is scored with the means of all the other folds, and with the covariance of half of them."""
    standard, folds, weights = examples.inputs[STANDARD], examples.folds, examples.weights
    targets, outcomes = examples.task.prior.shape
    codes = examples.task.outcomes(examples.y) + outcomes * np.arange(targets)
    count = targets * outcomes
    halves = [folds % 2 != half for half in range(2)]
    without_half = [
        LinearFallback.fit(standard[rows], codes[rows], count, take_weights(weights, rows)) for rows in halves
    ]
    everything = _Sums.of(standard, codes, count, weights)

    def out_of_fold(new: np.ndarray, new_folds: np.ndarray) -> np.ndarray:
        ratios = np.zeros((len(new), count), np.float32)
        for fold in np.unique(new_folds):
            rows = folds == fold
            own = _Sums.of(standard[rows], codes[rows], count, take_weights(weights, rows))
            others = _Sums(everything.sums - own.sums, everything.counts - own.counts)
            model = replace(without_half[fold % 2], means=others.means())
            ratios[new_folds == fold] = model.predict(new[new_folds == fold])
        return ratios

    fallback = LinearFallback.fit(standard, codes, count, weights)
    if not examples.keep_rows:  # the mean of one row is that row, and nearly so where one outweighs the rest
        squares = _counts(codes, count, None if weights is None else np.square(weights))
        several = np.square(everything.counts) > _FEWEST_EFFECTIVE_ROWS * squares
        fallback = replace(fallback, means=fallback.means * several)
    return CrossFitFallback(fallback, out_of_fold)


class _Sums(NamedTuple):
    sums: np.ndarray  # (count, width) of the rows that have each outcome
    counts: np.ndarray  # (count,)

    @classmethod
    def of(cls, standard: np.ndarray, codes: np.ndarray, count: int, weights: Weights) -> "_Sums":
        return cls(sums_by_code(weighted(standard, weights), codes, count), _counts(codes, count, weights))

    def means(self) -> np.ndarray:
        return np.ascontiguousarray(self.sums.T / self.counts.clip(min=1), np.float32)


def _counts(codes: np.ndarray, count: int, weights: Weights) -> np.ndarray:
    """How many rows' worth (count,) have each of the codes (n, T)."""
    return np.bincount(codes.ravel(), None if weights is None else weights.repeat(codes.shape[1]), count)


def _mean_squares(values: np.ndarray) -> np.ndarray:
    """Of each column; 0 if there are no rows."""
    return np.square(values).sum(0) / max(1, len(values))


def _principal_axes(rows: np.ndarray, count: int) -> np.ndarray:
    """The `count` directions (width, count) in which the rows vary most, by subspace iteration."""
    basis = np.random.default_rng(0).standard_normal((rows.shape[1], count), np.float32)
    for _ in range(_POWER_ITERATIONS):
        basis = rows.T @ np.linalg.qr(rows @ basis).Q
    basis = np.linalg.qr(basis).Q
    projected = (rows @ basis).astype(np.float64)
    return basis @ np.linalg.eigh(projected.T @ projected).eigenvectors.astype(np.float32)
