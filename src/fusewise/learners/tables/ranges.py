"""What each column of a table held in training, and the cells of new rows that depart from it."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from fusewise.learners.distance import smoothed_quantiles
from fusewise.modalities.base import Column

_MARGIN, _SMALL_SAMPLE_MARGIN = 0.05, 6  # of its width, added at each end of a range; the second is over the rows
_TAIL = 0.05  # the share of the training rows beyond each of the `tails`
_SORTED_STEPS = 0.95  # the share of steps in one direction, above which a column runs on from row to row
_FEWEST_STEPS = 20


class Faults(NamedTuple):
    """Masks (n, k) of cells."""

    blank: np.ndarray
    unknown: np.ndarray  # a category that training never saw, or saw too seldom to keep
    extreme: np.ndarray  # a number beyond the training range


@dataclass(frozen=True, eq=False)
class ColumnRanges:
    """For each of k columns. Those that have no range have infinite bounds: categories, dates and running counts."""

    low: np.ndarray  # (k,) a little below the least value
    high: np.ndarray
    tails: np.ndarray  # (2, k) between which most of the values lay
    typical: np.ndarray  # (k,) a value near the median; -1 for a category
    levels: np.ndarray  # (k,) how many categories; 0 for any other column
    blank_share: np.ndarray  # (k,) of the rows
    unknown_share: np.ndarray  # (k,) the share of new rows that is expected to have an unknown category
    rows: int

    @classmethod
    def fit(cls, values: np.ndarray, columns: list[Column], rows: int) -> Self:
        """`values` (n, k) are of the rows that have the modality, out of so many `rows` in all."""
        count = len(columns)
        bounds = np.tile([[-np.inf], [np.inf]], (2, count))  # low, high, and the two tails
        typical, unknown_share = np.full(count, -1.0), np.zeros(count)
        for place, column in enumerate(columns):
            filled = values[~np.isnan(values[:, place]), place]
            if column.type == "category":
                unknown_share[place] = _new_category_share(filled)
            elif len(filled):
                ordered = np.sort(filled)
                typical[place] = smoothed_quantiles(ordered, np.array([0.5]))[0]
                if column.type == "number" and not _runs_on(filled):
                    bounds[:, place] = _bounds(ordered)
        levels = np.array([column.levels for column in columns])
        blank_share = 1 - (~np.isnan(values)).sum(0) / rows
        return cls(bounds[0], bounds[1], bounds[2:], typical, levels, blank_share, unknown_share, rows)

    @property
    def bounded(self) -> np.ndarray:
        """(k,) true for the columns that have a range."""
        return np.isfinite(self.low)

    def faults(self, values: np.ndarray) -> Faults:
        unknown = (self.levels > 0) & ((values < 0) | (values >= self.levels))
        return Faults(np.isnan(values), unknown, (values < self.low) | (values > self.high))

    def garbled(self, faults: Faults) -> np.ndarray:
        """The rows (n,) in which most of the numbers are extreme. One or a few are information, but most are damage."""
        extreme, filled = faults.extreme.sum(1), (self.bounded & ~faults.blank).sum(1)
        return (extreme > 1) & (2 * extreme > filled)


def _bounds(ordered: np.ndarray) -> list[float]:
    """The low and high ends of a range, then its two tails."""
    least, lower_tail, upper_tail, most = smoothed_quantiles(ordered, np.array([0, _TAIL, 1 - _TAIL, 1]))
    margin = (most - least) * (_MARGIN + _SMALL_SAMPLE_MARGIN / len(ordered))
    if margin == 0:
        return [least, most, lower_tail, upper_tail]
    # Whole margins are added until every training value is inside.
    low = least - margin * (1 + np.ceil((least - ordered[0]) / margin - 0.5))
    high = most + margin * (1 + np.ceil((ordered[-1] - most) / margin - 0.5))
    return [low, high, lower_tail, upper_tail]


def _runs_on(filled: np.ndarray) -> bool:
    """Whether the values rise, or fall, from row to row, as a counter's do. New rows will then lie beyond them."""
    steps = np.sign(np.diff(filled))
    steps = steps[steps != 0]
    return len(steps) >= _FEWEST_STEPS and max((steps > 0).mean(), (steps < 0).mean()) > _SORTED_STEPS


def _new_category_share(codes: np.ndarray) -> float:
    """Good and Turing's estimate: the share of the rows whose category occurs once, or was not kept."""
    counts = np.bincount(codes[codes >= 0].astype(int))
    return float(((counts == 1).sum() + (codes < 0).sum()) / max(1, len(codes)))
