"""Samples of rows for estimates that need not read them all, and chunks of rows that bound the memory."""

import numpy as np

_CELLS_AT_ONCE = 2**24  # 64 MB in float32, of which a step makes several copies
_FEWEST_AT_ONCE = 128  # rows


def rows_at_once(most: int, width: int) -> int:
    """How many rows of so many numbers each to work on together: `most`, or fewer if they are very wide."""
    return min(most, max(_FEWEST_AT_ONCE, _CELLS_AT_ONCE // max(1, width)))


def chunks(rows: int, step: int) -> list[slice]:
    """So many rows, a step at a time. No rows are one empty chunk."""
    return [slice(start, start + step) for start in range(0, max(1, rows), step)]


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
