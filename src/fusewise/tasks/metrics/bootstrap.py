"""Bootstrap intervals.

Every metric is a function of a few sums over rows, so all resamples together cost one matrix product.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

_RESAMPLES = 1000
_Z = 1.96  # the normal quantile of a 95% interval
_MAX_BLOCKS = 2000  # more rows or groups than this are pooled, which bounds the time and memory


@dataclass(frozen=True)
class Resamples:
    """Bootstrap resamples of n rows."""

    blocks: np.ndarray  # (n,) rows that are drawn together share a code
    counts: np.ndarray  # (resamples, blocks) how often each block is drawn
    units: int  # how many independent rows or groups there are

    @classmethod
    def draw(cls, units: np.ndarray, seed: int) -> "Resamples":
        """Whole units are drawn. Very many are first pooled at random, which keeps the variance of a sum."""
        rng = np.random.default_rng(seed)
        codes, distinct = pd.factorize(units)
        block_count = min(len(distinct), _MAX_BLOCKS)
        drawn = rng.integers(block_count, size=(_RESAMPLES, block_count))
        offsets = block_count * np.arange(_RESAMPLES)[:, None]  # so that one bincount serves every resample
        counts = np.bincount((drawn + offsets).ravel(), minlength=drawn.size).reshape(drawn.shape)
        blocks = rng.permutation(len(distinct))[codes] % block_count
        return cls(blocks, np.asfortranarray(counts, float), len(distinct))

    @classmethod
    def whole(cls, rows: int) -> "Resamples":
        """One resample, which holds every row once."""
        return cls(np.zeros(rows, int), np.ones((1, 1)), rows)

    def column_sums(self, marks: np.ndarray) -> np.ndarray:
        """Each resample's count (resamples, K) of the true cells in each column of (n, K)."""
        rows, columns = marks.nonzero()
        in_blocks = csr_array(
            (np.ones(len(rows)), (self.blocks[rows], columns)), (self.counts.shape[1], marks.shape[1])
        )
        return self.counts @ in_blocks

    def sums(self, values: np.ndarray, keys: np.ndarray, width: int) -> np.ndarray:
        """Each resample's sum of the values under each key, (resamples, width)."""
        return self.counts @ csr_array((values.astype(float), (self.blocks, keys)), (self.counts.shape[1], width))

    def total(self, values: np.ndarray) -> np.ndarray:
        """Each resample's sum of the rows' values (n,)."""
        return self.counts @ np.bincount(self.blocks, values)

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Each resample's mean of the rows' values (n,)."""
        return self.total(values) / (self.counts @ np.bincount(self.blocks))


def interval(estimate: float, drawn: np.ndarray, least: float = -np.inf, most: float = np.inf) -> tuple[float, float]:
    """The middle 95% of the resamples, centred on the estimate: resampling biases F1 and calibration error."""
    if np.isnan(estimate):
        return np.nan, np.nan
    low, middle, high = np.quantile(drawn, [0.025, 0.5, 0.975])
    return float(max(least, estimate + (low - middle))), float(min(most, estimate + (high - middle)))


def with_unseen_cases(share: float, ends: tuple[float, float], cases: float) -> tuple[float, float]:
    """A share's interval, widened for cases unlike any of those seen, which resampling cannot draw.

    After so many cases, Wilson's interval leaves room for the share z² / (cases + z²) of such others. They may all be
    wrong, or all be right. So the interval has a width even where every case came out the same.
    """
    unseen = _Z**2 / (cases + _Z**2)
    return min(ends[0], share * (1 - unseen)), max(ends[1], share + (1 - share) * unseen)
