"""The most confident mistakes, with what the model saw."""

import base64
import io
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from fusewise.evaluation.report.charts import shorten
from fusewise.evaluation.stress import Evaluation
from fusewise.modalities.base import Modality, Status
from fusewise.table.table import Table
from fusewise.table.values import blank

_SHOWN, _THUMBNAIL, _CELLS = 6, 160, 6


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
    test, trial = evaluation.test, evaluation.clean
    outcomes, answers, labels = trial.outcomes, trial.answers, [shorten(str(label), 60) for label in test.labels]
    wrong, found = np.flatnonzero(~outcomes.right), []
    for row in wrong[np.argsort(-outcomes.confidence[wrong], kind="stable")[:_SHOWN]]:
        parts = []
        for m, modality in enumerate(trial.fitted.modalities):
            status, alone = Status(answers.status[row, m]), answers.alone[row, m]
            says = [f"→ {labels[alone]}"] * int(alone >= 0) + [status.name.lower()] * (status != Status.OK)
            seen = _seen(modality, test.table.take(np.array([row]))) if trial.rows.present[row, m] else {}
            parts.append(Part(modality.name, answers.weights[row, m], ", ".join(says), **seen))
        truth, predicted = labels[outcomes.truth[row]], labels[outcomes.predicted[row]]
        found.append(Mistake(test.table.where(row), truth, predicted, outcomes.confidence[row], parts))
    return found


def _seen(modality: Modality, row: Table) -> dict[str, str]:
    if modality.kind in ("image", "video"):
        return {"picture": _thumbnail(modality.read(row)[0])}
    if modality.kind == "text":
        return {"text": shorten(str(row.column(modality.columns[0])[0]), 300)}
    if modality.kind == "tabular":
        cells = {name: row.column(name) for name in modality.columns if row.find(name) is not None}
        filled = [(name, cell[0]) for name, cell in cells.items() if cell.ndim == 1 and not blank(cell)[0]]
        shown = [f"{name} = {cell:.6g}" if isinstance(cell, float) else f"{name} = {cell}" for name, cell in filled]
        return {"text": shorten("; ".join(shown[:_CELLS]) + "; …" * (len(shown) > _CELLS), 300)}
    return {}


def _thumbnail(decoded: Any) -> str:
    """A picture, or the middle one of a video's frames."""
    pixels = np.asarray(decoded)
    picture, file = Image.fromarray(pixels[len(pixels) // 2] if pixels.ndim == 4 else pixels), io.BytesIO()
    picture.thumbnail((_THUMBNAIL, _THUMBNAIL))
    picture.convert("RGB").save(file, "JPEG", quality=85)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
