"""The worst mistakes. They carry what the model saw only if the user asked for that."""

from typing import NamedTuple

import numpy as np

from fusewise.evaluation.evaluation_set import row_number
from fusewise.evaluation.report.charts import shorten
from fusewise.evaluation.report.sections import Sections, Verdict
from fusewise.evaluation.stress import Evaluation
from fusewise.modalities.base import Status

_MISTAKES_SHOWN = 6
_LONGEST_TEXT = 300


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
    verdict: Verdict
    parts: list[Part]


def worst_mistakes(evaluation: Evaluation, sections: Sections) -> list[Mistake]:
    """The few rows that the model got most wrong, the worst first."""
    test, severity = evaluation.test, evaluation.clean.outcomes.severity()
    worst = np.argsort(-severity, kind="stable")[:_MISTAKES_SHOWN]
    mistakes = []
    for row in worst[severity[worst] > 0].tolist():
        where = test.table.where(row) if evaluation.show_rows else row_number(test.table, row, test.kept)
        mistakes.append(Mistake(where, sections.verdict(row), _parts(evaluation, sections, row)))
    return mistakes


def _parts(evaluation: Evaluation, sections: Sections, row: int) -> list[Part]:
    scored = evaluation.clean
    parts = []
    for m, modality in enumerate(scored.predictor.modalities):
        says = []
        if scored.answers.alone is not None and scored.rows.present[row, m]:
            says.append(f"→ {sections.written(scored.answers.alone[row, m], row)}")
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
