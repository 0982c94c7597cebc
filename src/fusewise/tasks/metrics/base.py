"""What the scores of every task share."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from fusewise.tasks.metrics.bootstrap import Resamples, interval, with_unseen_cases
from fusewise.tasks.metrics.curves import Area, Curve, mean_area


class Metric(NamedTuple):
    """A metric's name in prose, and its range."""

    title: str
    least: float = 0
    most: float = 1
    lower_is_better: bool = False


METRICS = {
    "accuracy": Metric("accuracy"),
    "balanced_accuracy": Metric("balanced accuracy"),
    "micro_f1": Metric("micro F1"),
    "macro_f1": Metric("macro F1"),
    "weighted_f1": Metric("weighted F1"),
    "precision": Metric("precision"),
    "recall": Metric("recall"),
    "exact_match": Metric("exact match"),
    "auc": Metric("AUC"),
    "average_precision": Metric("average precision"),
    "log_loss": Metric("log-loss", most=np.inf, lower_is_better=True),
    "calibration_error": Metric("calibration error", lower_is_better=True),
    "r2": Metric("R²", least=-np.inf),
    "rmse": Metric("root mean squared error", most=np.inf, lower_is_better=True),
    "mae": Metric("mean absolute error", most=np.inf, lower_is_better=True),
    "correlation": Metric("correlation", least=-1),
}


class Truth(NamedTuple):
    """The true values of n test rows, as a fitted task writes them."""

    values: np.ndarray
    labelled: np.ndarray  # (n,) false where the target is blank
    labels: list[Any]  # the model's classes or tags
    new_labels: list[Any]  # those that it lacks
    unseen: np.ndarray  # (n,) true where a row has one of the new labels
    known: np.ndarray  # (n,) true where a row has a value that the model could give


@dataclass(frozen=True)
class Outcomes:
    """A model's answers for n rows, beside the truth. Each task has a subclass."""

    metrics: ClassVar[tuple[str, ...]]  # keys of `METRICS`; the first is the main one, and equals `Task.score`
    further_measures: ClassVar[tuple[str, ...]]  # by which methods can be compared
    row_metric: ClassVar[str]  # the metric that is the mean of `row_scores`

    estimates: np.ndarray  # see `Task.estimates`
    predicted: np.ndarray  # see `Task.decide`
    truth: np.ndarray

    @staticmethod
    def read_truth(task: Any, y: Any) -> Truth:
        """The user's `y` for test rows, matched to the fitted task."""
        raise NotImplementedError

    def resampled(self, resamples: Resamples) -> dict[str, np.ndarray]:
        """Each metric in each resample, but for the `areas`."""
        raise NotImplementedError

    def cases(self) -> dict[str, float]:
        """How many rows each metric rests on, for those of `resampled` that are shares."""
        return {}

    def row_scores(self) -> np.ndarray:
        """Each row's own score, (n,)."""
        raise NotImplementedError

    def label_counts(self) -> np.ndarray:
        """How many rows truly have each of the model's classes or tags. A number has none."""
        return np.zeros(0, int)

    def curve(self, place: int) -> Curve:
        """How well the probability of one class or tag tells the rows that have it from the rest."""
        raise NotImplementedError

    def scored_labels(self) -> np.ndarray:
        """The places of the classes or tags whose `areas` are averaged: those that some rows have and some lack."""
        counts = self.label_counts()
        return np.flatnonzero((counts > 0) & (counts < len(self.truth)))

    @cached_property
    def areas(self) -> dict[str, Area]:
        """AUC and average precision, if the task has them."""
        if "auc" not in self.metrics:
            return {}
        aucs, precisions = [], []
        for curve in map(self.curve, self.scored_labels()):
            aucs.append(curve.auc())
            precisions.append(curve.average_precision())
        return {"auc": mean_area(aucs, len(self.truth)), "average_precision": mean_area(precisions, len(self.truth))}

    def severity(self) -> np.ndarray:
        """How bad each row's mistake is, (n,). It is 0 for a row that is right."""
        raise NotImplementedError

    def set_measures(self, inside: np.ndarray) -> dict[str, float]:
        """The coverage and the size of the sets or intervals that `Task.in_sets` gave."""
        raise NotImplementedError

    def take(self, rows: np.ndarray) -> "Outcomes":
        """Some of the rows."""
        return type(self)(self.estimates[rows], self.predicted[rows], self.truth[rows])

    def scores(self) -> dict[str, float]:
        """Each metric, by name."""
        whole = self.resampled(Resamples.whole(len(self.truth)))
        return {name: self.areas[name].value if name in self.areas else float(whole[name][0]) for name in self.metrics}

    def main_score(self) -> float:
        """The first metric."""
        return float(self.resampled(Resamples.whole(len(self.truth)))[self.metrics[0]][0])

    def intervals(self, resamples: Resamples) -> dict[str, tuple[float, float]]:
        """Each metric's 95% interval."""
        drawn, cases = self.resampled(resamples), self.cases()
        for name, area in self.areas.items():  # to first order, which spares sorting the rows of each resample
            drawn[name], cases[name] = area.value + resamples.total(area.influence), area.cases
        found = {}
        for name, score in self.scores().items():
            found[name] = interval(score, drawn[name], METRICS[name].least, METRICS[name].most)
            if name in cases:
                found[name] = with_unseen_cases(score, found[name], min(cases[name], resamples.units))
        return found

    def change_from(self, before: "Outcomes", resamples: Resamples) -> tuple[float, float, float]:
        """The main metric less that of the same rows `before`, and the ends of its 95% interval."""
        name = self.metrics[0]
        change = self.main_score() - before.main_score()
        drawn = self.resampled(resamples)[name] - before.resampled(resamples)[name]
        reach = METRICS[name].most - METRICS[name].least
        return change, *interval(change, drawn, -reach, reach)


def ratio(numerator: np.ndarray, denominator: np.ndarray, otherwise: float) -> np.ndarray:
    """The quotients, with `otherwise` where the denominator is not positive."""
    return np.divide(numerator, denominator, out=np.full(np.shape(numerator), float(otherwise)), where=denominator > 0)
