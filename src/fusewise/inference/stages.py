"""An early answer: a calibrated sum of the scores that are known before some encoders have run.

Shapes are for n rows, M modalities and K scores.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fusewise.fusion.arrays import logit, softmax
from fusewise.models.base import ModelOutput
from fusewise.tasks.base import Task
from fusewise.tasks.multilabel import MultiLabel
from fusewise.tasks.regression import CENTRE
from fusewise.tasks.weights import Weights, total_weight, weighted

_PULL = 1.0  # of each weight and offset toward 0, in units of one row's loss
_TOLERANCE = 1e-6
_TINY = 1e-12


@dataclass(frozen=True, eq=False)
class Stage:
    """It takes each modality's `scores` (n, M, K), zero where it has none, and which are `missing` (n, M)."""

    task: Task  # the model's, but tuned to this stage's answers
    weights: np.ndarray  # (M,) none is negative
    offsets: np.ndarray  # (M + 1, K) the evidence of each modality's absence, then what every row gets
    dispersion: float  # see `Task.dispersion`
    usual_change: float = 1.0  # how far the encoders that have not run move an estimate, on average

    @classmethod
    def fit(cls, task: Task, scores: np.ndarray, missing: np.ndarray, y: np.ndarray, row_weights: Weights) -> Self:
        """The weights and offsets of least loss, from out-of-fold scores."""
        from scipy.optimize import minimize

        _, count, width = scores.shape
        marks, rows = _with_ones(missing), total_weight(y, row_weights)

        def summed(parameters: np.ndarray) -> np.ndarray:
            return parameters[:count] @ scores + marks @ parameters[count:].reshape(-1, width)

        def objective(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            losses, by_score = (weighted(own, row_weights) for own in task.loss(summed(parameters), y))
            gradient = np.append(np.einsum("nk,nmk->m", by_score, scores), marks.T @ by_score)
            penalty = _PULL * parameters @ parameters
            return (losses.sum() + penalty) / rows, (gradient + 2 * _PULL * parameters) / rows

        bounds = [(0, None)] * count + [(None, None)] * (count + 1) * width
        best = minimize(objective, np.zeros(len(bounds)), jac=True, bounds=bounds, tol=_TOLERANCE).x
        return cls(task, best[:count], best[count:].reshape(-1, width), task.dispersion(summed(best), y, row_weights))

    def estimates(self, scores: np.ndarray, missing: np.ndarray) -> np.ndarray:
        """See `Task.estimates`."""
        output = self.output(scores, missing)
        return self.task.estimates(output.probabilities, output.moments)

    def output(self, scores: np.ndarray, missing: np.ndarray) -> ModelOutput:
        """The answer alone."""
        summed = self.weights @ scores + _with_ones(missing) @ self.offsets
        return ModelOutput(softmax(self._logits(summed)), moments=self._moments(summed))

    def explained_output(self, scores: np.ndarray, missing: np.ndarray) -> ModelOutput:
        """The answer, with each modality's own answer and its share of the variance of the evidence."""
        by_modality = scores.swapaxes(0, 1)
        variances = np.stack([self.task.evidence(own, 1.0).var(-1).mean(-1) for own in by_modality], 1)
        sizes = (np.square(self.weights) * variances + _TINY) * scores.any(-1)
        return self.output(scores, missing)._replace(
            scores=np.stack([self._logits(own) for own in by_modality], 1),
            weights=sizes / sizes.sum(1, keepdims=True).clip(min=_TINY),
            alpha=np.ones(len(scores)),
            own_moments=self._moments(scores),
        )

    def doubts(self, estimates: np.ndarray, task: Task) -> np.ndarray:
        """Ranks rows (n,) by how likely the encoders are to change their answers. `task` is the model's own."""
        if task.continuous:  # there is more to correct in an answer that is far from the mean
            return self.usual_change * (1 + np.abs(estimates[:, CENTRE]))
        return self.usual_change / _margins(estimates, task).clip(min=_TINY)

    def _logits(self, scores: np.ndarray) -> np.ndarray:
        return self.task.evidence(scores, self.dispersion) + self.task.log_prior

    def _moments(self, scores: np.ndarray) -> np.ndarray | None:
        return np.concatenate([scores, np.full_like(scores, self.dispersion)], -1) if self.task.continuous else None


def _with_ones(missing: np.ndarray) -> np.ndarray:
    return np.column_stack([missing, np.ones(len(missing))])


def _margins(probabilities: np.ndarray, task: Task) -> np.ndarray:
    """How far (n,) the log-odds must move to change each row's class or tags."""
    two_likeliest = np.sort(probabilities, 1)[:, -2:]
    lead = np.ptp(np.log(two_likeliest.clip(min=_TINY)), axis=1)
    if not isinstance(task, MultiLabel) or task.exactly_one:
        return lead
    over_thresholds = logit(probabilities.astype(float), _TINY) - logit(task.thresholds.astype(float), _TINY)
    margins = np.abs(over_thresholds).min(1)
    gets_likeliest = task.at_least_one & (over_thresholds < 0).all(1)
    return np.where(gets_likeliest, np.minimum(margins, lead), margins)
