"""What each column of a table held in training, and the cells of new rows that depart from it."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from fusewise.learners.distance import power_of_two, smoothed_quantiles
from fusewise.modalities.base import Column
from fusewise.sampling import sample_rows

_MARGIN, _SMALL_SAMPLE_MARGIN = 0.05, 6  # of its width, added at each end of a range; the second is over the rows
_TAIL = 0.05  # the share of the training rows beyond each of the `tails`
_SORTED_STEPS = 0.95  # the share of steps in one direction, above which a column runs on from row to row
_FEWEST_STEPS, _RUNNING_MARGIN = 20, 10  # the margin of such a column, in its widths, since new rows lie beyond it
_LEAST_POSITIVE = 0.25  # of its least value, under which a positive column is out of range
_NEAR_ZERO = 0.02  # of the distance between the tails
_RELATED = 0.5  # the rank correlation from which two numbers rise and fall together
_SIGNS_OF_DAMAGE = 3  # unrelated extremes in one row; one or two are information
_UNUSUAL_QUANTILE, _UNUSUAL_MARGIN = (
    0.999,
    0.15,
)  # of a training row's cells in the tails; and of its numbers
_SAMPLE_ROWS = 2048


class Faults(NamedTuple):
    """Masks (n, k) of cells."""

    blank: np.ndarray
    unknown: np.ndarray  # a category that training never saw, or saw too seldom to keep
    extreme: np.ndarray  # a number beyond the training range


@dataclass(frozen=True, eq=False)
class ColumnRanges:
    """For each of k columns. Categories and dates have no range, and so infinite bounds."""

    low: np.ndarray  # (k,) a little below the least value
    high: np.ndarray
    tails: np.ndarray  # (2, k) between which most of the values lay
    typical: np.ndarray  # (k,) a value near the median; -1 for a category
    levels: np.ndarray  # (k,) how many categories; 0 for any other column
    blank_share: np.ndarray  # (k,) of the rows
    unknown_share: np.ndarray  # (k,) the share of new rows that is expected to have an unknown category
    near_zero: np.ndarray  # (k,) the size under which a number is next to nothing
    zero_share: np.ndarray  # (k,) of the rows that had such a number
    trend: np.ndarray  # (k,) shared by the numbers that rise together, and negated for those that then fall
    most_in_tails: float  # of one sound row's cells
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
                if column.type == "number":
                    bounds[:, place] = _bounds(ordered, _runs_on(filled))
        low, high, tails = bounds[0], bounds[1], bounds[2:]
        near_zero = _NEAR_ZERO * np.nan_to_num(tails[1] - tails[0], posinf=0)
        in_tails = ((values < tails[0]) | (values > tails[1])).sum(1)
        usual = np.quantile(in_tails, _UNUSUAL_QUANTILE) if len(values) else 0
        sample = values[sample_rows(len(values), _SAMPLE_ROWS)]
        return cls(
            low,
            high,
            tails,
            typical,
            levels=np.array([column.levels for column in columns]),
            blank_share=1 - (~np.isnan(values)).sum(0) / rows,
            unknown_share=unknown_share,
            near_zero=near_zero,
            zero_share=(np.abs(values) < near_zero).sum(0) / rows,
            trend=_trends(np.where(np.isnan(sample), typical, sample), np.isfinite(low)),
            most_in_tails=float(usual + 1 + _UNUSUAL_MARGIN * np.isfinite(low).sum()),
            rows=rows,
        )

    @property
    def bounded(self) -> np.ndarray:
        """(k,) true for the columns that have a range."""
        return np.isfinite(self.low)

    def faults(self, values: np.ndarray) -> Faults:
        unknown = (self.levels > 0) & ((values < 0) | (values >= self.levels))
        return Faults(np.isnan(values), unknown, (values < self.low) | (values > self.high))

    def garbled(self, values: np.ndarray, importance: np.ndarray) -> np.ndarray:
        """The rows (n,) whose numbers are damage rather than news. `importance` (k,) is each column's.

        Either most of them are extreme in unrelated ways, or far more lie in the tails than in any training row. A
        large amount with its large fee is one extreme. Columns that the model does not rely on may drift as they like.
        """
        below, above = values < self.low, values > self.high
        extreme, filled = below | above, (self.bounded & ~np.isnan(values)).sum(1)
        mostly_extreme = (2 * extreme.sum(1) > filled) & (extreme @ importance > 0)
        rows = np.flatnonzero(mostly_extreme)
        ways = np.sort(self.trend * (above[rows].astype(int) - below[rows]), axis=1)
        unrelated = ((np.diff(ways, prepend=0) != 0) & (ways != 0)).sum(1)
        impossible = (below[rows] & (values[rows] < 0) & (self.tails[0] >= 0)).any(1)
        mostly_extreme[rows] = unrelated + impossible >= _SIGNS_OF_DAMAGE

        in_tails = (values < self.tails[0]) | (values > self.tails[1])
        most_that_matter = 2 * (in_tails @ importance) > self.bounded @ importance
        return mostly_extreme | ((in_tails.sum(1) > self.most_in_tails) & most_that_matter)


def _bounds(ordered: np.ndarray, runs_on: bool) -> list[float]:
    """The low and high ends of a range, then its two tails."""
    least, lower_tail, upper_tail, most = smoothed_quantiles(ordered, np.array([0, _TAIL, 1 - _TAIL, 1]))
    margin = (most - least) * (_RUNNING_MARGIN if runs_on else _MARGIN + _SMALL_SAMPLE_MARGIN / len(ordered))
    if margin == 0:
        return [least, most, lower_tail, upper_tail]
    # Whole margins are added until every training value is inside.
    low = least - margin * (1 + np.ceil((least - ordered[0]) / margin - 0.5))
    high = most + margin * (1 + np.ceil((ordered[-1] - most) / margin - 0.5))
    if ordered[0] > 0 and len(ordered) >= _FEWEST_STEPS:
        low = max(low, power_of_two(_LEAST_POSITIVE * ordered[:1])[0])
    return [low, high, -np.inf, np.inf] if runs_on else [low, high, lower_tail, upper_tail]


def _trends(values: np.ndarray, bounded: np.ndarray) -> np.ndarray:
    """See the field `trend`. Each number follows the earliest one that it is related to."""
    trend, places = np.arange(1, len(bounded) + 1), np.flatnonzero(bounded)
    ranks = pd.DataFrame(values[:, places]).rank().to_numpy() - (len(values) + 1) / 2
    ranks /= np.linalg.norm(ranks, axis=0).clip(min=1)
    for place, correlations in zip(places, np.tril(ranks.T @ ranks, -1)):
        if (related := np.abs(correlations) >= _RELATED).any():
            trend[place] = trend[places[related.argmax()]] * np.sign(correlations[related.argmax()])
    return trend


def _runs_on(filled: np.ndarray) -> bool:
    """Whether the values rise, or fall, from row to row, as a counter's do. New rows will then lie beyond them."""
    steps = np.sign(np.diff(filled))
    steps = steps[steps != 0]
    return len(steps) >= _FEWEST_STEPS and max((steps > 0).mean(), (steps < 0).mean()) > _SORTED_STEPS


def _new_category_share(codes: np.ndarray) -> float:
    """Good and Turing's estimate: the share of the rows whose category occurs once, or was not kept."""
    counts = np.bincount(codes[codes >= 0].astype(int))
    return float(((counts == 1).sum() + (codes < 0).sum()) / max(1, len(codes)))
