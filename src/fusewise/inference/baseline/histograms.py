"""Coarse histograms of columns. They give back no row: see `smoothed_quantiles`, and `_FEWEST_ROWS`."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from fusewise.learners.distance import smoothed_quantiles

_BINS = 10  # besides the first
_FEWEST_ROWS = 10  # for each range of a number, and for a category to have a bin
_TIE_MARGIN = 1e-6  # of an edge, added to it, so that a common value keeps its bin however it was rounded


@dataclass(frozen=True, eq=False)
class Histograms:
    """Of k columns. The first bin holds a number's zeros, which no change of unit moves, or all rare categories."""

    is_category: np.ndarray  # (k,)
    marks: np.ndarray  # (k, bins) a number's inner edges, or the codes of the common categories; then infinities
    counts: np.ndarray  # (k, 1 + bins) of the training rows

    @classmethod
    def fit(cls, values: np.ndarray, is_category: np.ndarray) -> Self:
        """From values (n, k) in which NaN is a gap."""
        marks = np.full((len(is_category), _BINS), np.inf)
        for place, cells in enumerate(values.T):
            filled = cells[~np.isnan(cells)]
            own = _common_codes(filled) if is_category[place] else _edges(filled)
            marks[place, : len(own)] = own
        uncounted = cls(is_category, marks, np.zeros(0))
        return cls(is_category, marks, uncounted.count(values))

    def count(self, values: np.ndarray) -> np.ndarray:
        """How many of these values (n, k) fall into each bin, (k, 1 + bins). Gaps fall into none."""
        counts = np.zeros((len(self.marks), 1 + _BINS), int)
        for place, (cells, marks) in enumerate(zip(values.T, self.marks)):
            filled = cells[~np.isnan(cells)]
            in_first = ~np.isin(filled, marks) if self.is_category[place] else filled == 0
            bins = np.where(in_first, 0, 1 + np.searchsorted(marks, filled))
            counts[place] = np.bincount(bins, minlength=1 + _BINS)
        return counts

    def matched(self, place: int, numbers: np.ndarray) -> np.ndarray:
        """The training values (n,) that have the ranks of these numbers. Gaps stay, and so do common zeros."""
        edges, counts = self.marks[place][np.isfinite(self.marks[place])], self.counts[place]
        if len(edges) == 0:
            return numbers
        stays = (numbers == 0) & (counts[0] >= _FEWEST_ROWS)
        ranks = pd.Series(numbers).mask(stays).rank()
        shares_below = np.cumsum(counts[1:])[: len(edges)] / counts[1:].sum()
        return np.where(stays, 0, np.interp((ranks - 0.5) / ranks.count(), shares_below, edges))


def _common_codes(codes: np.ndarray) -> np.ndarray:
    known, counts = np.unique(codes[codes >= 0], return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:_BINS]
    return np.sort(known[commonest[counts[commonest] >= _FEWEST_ROWS]])


def _edges(numbers: np.ndarray) -> np.ndarray:
    ordered = np.sort(numbers[numbers != 0])
    bins = min(_BINS, len(ordered) // _FEWEST_ROWS)
    if bins < 2:
        return np.zeros(0)
    edges = np.unique(smoothed_quantiles(ordered, np.arange(1, bins) / bins))
    return edges + _TIE_MARGIN * np.abs(edges)
