"""Splits that keep groups and duplicates together, and classes in proportion."""

import numpy as np
import pandas as pd

from fusewise.learners.base import ALWAYS_TRAINED
from fusewise.modalities.rows import Rows

_LARGEST_SHARE, _LARGEST_GROWTH = 0.1, 4  # duplicates may link groups up to this share of the rows, or this multiple
_TIE_ROWS = 1024  # from which the chance of equal rows is estimated
_FEWEST_CELLS = 60  # on which that estimate may rest
_CHANCE_REPEATS = 0.01  # the share of rows that may have an equal one by chance, for equal rows to count as duplicates


def link_rows(rows: Rows, groups: np.ndarray | None) -> np.ndarray:
    """A code (n,) that is shared by the rows of a group or a dialogue, and by rows that duplicate each other."""
    if rows.context:
        groups = rows.context.dialogue if groups is None else _merged(groups, rows.context.dialogue)
    if groups is None:
        return _duplicates(rows)
    linked = _merged(groups, _duplicates(rows))
    # A stock phrase can chain most groups into one, which would leave nothing to hold out.
    allowed = max(_LARGEST_SHARE * len(rows), _LARGEST_GROWTH * np.bincount(groups).max())
    return linked if np.bincount(linked).max() <= allowed else groups


def assign_folds(strata: np.ndarray, groups: np.ndarray, folds: int, rng: np.random.Generator) -> np.ndarray:
    """A fold (n,) for each row. Groups are dealt out in turn, sorted by their rarest stratum.

    A stratum that lies wholly in one group cannot be both learned and scored. That group is `ALWAYS_TRAINED`.
    """
    groups = pd.factorize(groups)[0]
    count = strata.max() + 1
    distinct_pairs = np.unique(groups * count + strata)
    groups_with = np.bincount(distinct_pairs % count)  # each stratum
    rarity_rank = np.argsort(np.argsort(groups_with, kind="stable"))
    rarest = np.full(groups.max() + 1, len(rarity_rank))  # stratum in each group
    np.minimum.at(rarest, groups, rarity_rank[strata])
    turn = np.argsort(np.lexsort((rng.random(len(rarest)), rarest)))
    needed = np.isin(groups, groups[groups_with[strata] == 1])
    return np.where(needed, ALWAYS_TRAINED, turn[groups] % folds)


def _merged(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Codes that are equal wherever those of either are."""
    from scipy.sparse import coo_array  # here, so that prediction needs no SciPy
    from scipy.sparse.csgraph import connected_components

    size = first.max() + second.max() + 2
    links = coo_array((np.ones(len(first)), (first, first.max() + 1 + second)), shape=(size, size))
    return connected_components(links, directed=False)[1][first]


def _duplicates(rows: Rows) -> np.ndarray:
    """Rows that are equal by chance, as in a table of a few categories, will recur in new data: they stay apart."""
    codes = pd.factorize(rows.fingerprints())[0]
    distinct = np.unique(codes, return_index=True)[1]
    if len(distinct) == len(rows):
        return codes
    sample = np.concatenate(rows.take(distinct[:: max(1, len(distinct) // _TIE_ROWS)]).vectors, axis=1)
    if sample.size >= _FEWEST_CELLS and _chance_of_equal_rows(sample) * len(distinct) < _CHANCE_REPEATS:
        return codes
    return np.arange(len(rows))


def _chance_of_equal_rows(sample: np.ndarray) -> float:
    """If the features were independent."""
    ordered = np.sort(sample, axis=0)
    places = np.arange(len(ordered))[:, None]
    starts_a_run = np.diff(ordered, axis=0, prepend=np.nan) != 0
    equal_before = places - np.maximum.accumulate(places * starts_a_run, axis=0)
    pairs = max(1, len(ordered) * (len(ordered) - 1) // 2)
    return float(np.prod(equal_before.sum(0) / pairs))
