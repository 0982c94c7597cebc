"""Finds rows that are copies or near copies of each other. Split between folds, they would flatter every score.

Rows that are alike by chance, as in a table of a few categories, are no copies: their like will recur in new data.
"""

from collections.abc import Iterator
from functools import reduce

import numpy as np
import pandas as pd

from fusewise.learners.distance import squared_distances
from fusewise.modalities.rows import Rows
from fusewise.sampling import sample_rows

# A distance here is the root mean square of the differences in standard deviations, in the modality where that is
# largest. Random rows lie 1.4 apart.
_TOLERANCES = (0.35, 0.25, 0.15, 0.1, 0.05, 0.02, 0.01, 0.003)  # the largest that chance does not reach is used
_CHANCE_COPIES = 0.01  # the share of rows that may have a copy by chance
_CHANCE_ROWS, _CHANCE_PAIRS, _FEWEST_CELLS = 1024, 2048, 60  # from which that chance is estimated
_GAP = 3  # how many times further than its copies a row's next neighbour must be
_FEW_COPIES, _MOST_COPIES, _FEWEST_ORIGINALS = 5, 64, 10  # see `most_copies`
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
    """The pairs (2, pairs) of rows that lie closer in every modality than chance explains, and far from all others."""
    pairs = [np.zeros((2, 0), int)]
    distinct = np.unique(rows.fingerprints(), return_index=True)[1]
    sampled = sample_rows(len(distinct), _CHANCE_ROWS)
    modalities = [vectors[distinct] for vectors in rows.vectors]
    modalities = [vectors for vectors in modalities if vectors[sampled].std(0).any()]
    if sum(vectors[sampled].size for vectors in modalities) < _FEWEST_CELLS:
        return pairs[0]
    chances = np.prod([_chances(vectors, vectors[sampled]) for vectors in modalities], axis=0)
    tolerance = np.where(chances * len(distinct) < _CHANCE_COPIES, _TOLERANCES, 0).max(1)
    if not tolerance.any():
        return pairs[0]
    points = [_standardised(vectors, vectors[sampled]) for vectors in modalities]
    for block in _blocks(np.hstack(points), np.arange(len(distinct)), np.random.default_rng(0)):
        own = [modality[block] for modality in points]
        probed = sample_rows(len(block), _PROBE_ROWS)
        if len(np.unique(_copies_of(probed, own, tolerance[block])[0])) >= _FEWEST_FOUND * len(probed):
            pairs.append(block[_copies_of(np.arange(len(block)), own, tolerance[block])])
    return distinct[np.concatenate(pairs, axis=1)]


def most_copies(rows: int) -> int:
    """How many of so many rows can be copies of one. A larger set is a cluster, which will recur in new data."""
    return int(np.clip(rows // _FEWEST_ORIGINALS, _FEW_COPIES, _MOST_COPIES))


def _chances(vectors: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """The chance (n, tolerances) that another row lies so near each row in one modality.

    It is at least the share of rows with the very same value, however many features a recurring string has.
    """
    spread = sample.std(0)
    standard = sample[:, spread > 0] / spread[spread > 0]
    independent = _chance_within(standard, [2 * tolerance for tolerance in _TOLERANCES])
    codes = pd.factorize(np.array([hash(row.tobytes()) for row in vectors]))[0]
    recurring = (np.bincount(codes)[codes] - 1) / len(codes)
    return np.maximum(recurring[:, None], independent)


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


def _standardised(vectors: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """One modality, scaled so that its Euclidean distances are the distances of this module."""
    spread, width = sample.std(0), sample.shape[1]
    scale = np.divide(np.count_nonzero(spread) ** -0.5, spread, out=np.zeros_like(spread), where=spread > 0)
    points = (vectors - sample.mean(0)) * scale
    if width > _MOST_FEATURES:
        projection = np.random.default_rng(0).standard_normal((width, _MOST_FEATURES), np.float32)
        points = points @ projection / _MOST_FEATURES**0.5
    return points.astype(np.float64)


def _blocks(points: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """The rows in blocks of neighbours, by halving them along random directions."""
    if len(rows) <= _MOST_COMPARED:
        yield rows
        return
    order = np.argsort(points[rows] @ rng.standard_normal(points.shape[1]))
    for half in np.array_split(rows[order], 2):
        yield from _blocks(points, half, rng)


def _copies_of(rows: np.ndarray, points: list[np.ndarray], tolerance: np.ndarray) -> np.ndarray:
    """The pairs (2, pairs) of one of these rows and a near copy of it, given each modality's points."""
    squared = reduce(np.maximum, (squared_distances(modality[rows], modality) for modality in points))
    count = min(most_copies(squared.shape[1]) + 1, squared.shape[1])
    nearest = np.sort(np.partition(squared, count - 1, axis=1)[:, :count], axis=1)
    close = nearest[:, :-1] <= tolerance[rows, None] ** 2
    before_gap = close & (nearest[:, 1:] > _GAP**2 * nearest[:, :-1])
    reach = (nearest[:, :-1] * before_gap).max(1, initial=0)
    row, other = np.nonzero(squared <= reach[:, None])
    return np.stack([rows[row], other])[:, rows[row] != other]
