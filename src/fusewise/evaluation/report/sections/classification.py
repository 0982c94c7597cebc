"""Confidence and confusions."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from fusewise.evaluation.report import charts
from fusewise.evaluation.report.sections.base import Sections, Verdict
from fusewise.evaluation.tables import Grid, percent
from fusewise.tasks.metrics import ClassOutcomes

_RARE_LABEL_GAP = 0.1  # accuracy less balanced accuracy, beyond which rare labels are said to fare worse
_CONFIDENCE_GAP = 0.025  # between confidence and accuracy, within which they are said to match
_MOST_DRAWN = 150  # labels in a confusion matrix
_CONFUSIONS_LISTED = 6


class ClassSections(Sections[ClassOutcomes]):
    """The report's parts for a classification."""

    def opening(self) -> Iterator[str]:
        clean, commonest = self.clean, self.task.baseline(self.outcomes.truth)["commonest"]
        yield (
            f"The model is right on {percent(clean['accuracy'])} of {self.on_clean_rows()}. "
            f"Always guessing the commonest training label gets {percent(commonest)}."
        )
        if self.outcomes.estimates.shape[1] == 2 and pd.notna(clean["auc"]):
            yield (
                f"AUC is {percent(clean['auc'])}, and the average precision in finding “{self.labels[1]}” is "
                f"{percent(clean['average_precision'])}."
            )
        if clean["balanced_accuracy"] < clean["accuracy"] - _RARE_LABEL_GAP:
            found = percent(clean["balanced_accuracy"])
            yield f"Rare labels fare worse: the average label is found {found} of the time."

    def closing(self) -> Iterator[str]:
        clean, confidence = self.clean, self.clean["confidence"]
        if confidence > max(clean["accuracy_high"], clean["accuracy"] + _CONFIDENCE_GAP):
            verdict = "It is overconfident"
        elif confidence < min(clean["accuracy_low"], clean["accuracy"] - _CONFIDENCE_GAP):
            verdict = "It is underconfident"
        else:
            verdict = "Its confidence matches its accuracy overall"
        yield f"{verdict}: {percent(confidence)} sure on average, and {percent(clean['accuracy'])} right."
        yield (
            f"Its 90% prediction sets hold the true label in {percent(clean['set_coverage'])} of rows, "
            f"with {clean['set_size']:.1f} labels on average."
        )

    def written(self, prediction: Any, row: int) -> str:
        return self.labels[prediction]

    def verdict(self, row: int) -> Verdict:
        return super().verdict(row)._replace(remark=f"{percent(self.outcomes.confidence[row])} sure")

    def reliability(self) -> str:
        """A chart of accuracy against confidence."""
        outcomes = self.outcomes
        bins = pd.DataFrame({"confidence": outcomes.confidence, "right": outcomes.right}).groupby(outcomes.bins)
        confidence, accuracy = bins.mean().to_numpy().T
        return charts.reliability(confidence, accuracy, bins.size().to_numpy())

    def commonest_confusions(self) -> Grid:
        """The pairs of a true and a predicted label that most rows get wrong."""
        truth, wrong = self.outcomes.truth, ~self.outcomes.right
        pairs = Counter(zip(truth[wrong], self.outcomes.predicted[wrong]))
        rows = []
        for (true, predicted), count in pairs.most_common(_CONFUSIONS_LISTED):
            rows.append([self.labels[true], self.labels[predicted], f"{count:,} of {(truth == true).sum():,}"])
        return Grid(["True label", "Taken for", "Rows"], rows, text_columns=2)

    def confusion(self) -> str:
        """A chart of the confusion matrix, or nothing if the labels are too many."""
        used, codes = np.unique([self.outcomes.truth, self.outcomes.predicted], return_inverse=True)
        if len(used) > _MOST_DRAWN:
            return ""
        counts = np.zeros((len(used), len(used)), int)
        np.add.at(counts, tuple(codes.reshape(2, -1)), 1)
        return charts.confusion(counts, [self.labels[code] for code in used])
