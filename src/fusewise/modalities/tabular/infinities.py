"""In a table, an infinity is the most extreme value on its side. A finite number stands in for it."""

import numpy as np

from fusewise.modalities.features import LARGEST

_STEP_SHARE = 0.5  # of a column's width, at most; a stand-in lies one or two such steps beyond the finite values


def fit_stand_ins(values: np.ndarray) -> np.ndarray:
    """For each column of `values` (n, k), a number below its finite values and one above them: (2, k).

    They lie near, since a huge one would swamp the column's mean, spread and range. They are round, so that they give
    back no row's value.
    """
    finite = np.isfinite(values)
    least = values.min(0, where=finite, initial=np.inf).astype(float)
    most = values.max(0, where=finite, initial=-np.inf).astype(float)
    least, most = np.where(finite.any(0), [least, most], 0).clip(-LARGEST, LARGEST)
    width = np.where(most > least, most - least, np.maximum(np.abs(most), 1))
    step = 2 ** np.floor(np.log2(width) + np.log2(_STEP_SHARE)).clip(min=np.finfo(np.float32).minexp)
    return np.array([np.floor(least / step) - 1, np.ceil(most / step) + 1]) * step


def without_infinities(values: np.ndarray, stand_ins: np.ndarray | None) -> np.ndarray:
    """`values` (n, k) with each infinity replaced by its stand-in, or by a gap if there are none."""
    infinite = np.isinf(values)
    if not infinite.any():
        return values
    below, above = (np.nan, np.nan) if stand_ins is None else stand_ins
    return np.where(infinite, np.where(values > 0, above, below), values)
