"""Scores of probabilities against classes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from fusewise.table.labels import label_codes
from fusewise.table.values import to_categories
from fusewise.tasks.classification import Classification
from fusewise.tasks.metrics.base import Outcomes, Truth
from fusewise.tasks.metrics.bootstrap import Resamples
from fusewise.tasks.metrics.curves import Curve, effective_cases

BINS = 10  # of confidence, equally wide
_BLANK, _UNSEEN = -1, -2  # what `label_codes` gives for no label, and for one that is not a class
_LEAST_PROBABILITY = 1e-15  # so that the log-loss is finite


@dataclass(frozen=True)
class ClassOutcomes(Outcomes):
    """The truth is a class's index. Labels that the model lacks come after its classes."""

    metrics = (
        "accuracy",
        "balanced_accuracy",
        "macro_f1",
        "weighted_f1",
        "auc",
        "average_precision",
        "log_loss",
        "calibration_error",
    )
    further_measures = ("set_coverage", "set_size", "conflict_accuracy", "aggregate_covariance", "gdp")
    row_metric = "accuracy"

    @staticmethod
    def read_truth(task: Classification, y: Any) -> Truth:
        codes = label_codes(y, task.classes)
        labelled, unseen = codes != _BLANK, codes == _UNSEEN
        cells = np.asarray(y, dtype=object).ravel()[unseen]
        new_codes, _ = pd.factorize(to_categories(cells))
        _, first_rows = np.unique(new_codes, return_index=True)
        codes[unseen] = len(task.classes) + new_codes
        return Truth(codes, labelled, task.labels, cells[first_rows].tolist(), unseen, known=labelled & ~unseen)

    @cached_property
    def right(self) -> np.ndarray:
        """(n,) true where the prediction is the true class."""
        return self.predicted == self.truth

    @cached_property
    def confidence(self) -> np.ndarray:
        """(n,) the probability of the prediction."""
        return self.estimates.max(1)

    @cached_property
    def loss(self) -> np.ndarray:
        """(n,) each row's log-loss."""
        return -np.log(_at_truth(self.estimates, self.truth).clip(_LEAST_PROBABILITY))

    @cached_property
    def bins(self) -> np.ndarray:
        """Each row's bin (n,) of confidence."""
        return (self.confidence * BINS).astype(int).clip(max=BINS - 1)

    def cases(self) -> dict[str, float]:
        rows, by_class = len(self.truth), effective_cases(np.bincount(self.truth))
        return {"accuracy": rows, "balanced_accuracy": by_class, "macro_f1": by_class, "weighted_f1": rows}

    def row_scores(self) -> np.ndarray:
        return self.right

    def label_counts(self) -> np.ndarray:
        classes = self.estimates.shape[1]
        return np.bincount(self.truth, minlength=classes)[:classes]

    def curve(self, place: int) -> Curve:
        return Curve.of(self.estimates[:, place], self.truth == place)

    def scored_labels(self) -> np.ndarray:
        """Of two classes only the second counts, as in scikit-learn."""
        places = super().scored_labels()
        return places[places == 1] if self.estimates.shape[1] == 2 else places

    def severity(self) -> np.ndarray:
        """The confidence of each wrong answer."""
        return self.confidence * ~self.right

    def set_measures(self, inside: np.ndarray) -> dict[str, float]:
        return {
            "confidence": float(self.confidence.mean()),
            "set_coverage": float(_at_truth(inside, self.truth).mean()),
            "set_size": float(inside.sum(1).mean()),
        }

    def intervals(self, resamples: Resamples) -> dict[str, tuple[float, float]]:
        """That of accuracy also spans Wilson's."""
        found = super().intervals(resamples)
        wilson = binomtest(int(self.right.sum()), len(self.right)).proportion_ci(method="wilson")
        low, high = found["accuracy"]
        return found | {"accuracy": (min(low, wilson.low), max(high, wilson.high))}

    def resampled(self, resamples: Resamples) -> dict[str, np.ndarray]:
        codes, classes = pd.factorize(np.concatenate([self.truth, self.predicted]))
        truth, predicted = np.split(codes, 2)
        ones = np.ones(len(truth))
        # Counts of rows, each (resamples, classes).
        correct = resamples.sums(self.right, truth, len(classes))
        actual = resamples.sums(ones, truth, len(classes))
        actual_plus_predicted = actual + resamples.sums(ones, predicted, len(classes))

        rows = actual.sum(1)
        recall = correct / actual.clip(1)
        f1 = 2 * correct / actual_plus_predicted.clip(1)
        overconfidence = resamples.sums(self.confidence - self.right, self.bins, BINS)
        return {
            "accuracy": correct.sum(1) / rows,
            "balanced_accuracy": recall.sum(1) / (actual > 0).sum(1),
            "macro_f1": f1.sum(1) / (actual_plus_predicted > 0).sum(1),
            "weighted_f1": (f1 * actual).sum(1) / rows,
            "log_loss": resamples.mean(self.loss),
            "calibration_error": abs(overconfidence).sum(1) / rows,
        }


def _at_truth(per_class: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Each row's entry for its true class, and 0 where the model lacks that class."""
    last = per_class.shape[1] - 1
    return per_class[np.arange(len(truth)), truth.clip(max=last)] * (truth <= last)
