"""Kernel ridge regression. Away from the training rows its scores fall to zero, so a ruined input says nothing."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fusewise.learners import ridge
from fusewise.learners.anchors import Mixtures, draw_mixtures, mixture_count
from fusewise.learners.base import CrossFit, Examples, Learner, Prediction
from fusewise.learners.distance import squared_distances, squared_norms
from fusewise.learners.scaling import POINTS
from fusewise.modalities.base import Inputs
from fusewise.tasks.weights import weighted

_CALIBRATION_ROWS = 2048
_LARGE_COEFFICIENTS = 1000  # past this norm, float32 would let a row's batch show in the fourth decimal
_FEW_ANCHORS = 256  # with no more, float64 costs nothing
_FAR = 100.0  # added to the squared distance to an anchor of a row's own fold, which hides that anchor


@dataclass(frozen=True)
class Similarity:
    """A kernel function of the distance d: "rbf" is exp(-gamma d²), and "laplace" is exp(-gamma d)."""

    shape: str = "rbf"
    gamma: float = 0.5
    smoothing: float = 1e-4  # added to d² under Laplace's root, which would otherwise magnify rounding near 0

    def __call__(self, points: np.ndarray, anchors: np.ndarray) -> np.ndarray:
        return self.of_squared(squared_distances(points, anchors))

    def of_squared(self, squared: np.ndarray) -> np.ndarray:
        """The kernel's values. It overwrites the squared distances."""
        if self.shape == "laplace":
            squared += self.smoothing
            np.sqrt(squared, out=squared)
        squared *= -self.gamma
        return np.exp(squared, out=squared)


class KernelSettings(NamedTuple):
    shape: str = "rbf"
    gamma: float = 0.5
    ridge: float = 0.1

    @property
    def similarity(self) -> Similarity:
        return Similarity(self.shape, self.gamma)


@dataclass(frozen=True, eq=False)
class Kernel(Learner):
    """A weighted sum of similarities to anchors. It computes in the anchors' precision."""

    reads = POINTS

    anchors: np.ndarray  # (m, d) mixtures of training rows or, if the user allows it, the rows themselves
    clean_anchors: int  # the first so many stand for clean rows, and the rest for damaged copies
    coefficients: np.ndarray  # (m, K)
    similarity: Similarity
    damage_coefficients: np.ndarray | None = None  # (m,) in a model whose expert has no detector of damage

    @classmethod
    def fit(cls, examples: Examples, rng: np.random.Generator, settings: KernelSettings | None = None) -> CrossFit:
        settings = settings or KernelSettings()
        points = examples.inputs[POINTS]
        targets, balance = examples.task.least_squares_targets(examples.y, examples.weights)
        ridges = settings.ridge / weighted(balance, examples.weights)
        problem = ridge.Problem(
            settings.similarity, points, targets, ridges, examples.folds, examples.fold_count, examples.weights
        )
        mixtures = _choose_anchors(examples, rng)
        anchors = mixtures.points(points)
        if len(points) > ridge.EXACT_ROWS:
            fit = problem.solve_on_landmarks(anchors)
        else:
            fit = problem.solve() if examples.keep_rows else problem.moved_to(anchors, problem.solve())

        clean_anchors = int((~examples.damaged[mixtures.rows[:, 0]]).sum())
        kernel = cls(anchors, clean_anchors, fit.coefficients, settings.similarity)
        fold_models = _FoldModels(kernel, fit.without_fold, examples.folds[mixtures.rows])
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
        return self.predict_with(inputs[POINTS], self.coefficients)

    def predict_with(
        self, points: np.ndarray, coefficients: np.ndarray, hidden: np.ndarray | None = None
    ) -> Prediction:
        """As `predict`, with other coefficients. `hidden` (m,) marks the anchors that cannot be a row's nearest."""
        squared = squared_distances(points.astype(self.anchors.dtype, copy=False), self.anchors, self.anchor_norms)
        to_clean = squared[:, : self.clean_anchors]
        if hidden is not None:
            to_clean = to_clean + np.float32(_FAR) * hidden[: self.clean_anchors]
        distance = to_clean.min(1, initial=np.inf).astype(np.float32)
        similarities = self.similarity.of_squared(squared)
        damage = (
            None if self.damage_coefficients is None else (similarities @ self.damage_coefficients).astype(np.float32)
        )
        return Prediction((similarities @ coefficients).astype(np.float32, copy=False), damage, distance)


def _choose_anchors(examples: Examples, rng: np.random.Generator) -> Mixtures:
    """Those of clean rows come first, in an order that says nothing of the rows'."""
    rows = len(examples)
    count = ridge.LANDMARKS if rows > ridge.EXACT_ROWS else rows if examples.keep_rows else mixture_count(rows)
    own = rng.permutation(np.resize(rng.permutation(rows), count))
    own = np.sort(own) if examples.keep_rows else own[np.argsort(examples.damaged[own], kind="stable")]
    if examples.keep_rows:
        return Mixtures.of_one_row(own)
    return draw_mixtures(examples.inputs[POINTS], examples.damaged, own, rng)


@dataclass(frozen=True)
class _FoldModels:
    kernel: Kernel
    without_fold: np.ndarray  # (F, m, K) the coefficients of each fold's model
    anchor_folds: np.ndarray  # (m, rows in a mixture)

    def __call__(self, inputs: Inputs, folds: np.ndarray) -> Prediction:
        scores = np.zeros((len(folds), self.without_fold.shape[-1]), np.float32)
        distance = np.zeros(len(folds), np.float32)
        for fold in np.unique(folds):
            rows, hidden = np.flatnonzero(folds == fold), (self.anchor_folds == fold).any(1)
            scores[rows], _, distance[rows] = self.kernel.predict_with(
                inputs[POINTS][rows], self.without_fold[fold], hidden
            )
        return Prediction(scores, None, distance)
