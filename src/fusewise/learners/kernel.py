"""Kernel ridge regression. Away from the training rows its scores fall to zero, so a ruined input says nothing."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fusewise.learners import ridge
from fusewise.learners.anchors import drawn_anchors, kept_rows
from fusewise.learners.base import CrossFit, Examples, Learner, Prediction
from fusewise.learners.distance import squared_distances, squared_norms
from fusewise.learners.scaling import POINTS
from fusewise.learners.similarity import Similarity
from fusewise.modalities.base import Inputs
from fusewise.tasks.weights import weighted

_CALIBRATION_ROWS = 2048
_LARGE_COEFFICIENTS = 1000  # past this norm, float32 would let a row's batch show in the fourth decimal
_FEW_ANCHORS = 256  # with no more, float64 costs nothing
_FAR = 100.0  # the squared distance of a row that has no training row to be near
_ANCHORS_PER_ROW, _ANCHORS_PER_ROW_IF_SHARP = 0.5, 2.0  # a sharp kernel has finer detail to carry
_SHARP_GAMMA = 2.0
_RIDGE_OF_UNEXPLAINED = 0.2  # what the anchors cannot express acts as noise, so the ridge is at least this share of it


class KernelSettings(NamedTuple):
    shape: str = "rbf"
    gamma: float = 0.5
    ridge: float = 0.1

    @property
    def similarity(self) -> Similarity:
        return Similarity(self.shape, self.gamma)

    @property
    def anchors_per_row(self) -> float:
        is_sharp = self.shape == "laplace" or self.gamma >= _SHARP_GAMMA
        return _ANCHORS_PER_ROW_IF_SHARP if is_sharp else _ANCHORS_PER_ROW


@dataclass(frozen=True, eq=False)
class Kernel(Learner):
    """A weighted sum of similarities to anchors. It computes in the anchors' precision."""

    reads = POINTS

    anchors: np.ndarray  # (m, d) see `anchors.py`; if the user allows it, the training rows themselves
    clean_anchors: int  # the first so many stand for the clean rows, and a row's distance is to the nearest of them
    coefficients: np.ndarray  # (m, K)
    similarity: Similarity
    damage_coefficients: np.ndarray | None = None  # (m,) in a model whose expert has no detector of damage

    @classmethod
    def fit(cls, examples: Examples, rng: np.random.Generator, settings: KernelSettings | None = None) -> CrossFit:
        settings = settings or KernelSettings()
        points = examples.inputs[POINTS]
        targets, balance = examples.task.least_squares_targets(examples.y, examples.weights)
        if examples.keep_rows:
            anchors = kept_rows(examples, rng)
        else:
            anchors = drawn_anchors(examples, settings.anchors_per_row, rng)
        exact = examples.keep_rows and len(anchors.points) == len(points)
        basis = None if exact else ridge.Basis.of(settings.similarity, anchors.points)
        least_ridge = _RIDGE_OF_UNEXPLAINED * basis.unexplained(points) if basis else 0
        ridges = max(settings.ridge, least_ridge) / weighted(balance, examples.weights)
        problem = ridge.Problem(settings.similarity, points, targets, ridges, examples.folds, examples.fold_count)
        fit = problem.solve_on(basis) if basis else problem.solve()

        kernel = cls(anchors.points, anchors.clean, fit.coefficients, settings.similarity)
        fold_models = _FoldModels(kernel, fit.without_fold, anchors.clean_without)
        sample = examples.scored_sample(_CALIBRATION_ROWS, rng)
        held_out = fold_models(sample.inputs, sample.folds).scores
        multiplier = examples.task.calibrate(held_out, sample.y, sample.weights).multiplier
        fit.coefficients[:] *= multiplier
        fit.without_fold[:] *= multiplier
        return CrossFit(kernel.in_safe_precision(), fold_models)

    def in_safe_precision(self) -> "Kernel":
        """In float64 if that is free, or if the coefficients are so large that they magnify float32's rounding."""
        if len(self.anchors) > _FEW_ANCHORS and np.linalg.norm(self.coefficients, axis=0).max() <= _LARGE_COEFFICIENTS:
            return self
        return replace(self, anchors=self.anchors.astype(np.float64), coefficients=self.coefficients.astype(np.float64))

    @cached_property
    def anchor_norms(self) -> np.ndarray:
        return squared_norms(self.anchors)

    def predict(self, inputs: Inputs) -> Prediction:
        squared = self.squared_distances(inputs[POINTS])
        distance = squared[:, : self.clean_anchors].min(1, initial=np.inf).astype(np.float32)
        similarities = self.similarity.of_squared(squared)
        damage = (
            None if self.damage_coefficients is None else (similarities @ self.damage_coefficients).astype(np.float32)
        )
        return Prediction((similarities @ self.coefficients).astype(np.float32, copy=False), damage, distance)

    def squared_distances(self, points: np.ndarray) -> np.ndarray:
        """From each point (n, d) to each anchor."""
        return squared_distances(points.astype(self.anchors.dtype, copy=False), self.anchors, self.anchor_norms)


@dataclass(frozen=True)
class _FoldModels:
    kernel: Kernel
    without_fold: np.ndarray  # (F, m, K) the coefficients of each fold's model
    clean_anchors: Callable[[int], np.ndarray]  # of each fold's model

    def __call__(self, inputs: Inputs, folds: np.ndarray) -> Prediction:
        scores = np.zeros((len(folds), self.without_fold.shape[-1]), np.float32)
        distance = np.zeros(len(folds), np.float32)
        for fold in np.unique(folds):
            rows = np.flatnonzero(folds == fold)
            points = inputs[POINTS][rows]
            similarities = self.kernel.similarity.of_squared(self.kernel.squared_distances(points))
            scores[rows] = similarities @ self.without_fold[fold]
            distance[rows] = squared_distances(points, self.clean_anchors(fold)).min(1, initial=_FAR)
        return Prediction(scores, None, distance)
