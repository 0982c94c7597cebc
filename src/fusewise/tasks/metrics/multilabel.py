"""Scores of predicted tags against true ones."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fusewise.table.tags import read_tags
from fusewise.tasks.metrics.base import Outcomes, Truth, ratio
from fusewise.tasks.metrics.bootstrap import Resamples
from fusewise.tasks.metrics.curves import Curve, effective_cases
from fusewise.tasks.multilabel import MultiLabel


@dataclass(frozen=True)
class TagOutcomes(Outcomes):
    """The truth is a boolean matrix. Tags that the model lacks come after its own columns, and are always missed."""

    metrics = ("micro_f1", "macro_f1", "precision", "recall", "exact_match", "auc", "average_precision")
    further_measures = ("set_coverage", "set_size")
    row_metric = "exact_match"

    @staticmethod
    def read_truth(task: MultiLabel, y: Any) -> Truth:
        matrix, labelled = task.truth(y)
        own, others = np.split(matrix, [len(task.labels)], axis=1)
        new_labels = task.unknown(read_tags(y, lists=task.form == "lists").names) if others.size else []
        unseen = others.sum(1) > 0
        known = own.sum(1) > 0 if unseen.any() else labelled
        return Truth(matrix, labelled, task.labels, new_labels, unseen, known)

    @cached_property
    def given(self) -> np.ndarray:
        """The predictions, with as many columns as the truth."""
        return self._widened(self.predicted)

    def cases(self) -> dict[str, float]:
        """A row's tags are not independent, so it counts once."""
        either = self.given | self.truth
        rows_with_either = int(either.any(1).sum())
        return {
            "micro_f1": rows_with_either,
            "macro_f1": min(rows_with_either, effective_cases(either.sum(0))),
            "precision": int(self.given.any(1).sum()),
            "recall": int(self.truth.any(1).sum()),
            "exact_match": len(self.truth),
        }

    def row_scores(self) -> np.ndarray:
        """True where every tag of a row is right."""
        return (self.given == self.truth).all(1)

    def label_counts(self) -> np.ndarray:
        return self.truth[:, : self.estimates.shape[1]].sum(0)

    def curve(self, place: int) -> Curve:
        return Curve.of(self.estimates[:, place], self.truth[:, place])

    def pooled_curve(self) -> Curve:
        """The curve of all pairs of a row and a tag, which one threshold for all the tags moves along."""
        own, others = np.split(self.truth, [self.estimates.shape[1]], axis=1)
        return Curve.of(self.estimates.ravel(), own.ravel(), missed=int(others.sum()))

    def severity(self) -> np.ndarray:
        """The sum, over a row's wrong decisions, of how far the probability was from the truth."""
        return (np.abs(self._widened(self.estimates) - self.truth) * (self.given != self.truth)).sum(1)

    def set_measures(self, inside: np.ndarray) -> dict[str, float]:
        left_out = self.truth & ~self._widened(inside)
        return {"set_coverage": float(np.mean(~left_out.any(1))), "set_size": float(inside.sum(1).mean())}

    def resampled(self, resamples: Resamples) -> dict[str, np.ndarray]:
        # Counts of rows, each (resamples, tags).
        found = resamples.column_sums(self.given & self.truth)
        actual = resamples.column_sums(self.truth)
        given = resamples.column_sums(self.given)

        cases = actual + given
        f1 = ratio(2 * found, cases, otherwise=0)
        return {
            "micro_f1": ratio(2 * found.sum(1), cases.sum(1), otherwise=1),
            "macro_f1": ratio(f1.sum(1), (cases > 0).sum(1), otherwise=1),
            "precision": ratio(found.sum(1), given.sum(1), otherwise=0),
            "recall": ratio(found.sum(1), actual.sum(1), otherwise=0),
            "exact_match": resamples.mean(self.row_scores()),
        }

    def _widened(self, per_tag: np.ndarray) -> np.ndarray:
        return np.pad(per_tag, [(0, 0), (0, self.truth.shape[1] - per_tag.shape[1])])
