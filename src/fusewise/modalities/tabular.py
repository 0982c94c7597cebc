"""The kind `tabular`: columns of numbers, dates and categories, as one modality."""

import hashlib
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from fusewise.encoders.base import EncoderChoice
from fusewise.errors import InputError
from fusewise.modalities.features import Features, centre_and_spread, own_encoder
from fusewise.table import values as cells
from fusewise.table.table import Table

MAX_CATEGORIES = 256  # a column's rarer values read as one "other"

Field = dict[str, Any]  # "type" is number or date, with a "spelling", or category, with "levels"


@dataclass
class Tabular(Features):
    kind = "tabular"

    fields: list[Field]  # one a column
    gappy: list[int]  # the fields with gaps in training: for these, a gap is a feature too

    @classmethod
    def fit(cls, name: str, columns: list[str], table: Table, encoder: EncoderChoice | None, preset: str) -> Self:
        fields = [_guess(table, column) for column in columns]
        tabular = cls(name, columns, [], [], fields, [], encoder=own_encoder(name, encoder))
        values = tabular.values(table)
        values = values[~np.isnan(values).all(1)]
        if len(values) == 0:
            raise InputError(f"The columns of {name!r} are empty in every row.")
        tabular.centre, tabular.spread = centre_and_spread(values)
        tabular.gappy = np.flatnonzero(np.isnan(values).any(0)).tolist()
        return tabular

    def values(self, table: Table) -> np.ndarray:
        """Dates as days, and categories as their places among the levels, or -1 if not among them."""
        values = np.full((len(table), len(self.fields)), np.nan)
        for index, (column, field) in enumerate(zip(self.columns, self.fields)):
            if table.find(column) is None:
                continue
            if field["type"] == "category":
                codes, keys = pd.factorize(cells.to_categories(table.column(column)))
                places = [self._places[index].get(_digest(key), -1) for key in keys]
                values[:, index] = np.array([*places, np.nan])[codes]
            else:
                read = cells.to_numbers if field["type"] == "number" else cells.to_days
                values[:, index] = read(table, column, field["spelling"]).values
        values[np.isinf(values)] = np.nan
        return values

    def expand(self, values: np.ndarray) -> np.ndarray:
        spread = np.where(np.array(self.spread) > 0, self.spread, np.inf)
        measured = [field["type"] != "category" for field in self.fields]
        parts = [((values - self.centre) / spread)[:, measured], np.isnan(values[:, self.gappy])]
        for column, field in zip(values.T, self.fields):
            if field["type"] == "category":
                parts.append(column.round()[:, None] == np.arange(len(field["levels"])))
            elif field["type"] == "date":  # the time of the year, of the week and of the day
                angles = 2 * np.pi * (column[:, None] / [365.2425, 7, 1] % 1)
                parts += [np.sin(angles).round(6), np.cos(angles).round(6)]
        return np.nan_to_num(np.concatenate(parts, axis=1, dtype=np.float64))

    def describe(self, column: str) -> str:
        field = self.fields[self.columns.index(column)]
        return f"category of {len(field['levels'])}" if field["type"] == "category" else field["type"]

    @cached_property
    def _places(self) -> list[dict[str, int]]:
        return [{level: place for place, level in enumerate(field.get("levels", ()))} for field in self.fields]


def measure(table: Table, column: str) -> Field | None:
    """The column as a number or a date, if it is one."""
    if (spelling := cells.number_spelling(table, column)) is not None:
        return {"type": "number", "spelling": spelling}
    if (spelling := cells.date_spelling(table, column)) is not None:
        return {"type": "date", "spelling": spelling}
    return None


def _guess(table: Table, column: str) -> Field:
    if table.column(column).ndim != 1:
        raise InputError(f"{column!r} holds vectors, so it cannot be a column of a tabular modality.")
    if field := measure(table, column):
        return field
    counts = Counter(key for key in cells.to_categories(table.column(column)) if key is not None)
    commonest = sorted(counts, key=lambda key: (-counts[key], key))[:MAX_CATEGORIES]
    return {"type": "category", "levels": [_digest(key) for key in commonest]}


def _digest(category: str) -> str:
    """Levels are kept as digests, so that a saved model holds no text from the training rows."""
    return hashlib.sha256(category.encode(errors="replace")).hexdigest()[:16]
