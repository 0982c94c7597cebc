"""The kind `tabular`: columns of numbers, dates and categories, as one modality."""

import hashlib
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from fusewise.encoders.base import EncoderChoice
from fusewise.encoders.runtime import Runtime
from fusewise.errors import InputError
from fusewise.modalities.base import Column, Corruption, Encoded
from fusewise.modalities.features import Features, own_encoder
from fusewise.table.table import Table
from fusewise.table.values import blank, date_format, number_format, to_categories, to_days, to_numbers

_MOST_ONE_HOT = 256  # of a column's categories that the vectors tell apart; all of them may be values that occur once
_MOST_LEVELS = 20_000  # that the learners of raw columns tell apart; a rarer category reads as unknown
_CYCLES = (365.2425, 7, 1)  # in days: a date also gives its time of the year, of the week and of the day
_PREVIEW_CELLS = 6


@dataclass(frozen=True)
class Field:
    """How one column is read."""

    type: str  # "number", "date" or "category"
    format: str | None = None  # how the training rows wrote a number or a date
    levels: list[str] | None = None  # a category's values, as digests, the commonest first
    has_gaps: bool = False  # in training; if so, a gap is a feature too
    most_one_hot: int = _MOST_ONE_HOT

    @cached_property
    def places(self) -> dict[str, int]:
        """Each level's place among the levels."""
        return {level: place for place, level in enumerate(self.levels or ())}


@dataclass
class Tabular(Features):
    kind = "tabular"
    settles_formats = True

    fields: list[Field]  # one for each column

    @classmethod
    def fit(cls, name: str, columns: list[str], table: Table, encoder: EncoderChoice | None, preset: str) -> Self:
        tabular = cls(name, columns, [_guess(table, column) for column in columns], encoder=own_encoder(name, encoder))
        values = tabular.values(table)
        values = values[~np.isnan(values).all(1)]
        if len(values) == 0:
            raise InputError(f"The columns of {name!r} are empty in every row.")
        has_gaps = np.isnan(values).any(0).tolist()
        fields = [replace(field, has_gaps=gaps) for field, gaps in zip(tabular.fields, has_gaps)]
        return replace(tabular, fields=fields).scaled_to(values)

    def values(self, table: Table) -> np.ndarray:
        """Dates as days, and categories as their places among the levels, or -1 if not among them."""
        return self._parse(table)[0]

    def encode(self, table: Table, runtime: Runtime, corruption: Corruption | None = None) -> Encoded:
        values, settled = self._parse(table)
        return replace(self.encode_values(values, runtime, corruption), settled=settled)

    def expand(self, values: np.ndarray) -> np.ndarray:
        """Standardised numbers and dates, then a flag for each gap, then one-hot categories and the cycles of dates."""
        with np.errstate(over="ignore", invalid="ignore"):  # a value may be as large as a float can be
            standard = (values - self.centre) / np.where(self.spread > 0, self.spread, np.inf)
        measured = [field.type != "category" for field in self.fields]
        parts = [standard[:, measured], np.isnan(values[:, [field.has_gaps for field in self.fields]])]
        for column, field in zip(values.T, self.fields):
            if field.type == "category":
                parts.append(column.round()[:, None] == np.arange(min(len(field.places), field.most_one_hot)))
            elif field.type == "date":
                angles = 2 * np.pi * _phases(column)
                parts += [np.sin(angles).round(6), np.cos(angles).round(6)]
        return np.nan_to_num(np.concatenate(parts, axis=1, dtype=np.float64))

    def column_layout(self) -> list[Column]:
        """Each column, and then the cycles of each date. The user's own encoder replaces them."""
        if self.encoder:
            return []
        own = [Column(name, field.type, len(field.places)) for name, field in zip(self.columns, self.fields)]
        return own + [column for column in own if column.type == "date" for _ in _CYCLES]

    def raw_columns(self, values: np.ndarray) -> np.ndarray:
        codes_rounded = np.where([field.type == "category" for field in self.fields], values.round(), values)
        cycles = [_phases(column) for column, field in zip(values.T, self.fields) if field.type == "date"]
        return np.concatenate([codes_rounded, *cycles], axis=1)

    def describe(self, column: str) -> str:
        field = self.fields[self.columns.index(column)]
        return f"category of {len(field.places)}" if field.type == "category" else field.type

    def preview(self, row: Table) -> dict[str, str]:
        shown = []
        for name in filter(row.find, self.columns):
            cells = row.column(name)
            if cells.ndim == 1 and not blank(cells)[0]:
                shown.append(f"{name} = {cells[0]:.6g}" if isinstance(cells[0], float) else f"{name} = {cells[0]}")
        return {"text": "; ".join(shown[:_PREVIEW_CELLS]) + "; …" * (len(shown) > _PREVIEW_CELLS)}

    def _parse(self, table: Table) -> tuple[np.ndarray, dict[str, str]]:
        """The values, and the formats that reading them settled."""
        values, settled = np.full((len(table), len(self.fields)), np.nan), {}
        for index, (column, field) in enumerate(zip(self.columns, self.fields)):
            if table.find(column) is None:
                continue
            if field.format is None:
                codes, categories = pd.factorize(to_categories(table.column(column)))
                places = [field.places.get(_digest(category), -1) for category in categories]
                values[:, index] = np.array([*places, np.nan])[codes]
            else:
                read = to_numbers if field.type == "number" else to_days
                values[:, index], shown = read(table, column, field.format)
                if shown:
                    settled[column] = shown
        values[np.isinf(values)] = np.nan
        return values, settled


def measured_field(table: Table, column: str) -> Field | None:
    """The column as a number or a date, if it is one."""
    if (written := number_format(table, column)) is not None:
        return Field("number", written)
    if (written := date_format(table, column)) is not None:
        return Field("date", written)
    return None


def _guess(table: Table, column: str) -> Field:
    if table.column(column).ndim != 1:
        raise InputError(f"{column!r} holds vectors, so it cannot be a column of a tabular modality.")
    if field := measured_field(table, column):
        return field
    counts = Counter(key for key in to_categories(table.column(column)) if key is not None)
    commonest = sorted(counts, key=lambda key: (-counts[key], key))[:_MOST_LEVELS]
    kept = [key for place, key in enumerate(commonest) if place < _MOST_ONE_HOT or counts[key] > 1]
    return Field("category", levels=[_digest(key) for key in kept])


def _phases(days: np.ndarray) -> np.ndarray:
    """How far (n, cycles), from 0 to 1, each date is through each of its cycles."""
    return days[:, None] / _CYCLES % 1


def _digest(category: str) -> str:
    """Levels are kept as digests, so that a saved model holds no text from the training rows."""
    return hashlib.sha256(category.encode(errors="replace")).hexdigest()[:16]
