"""Copies and near copies of a row whose labels differ. At least one of those labels is then likely to be wrong."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fusewise.methods.folds import all_copies
from fusewise.methods.training_set import TrainingSet
from fusewise.sampling import sample_rows

NO_COPY = -1
_MOST_COMPARED = 256  # rows of a set, with which each of its rows is compared


class Conflicts(NamedTuple):
    """Of n rows."""

    copy: np.ndarray  # (n,) a copy with another label, or NO_COPY. It has the commonest label among such copies
    against: np.ndarray  # (n,) the share of its set, which counts the row itself, that has another label
    outvoted: np.ndarray  # (n,) true where most of the set has the label of `copy`


def find_conflicts(data: TrainingSet, tolerances: np.ndarray) -> Conflicts:
    """Two rows' labels differ if they lie further apart than the first row's tolerance (n,), which is 0 for classes."""
    labels = data.y.reshape(len(data), -1).astype(float)
    conflicts = Conflicts(np.full(len(data), NO_COPY), np.zeros(len(data)), np.zeros(len(data), bool))
    sets = pd.Series(all_copies(data.modalities, data.rows))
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
