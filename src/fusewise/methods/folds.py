"""Splits that keep groups and duplicates together, and classes in proportion."""

import numpy as np
import pandas as pd
import torch
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fusewise.modalities.rows import Rows

ALWAYS_TRAINED = -1  # the fold of rows that are never held out


def link_rows(rows: Rows, groups: np.ndarray | None) -> np.ndarray:
    """A code per row, shared by the rows of a group or a dialogue, and by rows that duplicate each other."""
    if rows.context:
        dialogues = rows.context.dialogue.numpy()
        groups = dialogues if groups is None else _merged(groups, dialogues)
    if groups is None:
        return _duplicates(rows)
    linked = _merged(groups, _duplicates(rows))
    # A stock phrase can chain most groups into one, which would leave nothing to hold out.
    return linked if np.bincount(linked).max() <= max(len(rows) / 10, 4 * np.bincount(groups).max()) else groups


def _merged(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Codes that are equal wherever those of either are."""
    size = first.max() + second.max() + 2
    links = coo_array((np.ones(len(first)), (first, first.max() + 1 + second)), shape=(size, size))
    return connected_components(links, directed=False)[1][first]


def _duplicates(rows: Rows) -> np.ndarray:
    """Rows that are equal by chance, as in a table of a few categories, will recur in new data: they stay apart."""
    codes = pd.factorize(rows.fingerprints())[0]
    distinct = np.unique(codes, return_index=True)[1]
    if len(distinct) == len(rows):
        return codes
    sample = distinct[:: max(1, len(distinct) // 1024)]
    ordered = torch.cat([vectors[sample] for vectors in rows.vectors], 1).T.contiguous().sort().values
    ties = torch.searchsorted(ordered, ordered, right=True) - torch.searchsorted(ordered, ordered) - 1
    chance = (ties.double().mean(1) / max(1, len(sample) - 1)).prod()  # that two independent rows are equal
    return codes if ordered.numel() >= 60 and chance * len(distinct) < 0.01 else np.arange(len(rows))


def assign_folds(labels: np.ndarray, units: np.ndarray, folds: int, rng: np.random.Generator) -> np.ndarray:
    """A fold (n,) per row. Units are dealt out in turn, sorted by their rarest class.

    A class that lies wholly in one unit cannot be both learned and scored. That unit is `ALWAYS_TRAINED`.
    """
    units = pd.factorize(units)[0]
    spread = np.bincount(np.unique(units * (labels.max() + 1) + labels) % (labels.max() + 1))  # units per class
    rarity = np.argsort(np.argsort(spread, kind="stable"))
    rarest = np.full(units.max() + 1, len(rarity))
    np.minimum.at(rarest, units, rarity[labels])
    turn = np.argsort(np.lexsort((rng.random(len(rarest)), rarest)))
    return np.where(np.isin(units, units[spread[labels] == 1]), ALWAYS_TRAINED, turn[units] % folds)
