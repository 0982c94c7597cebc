"""A column's cells as numbers, dates or categories."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from fusewise.errors import InputError
from fusewise.table.spelling import MARKS, ORDERS, read_date, read_number
from fusewise.table.table import Table, cell_array, fold

UNSETTLED = "?"
_GAP = re.compile(
    r"|n[./]?a\.?|nan|nat|<na>|null|none|nil|missing|unknown|\\n|[-–—.?]{1,3}"
    r"|#(n/a|nv|(div/0|value|num|ref|null)!|name\?)"
)
_NOTHING = {"NA", "N/A", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N"}
_TRUTH = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_CODE = re.compile(r"^ *0\d+ *$", re.MULTILINE)
_NOT_PLAIN = re.compile(r"[^-+.0-9eE]")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}")
_DECIMAL = re.compile(r" ?-?\d+([.,])(\d\d?|\d{4,})")
_WHOLE = re.compile(r"-?(0|[1-9]\d{0,17})(\.0*)?|-?\d\.\d{1,30}[eE]\+[01]\d")
_USUAL_MARK = {";": ",", "\t": None}  # by separator; any other goes with a point

Reader = Callable[[Any], tuple[float, ...]]


class Reading(NamedTuple):
    """A column's values, and the spelling that reading them settled, for `Table.with_settled` on later rows."""

    values: np.ndarray
    spelling: str | None


def blank(cells: Any) -> np.ndarray:
    """Which cells are null, empty or only white space."""
    if not isinstance(cells, np.ndarray):
        cells = cell_array(cells)
    nulls = pd.isna(cells)
    if cells.dtype.kind in "OUT":
        nulls |= np.fromiter((isinstance(c, str) and not c.strip() for c in cells), bool, len(cells))
    return nulls


def unfilled(cells: np.ndarray) -> np.ndarray:
    """Which cells of text or media are blank, or hold what R, a database or a spreadsheet writes for nothing."""
    return blank(cells) | np.fromiter((isinstance(c, str) and c in _NOTHING for c in cells), bool, len(cells))


def number_spelling(table: Table, name: str) -> str | None:
    """How a column writes numbers (its decimal mark, then its file's separator), or None if it does not."""
    cells = table.column(name)
    if table.find(name) in table.categorical or cells.dtype.kind not in "iufO":
        return None
    if cells.dtype.kind != "O":
        return "."
    padded = _CODE.search("\n".join(c for c in cells if isinstance(c, str) and c[:1] in "0 " and len(c) < 40))
    if padded and 2 * sum(
        isinstance(c, str) and bool(_DECIMAL.fullmatch(c) or _THOUSANDS.fullmatch(c)) for c in cells
    ) < len(cells):
        return None
    if plain := _plain_numbers(cells):
        mark = plain[1]
    elif (readings := _if_readable(cells, read_number)) is not None:
        mark = _shown(readings, MARKS)
    else:
        return None
    return (mark or table.decimal or UNSETTLED) + table.separator


def to_numbers(table: Table, name: str, spelling: str) -> Reading:
    """A column as float64, with NaN for gaps. `spelling` is what `number_spelling` gave at fit."""
    cells = table.column(name)
    if cells.dtype.kind in "biuf":
        return Reading(cells.astype(float, copy=False), None)
    if table.settled.get(name) != "," and (plain := _plain_numbers(cells)):
        return Reading(*plain)
    mark, separator = spelling[0], spelling[1:]
    usual = _USUAL_MARK.get(table.separator, ".")
    if mark == UNSETTLED:
        likely = "." if usual == "." else None
    else:
        likely = mark if separator == table.separator or usual in (mark, None) else None
    mend = "Write the column without thousands separators, or add a zero to its decimals (1.2340)."
    return _read(table, name, read_number, MARKS, table.decimal or likely, "number", mend)


def decimal_mark(cells: Iterable[Any]) -> str | None:
    """The decimal mark that a sample of a file's cells shows, if it shows just one."""
    marks = {found[1] for cell in cells if isinstance(cell, str) and (found := _DECIMAL.fullmatch(cell))}
    return marks.pop() if len(marks) == 1 else None


def date_spelling(table: Table, name: str) -> str | None:
    """The order in which a column writes day, month and year, or None if it does not hold dates."""
    cells = table.column(name)
    if cells.dtype.kind == "M":
        return UNSETTLED
    readings = _if_readable(cells, read_date) if cells.dtype.kind == "O" else None
    if readings is None or number_spelling(table, name):
        return None
    return _shown(readings, ORDERS) or UNSETTLED


def to_days(table: Table, name: str, spelling: str) -> Reading:
    """A column as days since 1970 (UTC), with NaN for gaps. `spelling` is what `date_spelling` gave."""
    cells = table.column(name)
    if cells.dtype.kind == "M":
        return Reading((cells - np.datetime64(0, "s")) / np.timedelta64(1, "D"), None)
    return _read(table, name, read_date, ORDERS, spelling, "date", "Write dates as 2024-01-31.")


def to_categories(cells: Any) -> np.ndarray:
    """Keys that are equal where cells name the same category, and None where they are blank."""
    texts = [None if gap else str(cell) for cell, gap in zip(cells, blank(cells))]
    keys = {text: _key(text) for text in set(texts) if text is not None}
    return np.array([None if text is None else keys[text] for text in texts], dtype=object)


