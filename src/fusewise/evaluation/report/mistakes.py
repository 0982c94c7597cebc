"""The most confident mistakes. They carry what the model saw only if the user asked for that."""

from typing import NamedTuple

import numpy as np

from fusewise.evaluation.evaluation_set import row_number
from fusewise.evaluation.report.charts import shorten
from fusewise.evaluation.scoring import NO_PREDICTION
from fusewise.evaluation.stress import Evaluation
from fusewise.modalities.base import Status

_MISTAKES_SHOWN = 6
_LONGEST_TEXT = 300
_LONGEST_LABEL = 60


class Part(NamedTuple):
    """One modality of one row."""

    name: str
    weight: float
    says: str  # its own prediction, or what is wrong with it
    text: str = ""
    picture: str = ""  # a data URI


class Mistake(NamedTuple):
    """One row that the model got wrong."""

    where: str
    truth: str
    predicted: str
    confidence: float
    parts: list[Part]


def confident_mistakes(evaluation: Evaluation) -> list[Mistake]:
    """The few wrong rows that the model was surest of, the surest first."""
    test = evaluation.test
    outcomes = evaluation.clean.outcomes
    labels = [shorten(str(label), _LONGEST_LABEL) for label in test.labels]
    wrong = np.flatnonzero(~outcomes.right)
    surest_first = wrong[np.argsort(-outcomes.confidence[wrong], kind="stable")]
    mistakes = []
    for row in surest_first[:_MISTAKES_SHOWN].tolist():
        where = test.table.where(row) if evaluation.show_rows else row_number(test.table, row, test.kept)
        truth, predicted = labels[outcomes.truth[row]], labels[outcomes.predicted[row]]
        mistakes.append(Mistake(where, truth, predicted, outcomes.confidence[row], _parts(evaluation, row, labels)))
    return mistakes


def _parts(evaluation: Evaluation, row: int, labels: list[str]) -> list[Part]:
    scored = evaluation.clean
    parts = []
    for m, modality in enumerate(scored.predictor.modalities):
        says = []
        if scored.alone[row, m] != NO_PREDICTION:
            says.append(f"→ {labels[scored.alone[row, m]]}")
        status = Status(scored.answers.status[row, m])
        if status != Status.OK:
            says.append(status.name.lower())
        preview = {}
        if evaluation.show_rows and scored.rows.present[row, m]:
            preview = modality.preview(evaluation.test.table.take(np.array([row])))
        text = shorten(preview.get("text", ""), _LONGEST_TEXT)
        weight = scored.answers.weights[row, m]
        parts.append(Part(modality.name, weight, ", ".join(says), text, preview.get("picture", "")))
    return parts
