"""How one column of a table is read: as a number, a date, a category or tags."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from fusewise.errors import InputError
from fusewise.modalities.tabular.levels import MOST_ONE_HOT, category_texts, fit_levels, level_places
from fusewise.table import lists
from fusewise.table.amounts.measurements import (
    Measurements,
    are_bands,
    find_measurements,
    other_unit_codes,
    terms,
    to_amounts,
)
from fusewise.table.amounts.pieces import count_pieces, in_pieces
from fusewise.table.amounts.units import CLOCK, SHORT_CLOCK, are_counts, are_durations
from fusewise.table.currencies import currency_codes, find_currencies
from fusewise.table.dates import shared_zone
from fusewise.table.table import Table, cell_array
from fusewise.table.values import (
    UNKNOWN_FORMAT,
    blank,
    blank_or_null,
    date_format,
    number_format,
    to_days,
    to_numbers,
)

_MOST_LEVELS = 20_000  # that the learners of raw columns tell apart; a rarer category reads as unknown
_RARELY_NEW = 0.01  # of the rows; if fewer are expected to bring a new tag, the set of tags is closed
_FEWEST_MEASUREMENTS = 6  # distinct cells; fewer, such as 4G and 5G, are categories
_LONGEST_ELAPSED = 5 * 3600  # seconds; a column of h:mm:ss that stays below it holds durations, not times of day
_DAY = 86_400  # seconds
_DECADE = re.compile(r"(1[89]|20)?\d0s")  # 90s, 1990s


@dataclass(frozen=True)
class Field:
    """How one column is read."""

    type: str  # category, number, date or tags
    format: str | None = None  # how the training rows wrote a number or a date, or what joined their tags
    levels: list[str] | None = None  # the categories or the tags, as digests, the commonest first
    has_gaps: bool = False  # in training; if so, a gap is a feature too
    most_one_hot: int = MOST_ONE_HOT
    units: list[str] | None = None  # of a measurement: see `Measurements`
    other_units: list[str] | None = None
    zone: str | None = None  # of all the training rows' times: see `parse_date`
    closed: bool = False  # its training rows seldom brought a new tag, so an unknown one may be a known one respelt
    currencies: list[str] | None = None  # that the training rows named, the commonest first
    pieces: int = 1  # numbers that each cell joins, as 149/84 joins two
    literal: bool = False  # as in format 1: a category's punctuation counts, and a duration is its seconds

    @cached_property
    def places(self) -> dict[str, int]:
        """Each level's place among the levels."""
        return {level: place for place, level in enumerate(self.levels or ())}

    @property
    def parts(self) -> list[tuple[str, int]]:
        """For each value that a cell gives, its type and its number of levels. A "flag" is 1 where a tag is present."""
        if self.type == "tags":
            return [("flag", 2)] * len(self.places)
        parts = [(self.type, len(self.places))]
        if self.other_units:
            parts.append(("category", 1 + len(self.other_units)))
        if self._mixes_currencies:
            parts.append(("category", len(self.currencies or ())))
        return parts * self.pieces

    @property
    def _mixes_currencies(self) -> bool:
        return len(self.currencies or ()) > 1

    def describe(self) -> str:
        """Its type, with its number of levels, its unit or its currencies."""
        if self.levels is not None:
            return f"{self.type} of {len(self.levels)}"
        notes = list(self.currencies or ()) if self._mixes_currencies else []
        if self.units and not are_counts(self.units):
            notes.append("duration" if are_durations(self.units) else self.units[0])
        name = self.type if self.pieces == 1 else f"{self.pieces} numbers"
        return f"{name} ({', '.join(notes)})" if notes else name

    def read(self, table: Table, column: str) -> tuple[np.ndarray, str | None]:
        """The values (n, parts), and the format that reading them settled. A category is its place, or -1."""
        cells = table.column(column)
        if self.type == "tags":
            return self._flags(cells), None
        if self.type == "category":
            return level_places(cells, self.places, self.literal)[:, None], None
        if self.type == "date":
            days, shown = to_days(table, column, str(self.format), self.zone)
            return days[:, None], shown
        values, shown = self._amounts(table if self.pieces == 1 else in_pieces(table, column, self.pieces), column)
        return values.reshape(len(cells), len(self.parts)), shown

    def _amounts(self, table: Table, column: str) -> tuple[np.ndarray, str | None]:
        """Each row's number, and then the codes of its unit and of its currency where those vary."""
        written = str(self.format)
        if self.units:
            values, shown = to_amounts(table, column, Measurements(written, self.units, self.other_units or []))
        elif table.find(column) in table.durations and not self.literal:
            raise InputError(f"{column!r} holds durations, but held plain numbers at fit. Give numbers in that unit.")
        else:
            values, shown = to_numbers(table, column, written)
        codes = [other_unit_codes(table.column(column), self.other_units)] if self.other_units else []
        if self.currencies:
            currency_places = currency_codes(table, column, self.currencies)  # it refuses a new one
            codes += [currency_places] if self._mixes_currencies else []
        return np.column_stack([values, *(np.where(np.isnan(values), np.nan, own) for own in codes)]), shown

    def _flags(self, cells: np.ndarray) -> np.ndarray:
        """A blank cell is a row of gaps.

        A tag that is no level is passed over, unless the set is closed. It may then be any of the tags that the row
        lacks, so their flags are -1, as for an unknown category.
        """
        cells = cells if cells.ndim == 1 else cell_array(cells)
        flags = np.zeros((len(cells), len(self.places) + 1))  # the last is for unknown tags
        rows, tags = _mentions(cells, str(self.format), lambda text: self.tag_places(cell_array([text]))[0] >= 0)
        places = self.tag_places(tags)
        if self.closed:
            flags[rows[places < 0]] = -1
        flags[rows, places] = 1
        flags[blank_or_null(cells)] = np.nan
        return flags[:, :-1]

    def tag_places(self, tags: np.ndarray) -> np.ndarray:
        """Each tag's place among the levels, or else -1."""
        return np.nan_to_num(level_places(tags, self.places, self.literal), nan=-1).astype(int)


