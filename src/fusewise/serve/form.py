"""What the page is built from: the task, and how to ask a person for each column."""

from collections import Counter
from typing import Any

import numpy as np

from fusewise.errors import InputError
from fusewise.inference.predictor import Predictor
from fusewise.modalities.base import Modality
from fusewise.modalities.tabular.fields import Field
from fusewise.modalities.tabular.kind import Tabular
from fusewise.table.lists import cell_tags
from fusewise.table.table import Table, cell_array
from fusewise.table.values import blank_or_null

_OWN_INPUTS = ("text", "image", "audio", "video")  # kinds that the page knows; any other is asked for by its form
_MOST_CHOICES = 500  # for one column: the commonest


def describe_form(predictor: Predictor, choices: Table | None) -> dict[str, Any]:
    """The form as JSON. It offers the categories and tags of `choices` that the model knows, and nothing else of it."""
    if choices is not None:
        choices = predictor.match(choices)
        if not any(map(choices.find, predictor.inputs)):
            raise InputError(f"{choices.source} has none of the model's columns, so it gives no choices.")
    modalities = []
    for modality in predictor.modalities:
        columns = [_column(modality, name, choices) for name in modality.columns]
        modalities.append({"name": modality.name, "kind": modality.kind, "columns": columns})
    classes = getattr(predictor.task, "labels", [])
    return {
        "task": predictor.task.name,
        "label": predictor.summary.label,
        "classes": classes,
        "labels": list(map(str, classes)),  # as in the names `probability_<label>`
        "modalities": modalities,
    }


def _column(modality: Modality, name: str, choices: Table | None) -> dict[str, Any]:
    asked_as = modality.kind if modality.kind in _OWN_INPUTS else modality.form_of(name)
    offered: list[str] = []
    if isinstance(modality, Tabular):
        field = modality.fields[modality.columns.index(name)]
        asked_as = field.type
        if field.levels and choices is not None and choices.find(name):
            offered = _known_values(field, choices.column(name))
    return {"name": name, "input": asked_as, "description": modality.describe(name), "choices": offered}


def _known_values(field: Field, cells: np.ndarray) -> list[str]:
    """The commonest spelling of each category or tag that the field knows, sorted."""
    counts: Counter[str] = Counter()
    for cell in cells[~blank_or_null(cells)]:
        counts.update(map(str, cell_tags(cell, str(field.format)) if field.type == "tags" else [cell]))
    spellings = [spelling for spelling, _ in counts.most_common()]
    by_place: dict[int, str] = {}
    for spelling, place in zip(spellings, field.tag_places(cell_array(spellings))):
        if place >= 0:
            by_place.setdefault(place, spelling)
    return sorted(list(by_place.values())[:_MOST_CHOICES], key=str.casefold)
