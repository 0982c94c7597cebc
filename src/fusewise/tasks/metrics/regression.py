"""Scores of predicted numbers against true ones."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fusewise.tasks.metrics.base import Outcomes, Truth, ratio
from fusewise.tasks.metrics.bootstrap import Resamples
from fusewise.tasks.regression import Regression

_ROUNDING = 1e-12  # a variance under this share of the mean square is only rounding


@dataclass(frozen=True)
class NumberOutcomes(Outcomes):
    """The truth is on the user's scale. Where it does not vary, R² and the correlation are 0."""

    metrics = ("r2", "rmse", "mae", "correlation")
    further_measures = ("interval_coverage", "interval_width")
    row_metric = "mae"

    @staticmethod
    def read_truth(task: Regression, y: Any) -> Truth:
        values = task.truth(y)
        labelled = ~np.isnan(values)
        return Truth(values, labelled, [], [], unseen=np.zeros(len(values), bool), known=labelled)

    @property
    def residuals(self) -> np.ndarray:
        """(n,) the true value less the prediction."""
        return self.truth - self.predicted

    def row_scores(self) -> np.ndarray:
        """The absolute error."""
        return np.abs(self.residuals)

    def severity(self) -> np.ndarray:
        return self.row_scores()

    def set_measures(self, inside: np.ndarray) -> dict[str, float]:
        low, high = inside.T
        return {
            "interval_coverage": float(np.mean((low <= self.truth) & (self.truth <= high))),
            "interval_width": float(np.median(high - low)),
        }

    def resampled(self, resamples: Resamples) -> dict[str, np.ndarray]:
        # Centred, or a large offset would drown the variances in rounding.
        truth, predicted = self.truth - np.median(self.truth), self.predicted - np.median(self.predicted)
        true_variance = _variance(truth, resamples)
        deviations = np.sqrt(true_variance) * np.sqrt(_variance(predicted, resamples))
        covariance = resamples.mean(truth * predicted) - resamples.mean(truth) * resamples.mean(predicted)
        squared_error = resamples.mean(np.square(self.residuals))
        return {
            "r2": 1 - ratio(squared_error, true_variance, otherwise=1),
            "rmse": np.sqrt(squared_error),
            "mae": resamples.mean(self.row_scores()),
            "correlation": ratio(covariance, deviations, otherwise=0).clip(-1, 1),
        }


def _variance(values: np.ndarray, resamples: Resamples) -> np.ndarray:
    mean_square = resamples.mean(np.square(values))
    variance = mean_square - np.square(resamples.mean(values))
    return np.where(variance > _ROUNDING * mean_square, variance, 0)
