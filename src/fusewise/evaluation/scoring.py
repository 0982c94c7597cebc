"""One model on one set of rows: its scores, and how it came by them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from fusewise.fusion import measures, modality_losses
from fusewise.inference.predictor import Answers, Predictor
from fusewise.modalities.base import Status
from fusewise.modalities.rows import Rows
from fusewise.tasks.metrics import Outcomes, at_truth

COVERAGE = 0.9


@dataclass(frozen=True)
class Trial:
    fitted: Predictor
    rows: Rows
    truth: np.ndarray

    @cached_property
    def answers(self) -> Answers:
        return self.fitted.answer(self.rows)

    @cached_property
    def outcomes(self) -> Outcomes:
        return Outcomes.of(self.answers.estimates, self.truth)

    @cached_property
    def alone(self) -> np.ndarray:
        """The class (n, M) that each modality picks, or -1."""
        alone = self.answers.alone
        return np.where(self.rows.present, -1 if alone is None else alone, -1)

    def behaviour(self) -> dict[str, float]:
        """Means over the rows: of the prediction sets, and of each modality's part in the answer."""
        answers, present = self.answers, self.rows.present
        inside = self.fitted.in_sets(answers, COVERAGE)
        suspect, calibration = answers.status == Status.SUSPECT, np.full(present.shape[1], np.nan)
        if self.answers.scores is not None:
            calibration = measures.mean_relative_calibration(self.answers.scores[:, :, 0], self.rows.present).numpy()
        found = {
            "confidence": _mean(self.outcomes.confidence),
            "set_coverage": _mean(at_truth(inside, self.truth)),
            "set_size": _mean(inside.sum(1)),
            "suspect": _mean(suspect.any(1)),
            "alpha": _mean(answers.alpha),
        }
        for m, name in enumerate(self.fitted.names):
            found[f"weight_{name}"] = _mean(answers.weights[:, m])
            found[f"alone_{name}"] = _mean((self.alone[:, m] == self.truth)[self.alone[:, m] >= 0])
            found[f"suspect_{name}"] = _mean(suspect[:, m])
            found[f"rc_{name}"] = float(calibration[m]) if present[:, m].any() else np.nan
        return found

    def paper_measures(self) -> dict[str, float]:
        """The PDF paper's accuracy where the modalities disagree, and its aggregate covariance."""
        conflict = measures.conflict_accuracy(self.outcomes.predicted, self.alone, self.truth)
        return {
            "conflict_accuracy": conflict.accuracy,
            "conflict_rows": conflict.rows,
            "aggregate_covariance": self._aggregate_covariance(),
        }

    def _aggregate_covariance(self) -> float:
        """Over the rows that have every modality, and a label whose loss is finite."""
        kept = self.rows.present.all(1) & (self.truth < self.fitted.task.prior.size)
        weights = self.answers.weights[kept]
        if self.answers.scores is None or min(weights.shape) < 2 or np.isnan(weights).any():
            return np.nan
        losses = modality_losses(torch.from_numpy(self.answers.scores[kept, :, 0]), torch.from_numpy(self.truth[kept]))
        return measures.aggregate_covariance(weights, losses)


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else np.nan
