"""Several learners as one: a weighted sum of their scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fusewise.learners.base import CrossFit, Examples, Learner, Prediction
from fusewise.modalities.base import Inputs
from fusewise.tasks.base import Task
from fusewise.tasks.weights import Weights, total_weight, weighted

_ROWS = 8192  # on which the weights are chosen
_PULL = 2.0  # toward equal weights, in units of one row's loss; it matters only where the rows are few
_LEAST_GAIN = 0.001  # the share of the loss that a learner must take off to be kept
_TOLERANCE = 1e-6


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
    def fit(cls, members: list[CrossFit], examples: Examples, rng: np.random.Generator) -> "CrossFitBlend":
        """Weight the learners for the least loss out of fold, and drop those that add nothing."""
        task, held_out = examples.task, examples.scored_sample(_ROWS, rng)
        if len(held_out) == 0:
            return cls(Blend([members[0].learner], [1.0], 1.0), members[:1])
        scores = np.stack([member.out_of_fold(held_out.inputs, held_out.folds).scores for member in members], -1)
        kept, weights = _useful(scores, held_out.y, task, held_out.weights)
        members = [members[place] for place in kept]
        dispersion = task.dispersion(scores[..., kept] @ weights, held_out.y, held_out.weights)
        return cls(Blend([member.learner for member in members], weights.tolist(), dispersion), members)

    def out_of_fold(self, inputs: Inputs, folds: np.ndarray) -> Prediction:
        return self.blend.combine([member.out_of_fold(inputs, folds) for member in self.members])


def _useful(scores: np.ndarray, y: np.ndarray, task: Task, row_weights: Weights = None) -> tuple[list[int], np.ndarray]:
    """The places of the learners that lower the loss, and their weights. The least useful is dropped first."""
    kept = list(range(scores.shape[-1]))
    if len(kept) == 1:
        return kept, np.ones(1)
    best = best_weights(scores, y, task, row_weights)
    while len(kept) > 1:
        subsets = [[other for other in kept if other != dropped] for dropped in kept]
        rivals = [best_weights(scores[..., subset], y, task, row_weights) for subset in subsets]
        place = int(np.argmin([rival.loss for rival in rivals]))
        if rivals[place].loss > best.loss * (1 + _LEAST_GAIN):
            break
        kept, best = subsets[place], rivals[place]
    return kept, best.weights


class Weighted(NamedTuple):
    weights: np.ndarray  # (L,)
    loss: float  # the mean over the rows


def best_weights(scores: np.ndarray, y: np.ndarray, task: Task, row_weights: Weights = None) -> Weighted:
    """The non-negative weights of least loss, for the scores (n, K, L) of L learners."""
    from scipy.optimize import minimize

    count = scores.shape[-1]
    flat, equal = scores.reshape(-1, count).astype(float), np.full(count, 1 / count)
    rows = total_weight(y, row_weights)

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        losses, gradient = task.loss((flat @ weights).reshape(scores.shape[:-1]), y)
        losses, gradient = weighted(losses, row_weights), weighted(gradient, row_weights)
        away = weights - equal
        return (losses.sum() + _PULL * away @ away) / rows, (gradient.ravel() @ flat + 2 * _PULL * away) / rows

    weights = minimize(objective, equal, jac=True, bounds=[(0, None)] * count, tol=_TOLERANCE).x
    return Weighted(weights, float(np.average(task.loss(scores @ weights, y)[0], weights=row_weights)))
