"""The most confident mistakes, with what the model saw."""

from typing import NamedTuple

import numpy as np

from fusewise.evaluation.report.charts import shorten
from fusewise.evaluation.stress import Evaluation
from fusewise.modalities.base import Modality, Status
from fusewise.table.table import Table

_SHOWN, _LONGEST_TEXT = 6, 300


class Part(NamedTuple):
    """One modality of one row."""

    name: str
    weight: float
    says: str  # its own prediction, or what is wrong with it
    text: str = ""
    picture: str = ""  # a data URI


class Mistake(NamedTuple):
    where: str
    truth: str
    predicted: str
    confidence: float
    parts: list[Part]


def confident_mistakes(evaluation: Evaluation) -> list[Mistake]:
    test, scored = evaluation.test, evaluation.clean
    outcomes, answers, labels = scored.outcomes, scored.answers, [shorten(str(label), 60) for label in test.labels]
    wrong, found = np.flatnonzero(~outcomes.right), []
    for row in wrong[np.argsort(-outcomes.confidence[wrong], kind="stable")[:_SHOWN]]:
        parts = []
        for m, modality in enumerate(scored.predictor.modalities):
            status, alone = Status(answers.status[row, m]), scored.alone[row, m]
            says = [f"→ {labels[alone]}"] * int(alone >= 0) + [status.name.lower()] * (status != Status.OK)
            seen = _seen(modality, test.table.take(np.array([row]))) if scored.rows.present[row, m] else {}
            parts.append(Part(modality.name, answers.weights[row, m], ", ".join(says), **seen))
        truth, predicted = labels[outcomes.truth[row]], labels[outcomes.predicted[row]]
        found.append(Mistake(test.table.where(row), truth, predicted, outcomes.confidence[row], parts))
    return found


def _seen(modality: Modality, row: Table) -> dict[str, str]:
    seen = modality.preview(row)
    return seen | {"text": shorten(seen.get("text", ""), _LONGEST_TEXT)}
