"""Kernel ridge regression and all its leave-one-fold-out models, from one pass over the rows."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

EXACT_ROWS = 4096  # above this many, landmarks keep the cost linear in the rows
LANDMARKS = 2048
_CHUNK = 4096  # rows whose kernel with the landmarks is held at once
_ROUNDING_SHARE = 0.05  # of the ridge that float32's rounding of the kernel may reach
_JITTER = 1e-9  # of the mean diagonal; it keeps the landmarks' equations positive definite

KernelFunction = Callable[[np.ndarray, np.ndarray], np.ndarray]  # from points (n, d) and anchors (m, d) to (n, m)


class RidgeFit(NamedTuple):
    anchor_rows: np.ndarray  # (m,) the rows that are anchors, in rising order
    coefficients: np.ndarray  # (m, K) from every row
    without_fold: np.ndarray  # (F, m, K) from every row outside each fold


def fit_ridge(
    kernel: KernelFunction,
    points: np.ndarray,
    targets: np.ndarray,
    ridges: np.ndarray,
    folds: np.ndarray,
    fold_count: int,
) -> RidgeFit:
    """Each row has a ridge, which is smaller the more it weighs, and a fold from 0 to `fold_count` - 1, or -1."""
    if len(points) > EXACT_ROWS:
        return _with_landmarks(kernel, points, targets, ridges, folds, fold_count)
    dtype = safe_dtype(ridges)
    points = points.astype(dtype, copy=False)
    inverse = regularised_inverse(kernel(points, points), ridges)
    coefficients = inverse @ targets.astype(dtype, copy=False)
    without_fold = np.empty((fold_count, *coefficients.shape), np.float32)
    without_fold[:] = coefficients
    for fold, rows, residuals in _fold_residuals(inverse, coefficients, folds):
        without_fold[fold] = coefficients - inverse[rows].T @ residuals
        without_fold[fold, rows] = 0
    return RidgeFit(np.arange(len(points)), coefficients.astype(np.float32), without_fold)


def safe_dtype(ridges: np.ndarray) -> type[np.floating]:
    """Float32, which is twice as fast, where its rounding of the kernel is small beside the rows' ridges."""
    rounding = (np.finfo(np.float32).eps / ridges).sum()
    return np.float32 if rounding < _ROUNDING_SHARE else np.float64


def regularised_inverse(gram: np.ndarray, ridges: np.ndarray | float) -> np.ndarray:
    """The inverse of a kernel matrix with the ridges added to its diagonal. It overwrites `gram`."""
    from scipy import linalg  # here, so that prediction needs no SciPy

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
        yield fold, rows, np.linalg.solve(inverse[np.ix_(rows, rows)], coefficients[rows])


def _with_landmarks(
    kernel: KernelFunction,
    points: np.ndarray,
    targets: np.ndarray,
    ridges: np.ndarray,
    folds: np.ndarray,
    fold_count: int,
) -> RidgeFit:
    """Nyström's method. The normal equations are sums over rows, so a fold's share can be taken out again."""
    import torch

    anchor_rows = np.sort(torch.randperm(len(points), generator=torch.Generator().manual_seed(0))[:LANDMARKS].numpy())
    anchors = points[anchor_rows].astype(np.float64)
    grams = np.zeros((fold_count + 1, LANDMARKS, LANDMARKS))  # the last is for the rows in no fold
    moments = np.zeros((fold_count + 1, LANDMARKS, targets.shape[1]))
    for fold in range(-1, fold_count):
        own = np.flatnonzero(folds == fold)
        for start in range(0, len(own), _CHUNK):
            rows = own[start : start + _CHUNK]
            roots = ridges[rows, None].astype(np.float64) ** -0.5
            weighted = kernel(points[rows].astype(np.float64), anchors)
            weighted *= roots
            grams[fold] += weighted.T @ weighted
            moments[fold] += weighted.T @ (targets[rows] * roots)
    gram, moment = grams.sum(0) + kernel(anchors, anchors), moments.sum(0)
    gram[np.diag_indices_from(gram)] += _JITTER * gram.diagonal().mean()

    without_fold = np.empty((fold_count, *moment.shape), np.float32)
    for fold in range(fold_count):
        without_fold[fold] = _solve(gram - grams[fold], moment - moments[fold])
    return RidgeFit(anchor_rows, _solve(gram, moment).astype(np.float32), without_fold)


def _solve(gram: np.ndarray, moment: np.ndarray) -> np.ndarray:
    """It overwrites `gram`, which is positive definite."""
    from scipy import linalg

    factor = linalg.cho_factor(gram.T, lower=True, overwrite_a=True, check_finite=False)
    return linalg.cho_solve(factor, moment, check_finite=False)
