"""Notices a column that matters and arrives broken: blank, respelt or in another unit."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fusewise.learners.tables.ranges import ColumnRanges
from fusewise.modalities.base import COLUMNS, Inputs


class BrokenColumn(NamedTuple):
    name: str
    message: str
    rows: np.ndarray  # (n,) true for the rows that show the fault
    fault: str  # as in "is blank"
    usual: float  # the share of the rows that may show it in a sound table


class _Check(NamedTuple):
    cells: np.ndarray  # (n, k) true for those that show the fault
    usual: np.ndarray  # (k,) see `BrokenColumn`
    fault: str
    hint: str


@dataclass(frozen=True, eq=False)
class ColumnChecks:
    """It judges each row alone, and then each column of a whole table, which can show what no single row does."""

    names: list[str]  # (k,)
    ranges: ColumnRanges
    importance: np.ndarray  # (k,) above 0 for the columns that matter, since the model relies on them
    rare: float = 0.01  # a fault that fewer training rows had makes one row suspect
    least_share: float = 0.02  # of a table's rows that must have a rare fault for its column to be named
    least_rise: float = 0.1  # in that share, for a fault that was not rare
    least_surprise: float = 14.0  # minus the log of the chance of so many faults; about one in a million

    def __call__(self, inputs: Inputs) -> np.ndarray:
        """Which rows (n,) are suspect."""
        ranges, faults = self.ranges, self.ranges.faults(inputs[COLUMNS])
        blank = faults.blank & (ranges.blank_share < self.rare)
        unknown = faults.unknown & (ranges.unknown_share < self.rare)
        in_one_column = (blank | unknown | faults.extreme) @ self.importance > 0
        return in_one_column | ranges.garbled(inputs[COLUMNS], self.importance)

    def broken_columns(self, inputs: Inputs) -> list[BrokenColumn]:
        """The columns in which a fault is far commoner than it was in training. Each is named once."""
        rows = len(inputs[COLUMNS])
        found: dict[str, BrokenColumn] = {}
        for check in self._checks(inputs[COLUMNS]):
            counts = check.cells.sum(0)
            for place in np.flatnonzero((self.importance > 0) & (counts > 0)):
                name, usual = self.names[place], float(check.usual[place])
                if name not in found and self._is_broken(counts[place], rows, usual):
                    message = f"The column {name!r} {check.fault} in {counts[place]:,} of {rows:,} rows. {check.hint}"
                    found[name] = BrokenColumn(name, message, check.cells[:, place], check.fault, usual)
        return list(found.values())

    def _checks(self, values: np.ndarray) -> list[_Check]:
        """In the order in which they are tried."""
        ranges, faults = self.ranges, self.ranges.faults(values)
        # A row that lacks all of several columns lacks the modality, which is no fault of any one of them.
        lacks_modality = faults.blank.all(1, keepdims=True) & (len(set(self.names)) > 1)
        blank = faults.blank & ~lacks_modality

        # Zeros are a fault only where they were uncommon, and a tail only where some values leave the range. Otherwise
        # the rows may just be a chosen few, such as the top earners.
        zero = (np.abs(values) < ranges.near_zero) & (ranges.zero_share < self.least_rise)
        leaves_range = faults.extreme.sum(0) >= max(1, self.least_share * len(values))
        lower = (values < ranges.tails[0]) & leaves_range
        higher = (values > ranges.tails[1]) & leaves_range

        half, never = np.full(len(self.names), 0.5), np.zeros(len(self.names))
        unit = "Is it in another unit?"
        return [
            _Check(blank, ranges.blank_share, "is blank", "Was it lost on the way?"),
            _Check(faults.unknown, ranges.unknown_share, "has categories that training never saw", "Was it respelt?"),
            _Check(lower, half, "is lower than nearly all training values", unit),
            _Check(higher, half, "is higher than nearly all training values", unit),
            _Check(faults.extreme, never, "is outside its training range", unit),
            _Check(zero, ranges.zero_share, "is zero or nearly so", "Were its gaps filled, or is it in another unit?"),
        ]

    def _is_broken(self, faults: int, rows: int, usual: float) -> bool:
        """Whether so many faults are more than chance explains, and enough to matter."""
        share, expected = faults / rows, min(usual + 1 / self.ranges.rows, 1 - 1e-9)
        if usual < self.rare and share > 0.5:
            return True
        least = self.least_share if usual < self.rare else usual + self.least_rise
        needed = min(max(least, 3 * expected), (1 + usual) / 2)
        return share >= needed and surprise(share, expected, rows) > self.least_surprise


def surprise(share: float, expected: float, rows: float) -> float:
    """Minus the log of the chance that a fault of the expected share strikes so many rows, by Chernoff's bound."""
    if share <= expected:
        return 0.0
    sound = max(1 - share, 1e-9)
    return float(rows * (share * np.log(share / expected) + sound * np.log(sound / (1 - expected))))
