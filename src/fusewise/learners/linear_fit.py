"""Fits a modality's linear fallback, with its class means with and without each fold."""

import torch
from torch import Tensor, nn

from fusewise.learners.linear import Discriminant

_AXES, _COVARIANCE_ROWS = 48, 2048
_LEAST_VARIANCE = 0.5


class CrossFittedDiscriminant:
    def __init__(self, standard: Tensor, labels: Tensor, folds: Tensor, classes: int) -> None:
        self.standard, self.labels, self.folds, self.classes = standard, labels, folds, classes
        self.discriminant = _fit(standard, labels, classes)

    def out_of_fold(self, standard: Tensor, folds: Tensor) -> Tensor:
        """A fold is scored with the means of all other folds, and with the covariance of half of them."""
        halves = [self.folds % 2 != half for half in range(2)]
        blind = [_fit(self.standard[rows], self.labels[rows], self.classes) for rows in halves]
        sums, counts = _sums(self.standard, self.labels, self.classes)
        evidence = torch.zeros(len(standard), self.classes)
        for fold in folds.unique().tolist():
            own = self.folds == fold
            own_sums, own_counts = _sums(self.standard[own], self.labels[own], self.classes)
            means = _means(sums - own_sums, counts - own_counts)
            evidence[folds == fold] = blind[fold % 2](standard[folds == fold], means)
        return evidence


def _fit(standard: Tensor, labels: Tensor, classes: int) -> Discriminant:
    means = _means(*_sums(standard, labels, classes))
    standard, within = standard[:_COVARIANCE_ROWS], standard[:_COVARIANCE_ROWS] - means.T[labels[:_COVARIANCE_ROWS]]
    axes = _principal_axes(within, min(_AXES, standard.shape[1], max(0, len(within) - classes) // 4))
    outside = nn.functional.normalize(means - axes @ (axes.T @ means), dim=0, eps=1e-3)
    # With few rows per class the means lie too near their own rows, which the second term makes up for.
    rest = (within @ outside).square().mean() + (standard @ outside).square().mean() * classes / max(1, len(labels))

    discriminant = Discriminant(standard.shape[1], classes, axes.shape[1])
    discriminant.means, discriminant.axes, discriminant.along = means, axes, axes.T @ means
    discriminant.variances = (within @ axes).square().mean(0).clamp(min=_LEAST_VARIANCE)
    discriminant.rest = rest.nan_to_num().clamp(min=_LEAST_VARIANCE)
    return discriminant


def _principal_axes(rows: Tensor, count: int) -> Tensor:
    """By subspace iteration from a seeded start, since `svd_lowrank` would draw on the global generator."""
    basis = torch.randn(rows.shape[1], count, generator=torch.Generator().manual_seed(0))
    for _ in range(3):
        basis = torch.linalg.qr(rows.T @ (rows @ basis)).Q
    projected = (rows @ basis).double()
    return basis @ torch.linalg.eigh(projected.T @ projected).eigenvectors.float()


def _sums(values: Tensor, labels: Tensor, classes: int) -> tuple[Tensor, Tensor]:
    sums = values.new_zeros(classes, values.shape[1]).index_add_(0, labels, values)
    return sums, torch.bincount(labels, minlength=classes)[:, None]


def _means(sums: Tensor, counts: Tensor) -> Tensor:
    return (sums / counts.clamp(min=1)).T.contiguous()
