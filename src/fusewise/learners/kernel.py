"""Kernel ridge regression. Away from the training rows its scores fall to zero, so a ruined input says nothing."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fusewise.learners.base import CrossFit, Examples, Learner, Prediction
from fusewise.learners.scaling import POINTS
from fusewise.modalities.base import Inputs

_CALIBRATION_ROWS = 2048
_LARGE_COEFFICIENTS = 1000  # past this norm, float32 would let a row's batch show in the fourth decimal
_FEW_ANCHORS = 64  # with no more, float64 costs nothing
_FAR = 100.0  # added to the squared distance to an anchor of a row's own fold, which hides that anchor


class KernelSettings(NamedTuple):
    gamma: float = 0.5  # the kernel is exp(-gamma * squared distance)
    ridge: float = 0.1


def squared_distances(points: np.ndarray, anchors: np.ndarray, anchor_norms: np.ndarray | None = None) -> np.ndarray:
    """From each point (n, d) to each anchor (m, d). `anchor_norms` are the anchors' squared lengths."""
    squared = (-2 * points) @ anchors.T
    squared += _squared_norms(anchors) if anchor_norms is None else anchor_norms
    squared += _squared_norms(points)[:, None]
    return np.maximum(squared, 0, out=squared)


def rbf(squared: np.ndarray, gamma: float) -> np.ndarray:
    """The kernel's values. It overwrites the squared distances."""
    squared *= -gamma
    return np.exp(squared, out=squared)


@dataclass(frozen=True, eq=False)
class Kernel(Learner):
    """A weighted sum of similarities to anchors. It computes in the anchors' precision."""

    reads = POINTS

    anchors: np.ndarray  # (m, d)
    clean_anchors: int  # the first so many stand for clean rows, and the rest for damaged copies
    coefficients: np.ndarray  # (m, K + 1); the last column estimates whether the input is damaged
    gamma: float

    @classmethod
    def fit(cls, examples: Examples, rng: np.random.Generator, settings: KernelSettings | None = None) -> CrossFit:
        from fusewise.learners.ridge import fit_ridge  # it imports SciPy, which predictions do without

        gamma, ridge = settings or KernelSettings()
        points = examples.inputs[POINTS]
        targets, weights = examples.task.least_squares_targets(examples.y)
        damaged = examples.damaged.astype(np.float32)
        targets = np.column_stack([targets, damaged - damaged.mean()])

        def similarities(points: np.ndarray, anchors: np.ndarray) -> np.ndarray:
            return rbf(squared_distances(points, anchors), gamma)

        fit = fit_ridge(similarities, points, targets, ridge / weights, examples.folds, examples.fold_count)
        clean_anchors = int((~examples.damaged[fit.anchor_rows]).sum())
        kernel = cls(points[fit.anchor_rows], clean_anchors, fit.coefficients, gamma)
        fold_models = _FoldModels(kernel, fit.without_fold, examples.folds[fit.anchor_rows])

        sample = examples.scored_sample(_CALIBRATION_ROWS, rng)
        multiplier = examples.task.calibrate(fold_models(sample.inputs, sample.folds).scores, sample.y).multiplier
        fit.coefficients[:, :-1] *= multiplier
        fit.without_fold[..., :-1] *= multiplier
        return CrossFit(kernel.in_safe_precision(), fold_models)

    def in_safe_precision(self) -> "Kernel":
        """In float64 if that is free, or if the coefficients are so large that they magnify float32's rounding."""
        if len(self.anchors) > _FEW_ANCHORS and np.linalg.norm(self.coefficients, axis=0).max() <= _LARGE_COEFFICIENTS:
            return self
        return replace(self, anchors=self.anchors.astype(np.float64), coefficients=self.coefficients.astype(np.float64))

    @cached_property
    def anchor_norms(self) -> np.ndarray:
        return _squared_norms(self.anchors)

    def predict(self, inputs: Inputs) -> Prediction:
        return self.predict_with(inputs[POINTS], self.coefficients)

    def predict_with(
        self, points: np.ndarray, coefficients: np.ndarray, hidden: np.ndarray | None = None
    ) -> Prediction:
        """As `predict`, with other coefficients. `hidden` (m,) marks the anchors that cannot be a row's nearest."""
        squared = squared_distances(points.astype(self.anchors.dtype, copy=False), self.anchors, self.anchor_norms)
        to_clean = squared[:, : self.clean_anchors]
        if hidden is not None:
            to_clean = to_clean + np.float32(_FAR) * hidden[: self.clean_anchors]
        distance = to_clean.min(1).astype(np.float32)
        outputs = (rbf(squared, self.gamma) @ coefficients).astype(np.float32, copy=False)
        return Prediction(outputs[:, :-1], outputs[:, -1], distance)


@dataclass(frozen=True)
class _FoldModels:
    kernel: Kernel
    without_fold: np.ndarray  # (F, m, K + 1) the coefficients of each fold's model
    anchor_folds: np.ndarray  # (m,)

    def __call__(self, inputs: Inputs, folds: np.ndarray) -> Prediction:
        scores = np.zeros((len(folds), self.without_fold.shape[-1] - 1), np.float32)
        damage, distance = np.zeros((2, len(folds)), np.float32)
        for fold in np.unique(folds):
            rows = np.flatnonzero(folds == fold)
            own = self.kernel.predict_with(inputs[POINTS][rows], self.without_fold[fold], self.anchor_folds == fold)
            scores[rows], damage[rows], distance[rows] = own
        return Prediction(scores, damage, distance)


def _squared_norms(points: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", points, points)
