"""Samples of rows for estimates that need not read them all."""

import numpy as np


def sample_rows(rows: int, most: int) -> np.ndarray:
    """The places of at most `most` of so many rows, in rising order. Equal arguments give an equal sample.

    It is random because tables are sorted and periodic: the first rows, or every k-th, can miss half of what they hold.
    """
    if rows <= most:
        return np.arange(rows)
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
