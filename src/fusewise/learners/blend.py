"""Several learners as one: a weighted sum of their scores."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fusewise.learners.base import CrossFit, Examples, Learner, Prediction
from fusewise.modalities.base import Inputs
from fusewise.tasks.base import Task


@dataclass(frozen=True, eq=False)
class Blend:
    learners: list[Learner]
    weights: list[float]  # none is negative
    dispersion: float  # see `Task.dispersion`

    def predict(self, inputs: Inputs) -> Prediction:
        return self.combine([learner.predict(inputs) for learner in self.learners])

    def combine(self, predictions: Sequence[Prediction]) -> Prediction:
        """The damage and the distance come from the first learner that gives them."""
        scores = predictions[0].scores * self.weights[0]
        for weight, prediction in zip(self.weights[1:], predictions[1:]):
            scores += weight * prediction.scores
        damage = next((one.damage for one in predictions if one.damage is not None), None)
        distance = next((one.distance for one in predictions if one.distance is not None), None)
        return Prediction(scores, damage, distance)


@dataclass(frozen=True)
class CrossFitBlend:
    """A blend, with its learners' fold models."""

    blend: Blend
    members: list[CrossFit]

    @classmethod
    def fit(cls, members: list[CrossFit], examples: Examples) -> "CrossFitBlend":
        """Choose the weights that give the clean rows the least loss out of fold."""
        held_out = examples.take(np.flatnonzero((examples.folds >= 0) & ~examples.damaged))
        weights = np.full(len(members), 1 / len(members))
        dispersion = 1.0
        if len(held_out):
            scores = np.stack([member.out_of_fold(held_out.inputs, held_out.folds).scores for member in members], -1)
            if len(members) > 1:
                weights = _best_weights(scores, held_out.y, examples.task)
            dispersion = examples.task.dispersion(scores @ weights, held_out.y)
        return cls(Blend([member.learner for member in members], weights.tolist(), dispersion), members)

    def out_of_fold(self, inputs: Inputs, folds: np.ndarray) -> Prediction:
        return self.blend.combine([member.out_of_fold(inputs, folds) for member in self.members])


def _best_weights(scores: np.ndarray, y: np.ndarray, task: Task) -> np.ndarray:
    """The non-negative weights (L,) of least loss, for the scores (n, K, L) of L learners."""
    from scipy.optimize import minimize

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        losses, gradient = task.loss(scores @ weights, y)
        return losses.mean(), np.tensordot(gradient, scores, 2) / len(y)

    count = scores.shape[-1]
    return minimize(loss_and_gradient, np.full(count, 1 / count), jac=True, bounds=[(0, None)] * count).x
