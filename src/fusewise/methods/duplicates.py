"""Finds rows that are copies or near copies of each other. Split between folds, they would flatter every score.

Rows that are alike by chance, as in a table of a few categories, are no copies: their like will recur in new data.
"""

from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np
import pandas as pd

from fusewise.learners.distance import squared_distances
from fusewise.modalities.base import COLUMNS, Encoded, Modality
from fusewise.modalities.rows import Rows
from fusewise.sampling import sample_rows

# A distance here is the root mean square of the differences in standard deviations, in the view where that is
# largest. Random rows lie 1.4 apart.
_TOLERANCES = (0.35, 0.25, 0.15, 0.1, 0.05, 0.02, 0.01, 0.003)  # tried in turn
_CHANCE_COPIES = 0.01  # the share of rows that may have an exact copy by chance
_ABOVE_CHANCE = 10  # how many times more rows must have a near copy than chance would give one
_CHANCE_ROWS, _CHANCE_PAIRS, _FEWEST_CELLS = 1024, 2048, 60  # from which that chance is estimated
_GAP = 3  # how many times further than its copies a row's next neighbour must be
_FEW_COPIES, _MOST_COPIES, _FEWEST_ORIGINALS = 5, 64, 10  # see `most_copies`
_MOST_FEATURES = 64  # wider rows are projected at random
_CATEGORY_FEATURES = 16  # of the random point that stands for each combination of categories
_MOST_COMPARED = 4096  # rows that are all compared with each other
_PROBE_ROWS, _FEWEST_FOUND = 128, 0.02  # if under this share of so many rows have a near copy, none are sought
_FEWEST_APART = 0.6  # the share of the rows with a close neighbour that must lie far from all others


def exact_copies(rows: Rows) -> np.ndarray:
    """A code (n,) that is shared by equal rows, unless chance explains them."""
    codes = value_codes(np.hstack(rows.vectors))
    distinct = np.unique(codes, return_index=True)[1]
    if len(distinct) == len(rows):
        return codes
    sample = _sample(rows.take(distinct))
    by_chance = sample.size < _FEWEST_CELLS or _chance_within(sample, [0])[0] * len(distinct) >= _CHANCE_COPIES
    return np.arange(len(rows)) if by_chance else codes


def near_copies(modalities: Sequence[Modality], rows: Rows, however_few: bool = False) -> np.ndarray:
    """The pairs (2, pairs) of rows that lie closer in every modality than chance explains, and far from all others.

    A handful cannot flatter a score, so they are sought only with `however_few`, which compares more rows.
    """
    pairs = [np.zeros((2, 0), int)]
    distinct = np.unique(value_codes(np.hstack(rows.vectors)), return_index=True)[1]
    sampled = sample_rows(len(distinct), _CHANCE_ROWS)
    views = [view for modality, part in zip(modalities, rows.take(distinct).parts) for view in _views(modality, part)]
    views = [view for view in views if view[sampled].std(0).any()]
    if sum(view[sampled].size for view in views) < _FEWEST_CELLS:
        return pairs[0]
    expected = len(distinct) * np.prod([_chances(view, view[sampled]) for view in views], axis=0)
    points = [_standardised(view, view[sampled]) for view in views]
    for block in _blocks(np.hstack(points), np.arange(len(distinct)), np.random.default_rng(0)):
        pairs.append(block[_copies_among([view[block] for view in points], expected[block], however_few)])
    return distinct[np.concatenate(pairs, axis=1)]


def _views(modality: Modality, part: Encoded) -> list[np.ndarray]:
    """The arrays (n, width) in each of which copies must be close. A table gives its numbers and its categories."""
    is_category = np.array([column.type == "category" for column in modality.column_layout()])
    if not is_category.any():
        return [part.vectors]
    values = part.representations[COLUMNS]
    numbers = pd.DataFrame(values[:, ~is_category])
    combination = value_codes(values[:, is_category])
    far_apart = np.random.default_rng(0).standard_normal((len(values), _CATEGORY_FEATURES))
    return [numbers.fillna(numbers.median()).fillna(0).to_numpy(), far_apart[combination]]