def fit_field(table: Table, column: str) -> Field:
    """The column as the type that it was declared as, or else as the type that its cells show."""
    cells, declared = table.column(column), table.declared_types.get(column)
    if cells.ndim != 1 and not (declared == "tags" and isinstance(cells, np.ndarray)):
        raise InputError(f"{column!r} holds vectors, so it cannot be a column of a tabular modality.")
    if declared == "tags":
        return _tags_field(cells if cells.ndim == 1 else cell_array(cells), column)
    if declared == "date":
        return _date_field(table, column, date_format(table, column) or UNKNOWN_FORMAT)
    if declared == "number":
        return _number_field(table, column, find_measurements(table, column))
    if declared is None and (field := measured_field(table, column)):
        return field
    return Field("category", levels=fit_levels(cells, _MOST_LEVELS))


def measured_field(table: Table, column: str) -> Field | None:
    """The column as a number, a measurement, a duration or a date, if it is one."""
    found = None if table.find(column) in table.categorical else find_measurements(table, column)
    if found and _are_amounts(table, column, found):
        return _number_field(table, column, found)
    if (written := number_format(table, column)) is not None:
        return Field("number", written, currencies=find_currencies(table.column(column)))
    if (written := date_format(table, column)) is not None:
        return _date_field(table, column, written)
    if count := count_pieces(table, column):
        pieces = in_pieces(table, column, count)
        return replace(_number_field(pieces, column, find_measurements(pieces, column)), pieces=count)
    return None


def _number_field(table: Table, column: str, found: Measurements | None) -> Field:
    currencies = find_currencies(table.column(column))
    if found:
        return Field("number", found.format, units=found.units, other_units=found.other_units, currencies=currencies)
    written = number_format(table, column) or (table.decimal or UNKNOWN_FORMAT) + table.separator
    return Field("number", written, currencies=currencies)


def _date_field(table: Table, column: str, written: str) -> Field:
    cells = table.column(column)
    return Field("date", written, zone=shared_zone(cells) if cells.dtype == object else None)


def _tags_field(cells: np.ndarray, column: str) -> Field:
    separator = lists.find_separator(cells[~blank_or_null(cells)])
    rows, tags = _mentions(cells, separator, lambda text: True)
    if not (levels := fit_levels(tags, lists.MOST_TAGS)):
        raise InputError(f"{column!r} has no tag in any row. Leave the column out.")
    field = Field("tags", separator, levels)
    # Good and Turing's estimate: new rows bring a new tag as often as these rows have one that no other has.
    places = field.tag_places(tags)
    is_new = (places < 0) | ~pd.Series(places).duplicated(keep=False).to_numpy()
    return replace(field, closed=len(np.unique(rows[is_new])) < _RARELY_NEW * len(cells))


def _are_amounts(table: Table, column: str, found: Measurements) -> bool:
    """Whether cells that can be read as measurements are not rather times of day, or a few categories."""
    cells = table.column(column)
    if found.units == ["s"] and all(_DECADE.fullmatch(str(cell).strip()) for cell in cells[~blank_or_null(cells)]):
        return False
    if not set(found.units) <= {CLOCK, SHORT_CLOCK}:
        distinct = set(category_texts(cells)) - {None}
        return (are_durations(found.units) or len(distinct) >= _FEWEST_MEASUREMENTS) and not are_bands(distinct)
    longest = max(own[0].amounts[0] for own in map(terms, cells) if own and own[0].unit in found.units)
    if found.units == [SHORT_CLOCK]:
        # As hours and minutes it would pass midnight, or have a fraction, which only seconds have.
        return longest >= _DAY / 60 or any(own[0].amounts[0] % 1 for own in map(terms, cells) if own)
    return SHORT_CLOCK in found.units or not _LONGEST_ELAPSED <= longest < _DAY


def _mentions(cells: np.ndarray, separator: str, is_tag: Callable[[str], bool]) -> tuple[np.ndarray, np.ndarray]:
    """The row of each tag that the cells hold, and those tags."""
    rows, tags = [], []
    for row in np.flatnonzero(~blank_or_null(cells)):
        own = lists.cell_tags(cells[row], separator, is_tag)
        rows += [row] * len(own)
        tags += own
    mentioned = cell_array(tags)
    filled = ~blank(mentioned)
    return np.array(rows, int)[filled], mentioned[filled]
