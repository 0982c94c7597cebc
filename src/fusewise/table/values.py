"""A column's cells as numbers, dates or categories.

At fit, `number_format` and `date_format` tell whether a column holds numbers or dates, and in which format.
The model saves that format, and gives it to `to_numbers` or `to_days` whenever it reads the column.
"""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from decimal import Decimal
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from fusewise.table.currencies import are_lettered_codes
from fusewise.table.dates import DATE_ORDERS, parse_date
from fusewise.table.formats import CellType, Reading, parse_if_mostly_valid, read_column
from fusewise.table.numbers import DECIMAL_MARKS, parse_number
from fusewise.table.table import Table, cell_array, normalise_text

UNKNOWN_FORMAT = "?"  # the cells do not show their decimal mark, or their order of day and month

NUMBER_ADVICE = "Write the column without thousands separators, or add a zero to its decimals (1.2340)."
_NUMBERS = CellType("number", DECIMAL_MARKS, parse_number, NUMBER_ADVICE)
_DATES = CellType("date", DATE_ORDERS, parse_date, advice="Write dates as 2024-01-31.")

_NULL_WORDS = {"NA", "N/A", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N"}
_BOOLEANS = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_ZERO_PADDED = re.compile(r"^ *0\d+ *$", re.MULTILINE)
_LONGEST_CODE = 39  # characters in a zero-padded code
_NOT_IN_FLOAT = re.compile(r"[^-+.0-9eE]")
_DECIMAL_OR_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}")  # 1.234
_CLEAR_DECIMAL = re.compile(r" ?-?\d+(?P<mark>[.,])(\d\d?|\d{4,})")  # any number of decimals but three
_WHOLE_NUMBER = re.compile(r"-?(0|[1-9]\d{0,17})(\.0*)?|-?\d\.\d{1,30}[eE]\+[01]\d")
_USUAL_MARK = {";": ",", "\t": None}  # by a file's separator; any other goes with a point


def blank(cells: Any) -> np.ndarray:
    """Which cells are null, empty or only white space."""
    if not isinstance(cells, np.ndarray):
        cells = cell_array(cells)
    if cells.dtype.kind not in "OUT":
        return pd.isna(cells)
    empty = (isinstance(cell, str) and not cell.strip() for cell in cells)
    return pd.isna(cells) | np.fromiter(empty, dtype=bool)


def blank_or_null(cells: np.ndarray) -> np.ndarray:
    """Which cells of text or media are blank, or hold what R, a database or a spreadsheet writes for a null."""
    null_words = (isinstance(cell, str) and cell in _NULL_WORDS for cell in cells)
    return blank(cells) | np.fromiter(null_words, dtype=bool)


def number_format(table: Table, name: str) -> str | None:
    """A column's decimal mark followed by its file's separator, such as ",;", or None if it holds no numbers."""
    cells = table.column(name)
    if table.find(name) in table.categorical or cells.dtype.kind not in "iufO":
        return None
    if cells.dtype.kind != "O":
        return "."
    if _are_codes(cells) or are_lettered_codes(cells):
        return None
    if simple := _simple_numbers(cells):
        mark = simple.format
    elif parsed := parse_if_mostly_valid(cells, _NUMBERS):
        mark = parsed.only_format()
    else:
        return None
    return (mark or table.decimal or UNKNOWN_FORMAT) + table.separator


def to_numbers(table: Table, name: str, fitted_format: str) -> Reading:
    """A column as float64, with NaN for gaps. `fitted_format` is what `number_format` gave at fit."""
    cells = table.column(name)
    if cells.dtype.kind in "biuf":
        return Reading(cells.astype(float, copy=False), None)
    if table.settled.get(name) != "," and (simple := _simple_numbers(cells)):
        return simple
    expected = table.decimal or expected_mark(fitted_format, table.separator)
    return read_column(table, name, _NUMBERS, expected)


def decimal_mark(cells: Iterable[Any]) -> str | None:
    """The decimal mark that a sample of a file's cells shows, if it shows just one."""
    matches = (_CLEAR_DECIMAL.fullmatch(cell) for cell in cells if isinstance(cell, str))
    marks = {match["mark"] for match in matches if match}
    return marks.pop() if len(marks) == 1 else None


