"""Tells real far values of a quantity from errors. Errors strike rows at random, but real ones show in the inputs."""

from collections.abc import Iterator
from numbers import Number
from typing import NamedTuple

import numpy as np
import pandas as pd

from fusewise.table.quantities import rough_numbers
from fusewise.table.table import Column, Table, is_sparse

_MOST_OTHERS = 0.02  # the share of all the rows that may have the same cause, and yet a usual value
_FALSE_CAUSES = 0.01  # about the chance that some input seems to explain errors


class _Feature(NamedTuple):
    numbers: np.ndarray  # (n,) NaN where a cell is no number
    codes: np.ndarray  # (n,) shared by equal cells


def explained_rows(inputs: Table, y: np.ndarray, far: np.ndarray) -> np.ndarray:
    """The rows (n,) of any small category, or any end of a number's range, in which the `far` rows (n,) gather."""
    features = [feature for cells in inputs.columns.values() for feature in _features(cells)]
    explained = np.zeros(len(y), bool)
    for numbers, codes in features:
        if (numbers[far] == y[far]).any():  # a copy of the target, or the same code for unknown
            continue
        sizes, hits = np.bincount(codes), np.bincount(codes, far)
        explained |= _gather(far, sizes, hits, tries=len(features) * len(sizes))[codes]

        steps = np.diff(numbers)
        if (steps > 0).all() or (steps < 0).all():  # a row number, which would explain any error in a sorted file
            continue
        for signed in (numbers, -numbers):
            ends = np.unique(signed[far & ~np.isnan(signed)])
            sizes, hits = _count_from(signed, ends), _count_from(signed[far], ends)
            explained |= signed >= ends[_gather(far, sizes, hits, tries=2 * len(features))].min(initial=np.inf)
    return explained


def _features(cells: Column) -> Iterator[_Feature]:
    """One for a column, or one for each feature of a dense vector."""
    if is_sparse(cells):
        return
    if cells.dtype.kind in "biuf":
        for numbers in cells.reshape(len(cells), -1).T:
            yield _Feature(numbers.astype(float), pd.factorize(numbers, use_na_sentinel=False)[0])
    else:
        texts = [str(cell) if isinstance(cell, str | Number) else "" for cell in cells]
        codes, distinct = pd.factorize(np.array(texts, dtype=object))
        yield _Feature(rough_numbers(distinct)[codes], codes)


def _count_from(numbers: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """How many of the numbers are at least each end."""
    ordered = np.sort(numbers[~np.isnan(numbers)])
    return len(ordered) - np.searchsorted(ordered, ends)


def _gather(far: np.ndarray, sizes: np.ndarray, hits: np.ndarray, tries: int) -> np.ndarray:
    """Which sets of rows have few usual ones, and more far ones (`hits`) than the luckiest of so many tries would."""
    from scipy.stats import hypergeom

    found = (hits > 0) & (sizes - hits <= _MOST_OTHERS * len(far))
    found[found] = tries * hypergeom.sf(hits[found] - 1, len(far), far.sum(), sizes[found]) < _FALSE_CAUSES
    return found
