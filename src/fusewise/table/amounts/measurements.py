"""Cells that hold a number with a unit, such as 41.07kg or 5'11", and durations however they are written."""

import re
from collections import Counter
from datetime import time, timedelta
from functools import partial
from math import isnan, nan
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fusewise.errors import InputError
from fusewise.table.amounts.units import (
    BARE,
    BOUND,
    CLOCK,
    SHORT_CLOCK,
    TIMEDELTA,
    Conversion,
    are_counts,
    are_durations,
    conversion,
    convertible,
    is_known,
    unit_name,
)
from fusewise.table.currencies import without_currency
from fusewise.table.formats import CellType, Reading, parse_if_mostly_valid, read_column
from fusewise.table.numbers import DECIMAL_MARKS, clean_text, parse_number
from fusewise.table.table import Table
from fusewise.table.values import NUMBER_ADVICE, UNKNOWN_FORMAT, expected_mark

_LONGEST_CELL = 80  # characters
_SAMPLE_CELLS = 200  # so many turn most other columns away quickly
_LEAST_WITH_UNIT = 0.5  # share of the cells; among mostly bare numbers, a unit may mark the exceptions
_MOST_OTHER_UNITS = 2  # that do not convert to a column's commonest; with more, its cells are words or codes

_AMOUNT = r"[-+]? ?(?:\d+(?:[.,]\d+|[ ']\d{3})*|[.,]\d+)(?:[eE][-+]?\d{1,3})?"
_WORD = r"(?:/?[^\W\d_]|°)(?:[^\W\d_]|[./]|(?<=/)\d+){0,15}"  # kg, °C, km/h, l/100km, /mo
_UNIT = rf"""(?:[ckm]?m|ft|yd)[23]|''|['"]|° ?[CF]|{_WORD}(?: (?!and\b){_WORD})?"""
_TERM = re.compile(rf"(?P<amount>{_AMOUNT}) ?(?P<unit>{_UNIT})(?:,? and |,? ?)")
_CLOCK = re.compile(
    r"(?:(?P<days>[-+]?\d+)(?: ?d(?:ays?)?,? |[.:](?=\d\d:\d\d:)))?"  # as Python, pandas, databases and .NET write days
    r"(?P<sign>[-+])?(?:(?P<hours>\d+):(?=\d\d:))?(?P<minutes>\d+):(?P<seconds>[0-5]\d(?:[.,]\d+)?)",
    re.IGNORECASE,
)
_ISO_PARTS = {"y": "Y", "mo": "M", "w": "W", "d": "D"}, {"h": "H", "min": "M", "s": "S"}
_ISO_DATE, _ISO_TIME = (
    "".join(rf"(?:(?P<{unit}>-?\d+(?:\.\d+)?){letter})?" for unit, letter in part.items()) for part in _ISO_PARTS
)
_ISO = re.compile(rf"(?P<sign>-)?P{_ISO_DATE}(?:T{_ISO_TIME})?")
_IMPLIED_UNIT = {"h": "min", "hr": "min", "min": "s", "ft": "in", "'": "in"}  # of the last number in 1h30 or 5'11
_MAY_HAVE_UNIT = re.compile(r"""\d ?(?:[^\W\d_]|[:°'"’′″℃℉+]|[^\w\s]?\s?/ ?[^\W\d_]|[^\w\s] per )|^[<>≤≥~≈]""")
_BOUND = re.compile(r"^[<>≤≥~≈]=? ?|(?<=[\dkKmM]) ?\+(?= |/|$)")
_PER = re.compile(r" ?/ ?| per ", re.IGNORECASE)
_PLAIN_QUOTES = str.maketrans("′″”", '\'""')


class Term(NamedTuple):
    """One amount with its unit. A cell such as "1h 30m" is the sum of several."""

    amounts: tuple[float, ...]  # under each decimal mark
    unit: str


class Measurements(NamedTuple):
    """How a column of measurements was written at fit."""

    format: str  # as `number_format` gives it
    units: list[str]  # the commonest, in which all values are given, and then those that convert to it
    other_units: list[str]  # those that do not; their amounts stay as they are written


