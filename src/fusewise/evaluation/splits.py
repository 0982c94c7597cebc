"""Which rows each run of a comparison trains and is scored on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from fusewise.errors import InputError
from fusewise.methods.folds import assign_folds


class Split(NamedTuple):
    """The rows that one seed trains on and is scored on."""

    seed: int
    train: np.ndarray  # rows of the training set
    test: np.ndarray  # rows of the evaluation set


def cross_validation(strata: np.ndarray, units: np.ndarray, seeds: Sequence[int], folds: int) -> list[Split]:
    """One fold a seed: seeds 0 to `folds` - 1 make one cross-validation, and the next ones another."""
    splits = []
    for seed in seeds:
        fold = assign_folds(strata, units, folds, np.random.default_rng(seed // folds))
        held = fold == seed % folds
        if not held.any():
            raise InputError(
                f"{len(np.unique(units))} distinct rows or groups are too few for {folds} folds, given that a class "
                "must occur in two of them to be scored. Use fewer folds, or give a test table."
            )
        splits.append(Split(seed, np.flatnonzero(~held), np.flatnonzero(held)))
    return splits


def subset(split: Split, size: int, strata: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """`size` of the training groups, or else rows with the strata in proportion. Smaller lies within larger."""
    rng = np.random.default_rng([split.seed, 2])
    if groups is not None:
        own_groups = groups[split.train]
        chosen = rng.permutation(np.unique(own_groups))[:size]
        return split.train[np.isin(own_groups, chosen)]
    rows = rng.permutation(split.train)
    classes = strata[rows]
    rank_in_class = pd.Series(classes).groupby(classes).cumcount().to_numpy()
    quantile_in_class = (rank_in_class + 0.5) / np.bincount(classes)[classes]
    priority = np.where(rank_in_class == 0, 0, quantile_in_class)  # one row of each class comes first
    return np.sort(rows[np.argsort(priority, kind="stable")[:size]])