def whole_number(text: str) -> int | None:
    """The integer that a text writes plainly, as 7, 7.0 or 7.000e+00, but not as 007."""
    if _WHOLE.fullmatch(text) and (number := Decimal(text)) == int(number):
        return int(number)
    return None


def _key(text: str) -> str:
    key = fold(text)
    return _TRUTH.get(key, key) if (number := whole_number(key)) is None else str(number)


def _plain_numbers(cells: np.ndarray) -> tuple[np.ndarray, str | None] | None:
    """The fast path, for cells that Python reads as numbers in only one way, with the mark they show."""
    kind = infer_dtype(cells)
    if kind in ("integer", "floating", "mixed-integer-float", "decimal"):
        return np.where(pd.isna(cells), np.nan, cells).astype(float), None
    if kind == "string":
        with suppress(TypeError, ValueError):
            values = cells.astype(float)
            texts = [cell for cell in cells if cell is not None]
            if not _NOT_PLAIN.search(joined := "".join(texts)):
                if "." not in joined:
                    return values, None
                if any("." in text and not _THOUSANDS.fullmatch(text) for text in texts):
                    return values, "."
    return None


def _readings(cells: np.ndarray, reader: Reader) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's index among the distinct cells, their readings, and which of them are gaps."""
    keys = cell_array(cell if isinstance(cell, str) else repr(cell) for cell in cells)
    codes, _ = pd.factorize(keys)
    distinct = cells[np.unique(codes, return_index=True)[1]]
    marked = [isinstance(cell, str) and bool(_GAP.fullmatch(cell.strip().lower())) for cell in distinct]
    gaps = pd.isna(distinct) | np.array(marked, dtype=bool)
    readings = [reader(None if gap else cell) for cell, gap in zip(distinct, gaps)]
    return codes, np.array(readings).reshape(len(distinct), len(reader(None))), gaps


def _if_readable(cells: np.ndarray, reader: Reader) -> np.ndarray | None:
    """The readings of the distinct cells, if nearly all filled cells have one."""
    filled = cells[~pd.isna(cells)]
    sample = filled[:: max(1, len(filled) // 200)]
    if not any(isinstance(cell, str) or not np.isnan(reader(cell)).all() for cell in sample):
        return None  # media and vectors
    for part, tolerated in ((sample, 0.5), (filled, 0.1)):  # the sample turns most text away quickly
        codes, readings, gaps = _readings(part, reader)
        read = ~np.isnan(readings).all(axis=1)
        if (~read & ~gaps)[codes].sum() > max(1, tolerated * len(part)):
            return None
    # Among a few distinct values, one such as "4+" shows that they are all categories.
    return readings if read.any() and read.sum() >= 0.8 * (~gaps).sum() else None


def _possible(readings: np.ndarray) -> np.ndarray:
    """Which spellings read every cell that any spelling reads."""
    valid = ~np.isnan(readings)
    return valid[valid.any(axis=1)].all(axis=0)


def _shown(readings: np.ndarray, spellings: Sequence[str]) -> str | None:
    possible = _possible(readings)
    return spellings[int(possible.argmax())] if possible.sum() == 1 else None


def _read(
    table: Table,
    name: str,
    reader: Reader,
    spellings: Sequence[str],
    likely: str | None,
    what: str,
    mend: str,
) -> Reading:
    """Read a column. An ambiguous cell follows its column, else its file's earlier rows, else `likely`."""
    cells = table.column(name)
    if cells.ndim > 1:
        raise InputError(f"{table.source}: {name!r} holds vectors, where one {what} per row is expected.")
    codes, readings, gaps = _readings(cells, reader)

    def refuse(wrong: np.ndarray, problem: str) -> InputError:
        row = int(wrong[codes].argmax())
        return InputError(f"{table.where(row)}: {str(cells[row])[:60]!r} in column {name!r} {problem}")

    if (junk := np.isnan(readings).all(axis=1) & ~gaps).any():
        raise refuse(junk, f"is not a {what}. Correct it or leave the cell blank.")
    possible, earlier = _possible(readings), table.settled.get(name)
    allowed = [spelling for spelling, fits in zip(spellings, possible) if fits]
    if earlier in spellings and allowed and earlier not in allowed:
        raise refuse(
            np.isnan(readings[:, spellings.index(earlier)]) & ~gaps,
            f"is not written as the earlier {what}s were read. {mend}",
        )
    if not earlier and likely in spellings and len(allowed) == 1:
        usual, shown = (readings[:, spellings.index(spelling)] for spelling in (likely, allowed[0]))
        if (odd := np.isnan(usual) & ~gaps).sum() == 1 and (np.abs(usual - shown) > 0).any():  # perhaps a slip
            raise refuse(odd, f"is written unlike the {what}s at fit, and would change how other rows read. {mend}")
    if allowed:
        readings = readings[:, possible]
    lowest = np.fmin.reduce(readings, axis=1)
    ambiguous = lowest < np.fmax.reduce(readings, axis=1)
    if not ambiguous.any():
        return Reading(lowest[codes], allowed[0] if len(allowed) == 1 else None)
    chosen = earlier or likely
    if chosen not in allowed:
        raise refuse(ambiguous, f"can be read as more than one {what}. {mend}")
    return Reading(readings[codes, allowed.index(chosen)], chosen)
