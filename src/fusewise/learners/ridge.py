"""Kernel ridge regression and all its leave-one-fold-out models, from one pass over the rows.

SciPy is imported where it is used, so that a prediction does without it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fusewise.tasks.weights import Weights

EXACT_ROWS = 5120  # above this many, landmarks keep the cost linear in the rows
LANDMARKS = 2048
_CHUNK = 4096  # rows whose kernel with the landmarks is held at once
_ROUNDING_SHARE = 0.1  # of the ridge that float32's rounding of the kernel may reach
_JITTER = 1e-9  # of the mean diagonal; it keeps the landmarks' equations positive definite
_MOVING_RIDGES = (0.02, 0.25)  # of the rows' ridge: the least and the most that moving to other anchors may add
_ROUNDINGS, _FEW_ANCHORS = 4, 800  # a margin over float32's rounding; with so few anchors, float64 costs little


class RidgeFit(NamedTuple):
    """Coefficients of m anchors, in float32."""

    coefficients: np.ndarray  # (m, K) from every row
    without_fold: np.ndarray  # (F, m, K) from every row outside each fold


@dataclass(frozen=True)
class Problem:
    """A regression on n rows."""

    kernel: Callable[[np.ndarray, np.ndarray], np.ndarray]  # from points (n, d) and anchors (m, d) to (n, m)
    points: np.ndarray
    targets: np.ndarray  # (n, K)
    ridges: np.ndarray  # (n,) smaller for a row that weighs more
    folds: np.ndarray  # (n,) from 0 to `fold_count` - 1, or -1 for a row that is never held out
    fold_count: int
    weights: Weights = None  # already in the ridges; they say whose ridges are typical

    def solve(self) -> RidgeFit:
        """Exactly, with the rows as the anchors."""
        dtype = np.promote_types(safe_dtype(self.ridges), self.points.dtype)
        points = self.points.astype(dtype, copy=False)
        inverse = regularised_inverse(self.kernel(points, points), self.ridges)
        coefficients = inverse @ self.targets.astype(dtype, copy=False)
        without_fold = np.empty((self.fold_count, *coefficients.shape), np.float32)
        without_fold[:] = coefficients
        for fold, rows, residuals in _fold_residuals(inverse, coefficients, self.folds):
            without_fold[fold] = coefficients - inverse[rows].T @ residuals
            without_fold[fold, rows] = 0
        return RidgeFit(coefficients.astype(np.float32), without_fold)

    def moved_to(self, anchors: np.ndarray, fit: RidgeFit) -> RidgeFit:
        """The models of `solve` on other anchors: those that give the same values at these anchors."""
        rounding = _ROUNDINGS * len(anchors) * np.finfo(np.float32).eps  # of the factorisation, at worst
        typical_ridge = np.average(self.ridges, weights=self.weights)
        quick = len(anchors) > _FEW_ANCHORS and rounding < _MOVING_RIDGES[1] * typical_ridge
        dtype = np.float32 if quick else np.float64
        anchors = anchors.astype(dtype, copy=False)
        models = np.concatenate([fit.coefficients, *fit.without_fold], axis=1, dtype=dtype)
        values = self.kernel(anchors, self.points.astype(dtype, copy=False)) @ models
        gram = self.kernel(anchors, anchors)
        gram[np.diag_indices_from(gram)] += max(_MOVING_RIDGES[0] * typical_ridge, rounding * quick)
        moved = _solve(gram, values).reshape(len(anchors), 1 + self.fold_count, -1).swapaxes(0, 1)
        moved = np.ascontiguousarray(moved, np.float32)
        return RidgeFit(moved[0].copy(), moved[1:])

    def solve_on_landmarks(self, anchors: np.ndarray) -> RidgeFit:
        """Nyström's method. The normal equations are sums over rows, so a fold's share can be taken out again."""
        anchors = anchors.astype(np.float64)
        grams = np.zeros((self.fold_count + 1, len(anchors), len(anchors)))  # the last is for the rows in no fold
        moments = np.zeros((self.fold_count + 1, len(anchors), self.targets.shape[1]))
        for fold in range(-1, self.fold_count):
            own = np.flatnonzero(self.folds == fold)
            for start in range(0, len(own), _CHUNK):
                rows = own[start : start + _CHUNK]
                roots = self.ridges[rows, None].astype(np.float64) ** -0.5
                weighted = self.kernel(self.points[rows].astype(np.float64), anchors)
                weighted *= roots
                grams[fold] += weighted.T @ weighted
                moments[fold] += weighted.T @ (self.targets[rows] * roots)
        gram, moment = grams.sum(0) + self.kernel(anchors, anchors), moments.sum(0)
        gram[np.diag_indices_from(gram)] += _JITTER * gram.diagonal().mean()

        without_fold = np.empty((self.fold_count, *moment.shape), np.float32)
        for fold in range(self.fold_count):
            without_fold[fold] = _solve(gram - grams[fold], moment - moments[fold])
        return RidgeFit(_solve(gram, moment).astype(np.float32), without_fold)


def safe_dtype(ridges: np.ndarray) -> type[np.floating]:
    """Float32, which is twice as fast, where its rounding of the kernel is small beside the rows' ridges."""
    rounding = (np.finfo(np.float32).eps / ridges).sum()
    return np.float32 if rounding < _ROUNDING_SHARE else np.float64


def regularised_inverse(gram: np.ndarray, ridges: np.ndarray | float) -> np.ndarray:
    """The inverse of a kernel matrix with the ridges added to its diagonal. It overwrites `gram`."""
    from scipy import linalg

    gram[np.diag_indices_from(gram)] += ridges
    factor = linalg.cholesky(gram.T, lower=True, overwrite_a=True, check_finite=False)
    lower, _ = linalg.get_lapack_funcs("potri", (factor,))(factor, lower=True, overwrite_c=True)
    inverse = np.add(lower, lower.T, order="C")
    inverse[np.diag_indices_from(inverse)] /= 2
    return inverse


def held_out_residuals(inverse: np.ndarray, coefficients: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Each row's targets less what the model without its fold predicts; 0 for a row in no fold."""
    every = np.zeros_like(coefficients)
    for _, rows, residuals in _fold_residuals(inverse, coefficients, folds):
        every[rows] = residuals
    return every


def _fold_residuals(
    inverse: np.ndarray, coefficients: np.ndarray, folds: np.ndarray
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Each fold, its rows, and their held-out residuals."""
    for fold in np.unique(folds[folds >= 0]):
        rows = np.flatnonzero(folds == fold)
        yield fold, rows, np.linalg.solve(inverse[rows][:, rows], coefficients[rows])


def _solve(gram: np.ndarray, values: np.ndarray) -> np.ndarray:
    """It overwrites `gram`, which is positive definite."""
    from scipy import linalg

    factor = linalg.cho_factor(gram.T, lower=True, overwrite_a=True, check_finite=False)
    return linalg.cho_solve(factor, values, check_finite=False)
