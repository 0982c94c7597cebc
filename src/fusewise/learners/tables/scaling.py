"""Prepares a table's columns for its learners. An extreme value counts as the most extreme seen, as in a tree."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fusewise.learners.distance import knot_shares, smoothed_quantiles
from fusewise.learners.scaling import POINTS, Scaled
from fusewise.learners.tables.ranges import ColumnRanges
from fusewise.modalities.base import COLUMNS, Column, Inputs

_KNOTS = 65  # quantiles of each number
_RANK_SIZE, _SCORE_SIZE, _LARGEST_SCORE = 1.7, 0.5, 5  # a number's coordinate mixes its rank and its standard score
_MOST_ONE_HOT = 128  # of a column's categories; the rarer ones share the origin
_FEWEST_GAPS = 3  # in training, for a column's gaps to be evidence rather than losses


@dataclass(frozen=True, eq=False)
class TableScaler:
    """For k columns. Each has a block of coordinates: one for a number, one for each category, and one for a gap."""

    ranges: ColumnRanges
    reads_gaps: np.ndarray  # (k,) true where training had gaps, so that a gap is evidence
    knots: np.ndarray  # (k, knots) a number's quantiles
    coordinates: np.ndarray  # (k, knots) its coordinate at each of them
    one_hot: np.ndarray  # (k,) how many of a column's categories have a coordinate
    centre: np.ndarray  # (width,) of the coordinates
    gain: np.ndarray  # (width,)
    importance: np.ndarray  # (k,) each column's share of what the model relies on; 0 if it does not matter
    gap_size: float = 1.0  # of the coordinate that marks a gap

    @classmethod
    def fit(cls, values: np.ndarray, columns: list[Column], rows: int) -> Self:
        """With all the columns alike. `values` (n, k) are of the rows that have the modality, out of `rows` in all."""
        ranges = ColumnRanges.fit(values, columns, rows)
        knots, coordinates = np.zeros((2, len(columns), _KNOTS))
        for place in np.flatnonzero(ranges.levels == 0):
            filled = values[~np.isnan(values[:, place]), place]
            if len(filled):
                knots[place], coordinates[place] = _coordinates(np.sort(filled))
        reads_gaps = np.isnan(values).sum(0) >= _FEWEST_GAPS
        one_hot = np.minimum(ranges.levels, _MOST_ONE_HOT)
        alike = np.full(len(columns), 1 / len(columns))
        return cls(ranges, reads_gaps, knots, coordinates, one_hot, np.zeros(1), np.ones(1), alike)

    def weighted(self, values: np.ndarray, weights: np.ndarray) -> Self:
        """With each column's size in a distance set by `weights` (k,), and a mean squared distance of 1 in `values`."""
        unscaled = self._unscaled(self.mended(values))
        sizes = weights.repeat(self._block_widths)
        variance = float((unscaled.var(0, dtype=float) * sizes**2).sum())
        gain = sizes * ((2 * variance) ** -0.5 if variance > 0 else 0)
        return replace(self, centre=unscaled.mean(0), gain=gain.astype(np.float32))

    def __call__(self, inputs: Inputs) -> Scaled:
        values = inputs[COLUMNS]
        faults = self.ranges.faults(values)
        garbled = self.ranges.garbled(values, self.importance)
        ruined = garbled[:, None] & self.ranges.bounded
        lost = ruined | faults.unknown | (faults.blank & ~self.reads_gaps)
        mended = np.where(ruined, self.ranges.typical, self.mended(values))
        points = (self._unscaled(mended) - self.centre) * self.gain

        damage = (lost @ self.importance).astype(np.float32)
        further_extremes = np.maximum((faults.extreme & (self.importance > 0)).sum(1) - 1, 0)
        radius = (1 + garbled * further_extremes).astype(np.float32)
        beyond = ((faults.extreme & ~ruined) @ self.importance).astype(np.float32)
        return Scaled({COLUMNS: mended, POINTS: points}, radius, np.maximum(1 - damage**2, 0), damage, beyond)

    def mended(self, values: np.ndarray) -> np.ndarray:
        """A gap that is no evidence becomes the typical value. In a category, a gap that is becomes a further level."""
        levels = self.ranges.levels
        as_evidence = np.where(levels > 0, levels, np.nan)
        known = np.where((levels > 0) & (values >= levels), -1, values)
        return np.where(np.isnan(values), np.where(self.reads_gaps, as_evidence, self.ranges.typical), known)

    def _unscaled(self, mended: np.ndarray) -> np.ndarray:
        """The coordinates (n, width)."""
        points, start = np.zeros((len(mended), self._block_widths.sum()), np.float32), 0
        for place, (cells, levels, width) in enumerate(zip(mended.T, self.ranges.levels, self._block_widths)):
            if levels:
                rows = np.flatnonzero((cells >= 0) & (cells < self.one_hot[place]))
                points[rows, start + cells[rows].astype(int)] = 1
            else:
                points[:, start] = np.interp(cells, self.knots[place], self.coordinates[place])
            if self.reads_gaps[place]:
                gaps = cells == levels if levels else np.isnan(cells)
                points[gaps, start] = 0
                points[gaps, start + width - 1] = self.gap_size
            start += width
        return points

    @cached_property
    def _block_widths(self) -> np.ndarray:
        return np.maximum(self.one_hot, 1) + self.reads_gaps


def _coordinates(ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A number's knots, and its coordinate at each. Ranks spread a crowded range; standard scores keep the tails."""
    knots = smoothed_quantiles(ordered, knot_shares(len(ordered), _KNOTS))
    ranks = (np.searchsorted(knots, knots, "left") + np.searchsorted(knots, knots, "right")) / (2 * len(knots))
    inner = ordered.clip(knots[1], knots[-2]) if knots[-2] > knots[1] else ordered  # no outlier sets the scale
    scores = (knots - inner.mean()) / (inner.std() or 1)
    coordinates = _RANK_SIZE * (ranks - 0.5) + _SCORE_SIZE * scores.clip(-_LARGEST_SCORE, _LARGEST_SCORE)
    padding = (0, _KNOTS - len(knots))
    return np.pad(knots, padding, "edge"), np.pad(coordinates, padding, "edge")
