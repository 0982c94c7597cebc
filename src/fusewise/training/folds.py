"""Splits that keep groups and duplicates together, and classes in proportion."""

import numpy as np
import pandas as pd
import torch
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fusewise.modalities.rows import Rows

ALWAYS_TRAINED = -1  # the fold of rows that are never held out


def link_rows(rows: Rows, groups: np.ndarray | None) -> np.ndarray:
    """A code per row, shared by the rows of a group and by rows that duplicate each other."""
    duplicates = _duplicates(rows)
    if groups is None:
        return duplicates
    size = len(rows) + groups.max() + 1
    links = coo_array((np.ones(len(rows)), (duplicates, len(rows) + groups)), shape=(size, size))
    linked = connected_components(links, directed=False)[1][duplicates]
    # A stock phrase can chain most groups into one, which would leave nothing to hold out.
    return linked if np.bincount(linked).max() <= max(len(rows) / 10, 4 * np.bincount(groups).max()) else groups


def _duplicates(rows: Rows) -> np.ndarray:
    """Rows that are equal by chance, as in a table of a few categories, will recur in new data: they stay apart."""
    codes = pd.factorize(np.array([hash(b"".join(map(bytes, row))) for row in zip(*map(np.asarray, rows.vectors))]))[0]
    if codes.max() == len(codes) - 1:
        return codes
    step = max(1, len(rows) // 1024)
    ordered = torch.cat([vectors[::step] for vectors in rows.vectors], 1).T.contiguous().sort().values
    ties = torch.searchsorted(ordered, ordered, right=True) - torch.searchsorted(ordered, ordered)
    chance = (ties.double().mean(1) / ordered.shape[1]).prod()  # that two independent rows are equal
    return codes if chance * len(rows) < 1e-3 else np.arange(len(rows))


def assign_folds(labels: np.ndarray, units: np.ndarray, folds: int, rng: np.random.Generator) -> np.ndarray:
    """A fold (n,) per row. Units are dealt out in turn, sorted by their rarest class.

    A class that lies wholly in one unit cannot be both learned and scored. Its rows are `ALWAYS_TRAINED`.
    """
    units = pd.factorize(units)[0]
    spread = np.bincount(np.unique(units * (labels.max() + 1) + labels) % (labels.max() + 1))  # units per class
    rarity = np.argsort(np.argsort(spread, kind="stable"))
    rarest = np.full(units.max() + 1, len(rarity))
    np.minimum.at(rarest, units, rarity[labels])
    turn = np.argsort(np.lexsort((rng.random(len(rarest)), rarest)))
    return np.where(spread[labels] > 1, turn[units] % folds, ALWAYS_TRAINED)
