"""The kind `tabular`: columns of numbers, dates, categories and tags, as one modality."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from fusewise.encoders.base import EncoderChoice
from fusewise.encoders.runtime import Runtime
from fusewise.errors import InputError
from fusewise.modalities.base import Column, Corruption, Encoded, Originals, Parts
from fusewise.modalities.features import Features, own_encoder
from fusewise.modalities.tabular.fields import Field, fit_field
from fusewise.modalities.tabular.infinities import fit_stand_ins, without_infinities
from fusewise.modalities.tabular.parts import Cells
from fusewise.table.table import Table
from fusewise.table.values import blank

_CYCLES = (365.2425, 7, 1)  # in days: a date also gives its time of the year, of the week and of the day
_PREVIEW_CELLS = 6


class _Part(NamedTuple):
    """One of the values that a row gives."""

    column: str
    field: Field
    type: str  # "number", "date", "category" or "flag"
    levels: int


@dataclass
class Tabular(Features):
    kind = "tabular"
    settles_formats = True

    fields: list[Field]  # one for each column
    stand_ins: np.ndarray | None = None  # (2, parts) for minus and plus infinity; without them, it is a gap

    @classmethod
    def fit(cls, name: str, columns: list[str], table: Table, encoder: EncoderChoice | None, preset: str) -> Self:
        tabular = cls(
            name, columns, [fit_field(table, column) for column in columns], encoder=own_encoder(name, encoder)
        )
        values, _ = tabular._parse(table)
        stand_ins = fit_stand_ins(values)
        values = without_infinities(values, stand_ins)
        values = values[~np.isnan(values).all(1)]
        if len(values) == 0:
            raise InputError(f"The columns of {name!r} are empty in every row.")
        with_gaps = {part.column for part, gaps in zip(tabular._parts, np.isnan(values).any(0)) if gaps}
        fields = [replace(field, has_gaps=column in with_gaps) for column, field in zip(columns, tabular.fields)]
        return replace(tabular, fields=fields, stand_ins=stand_ins).scaled_to(values)

    @cached_property
    def _parts(self) -> list[_Part]:
        parts = []
        for column, field in zip(self.columns, self.fields):
            parts += [_Part(column, field, *part) for part in field.parts]
        return parts

    def values(self, table: Table) -> np.ndarray:
        """Dates as days, categories as their places among the levels or else -1, and a flag for each tag."""
        return without_infinities(self._parse(table)[0], self.stand_ins)

    def encode(self, table: Table, runtime: Runtime, corruption: Corruption | None = None) -> Encoded:
        values, settled = self._parse(table)
        values = without_infinities(values, self.stand_ins)
        return replace(self.encode_values(values, runtime, corruption), settled=settled)

    def expand(self, values: np.ndarray) -> np.ndarray:
        """Standardised numbers and dates, then a flag for each gap, then one-hot categories, tags and dates' cycles."""
        with np.errstate(over="ignore", invalid="ignore"):  # a value may be as large as a float can be
            standard = (values - self.centre) / np.where(self.spread > 0, self.spread, np.inf)
        measured = [part.type in ("number", "date") for part in self._parts]
        blocks = [standard[:, measured], np.isnan(values[:, [part.field.has_gaps for part in self._parts]])]
        for column, part in zip(values.T, self._parts):
            if part.type == "category":
                blocks.append(column.round()[:, None] == np.arange(min(part.levels, part.field.most_one_hot)))
            elif part.type == "flag":
                blocks.append(column.round()[:, None] == 1)
            elif part.type == "date":
                angles = 2 * np.pi * _phases(column)
                blocks += [np.sin(angles).round(6), np.cos(angles).round(6)]
        return np.nan_to_num(np.concatenate(blocks, axis=1, dtype=np.float64))

    def column_layout(self) -> list[Column]:
        """Each part of each column, and then the cycles of each date. The user's own encoder replaces them."""
        if self.encoder:
            return []
        own = [Column(part.column, part.type.replace("flag", "category"), part.levels) for part in self._parts]
        return own + [column for column in own if column.type == "date" for _ in _CYCLES]

    def raw_columns(self, values: np.ndarray) -> np.ndarray:
        codes_rounded = np.where([part.type in ("category", "flag") for part in self._parts], values.round(), values)
        cycles = [_phases(column) for column, part in zip(values.T, self._parts) if part.type == "date"]
        return np.concatenate([codes_rounded, *cycles], axis=1)

    def describe(self, column: str) -> str:
        return self.fields[self.columns.index(column)].describe()

    def form_of(self, column: str) -> str:
        return "tags" if self.fields[self.columns.index(column)].type == "tags" else self.request_form

    def parts(self, originals: Originals) -> Parts:
        return Cells(self, originals, self.fields)

    def preview(self, row: Table) -> dict[str, str]:
        shown = []
        for name in filter(row.find, self.columns):
            cells = row.column(name)
            if cells.ndim == 1 and not blank(cells)[0]:
                shown.append(f"{name} = {cells[0]:.6g}" if isinstance(cells[0], float) else f"{name} = {cells[0]}")
        return {"text": "; ".join(shown[:_PREVIEW_CELLS]) + "; …" * (len(shown) > _PREVIEW_CELLS)}

    def _parse(self, table: Table) -> tuple[np.ndarray, dict[str, str]]:
        """The values with their infinities, and the formats that reading them settled."""
        values, settled = np.full((len(table), len(self._parts)), np.nan), {}
        given_tags, start = np.zeros(len(self._parts), bool), 0
        for column, field in zip(self.columns, self.fields):
            own = slice(start, start + len(field.parts))
            start = own.stop
            if table.find(column) is None:
                continue
            values[:, own], shown = field.read(table, column)
            given_tags[own] = field.type == "tags"
            if shown:
                settled[column] = shown
        if given_tags.any():  # joined text has no other way to write "no tags" than a blank
            filled = ~np.isnan(values).all(1, keepdims=True)
            values[np.isnan(values) & given_tags & filled] = 0
        return values, settled


def _phases(days: np.ndarray) -> np.ndarray:
    """How far (n, cycles), from 0 to 1, each date is through each of its cycles."""
    return days[:, None] / _CYCLES % 1
