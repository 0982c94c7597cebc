"""Splits that keep groups and duplicates together, and classes in proportion."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fusewise.learners.base import ALWAYS_TRAINED
from fusewise.methods.duplicates import exact_copies, most_copies, near_copies
from fusewise.methods.record_linkage import Cells, coded_cells, matching_rows
from fusewise.modalities.base import Modality
from fusewise.modalities.rows import Rows

_LARGEST_SHARE, _LARGEST_GROWTH = 0.1, 4  # duplicates may link groups up to this share of the rows, or this multiple
_MOST_UNSCORED = 0.25  # the share of the rows that linking near copies may keep from being scored
_FEWEST_ALIKE = 20  # rows with the same modalities, for them to be searched for copies apart from the rest
_MOST_NAMED = 0.8  # the share of matched rows whose set one category may single out
_LEAST_KAPPA = 0.25  # Cohen's, between the labels of rows and those of their copies


def link_rows(modalities: Sequence[Modality], rows: Rows, groups: np.ndarray | None, strata: np.ndarray) -> np.ndarray:
    """A code (n,) that is shared by the rows of a group or a dialogue, and by copies and near copies of a row."""
    if rows.context:
        groups = rows.context.dialogue if groups is None else _merged(groups, rows.context.dialogue)
    copies = np.arange(len(rows))
    for alike in _by_presence(rows.present):
        used = np.flatnonzero(rows.present[alike].any(0)).tolist()
        own = rows.select(used).take(alike)
        copies[alike] = alike[_first_copies([modalities[m] for m in used], own, strata[alike])]
    copies = pd.factorize(_also_linked(copies, _matched(coded_cells(modalities, rows)), strata))[0]
    return copies if groups is None else _unless_chained(groups, _merged(groups, copies))


def with_copies(groups: np.ndarray, copies: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """The groups' codes (n,) merged with those of `all_copies`, unless that would leave too little to hold out."""
    return _unless_chained(groups, _unless_unscored(groups, _merged(groups, copies), strata))


def _unless_chained(groups: np.ndarray, linked: np.ndarray) -> np.ndarray:
    # A stock phrase can chain most groups into one, which would leave nothing to hold out.
    allowed = max(_LARGEST_SHARE * len(groups), _LARGEST_GROWTH * np.bincount(groups).max())
    return linked if np.bincount(linked).max() <= allowed else groups


def all_copies(modalities: Sequence[Modality], rows: Rows) -> np.ndarray:
    """A code (n,) that is shared by the copies and near copies of a row, however few and whatever their labels."""
    copies = np.arange(len(rows))
    for alike in _by_presence(rows.present):
        used = np.flatnonzero(rows.present[alike].any(0)).tolist()
        own = rows.select(used).take(alike)
        row, near = near_copies([modalities[m] for m in used], own, however_few=True)
        sets = _merged(exact_copies(own), _components(row, near, len(own)))
        _, first, again = np.unique(sets, return_index=True, return_inverse=True)
        copies[alike] = alike[first[again]]
    return _merged(copies, _matched(coded_cells(modalities, rows)))


def _by_presence(present: np.ndarray) -> list[np.ndarray]:
    """The rows that have something, in sets with the same modalities. Shared gaps would make rows look alike."""
    rows = np.flatnonzero(present.any(1))
    _, pattern, counts = np.unique(present[rows], axis=0, return_inverse=True, return_counts=True)
    pattern = np.where(counts[pattern] >= _FEWEST_ALIKE, pattern, -1)
    return [rows[pattern == one] for one in np.unique(pattern)]


def _first_copies(modalities: Sequence[Modality], rows: Rows, strata: np.ndarray) -> np.ndarray:
    """For each row (n,), the first of its copies and near copies."""
    row, near = near_copies(modalities, rows)
    copies = _also_linked(exact_copies(rows), _components(row, near, len(rows)), strata)
    _, first, again = np.unique(copies, return_index=True, return_inverse=True)
    return first[again]


def _matched(cells: Cells) -> np.ndarray:
    """A code (n,) that is shared by the rows whose cells match."""
    alone = np.arange(cells.codes.shape[1])
    row, match = matching_rows(cells.codes)
    sets = _components(row, match, len(alone))
    sizes = np.bincount(sets)[sets]
    matched = (sizes > 1) & (sizes <= most_copies(len(alone)))
    if not matched.any():
        return alone
    # A merchant's name fixes its town and trade too. Its rows are no copies: the name will recur in new data.
    for column in cells.codes[cells.nominal]:
        values = pd.factorize(column)[0]
        named = _groups_with(values, sets)[values] == 1
        if named[matched].mean() > _MOST_NAMED:
            return alone
    return np.where(matched, sets, len(alone) + alone)


def _also_linked(copies: np.ndarray, more: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Both codes merged, unless the further sets are no copies."""
    return _unless_unscored(copies, _merged(copies, more), strata) if _share_labels(more, strata) else copies


def _unless_unscored(copies: np.ndarray, both: np.ndarray, strata: np.ndarray) -> np.ndarray:
    # Where each class is one tight cluster, linking its rows would leave nothing to score.
    return both if _needed(strata, both).mean() <= _needed(strata, copies).mean() + _MOST_UNSCORED else copies


def _share_labels(sets: np.ndarray, strata: np.ndarray) -> bool:
    """Whether the rows of a set tend to share a label, as copies do and tests of one recipe at several ages do not."""
    _, first, again = np.unique(sets, return_index=True, return_inverse=True)
    later = np.setdiff1d(np.arange(len(sets)), first)
    original = strata[first[again[later]]]
    by_chance = np.sum(np.bincount(strata)[original]) / len(strata)
    return bool(np.sum(strata[later] == original) - by_chance >= _LEAST_KAPPA * (len(later) - by_chance))


def assign_folds(strata: np.ndarray, groups: np.ndarray, folds: int, rng: np.random.Generator) -> np.ndarray:
    """A fold (n,) for each row. Groups are dealt out in turn, sorted by their rarest stratum.

    A stratum that lies wholly in one group cannot be both learned and scored. That group is `ALWAYS_TRAINED`.
    """
    groups = pd.factorize(groups)[0]
    rarity_rank = np.argsort(np.argsort(_groups_with(strata, groups), kind="stable"))
    rarest = np.full(groups.max() + 1, len(rarity_rank))  # stratum in each group
    np.minimum.at(rarest, groups, rarity_rank[strata])
    turn = np.argsort(np.lexsort((rng.random(len(rarest)), rarest)))
    return np.where(_needed(strata, groups), ALWAYS_TRAINED, turn[groups] % folds)


def _groups_with(strata: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """How many groups hold each stratum."""
    count = strata.max() + 1
    distinct_pairs = np.unique(groups.astype(np.int64) * count + strata)
    return np.bincount(distinct_pairs % count)


def _needed(strata: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The rows (n,) of the groups that hold all of some stratum."""
    return np.isin(groups, groups[_groups_with(strata, groups)[strata] == 1])


def _merged(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Codes that are equal wherever those of either are."""
    return _components(first, first.max() + 1 + second, first.max() + second.max() + 2)[first]


def _components(first: np.ndarray, second: np.ndarray, size: int) -> np.ndarray:
    """A code for each of `size` things, shared by those that some chain of the pairs (first, second) links."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(first)), (first, second)), shape=(size, size))
    return connected_components(links, directed=False)[1]
