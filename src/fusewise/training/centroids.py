"""Fits a modality's class means, with and without each fold."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn

from fusewise.models.centroids import Centroids


@dataclass
class CrossFittedCentroids:
    centroids: Centroids
    standard: Tensor  # (n, width) the rows that it was fitted on
    labels: Tensor
    folds: Tensor

    @classmethod
    def fit(cls, standard: Tensor, labels: Tensor, folds: Tensor, classes: int) -> Self:
        centroids = Centroids(standard.shape[1], classes)
        centroids.means = _means(*_sums(standard, labels, classes))
        along = standard @ nn.functional.normalize(centroids.means, dim=0)
        within = along - _means(*_sums(along, labels, classes)).T[labels]
        # With few rows per class the means lie too near their own rows, which the second term makes up for.
        centroids.variance = (within.square().mean() + along.square().mean() * classes / len(labels)).clamp(min=1)
        return cls(centroids, standard, labels, folds)

    def out_of_fold(self, standard: Tensor, folds: Tensor) -> Tensor:
        classes = self.centroids.means.shape[1]
        sums, counts = _sums(self.standard, self.labels, classes)
        evidence = torch.zeros(len(standard), classes)
        for fold in folds.unique():
            own_sums, own_counts = _sums(self.standard[self.folds == fold], self.labels[self.folds == fold], classes)
            means = _means(sums - own_sums, counts - own_counts)
            evidence[folds == fold] = self.centroids(standard[folds == fold], means)
        return evidence


def _sums(values: Tensor, labels: Tensor, classes: int) -> tuple[Tensor, Tensor]:
    sums = values.new_zeros(classes, values.shape[1]).index_add_(0, labels, values)
    return sums, torch.bincount(labels, minlength=classes)[:, None]


def _means(sums: Tensor, counts: Tensor) -> Tensor:
    return (sums / counts.clamp(min=1)).T.contiguous()
