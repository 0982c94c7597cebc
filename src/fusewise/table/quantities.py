"""A target that is a number: reading it, and telling it from codes that stand for classes."""

import numpy as np

from fusewise.errors import InputError
from fusewise.table.currencies import are_lettered_codes
from fusewise.table.numbers import parse_number
from fusewise.table.table import Table
from fusewise.table.values import UNKNOWN_FORMAT, number_format, to_numbers

FEW_VALUES = 20  # up to this many distinct whole numbers are always classes
_FILLED_FROM_START, _FILLED = 0.5, 0.9  # the share of its range that a numbering fills: from 0 or 1, or from elsewhere
_LONE_ROWS = 0.2  # the share of a quantity's rows whose value no other row has
_LONE_VALUES = 0.1  # or, if its values are round, the share of those that only one row has
_ROUND_TO, _ROUND_ROWS = 5, 0.6  # people round prices and salaries, so most are multiples of this
_NOT_QUANTITIES = {"M": "dates", "c": "complex numbers"}  # by the kind of their dtype
_LARGEST = 1e100  # past this, the sums of cubes that measure a skew could overflow


def column_numbers(table: Table, name: str, advice: str = "Correct it or leave the cell blank.") -> np.ndarray:
    """A target column as float64, with NaN for blanks. A word or an infinite value is refused, with its row."""
    cells = table.column(name)
    if other := "vectors" if cells.ndim > 1 else _NOT_QUANTITIES.get(cells.dtype.kind):
        raise InputError(f"{name!r} holds {other}. A quantity is one real number for each row.")
    values = to_numbers(table, name, number_format(table, name) or UNKNOWN_FORMAT + table.separator).values
    if (too_large := np.abs(values) > _LARGEST).any():
        row = int(too_large.argmax())
        problem = "infinity" if np.isinf(values[row]) else f"{values[row]:g}, which is too large"
        raise InputError(f"{table.where(row)}: {name!r} holds {problem}. {advice}")
    return values


def read_quantity(table: Table, name: str) -> np.ndarray:
    """As `column_numbers`, but it also refuses a column from which nothing can be learned."""
    values = column_numbers(table, name)
    filled = np.flatnonzero(~np.isnan(values))
    if len(filled) == 0:
        raise InputError(f"No row has a value of {name!r}: every one is blank or NaN. Check the target column.")
    if np.ptp(values[filled]) == 0:
        first, last = table.where(filled[0]), table.where(filled[-1])
        rows = f"only 1 sample, {first}" if len(filled) == 1 else f"every row from {first} to {last}"
        raise InputError(f"{name!r} is constant: it is {values[filled[0]]:g} in {rows}. There is nothing to predict.")
    return values


def rough_numbers(texts: np.ndarray) -> np.ndarray:
    """Each text's value under the first decimal mark that reads it, or NaN. It is enough to tell what they are."""
    if are_lettered_codes(texts):
        return np.full(len(texts), np.nan)
    readings = np.array([parse_number(text) for text in texts]).reshape(len(texts), -1)
    return np.where(np.isnan(readings[:, 0]), readings[:, 1], readings[:, 0])


def is_numbering(values: np.ndarray) -> bool:
    """Whether distinct whole numbers, sorted, run with few gaps, as the codes of classes do."""
    filled = len(values) / (float(values[-1]) - float(values[0]) + 1)
    return filled >= (_FILLED_FROM_START if values[0] in (-1, 0, 1) else _FILLED)


def is_plainly_a_quantity(values: np.ndarray, counts: np.ndarray) -> bool:
    """Whether distinct whole numbers, sorted and with their rows' counts, are many, scattered and seldom repeated."""
    if len(values) <= FEW_VALUES or is_numbering(values):
        return False
    mostly_round = np.average(values % _ROUND_TO == 0, weights=counts) >= _ROUND_ROWS
    lone = counts == 1
    return bool(lone.sum() >= _LONE_ROWS * counts.sum() or (mostly_round and lone.mean() >= _LONE_VALUES))


def are_amounts(texts: np.ndarray) -> bool:
    """Whether most texts are numbers with a currency, a per cent sign or groups of digits, which no code has."""
    decorated = np.array([bool(text.strip(" +-.0123456789")) for text in texts])
    return bool(decorated.mean() > 0.5 and np.mean(decorated & ~np.isnan(rough_numbers(texts))) > 0.5)
