"""How one column of a table is read: as a number, a date, a category or tags."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from fusewise.errors import InputError
from fusewise.table import lists
from fusewise.table.dates import shared_zone
from fusewise.table.measurements import Measurements, find_measurements, other_unit_codes, terms, to_amounts
from fusewise.table.table import Table, cell_array
from fusewise.table.units import CLOCK, SHORT_CLOCK, are_counts, are_durations
from fusewise.table.values import (
    UNKNOWN_FORMAT,
    blank,
    blank_or_null,
    cased_spelling,
    date_format,
    number_format,
    to_categories,
    to_days,
    to_numbers,
)

_MOST_ONE_HOT = 256  # of a column's categories that the vectors tell apart; all of them may be values that occur once
_MOST_LEVELS = 20_000  # that the learners of raw columns tell apart; a rarer category reads as unknown
_COMMON_ROWS, _COMMON_SHARE = 5, 0.1  # of a category's rows, for one of its spellings to be no slip
_RARELY_NEW = 0.01  # of the rows; if fewer are expected to bring a new tag, the set of tags is closed
_FEWEST_MEASUREMENTS = 6  # distinct cells; fewer, such as 4G and 5G, are categories
_LONGEST_ELAPSED = 5 * 3600  # seconds; a column of h:mm:ss that stays below it holds durations, not times of day
_DAY = 86_400  # seconds
_DECADE = re.compile(r"(1[89]|20)?\d0s")  # 90s, 1990s
_CASED = "\0"  # precedes a level whose letter case counts


@dataclass(frozen=True)
class Field:
    """How one column is read."""

    type: str  # category, number, date or tags
    format: str | None = None  # how the training rows wrote a number or a date, or what joined their tags
    levels: list[str] | None = None  # the categories or the tags, as digests, the commonest first
    has_gaps: bool = False  # in training; if so, a gap is a feature too
    most_one_hot: int = _MOST_ONE_HOT
    units: list[str] | None = None  # of a measurement: see `Measurements`
    other_units: list[str] | None = None
    zone: str | None = None  # of all the training rows' times: see `parse_date`
    closed: bool = False  # its training rows seldom brought a new tag, so an unknown one may be a known one respelt

    @cached_property
    def places(self) -> dict[str, int]:
        """Each level's place among the levels."""
        return {level: place for place, level in enumerate(self.levels or ())}

    @property
    def parts(self) -> list[tuple[str, int]]:
        """For each value that a cell gives, its type and its number of levels. A "flag" is 1 where a tag is present."""
        if self.type == "tags":
            return [("flag", 2)] * len(self.places)
        unit = [("category", 1 + len(self.other_units))] if self.other_units else []
        return [(self.type, len(self.places)), *unit]

    def describe(self) -> str:
        """Its type, with its number of levels or its unit."""
        if self.levels is not None:
            return f"{self.type} of {len(self.levels)}"
        if not self.units or are_counts(self.units):
            return self.type
        return "number (duration)" if are_durations(self.units) else f"number ({self.units[0]})"

    def read(self, table: Table, column: str) -> tuple[np.ndarray, str | None]:
        """The values (n, parts), and the format that reading them settled. A category is its place, or -1."""
        cells, written = table.column(column), str(self.format)
        if self.type == "tags":
            return self._flags(cells), None
        if self.type == "category":
            codes, texts = pd.factorize(_texts(cells))
            return np.array([*self._places_of(texts), np.nan])[codes, None], None
        if self.type == "date":
            values, shown = to_days(table, column, written, self.zone)
        elif self.units:
            values, shown = to_amounts(table, column, Measurements(written, self.units, self.other_units or []))
        else:
            values, shown = to_numbers(table, column, written)
        if not self.other_units:
            return values[:, None], shown
        unit_codes = np.where(np.isnan(values), np.nan, other_unit_codes(cells, self.other_units))
        return np.column_stack([values, unit_codes]), shown

    def _places_of(self, texts: np.ndarray) -> list[int]:
        """The place of each text's own spelling if that is a level, or else of its category, or else -1."""
        places = []
        for text, key in zip(texts, to_categories(texts)):
            as_spelt = self.places.get(_digest(_CASED + cased_spelling(text)))
            places.append(self.places.get(_digest(key or ""), -1) if as_spelt is None else as_spelt)
        return places

    def _flags(self, cells: np.ndarray) -> np.ndarray:
        """A blank cell is a row of gaps.

        A tag that is no level is passed over, unless the set is closed. It may then be any of the tags that the row
        lacks, so their flags are -1, as for an unknown category.
        """
        cells = cells if cells.ndim == 1 else cell_array(cells)
        flags = np.zeros((len(cells), len(self.places) + 1))  # the last is for unknown tags
        rows, tags = _mentions(cells, str(self.format), lambda text: self._places_of(cell_array([text]))[0] >= 0)
        places = self.tag_places(tags)
        if self.closed:
            flags[rows[places < 0]] = -1
        flags[rows, places] = 1
        flags[blank_or_null(cells)] = np.nan
        return flags[:, :-1]

    def tag_places(self, tags: np.ndarray) -> np.ndarray:
        """Each tag's place among the levels, or else -1."""
        codes, texts = pd.factorize(_texts(tags))
        return np.array([*self._places_of(texts), -1])[codes]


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
        if found := find_measurements(table, column):
            return _measurement_field(found)
        return Field("number", number_format(table, column) or (table.decimal or UNKNOWN_FORMAT) + table.separator)
    if declared is None and (field := measured_field(table, column)):
        return field
    return Field("category", levels=_levels(cells, _MOST_LEVELS))


