"""Finds rows that are copies or near copies of each other. Split between folds, they would flatter every score.

Rows that are alike by chance, as in a table of a few categories, are no copies: their like will recur in new data.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fusewise.learners.distance import squared_distances
from fusewise.modalities.rows import Rows
from fusewise.sampling import sample_rows

# A distance here is the root mean square of the differences in standard deviations. Random rows lie 1.4 apart.
_TOLERANCES = (0.35, 0.25, 0.15, 0.1, 0.05, 0.02, 0.01, 0.003)  # the largest that chance does not reach is used
_CHANCE_COPIES = 0.01  # the share of rows that may have a copy by chance
_CHANCE_ROWS, _CHANCE_PAIRS, _FEWEST_CELLS = 1024, 2048, 60  # from which that chance is estimated
_GAP = 3  # how many times further than its copies a row's next neighbour must be
_MOST_COPIES = 64  # of one row that can be told from a cluster
_MOST_FEATURES = 64  # wider rows are projected at random
_MOST_COMPARED = 4096  # rows that are all compared with each other
_PROBE_ROWS, _FEWEST_FOUND = 256, 0.02  # if under this share of so many rows have a near copy, none are sought


def exact_copies(rows: Rows) -> np.ndarray:
    """A code (n,) that is shared by equal rows, unless chance explains them."""
    codes = pd.factorize(rows.fingerprints())[0]
    distinct = np.unique(codes, return_index=True)[1]
    if len(distinct) == len(rows):
        return codes
    sample = _sample(rows.take(distinct))
    by_chance = sample.size < _FEWEST_CELLS or _chance_within(sample, [0])[0] * len(distinct) >= _CHANCE_COPIES
    return np.arange(len(rows)) if by_chance else codes


def near_copies(rows: Rows) -> np.ndarray:
    """The pairs (2, pairs) of rows that lie closer than chance explains, and far closer than any others lie to them."""
    sample, none = _sample(rows), np.zeros((2, 0), int)
    spread = sample.std(0)
    varied = spread > 0
    if sample.size < _FEWEST_CELLS or not varied.any():
        return none
    chances = _chance_within(sample[:, varied] / spread[varied], [2 * tolerance for tolerance in _TOLERANCES])
    unlikely = [tolerance for tolerance, chance in zip(_TOLERANCES, chances) if chance * len(rows) < _CHANCE_COPIES]
    if not unlikely:
        return none
    points = _standardised(rows, sample.mean(0), np.divide(1, spread, out=np.zeros_like(spread), where=varied))
    pairs = [none]
    for block in _blocks(points, np.arange(len(points)), np.random.default_rng(0)):
        own = points[block]
        probed = sample_rows(len(block), _PROBE_ROWS)
        if len(np.unique(_copies_of(probed, own, unlikely[0])[0])) >= _FEWEST_FOUND * len(probed):
            pairs.append(block[_copies_of(np.arange(len(block)), own, unlikely[0])])
    return np.concatenate(pairs, axis=1)


def _sample(rows: Rows) -> np.ndarray:
    return np.concatenate(rows.take(sample_rows(len(rows), _CHANCE_ROWS)).vectors, axis=1)


def _chance_within(sample: np.ndarray, differences: list[float]) -> list[float]:
    """The chance that two rows are within each difference in every feature, if the features were independent."""
    rng = np.random.default_rng(0)
    first = rng.integers(len(sample), size=_CHANCE_PAIRS)
    second = (first + rng.integers(1, max(2, len(sample)), size=_CHANCE_PAIRS)) % len(sample)
    features = sample[:, sample_rows(sample.shape[1], _CHANCE_ROWS)]
    gaps = np.abs(features[first] - features[second])
    return [float(np.prod((gaps <= difference).mean(0))) for difference in differences]


def _standardised(rows: Rows, mean: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """The rows, scaled so that their Euclidean distances are the distances of this module."""
    scale, rng = precision / np.float32(np.count_nonzero(precision) ** 0.5), np.random.default_rng(0)
    projection = np.diag(scale) if len(mean) <= _MOST_FEATURES else None
    if projection is None:
        projection = rng.standard_normal((len(mean), _MOST_FEATURES), np.float32) * scale[:, None] / _MOST_FEATURES**0.5
    points, start = np.zeros((len(rows), projection.shape[1])), 0
    for vectors in rows.vectors:
        own = slice(start, start := start + vectors.shape[1])
        points += (vectors - mean[own]) @ projection[own]
    return points


def _blocks(points: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """The rows in blocks of neighbours, by halving them along random directions."""
    if len(rows) <= _MOST_COMPARED:
        yield rows
        return
    order = np.argsort(points[rows] @ rng.standard_normal(points.shape[1]))
    for half in np.array_split(rows[order], 2):
        yield from _blocks(points, half, rng)


def _copies_of(rows: np.ndarray, points: np.ndarray, tolerance: float) -> np.ndarray:
    """The pairs (2, pairs) of one of these rows and a near copy of it among the points."""
    squared = squared_distances(points[rows], points)
    count = min(_MOST_COPIES + 1, len(points))
    nearest = np.sqrt(np.sort(np.partition(squared, count - 1, axis=1)[:, :count], axis=1))
    before_gap = (nearest[:, :-1] <= tolerance) & (nearest[:, 1:] > _GAP * nearest[:, :-1])
    reach = (nearest[:, :-1] * before_gap).max(1, initial=0)
    row, other = np.nonzero((np.sqrt(squared) <= reach[:, None]) & (reach[:, None] > _TOLERANCES[-1] / 1000))
    return np.stack([rows[row], other])