def value_codes(values: np.ndarray) -> np.ndarray:
    """A code (n,) that is shared by equal rows of values (n, width), counting from 0 in order of appearance."""
    keys = values[:, 0] if values.shape[1] == 1 else np.array([hash(row.tobytes()) for row in values])
    return pd.factorize(keys, use_na_sentinel=False)[0]


def most_copies(rows: int) -> int:
    """How many of so many rows can be copies of one. A larger set is a cluster, which will recur in new data."""
    return int(np.clip(rows // _FEWEST_ORIGINALS, _FEW_COPIES, _MOST_COPIES))


def _chances(vectors: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """The chance (n, tolerances) that another row lies so near each row in one view.

    It is at least the share of rows with the very same value, however many features a recurring string has.
    """
    spread = sample.std(0)
    standard = sample[:, spread > 0] / spread[spread > 0]
    independent = _chance_within(standard, _TOLERANCES)
    codes = value_codes(vectors)
    recurring = (np.bincount(codes)[codes] - 1) / len(codes)
    return np.maximum(recurring[:, None], independent)


def _sample(rows: Rows) -> np.ndarray:
    return np.concatenate(rows.take(sample_rows(len(rows), _CHANCE_ROWS)).vectors, axis=1)


def _chance_within(sample: np.ndarray, differences: Sequence[float]) -> list[float]:
    """The chance that two rows are within each difference in every feature, if the features were independent."""
    rng = np.random.default_rng(0)
    first = rng.integers(len(sample), size=_CHANCE_PAIRS)
    second = (first + rng.integers(1, max(2, len(sample)), size=_CHANCE_PAIRS)) % len(sample)
    features = sample[:, sample_rows(sample.shape[1], _CHANCE_ROWS)]
    gaps = np.abs(features[first] - features[second])
    return [float(np.prod((gaps <= difference).mean(0))) for difference in differences]


def _standardised(vectors: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """One view, scaled so that its Euclidean distances are the distances of this module."""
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


def _copies_among(points: list[np.ndarray], expected: np.ndarray, however_few: bool) -> np.ndarray:
    """The pairs (2, pairs) of near copies, within the largest tolerance at which close rows mostly stand apart.

    Look-alikes shade into their neighbours instead. `expected` (n, tolerances) counts each row's neighbours by chance.
    """
    probed = sample_rows(len(expected), _MOST_COMPARED if however_few else _PROBE_ROWS)
    fewest = 1 / len(probed) if however_few else _FEWEST_FOUND
    nearest = _nearest(_squared_distances(probed, points))
    for tolerance, by_chance in zip(_TOLERANCES, expected.T):
        unlikely = _ABOVE_CHANCE * by_chance < 1
        limit = tolerance**2 * unlikely
        close = np.mean(nearest[:, 1] < limit[probed])
        apart = np.mean(_reach(nearest, limit[probed]) > 0)
        if apart >= max(fewest, _FEWEST_APART * close, _ABOVE_CHANCE * np.mean(by_chance * unlikely)):
            squared = _squared_distances(np.arange(len(expected)), points)
            return np.stack(np.nonzero(squared <= _reach(_nearest(squared), limit)[:, None]))
    return np.zeros((2, 0), int)


def _squared_distances(rows: np.ndarray, points: list[np.ndarray]) -> np.ndarray:
    """From some rows to all, in the view where they lie furthest apart."""
    return reduce(np.maximum, (squared_distances(view[rows], view) for view in points))


def _nearest(squared: np.ndarray) -> np.ndarray:
    """Each row's smallest squared distances in rising order. The first is to itself."""
    count = min(most_copies(squared.shape[1]) + 1, squared.shape[1])
    return np.sort(np.partition(squared, count - 1, axis=1)[:, :count], axis=1)


def _reach(nearest: np.ndarray, limit: np.ndarray) -> np.ndarray:
    """Each row's squared distance to its furthest copy, which is below its limit and followed by a gap; or else 0."""
    inner, outer = nearest[:, 1:-1], nearest[:, 2:]
    before_gap = (inner < limit[:, None]) & (outer > _GAP**2 * inner)
    return (inner * before_gap).max(1, initial=0)
