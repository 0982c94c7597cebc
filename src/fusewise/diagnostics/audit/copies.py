"""Copies and near copies of a row whose labels differ. At least one of those labels is then likely to be wrong."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fusewise.sampling import sample_rows

NO_COPY = -1
_MOST_COMPARED = 256  # rows of a set, with which each of its rows is compared


class Conflicts(NamedTuple):
    """Of n rows."""

    copy: np.ndarray  # (n,) a copy with another label, or NO_COPY. It has the commonest label among such copies
    against: np.ndarray  # (n,) the share of its set, which counts the row itself, that has another label
    outvoted: np.ndarray  # (n,) true where most of the set has the label of `copy`


def find_conflicts(copies: np.ndarray, y: np.ndarray, tolerances: np.ndarray) -> Conflicts:
    """Copies share a code in `copies` (n,). Labels differ if they lie further apart than a row's tolerance (n,)."""
    labels = y.reshape(len(y), -1).astype(float)
    conflicts = Conflicts(np.full(len(y), NO_COPY), np.zeros(len(y)), np.zeros(len(y), bool))
    sets = pd.Series(copies)
    copied = sets[sets.duplicated(keep=False)]
    for members in copied.groupby(copied).groups.values():
        rows = members.to_numpy()
        compared = sample_rows(len(rows), _MOST_COMPARED)
        gaps = np.abs(labels[rows, None] - labels[rows[compared]]).max(-1)
        differs = gaps > tolerances[rows, None]
        support = 1 - differs[compared].mean(1)  # the share of the set that agrees with each compared row
        rivals = differs * support
        conflicts.copy[rows] = np.where(differs.any(1), rows[compared][rivals.argmax(1)], NO_COPY)
        conflicts.against[rows] = differs.mean(1)
        conflicts.outvoted[rows] = rivals.max(1) > 0.5
    return conflicts