def find_measurements(table: Table, name: str) -> Measurements | None:
    """The format and the units of a column, or None if it holds no measurements or durations."""
    cells = table.column(name)
    if table.find(name) in table.durations:
        return Measurements(".", [TIMEDELTA], [])
    if cells.ndim != 1 or cells.dtype != object:
        return None
    cells = cells[~pd.isna(cells)]
    sample = cells[:: max(1, len(cells) // _SAMPLE_CELLS)]
    if not any(map(_may_have_unit, sample)) or not _units(sample):
        return None
    if (found := _units(cells)) is None:
        return None
    units, other_units = found
    # A bare number counts as valid here, so that reading it can say that its unit is missing.
    parsed = parse_if_mostly_valid(cells, _cell_type(units, [*other_units, BARE]))
    if parsed is None:
        return None
    mark = parsed.only_format() or table.decimal or UNKNOWN_FORMAT
    return Measurements(mark + table.separator, units, other_units)


def to_amounts(table: Table, name: str, fitted: Measurements) -> Reading:
    """A column in the first of the fitted units, with NaN for gaps."""
    cells, cell_type = table.column(name), _cell_type(fitted.units, fitted.other_units)
    are_seconds = table.find(name) in table.durations
    if cells.ndim == 1 and cells.dtype.kind in "iuf":
        if change := conversion("s" if are_seconds else BARE, tuple(fitted.units)):
            return Reading(cells * change.factor, None)
        if are_seconds:
            raise InputError(f"{table.source}: {name!r} holds durations, where a {cell_type.name} is expected.")
    if fitted.units == [TIMEDELTA]:
        _refuse_bare_numbers(table, name)
    return read_column(table, name, cell_type, table.decimal or expected_mark(fitted.format, table.separator))


def _refuse_bare_numbers(table: Table, name: str) -> None:
    for row, cell in enumerate(table.column(name)):
        if [term.unit for term in terms(cell) if any(term.amounts)] == [BARE]:
            raise InputError(
                f"{table.where(row)}: {name!r} held durations at fit, and {cell} has no unit: it could be seconds, or "
                'the milliseconds that pandas writes to JSON. Write it as "90s", or use to_json(date_format="iso").'
            )


def other_unit_codes(cells: np.ndarray, other_units: list[str]) -> np.ndarray:
    """For each cell, its unit's place among `other_units`, counted from 1, or 0 for any other cell."""
    places = {unit: place for place, unit in enumerate(other_units, start=1)}
    return np.array([places.get(own[0].unit, 0) if (own := terms(cell)) else 0 for cell in cells], float)


def are_bands(cells: set[str]) -> bool:
    """Whether distinct cells name ranges that their numbers alone do not tell apart, as <30 days and >30 days do."""
    bounds = sum(bool(_BOUND.search(cell)) for cell in cells)
    amounts = {_BOUND.sub("", cell) for cell in cells}
    return bounds >= len(cells) / 2 and len(amounts) < len(cells)


def terms(cell: Any) -> list[Term]:
    """The amounts that a cell adds up, or none if it is no measurement.

    >>> [(term.amounts[0], term.unit) for term in terms("2 hours and 5 mins")]
    [(2.0, 'hour'), (5.0, 'min')]
    """
    if isinstance(cell, timedelta | np.timedelta64):
        return [_exact(pd.Timedelta(cell) / pd.Timedelta(seconds=1), TIMEDELTA)]
    if not all(map(isnan, bare := parse_number(cell))):
        return [Term(bare, BARE)]
    if not isinstance(cell, str | time) or len(str(cell)) > _LONGEST_CELL:
        return []
    text = " ".join(clean_text(str(cell)).translate(_PLAIN_QUOTES).split())
    if clock := _CLOCK.fullmatch(text):
        return [_clock_term(clock)]
    if iso := _ISO.fullmatch(text):
        sign = -1 if iso["sign"] else 1
        parts = {unit: amount for unit, amount in iso.groupdict().items() if amount and unit != "sign"}
        return [_exact(sign * float(amount), unit) for unit, amount in parts.items()]
    if bound := _BOUND.search(text):
        exact = terms(text[: bound.start()] + text[bound.end() :])
        return [Term(amounts, unit or BOUND) for amounts, unit in exact]
    return _written_terms(_PER.sub("/", without_currency(text).strip()))


def _exact(amount: float, unit: str) -> Term:
    return Term((amount,) * len(DECIMAL_MARKS), unit)


def _clock_term(clock: re.Match[str]) -> Term:
    """The sign of the days is their own: Python writes minus one hour as "-1 day, 23:00:00"."""
    days, hours, minutes = (int(clock[part] or 0) for part in ("days", "hours", "minutes"))
    seconds = float(clock["seconds"].replace(",", "."))
    within_day = 3600 * hours + 60 * minutes + seconds
    if clock["days"] and not clock["hours"]:  # after days, 02:30 can only be hours and minutes
        within_day *= 60
    total = 86_400 * days + (-within_day if clock["sign"] == "-" else within_day)
    return _exact(total, CLOCK if clock["hours"] or clock["days"] else SHORT_CLOCK)


def _written_terms(text: str) -> list[Term]:
    found: list[Term] = []
    negative, rest = text.startswith("-"), text.removeprefix("-")
    while rest:
        if term := _TERM.match(rest):
            amount, unit, rest = term["amount"], unit_name(term["unit"]), rest[term.end() :]
        elif found and rest.isdecimal() and found[-1].unit in _IMPLIED_UNIT:
            amount, unit, rest = rest, _IMPLIED_UNIT[found[-1].unit], ""
        else:
            return []
        if len(amount) > 2 and amount.startswith("0") and amount.isdecimal():  # a code, such as 007AB
            return []
        found.append(Term(parse_number(f"-{amount}" if negative else amount), unit))
    if len(found) > 1:
        found = [Term(amounts, "m" if unit == "M" else unit) for amounts, unit in found]
        units = [term.unit for term in found]
        if convertible(units) != list(dict.fromkeys(units)) or len(set(units)) < len(units):
            return []
    return found


def _may_have_unit(cell: Any) -> bool:
    if isinstance(cell, str):
        return len(cell) <= _LONGEST_CELL and bool(_MAY_HAVE_UNIT.search(cell))
    return isinstance(cell, timedelta | np.timedelta64 | time)


def _units(cells: np.ndarray) -> tuple[list[str], list[str]] | None:
    """The units that convert to the commonest and those that do not, or None if the cells are no measurements."""
    counts: Counter[str] = Counter()
    with_unit = bare = 0
    for cell in cells:
        own = [term.unit for term in terms(cell)]
        bare += own == [BARE]
        if own and own != [BARE]:
            with_unit += 1
            counts.update(own)
    if not counts:
        return None
    commonest = sorted(counts, key=lambda unit: (-counts[unit], unit))
    units = convertible(commonest)
    other_units = [unit for unit in commonest if unit not in units]
    if with_unit < _LEAST_WITH_UNIT * (with_unit + bare) and (other_units or not are_counts(units)):
        return None
    # Letters after a number also make seats (12A) and codes.
    lone_letters = [unit for unit in commonest if len(unit) == 1 and unit.isascii()]
    if lone_letters and not all(is_known(unit) and unit in units for unit in lone_letters):
        return None
    return (units, other_units) if len(other_units) <= _MOST_OTHER_UNITS else None


def _cell_type(units: list[str], other_units: list[str]) -> CellType:
    example = "duration in a form such as" if are_durations(units) else "measurement with a unit such as"
    shown = CLOCK if units[0] == TIMEDELTA else units[0]
    parse = partial(_amounts, units=tuple(units), other_units=other_units)
    return CellType(f"{example} {shown!r}", DECIMAL_MARKS, parse, NUMBER_ADVICE)


def _amounts(cell: Any, units: tuple[str, ...], other_units: list[str]) -> tuple[float, ...]:
    """A cell's value in the first of the units under each decimal mark, or NaN where it has none."""
    own = terms(cell)
    totals = [0.0 if own else nan] * len(DECIMAL_MARKS)
    for amounts, unit in own:
        as_written = unit in other_units or (unit == BARE and not any(amounts))  # nothing is nothing in any unit
        change = Conversion(1.0) if as_written else conversion(unit, units) or Conversion(nan)
        totals = [total + amount * change.factor + change.offset for total, amount in zip(totals, amounts)]
    return tuple(totals)
