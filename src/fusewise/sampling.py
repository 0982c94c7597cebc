"""Samples of rows for estimates that need not read them all."""

import numpy as np


def sample_rows(rows: int, most: int) -> np.ndarray:
    """The places of at most `most` of so many rows, in rising order. Equal arguments give an equal sample.

    It is random because tables are sorted and periodic: the first rows, or every k-th, can miss half of what they hold.
    """
    if rows <= most:
        return np.arange(rows)
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def other_rows(among: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each row that a mask (n,) marks, another such row: the one before it in a random cycle. Else itself."""
    cycle = rng.permutation(np.flatnonzero(among))
    sources = np.arange(len(among))
    sources[cycle] = np.roll(cycle, 1)
    return sources