def measured_field(table: Table, column: str) -> Field | None:
    """The column as a number, a measurement, a duration or a date, if it is one."""
    found = None if table.find(column) in table.categorical else find_measurements(table, column)
    if found and _are_amounts(table, column, found):
        return _measurement_field(found)
    if (written := number_format(table, column)) is not None:
        return Field("number", written)
    if (written := date_format(table, column)) is not None:
        return _date_field(table, column, written)
    return None


def _measurement_field(found: Measurements) -> Field:
    return Field("number", found.format, units=found.units, other_units=found.other_units)


def _date_field(table: Table, column: str, written: str) -> Field:
    cells = table.column(column)
    return Field("date", written, zone=shared_zone(cells) if cells.dtype == object else None)


def _tags_field(cells: np.ndarray, column: str) -> Field:
    separator = lists.find_separator(cells[~blank_or_null(cells)])
    rows, tags = _mentions(cells, separator, lambda text: True)
    if not (levels := _levels(tags, lists.MOST_TAGS)):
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
        return are_durations(found.units) or len(set(_texts(cells)) - {None}) >= _FEWEST_MEASUREMENTS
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


def _levels(cells: np.ndarray, most: int) -> list[str]:
    """The digests of the commonest categories.

    Where two spellings that differ only in case are both common, as AA and Aa may be, case counts. The commonest
    spelling then stands for any that training never saw.
    """
    text_counts = Counter(text for text in _texts(cells) if text is not None)
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for (text, count), key in zip(text_counts.items(), to_categories(list(text_counts))):
        spellings[key][cased_spelling(text)] += count

    counts = {}
    for key, own in spellings.items():
        first, *others = sorted(own, key=lambda spelling: (-own[spelling], spelling))
        case_counts = others and own[others[0]] >= max(_COMMON_ROWS, _COMMON_SHARE * own.total())
        counts[key] = own[first] if case_counts else own.total()
        if case_counts:
            counts |= {_CASED + spelling: own[spelling] for spelling in others}
    commonest = sorted(counts, key=lambda key: (-counts[key], key))[:most]
    return [_digest(key) for place, key in enumerate(commonest) if place < _MOST_ONE_HOT or counts[key] > 1]


def _texts(cells: np.ndarray) -> np.ndarray:
    return cell_array(None if gap else str(cell) for cell, gap in zip(cells, blank(cells)))


def _digest(category: str) -> str:
    """Levels are kept as digests, so that a saved model holds no text from the training rows."""
    return hashlib.sha256(category.encode(errors="replace")).hexdigest()[:16]