def date_format(table: Table, name: str) -> str | None:
    """A column's order of day, month and year, such as "dmy", or None if it holds no dates."""
    cells = table.column(name)
    if cells.dtype.kind == "M":
        return UNKNOWN_FORMAT
    parsed = parse_if_mostly_valid(cells, _DATES) if cells.dtype.kind == "O" else None
    if parsed is None or number_format(table, name):
        return None
    return parsed.only_format() or UNKNOWN_FORMAT


def to_days(table: Table, name: str, fitted_format: str, zone: str | None = None) -> Reading:
    """A column as days since 1970, with NaN for gaps. `date_format` and `shared_zone` gave the rest at fit."""
    cells = table.column(name)
    if cells.dtype.kind == "M":
        since_1970 = cells - np.datetime64(0, "s")
        return Reading(since_1970 / np.timedelta64(1, "D"), None)
    return read_column(table, name, replace(_DATES, parse=partial(parse_date, zone=zone)), fitted_format)


def to_categories(cells: Any) -> np.ndarray:
    """Keys that are equal where cells name the same category, and None where they are blank."""
    texts = [None if gap else str(cell) for cell, gap in zip(cells, blank(cells))]
    keys = {text: _category_key(text) for text in set(texts) if text is not None}
    return np.array([None if text is None else keys[text] for text in texts], dtype=object)


def cased_spelling(text: str) -> str:
    """A category's key with the text's own letter case. Numbers and the words for true and false have no case."""
    spelling = " ".join(unicodedata.normalize("NFKC", text).split())
    key = _category_key(text)
    return spelling if spelling.casefold() == key else key


def whole_number(text: str) -> int | None:
    """The integer that a text writes plainly, as 7, 7.0 or 7.000e+00 but not as 007, or else None."""
    if not _WHOLE_NUMBER.fullmatch(text):
        return None
    number = Decimal(text)
    return int(number) if number == int(number) else None


def _category_key(text: str) -> str:
    key = normalise_text(text)
    number = whole_number(key)
    return _BOOLEANS.get(key, key) if number is None else str(number)


def _are_codes(cells: np.ndarray) -> bool:
    """Whether some cell has a leading zero, as 007 has, and most cells have no decimals."""
    texts = [cell for cell in cells if isinstance(cell, str)]
    candidates = (text for text in texts if text[:1] in "0 " and len(text) <= _LONGEST_CODE)
    if not _ZERO_PADDED.search("\n".join(candidates)):
        return False
    decimals = [text for text in texts if _CLEAR_DECIMAL.fullmatch(text) or _DECIMAL_OR_THOUSANDS.fullmatch(text)]
    return len(decimals) < len(cells) / 2


def _simple_numbers(cells: np.ndarray) -> Reading | None:
    """The fast path, for cells that `float` reads and that have no other reading. None for any other column."""
    kind = infer_dtype(cells)
    if kind in ("integer", "floating", "mixed-integer-float", "decimal"):
        return Reading(np.where(pd.isna(cells), np.nan, cells).astype(float), None)
    if kind != "string":
        return None
    try:
        values = cells.astype(float)
        texts = [cell for cell in cells if cell is not None]
        characters = "".join(texts)
    except (TypeError, ValueError):
        return None
    if _NOT_IN_FLOAT.search(characters):  # `float` also takes the likes of 1_0
        return None
    if "." not in characters:
        return Reading(values, None)
    shows_point = any("." in text and not _DECIMAL_OR_THOUSANDS.fullmatch(text) for text in texts)
    return Reading(values, ".") if shows_point else None


def expected_mark(fitted_format: str, separator: str) -> str | None:
    """The decimal mark to assume in a file with this separator, or None if neither is safe to assume."""
    fitted_mark, fitted_separator = fitted_format[0], fitted_format[1:]
    usual_mark = _USUAL_MARK.get(separator, ".")
    if fitted_mark == UNKNOWN_FORMAT:
        return "." if usual_mark == "." else None
    suggests_other_mark = separator != fitted_separator and usual_mark not in (fitted_mark, None)
    return None if suggests_other_mark else fitted_mark
