"""Kernel ridge regression and all its leave-one-fold-out models, from one pass over the rows."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from fusewise.learners import kernel as expert

EXACT_ROWS = 4096  # above this many, landmarks keep the cost linear in the rows
LANDMARKS = 2048
_CHUNK, _BLOCK = 4096, 256


class CrossFit(NamedTuple):
    chosen: Tensor  # (m,) the rows that are anchors, in rising order
    coefficients: Tensor  # (m, T) from every row
    without: Tensor  # (F, m, T) from every row outside each fold


def cross_fit(
    points: Tensor, targets: Tensor, weights: Tensor, folds: Tensor, count: int, gamma: float, ridge: float
) -> CrossFit:
    """Each row has a weight, and is in one of the folds 0 to `count` - 1, or in none (-1)."""
    if len(points) > EXACT_ROWS:
        return _with_landmarks(points, targets.double(), weights, folds, count, gamma, ridge)
    points, targets = (part.to(precision(ridge / weights)) for part in (points, targets))
    inverse = regularised_inverse(_kernel(points, points, gamma), ridge / weights)
    coefficients = inverse @ targets
    without = coefficients.repeat(count, 1, 1)
    for fold, rows, residuals in fold_residuals(inverse, coefficients, folds):
        without[fold] -= (residuals.T @ inverse[rows]).T
        without[fold, rows] = 0
    return CrossFit(torch.arange(len(points)), coefficients.float(), without.float())


def precision(ridges: Tensor) -> torch.dtype:
    """Float32, which is twice as fast, where its rounding of the kernel is small beside the rows' ridges."""
    return torch.float32 if (torch.finfo(torch.float32).eps / ridges).sum() < 0.05 else torch.float64


def regularised_inverse(kernel: Tensor, ridge: Tensor | float) -> Tensor:
    """Overwrites `kernel`."""
    kernel.diagonal().add_(ridge)
    return torch.cholesky_inverse(torch.linalg.cholesky(kernel)).T  # symmetric; this way round its rows are contiguous


def fold_residuals(inverse: Tensor, coefficients: Tensor, folds: Tensor) -> Iterator[tuple[int, Tensor, Tensor]]:
    """Each fold's rows, and their targets less what the model without that fold predicts for them."""
    for fold in folds[folds >= 0].unique().tolist():
        rows = (folds == fold).nonzero()[:, 0]
        yield fold, rows, torch.linalg.solve(inverse[rows[:, None], rows], coefficients[rows])


def held_out_residuals(inverse: Tensor, coefficients: Tensor, folds: Tensor) -> Tensor:
    """`fold_residuals` in the rows' order, with 0 for a row in no fold."""
    every = torch.zeros_like(coefficients)
    for _, rows, residuals in fold_residuals(inverse, coefficients, folds):
        every[rows] = residuals
    return every


def _kernel(points: Tensor, anchors: Tensor, gamma: float) -> Tensor:
    return expert.kernel(expert.squared_distances(points.to(anchors.dtype), anchors), gamma)


def _with_landmarks(
    points: Tensor, targets: Tensor, weights: Tensor, folds: Tensor, count: int, gamma: float, ridge: float
) -> CrossFit:
    """Nyström: the normal equations are sums over rows, so a fold's share can be taken out again."""
    chosen = torch.randperm(len(points), generator=torch.Generator().manual_seed(0))[:LANDMARKS].sort().values
    anchors = points[chosen].double()
    grams = torch.zeros(count + 1, LANDMARKS, LANDMARKS, dtype=torch.float64)
    moments = torch.zeros(count + 1, LANDMARKS, targets.shape[1], dtype=torch.float64)
    for fold in range(-1, count):
        for rows in (folds == fold).nonzero()[:, 0].split(_CHUNK):
            roots = weights[rows, None].double().sqrt()
            kernel = _kernel(points[rows], anchors, gamma).mul_(roots)
            for start in range(0, LANDMARKS, _BLOCK):  # the lower triangle is all that Cholesky reads
                stop = start + _BLOCK
                grams[fold, start:stop, :stop].addmm_(kernel[:, start:stop].T, kernel[:, :stop])
            moments[fold].addmm_(kernel.T, targets[rows] * roots)
    gram, moment = grams.sum(0) + ridge * _kernel(anchors, anchors, gamma), moments.sum(0)
    gram.diagonal().add_(1e-9 * gram.diagonal().mean())

    def solve(gram: Tensor, moment: Tensor) -> Tensor:
        return torch.cholesky_solve(moment, torch.linalg.cholesky(gram)).float()

    without = [solve(gram - grams[fold], moment - moments[fold]) for fold in range(count)]
    coefficients = solve(gram, moment)
    return CrossFit(chosen, coefficients, torch.stack(without) if without else coefficients[None][:0])
