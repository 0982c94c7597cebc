"""One model on one set of rows: its scores, and how it came by them.

The stress test and the comparison see the task only through `ScoredPredictions`.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fusewise import fusion
from fusewise.fusion.pdf import distribution_uniformity, relative_calibration
from fusewise.inference.predictor import Answers, Predictor
from fusewise.modalities.base import Status
from fusewise.modalities.rows import Rows
from fusewise.tasks.classification import Classification
from fusewise.tasks.metrics import OUTCOMES, Outcomes

COVERAGE = 0.9  # of the prediction sets and intervals that are scored
_NO_CLASS = -1


def score(predictor: Predictor, rows: Rows, truth: np.ndarray) -> "ScoredPredictions":
    """A model's answers for the rows, with all the measures that its task has."""
    kind = _ScoredClasses if isinstance(predictor.task, Classification) else ScoredPredictions
    return kind(predictor, rows, truth)


@dataclass(frozen=True)
class ScoredPredictions:
    """A model's answers for n rows of M modalities, beside the true values."""

    predictor: Predictor
    rows: Rows
    truth: np.ndarray

    @cached_property
    def answers(self) -> Answers:
        """All that the model says about the rows."""
        return self.predictor.answer(self.rows)

    @cached_property
    def outcomes(self) -> Outcomes:
        """What the metrics are computed from."""
        task, estimates = self.predictor.task, self.answers.estimates
        return OUTCOMES[task.name](estimates, task.decide(estimates), self.truth)

    def behaviour(self) -> dict[str, float]:
        """Means over the rows: of the prediction sets, and of each modality's part in the answer."""
        answers = self.answers
        suspect = answers.status == Status.SUSPECT
        means = self.outcomes.set_measures(self.predictor.in_sets(answers, COVERAGE))
        means |= {"suspect": _mean(suspect.any(1)), "alpha": _mean(answers.alpha)}
        for m, name in enumerate(self.predictor.names):
            means[f"weight_{name}"] = _mean(answers.weights[:, m])
            means[f"alone_{name}"] = self._score_alone(m)
            means[f"suspect_{name}"] = _mean(suspect[:, m])
        return means

    def paper_measures(self) -> dict[str, float]:
        """The PDF paper's further measures, which it defines only for classes."""
        return {}

    def _score_alone(self, m: int) -> float:
        present = self.rows.present[:, m]
        if self.answers.alone is None or not present.any():
            return np.nan
        return self.predictor.task.score(self.answers.alone[present, m], self.truth[present])


class _ScoredClasses(ScoredPredictions):
    """With the measures of Predictive Dynamic Fusion."""

    def behaviour(self) -> dict[str, float]:
        means, calibration = super().behaviour(), self._relative_calibration()
        for m, name in enumerate(self.predictor.names):
            means[f"rc_{name}"] = _mean(calibration[self.rows.present[:, m], m])
        return means

    def paper_measures(self) -> dict[str, float]:
        """The accuracy where the modalities disagree, and the aggregate covariance."""
        own = _NO_CLASS if self.answers.alone is None else self.answers.alone
        alone = np.where(self.rows.present, own, _NO_CLASS)
        conflict = fusion.conflict_accuracy(self.outcomes.predicted, alone, self.truth)
        return {
            "conflict_accuracy": conflict.accuracy,
            "conflict_rows": conflict.rows,
            "aggregate_covariance": self._aggregate_covariance(),
        }

    def _relative_calibration(self) -> np.ndarray:
        """(n, M), and NaN for a method whose modalities have no scores of their own."""
        if self.answers.scores is None:
            return np.full(self.rows.present.shape, np.nan)
        certainty = distribution_uniformity(self.answers.scores[:, :, 0])
        return relative_calibration(certainty, self.rows.present)

    def _aggregate_covariance(self) -> float:
        """Over the rows that have every modality, and a label that the model knows."""
        import torch

        kept = self.rows.present.all(1) & (self.truth < self.predictor.task.prior.size)
        weights = self.answers.weights[kept]
        if self.answers.scores is None or min(weights.shape) < 2 or np.isnan(weights).any():
            return np.nan
        logits = torch.from_numpy(self.answers.scores[kept, :, 0])
        losses = fusion.modality_losses(logits, torch.from_numpy(self.truth[kept]))
        return fusion.aggregate_covariance(weights, losses)


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else np.nan
