"""Which rows each run of a comparison trains and is scored on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from fusewise.errors import InputError
from fusewise.methods.folds import assign_folds


class Split(NamedTuple):
    seed: int
    train: np.ndarray  # rows of the training set
    test: np.ndarray  # rows of the bench


def cross_validation(labels: np.ndarray, units: np.ndarray, seeds: Sequence[int], folds: int) -> list[Split]:
    """One fold a seed: seeds 0 to `folds` - 1 make one cross-validation, and the next ones another."""
    splits = []
    for seed in seeds:
        fold = assign_folds(labels, units, folds, np.random.default_rng(seed // folds))
        held = fold == seed % folds
        if not held.any():
            raise InputError(
                f"{len(np.unique(units))} distinct rows or groups are too few for {folds} folds, given that a class "
                "must occur in two of them to be scored. Use fewer folds, or give a test table."
            )
        splits.append(Split(seed, np.flatnonzero(~held), np.flatnonzero(held)))
    return splits


def subset(split: Split, size: int, labels: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """`size` of the training groups, or else rows with the classes in proportion. Smaller lies within larger."""
    rng = np.random.default_rng([split.seed, 2])
    if groups is not None:
        return split.train[np.isin(groups[split.train], rng.permutation(np.unique(groups[split.train]))[:size])]
    rows = rng.permutation(split.train)
    rank = pd.Series(labels[rows]).groupby(labels[rows]).cumcount().to_numpy()
    turn = np.where(rank == 0, 0, (rank + 0.5) / np.bincount(labels[rows])[labels[rows]])  # one of each class first
    return np.sort(rows[np.argsort(turn, kind="stable")[:size]])
