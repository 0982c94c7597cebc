"""What each column of a table held in training, and the cells of new rows that depart from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from fusewise.learners.distance import power_of_two, smoothed_quantiles
from fusewise.modalities.base import Column
from fusewise.sampling import sample_rows

_MARGIN, _SMALL_SAMPLE_MARGIN = 0.05, 6  # of its width, added at each end of a range; the second is over the rows
_TAIL, _FAR_TAIL = 0.05, 0.01  # the share of the training rows beyond each of the `tails`, and of the `far_tails`
_SORTED_STEPS = 0.95  # the share of steps in one direction, above which a column runs on from row to row
_FEWEST_STEPS, _RUNNING_MARGIN = 20, 10  # the margin of such a column, in its widths, since new rows lie beyond it
_YEARS, _COMING_YEARS = (1800, 2100), 5  # whole numbers in this range are years, and new rows may be of later ones
_LEAST_POSITIVE = 0.25  # of its least value, under which a positive column is out of range
_NEAR_ZERO = 0.02  # of the distance between the tails
_RELATED = 0.5  # the rank correlation from which two numbers rise and fall together
_SIGNS_OF_DAMAGE = 3  # unrelated extremes in one row; one or two are information
_UNUSUAL_QUANTILE = 0.999  # of how many cells a training row has in the tails
_UNUSUAL_MARGIN = 0.15  # the share of a row's numbers that may lie in the tails on top of that
_FEWEST_FAR = 1 / 3  # the share of a row's numbers that noise puts in the far tails, at least
_MOST_UNUSUAL_ROWS = 10  # that show to which side a rare kind of row departs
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
    far_tails: np.ndarray  # (2, k) between which nearly all of them lay
    typical: np.ndarray  # (k,) a value near the median; -1 for a category
    levels: np.ndarray  # (k,) how many categories; 0 for any other column
    blank_share: np.ndarray  # (k,) of the rows
    unknown_share: np.ndarray  # (k,) the share of new rows that is expected to have an unknown category
    near_zero: np.ndarray  # (k,) the size under which a number is next to nothing
    zero_share: np.ndarray  # (k,) of the rows that had such a number
    trend: np.ndarray  # (k,) shared by the numbers that rise together, and negated for those that then fall
    rare_side: np.ndarray  # (k,) 1 or -1 if the most unusual rows lay in the upper or the lower tail, and otherwise 0
    most_in_tails: float  # of one sound row's cells
    most_in_far_tails: float
    rows: int

    @classmethod
    def fit(cls, values: np.ndarray, columns: list[Column], rows: int) -> Self:
        """`values` (n, k) are of the rows that have the modality, out of so many `rows` in all."""
        count = len(columns)
        bounds = np.tile([[-np.inf], [np.inf]], (3, count))  # low and high, the tails, and the far tails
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
        (low, high), tails, far_tails = np.split(bounds, 3)
        near_zero = _NEAR_ZERO * np.nan_to_num(tails[1] - tails[0], posinf=0)
        sample = values[sample_rows(len(values), _SAMPLE_ROWS)]
        return cls(
            low,
            high,
            tails,
            far_tails,
            typical,
            levels=np.array([column.levels for column in columns]),
            blank_share=1 - (~np.isnan(values)).sum(0) / rows,
            unknown_share=unknown_share,
            near_zero=near_zero,
            zero_share=(np.abs(values) < near_zero).sum(0) / rows,
            trend=_trends(np.where(np.isnan(sample), typical, sample), np.isfinite(low)),
            rare_side=_rare_sides(tails, far_tails, values),
            most_in_tails=_most_beyond(tails, values) + 1 + _UNUSUAL_MARGIN * int(np.isfinite(low).sum()),
            most_in_far_tails=_most_beyond(far_tails, values),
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

        A large amount with its large fee is news. Columns that the model does not rely on may drift as they like.
        """
        filled = (self.bounded & ~np.isnan(values)).sum(1)
        garbled = self._mostly_extreme(values, importance, filled)
        return garbled | self._noisy(values, importance, filled) | self._shifted(values, importance)

    def _mostly_extreme(self, values: np.ndarray, importance: np.ndarray, filled: np.ndarray) -> np.ndarray:
        """Most numbers are out of range, in unrelated ways. A negative one where there were none counts twice."""
        sides = _sides((self.low, self.high), values)
        found = (2 * np.count_nonzero(sides, axis=1) > filled) & (np.abs(sides) @ importance > 0)
        impossible = ((sides[found] < 0) & (values[found] < 0) & (self.tails[0] >= 0)).any(1)
        found[found] = self._unrelated(sides[found]) + impossible >= _SIGNS_OF_DAMAGE
        return found

    def _noisy(self, values: np.ndarray, importance: np.ndarray, filled: np.ndarray) -> np.ndarray:
        """More numbers lie in the far tails than in a training row, and those that matter do so in unrelated ways."""
        sides = _sides(self.far_tails, values)
        found = np.count_nonzero(sides, axis=1) > np.maximum(self.most_in_far_tails, _FEWEST_FAR * filled)
        found[found] = self._unrelated(sides[found] * (importance > 0)) >= _SIGNS_OF_DAMAGE
        return found

    def _shifted(self, values: np.ndarray, importance: np.ndarray) -> np.ndarray:
        """Far more numbers lie in the tails than in a training row, and so do most of those that matter."""
        in_tails = _sides(self.tails, values) != 0
        most_that_matter = 2 * (in_tails @ importance) > self.bounded @ importance
        return (in_tails.sum(1) > self.most_in_tails) & most_that_matter

    def _unrelated(self, sides: np.ndarray) -> np.ndarray:
        """In how many ways (n,) rows depart, if numbers that move with their trend count once. See `_sides`.

        To depart only as the most unusual training rows did is one way. A blatant fraud is like the milder ones.
        """
        ways = np.sort(self.trend * sides, axis=1)
        count = ((np.diff(ways, prepend=0) != 0) & (ways != 0)).sum(1)
        as_in_training = ((sides == 0) | (sides == self.rare_side)).all(1)
        return np.where(as_in_training, np.minimum(count, 1), count)


