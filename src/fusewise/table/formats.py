"""Choosing the format of a column whose cells, such as 1.234 or 01/02/2024, can be read in several ways.

Each distinct cell is parsed under every format. A format is possible if it reads all cells that any format reads.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fusewise.errors import InputError
from fusewise.sampling import sample_rows
from fusewise.table.table import Table, cell_array

_GAP = re.compile(
    r"|n[./]?a\.?|nan|nat|<na>|null|none|nil|missing|unknown|\\n|[-–—.?]{1,3}"
    r"|#(n/a|nv|(div/0|value|num|ref|null)!|name\?)"  # a spreadsheet's errors
)
_SAMPLE_CELLS = 200  # a sample of about this many turns most columns of text away quickly
_MOST_INVALID_IN_SAMPLE = 0.5  # share of the sample's cells
_MOST_INVALID = 0.1  # share of the filled cells in a column of numbers or dates
_LEAST_VALID_DISTINCT = 0.8  # share of distinct values: among a few, one such as "4+" shows that all are categories


class Reading(NamedTuple):
    """A column's values, and the format that reading them fixed, if any, for `Table.with_settled` on later rows."""

    values: np.ndarray
    format: str | None


@dataclass(frozen=True)
class CellType:
    """Numbers or dates: their formats, and how to parse a cell."""

    name: str  # for messages
    formats: tuple[str, ...]
    parse: Callable[[Any], tuple[float, ...]]  # a cell's value under each format, or NaN
    advice: str  # how to write a cell that has only one reading


class ParsedColumn:
    """A column's distinct cells, parsed under every format of a type."""

    def __init__(self, cells: np.ndarray, cell_type: CellType) -> None:
        keys = cell_array(cell if isinstance(cell, str) else repr(cell) for cell in cells)
        self.codes, _ = pd.factorize(keys)  # each row's index among the distinct cells
        _, first_rows = np.unique(self.codes, return_index=True)
        distinct = cells[first_rows]

        self.gaps = pd.isna(distinct) | np.fromiter(map(marks_a_gap, distinct), dtype=bool)
        parsed = [cell_type.parse(None if gap else cell) for cell, gap in zip(distinct, self.gaps)]
        values = np.array(parsed).reshape(len(distinct), len(cell_type.formats))
        self.values = dict(zip(cell_type.formats, values.T))  # by format, a value for each distinct cell
        self.valid = ~np.isnan(values).all(axis=1)
        self.invalid = ~self.valid & ~self.gaps

    def unreadable_as(self, format: str) -> np.ndarray:
        """Which distinct cells are no gaps, yet have no value under a format."""
        return np.isnan(self.values[format]) & ~self.gaps

    def possible_formats(self) -> list[str]:
        """The formats that read every valid cell."""
        return [format for format, values in self.values.items() if not np.isnan(values[self.valid]).any()]

    def only_format(self) -> str | None:
        """The possible format, if there is exactly one."""
        possible = self.possible_formats()
        return possible[0] if len(possible) == 1 else None


def parse_if_mostly_valid(cells: np.ndarray, cell_type: CellType) -> ParsedColumn | None:
    """The filled cells parsed, or None if too many of them are not of the type."""
    filled = cells[~pd.isna(cells)]
    sample = filled[sample_rows(len(filled), _SAMPLE_CELLS)]
    if all(not isinstance(cell, str) and np.isnan(cell_type.parse(cell)).all() for cell in sample):
        return None  # media and vectors
    for part, most_invalid in ((sample, _MOST_INVALID_IN_SAMPLE), (filled, _MOST_INVALID)):
        parsed = ParsedColumn(part, cell_type)
        invalid_rows = parsed.invalid[parsed.codes].sum()
        if invalid_rows > max(1, most_invalid * len(part)):
            return None
    enough = _LEAST_VALID_DISTINCT * (~parsed.gaps).sum()
    return parsed if parsed.valid.any() and parsed.valid.sum() >= enough else None


def read_column(table: Table, name: str, cell_type: CellType, expected: str | None) -> Reading:
    """A column's values, with NaN for gaps.

    An ambiguous cell follows the rest of its column, else its file's earlier rows, else the `expected` format.
    If none of them decides, it is refused.
    """
    cells, what, advice = table.column(name), cell_type.name, cell_type.advice
    if cells.ndim > 1:
        raise InputError(f"{table.source}: {name!r} holds vectors, where one {what} per row is expected.")
    parsed = ParsedColumn(cells, cell_type)
    possible, only_format = parsed.possible_formats(), parsed.only_format()
    earlier = table.settled.get(name)

    def refusal(wrong: np.ndarray, problem: str) -> InputError:
        row = int(wrong[parsed.codes].argmax())
        return InputError(f"{table.where(row)}: {str(cells[row])[:60]!r} in column {name!r} {problem}")

    if parsed.invalid.any():
        raise refusal(parsed.invalid, f"is not a {what}. Correct it or leave the cell blank.")
    if earlier in cell_type.formats and possible and earlier not in possible:
        raise refusal(parsed.unreadable_as(earlier), f"is not written as the earlier {what}s were read. {advice}")
    if not earlier and expected in cell_type.formats and only_format:
        # A single value against the expected format may be a typing error, so it must not change the others.
        odd = parsed.unreadable_as(expected)
        if odd.sum() == 1 and _disagree(parsed.values[expected], parsed.values[only_format]).any():
            problem = f"is written unlike the {what}s at fit, and would change how other rows read. {advice}"
            raise refusal(odd, problem)

    candidates = [parsed.values[format] for format in possible or cell_type.formats]
    ambiguous = _disagree(*candidates)
    if not ambiguous.any():
        agreed = np.fmin.reduce(candidates)  # fmin skips NaN
        return Reading(agreed[parsed.codes], only_format)
    chosen = earlier or expected
    if chosen not in possible:
        raise refusal(ambiguous, f"can be read as more than one {what}. {advice}")
    return Reading(parsed.values[chosen][parsed.codes], chosen)


def marks_a_gap(cell: Any) -> bool:
    """Whether a cell is a text such as "n/a", which among numbers or dates stands for a gap."""
    return isinstance(cell, str) and bool(_GAP.fullmatch(cell.strip().lower()))


def _disagree(*candidates: np.ndarray) -> np.ndarray:
    """Where two of the arrays hold different values, neither of them NaN."""
    return np.fmin.reduce(candidates) < np.fmax.reduce(candidates)
