"""Kernel ridge regression and all its leave-one-fold-out models, from one pass over the rows.

SciPy is imported where it is used, so that a prediction does without it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from fusewise.learners.distance import mutual_squared_distances
from fusewise.learners.similarity import Similarity
from fusewise.sampling import sample_rows

EXACT_ROWS = 5120  # above this many, no step may take memory or time in the square of the rows
_CHUNK = 4096  # rows whose kernel with the anchors is held at once
_UNEXPLAINED_ROWS = 64  # from which `Basis.unexplained` is estimated
_ROUNDING_SHARE = 0.1  # of the ridge that float32's rounding of the kernel may reach


class RidgeFit(NamedTuple):
    """Coefficients of m anchors, in float32."""

    coefficients: np.ndarray  # (m, K) from every row
    without_fold: np.ndarray  # (F, m, K) from every row outside each fold


@dataclass(frozen=True)
class Basis:
    """The functions that a kernel can express with m anchors."""

    kernel: Similarity
    anchors: np.ndarray
    gram: np.ndarray  # (m, m) the anchors' kernel, in float64 and positive definite

    @classmethod
    def of(cls, kernel: Similarity, anchors: np.ndarray) -> Self:
        gram = kernel.of_squared(mutual_squared_distances(anchors))
        # This keeps the coefficients too small to magnify the rounding of a point's similarities.
        gram[np.diag_indices_from(gram)] += len(anchors) * np.finfo(anchors.dtype).eps
        return cls(kernel, anchors, gram)

    def unexplained(self, points: np.ndarray) -> float:
        """The mean share of a point's own kernel function that the anchors cannot express."""
        similarities = self.kernel(self.anchors, points[sample_rows(len(points), _UNEXPLAINED_ROWS)])
        return float(1 - (similarities * _solve(self.gram.copy(), similarities)).sum(0).mean())


@dataclass(frozen=True)
class Problem:
    """A regression on n rows."""

    kernel: Callable[[np.ndarray, np.ndarray], np.ndarray]  # from points (n, d) and anchors (m, d) to (n, m)
    points: np.ndarray
    targets: np.ndarray  # (n, K)
    ridges: np.ndarray  # (n,) smaller for a row that weighs more
    folds: np.ndarray  # (n,) from 0 to `fold_count` - 1, or -1 for a row that is never held out
    fold_count: int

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

    def solve_on(self, basis: Basis) -> RidgeFit:
        """With other anchors than the rows, by Nyström's method."""
        solve = self._solve_by_updates if len(self.points) <= EXACT_ROWS else self._solve_by_sums
        models = np.ascontiguousarray(solve(basis.anchors, basis.gram), np.float32)
        return RidgeFit(models[-1].copy(), models[:-1])

    def _solve_by_updates(self, anchors: np.ndarray, penalty: np.ndarray) -> np.ndarray:
        """Each fold's coefficients, then those of all rows. Woodbury's identity takes a small fold out again."""
        from scipy import linalg

        features, targets = self._weighted(anchors, slice(None))
        gram = features.T @ features
        gram += penalty
        factor = linalg.cholesky(gram.T, lower=True, overwrite_a=True, check_finite=False)
        whitened = linalg.solve_triangular(factor, features.T, lower=True, overwrite_b=True, check_finite=False).T
        solution = whitened.T @ targets
        residuals = targets - whitened @ solution
        solutions = np.tile(solution.T, (self.fold_count + 1, 1, 1))
        for fold in np.unique(self.folds[self.folds >= 0]):
            rows = self.folds == fold
            own = whitened[rows]
            solutions[fold] -= np.linalg.solve(np.eye(len(own)) - own @ own.T, residuals[rows]).T @ own
        side_by_side = solutions.reshape(-1, len(anchors)).T
        models = linalg.solve_triangular(factor, side_by_side, "T", lower=True, overwrite_b=True, check_finite=False)
        return models.T.reshape(solutions.shape).swapaxes(1, 2)

    def _solve_by_sums(self, anchors: np.ndarray, penalty: np.ndarray) -> np.ndarray:
        """The same in memory that does not grow with the rows. The normal equations are sums over the folds."""
        grams = np.zeros((self.fold_count + 1, *penalty.shape))  # the last is for the rows in no fold
        moments = np.zeros((self.fold_count + 1, len(anchors), self.targets.shape[1]))
        for fold in range(-1, self.fold_count):
            own = np.flatnonzero(self.folds == fold)
            for start in range(0, len(own), _CHUNK):
                features, targets = self._weighted(anchors, own[start : start + _CHUNK])
                grams[fold] += features.T @ features
                moments[fold] += features.T @ targets
        gram, moment = grams.sum(0) + penalty, moments.sum(0)
        without_fold = [_solve(gram - grams[fold], moment - moments[fold]) for fold in range(self.fold_count)]
        return np.stack([*without_fold, _solve(gram, moment)])

    def _weighted(self, anchors: np.ndarray, rows: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        """Some rows' similarities to the anchors, and their targets, both over the root of their ridges."""
        roots = self.ridges[rows, None].astype(np.float64) ** -0.5
        return self.kernel(self.points[rows], anchors) * roots, self.targets[rows] * roots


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