def _sides(ends: Sequence[np.ndarray] | np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each cell (n, k): -1 below the first of two ends (k,), 1 above the second, and otherwise 0."""
    return (values > ends[1]).astype(np.int8) - (values < ends[0])


def _most_beyond(ends: np.ndarray, values: np.ndarray) -> float:
    """How many cells lie beyond these ends in an unusual training row."""
    counts = np.count_nonzero(_sides(ends, values), axis=1)
    return float(np.quantile(counts, _UNUSUAL_QUANTILE)) if len(counts) else 0.0


def _rare_sides(tails: np.ndarray, far_tails: np.ndarray, values: np.ndarray) -> np.ndarray:
    """See the field `rare_side`."""
    sides = _sides(tails, values)
    departures = np.count_nonzero(sides, axis=1) + np.count_nonzero(_sides(far_tails, values), axis=1)
    votes = sides[np.argsort(-departures, kind="stable")[:_MOST_UNUSUAL_ROWS]].sum(0)
    return np.sign(votes) * (2 * np.abs(votes) >= _MOST_UNUSUAL_ROWS)


def _bounds(ordered: np.ndarray, runs_on: bool) -> list[float]:
    """The low and high ends of a range, then its two tails, then its two far tails."""
    least, most, *tails = smoothed_quantiles(ordered, np.array([0, 1, _TAIL, 1 - _TAIL, _FAR_TAIL, 1 - _FAR_TAIL]))
    margin = (most - least) * (_RUNNING_MARGIN if runs_on else _MARGIN + _SMALL_SAMPLE_MARGIN / len(ordered))
    if ordered[0] == ordered[-1]:
        return [least, most, *tails]
    margin = margin or power_of_two(np.ptp(ordered, keepdims=True))[0]  # so few values have only one quantile
    # Whole margins are added until every training value is inside.
    low = least - margin * (1 + np.ceil((least - ordered[0]) / margin - 0.5))
    high = most + margin * (1 + np.ceil((ordered[-1] - most) / margin - 0.5))
    if _YEARS[0] <= ordered[0] and ordered[-1] <= _YEARS[1] and (ordered % 1 == 0).all():
        high = max(high, most + _COMING_YEARS)
    if ordered[0] > 0 and len(ordered) >= _FEWEST_STEPS:
        low = max(low, power_of_two(_LEAST_POSITIVE * ordered[:1])[0])
    return [low, high, -np.inf, np.inf, -np.inf, np.inf] if runs_on else [low, high, *tails]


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
