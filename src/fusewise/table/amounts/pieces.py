"""Cells that join a few numbers, such as the blood pressure 149/84 or the size 67x82 cm."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from fusewise.errors import InputError
from fusewise.sampling import sample_rows
from fusewise.table.formats import marks_a_gap
from fusewise.table.numbers import clean_text
from fusewise.table.table import Table, cell_array
from fusewise.table.values import blank

_NUMBER = r"\d+(?:[.,]\d+)?"
_ZERO_PADDED = re.compile(r"(?<![\d.,])0\d")  # part of a date or a code
_DIGIT = re.compile(r"\d")
_UNIT = r'(?: ?(?:[a-z]{2,11}?|[m"]))'
_JOINT = re.compile(r" ?[/x×*] ?(?=\d)", re.IGNORECASE)
_JOINED = re.compile(rf"(?:{_NUMBER}{_UNIT}??{_JOINT.pattern}){{1,2}}{_NUMBER}(?P<unit>{_UNIT})?", re.IGNORECASE)
_SAMPLE_CELLS = 200
_LEAST_JOINED = 0.9  # share of the filled cells
_FEWEST_DISTINCT = 12  # cells; fewer, such as 4x4 and 4x2, are categories


def split_pieces(cell: Any) -> list[str]:
    """The numbers that a cell joins, or none. A unit at the end belongs to each that has no unit of its own.

    >>> split_pieces("149/84"), split_pieces("2 m x 30 x 5 cm"), split_pieces("2-1")
    (['149', '84'], ['2 m', '30 cm', '5 cm'], [])
    """
    joined = _JOINED.fullmatch(clean_text(cell)) if isinstance(cell, str) else None
    if joined is None:
        return []
    return [piece + (joined["unit"] or "") if piece[-1].isdigit() else piece for piece in _JOINT.split(joined[0])]


def count_pieces(table: Table, name: str) -> int:
    """How many numbers a column's cells join at most, or 0 if they are no such cells."""
    cells = table.column(name)
    if cells.ndim != 1 or cells.dtype != object or table.find(name) in table.categorical:
        return 0
    filled = cells[~blank(cells)]
    sample = [cell for cell in filled[sample_rows(len(filled), _SAMPLE_CELLS)] if not marks_a_gap(cell)]
    joined = [cell for cell in sample if split_pieces(cell) and not _ZERO_PADDED.search(cell)]
    if len(set(joined)) < _FEWEST_DISTINCT or len(joined) < _LEAST_JOINED * len(sample):
        return 0
    return max(len(split_pieces(cell)) for cell in set(map(str, filled)))


def in_pieces(table: Table, name: str, count: int) -> Table:
    """The column as a table with `count` rows for each of its own, which hold one piece each.

    A cell with no digit, such as "not taken", gives gaps. So do the last pieces that a cell lacks.
    """
    cells = table.column(name)
    pieces: list[str | None] = []
    for row, cell in enumerate(cells):
        own = split_pieces(cell)
        is_gap = not _DIGIT.search(str(cell)) or marks_a_gap(cell)
        if not is_gap and not 0 < len(own) <= count:
            raise InputError(
                f"{table.where(row)}: {str(cell)[:60]!r} in column {name!r} is not {count} numbers joined by / or x. "
                "Correct it or leave the cell blank."
            )
        pieces += own + [None] * (count - len(own))
    repeated = replace(table, columns={name: cells}).take(np.repeat(np.arange(len(cells)), count))
    return replace(repeated, columns={name: cell_array(pieces)})
