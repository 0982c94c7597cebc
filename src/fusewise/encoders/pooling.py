"""Pooling over windows and along time. It takes NumPy arrays and PyTorch tensors alike, so both back ends share it."""

import numpy as np

from fusewise.fusion.arrays import Array, namespace

_LEAST_WEIGHT = 1e-6  # above 0, so that a segment with no moment near it still has a mean


def segment_weights(moments: np.ndarray, segments: int) -> np.ndarray:
    """How much each moment (n,), from 0 to 1, counts in each segment: (segments, n).

    Neighbouring segments fade into each other, so that a small shift in time makes a small change.
    """
    centres = np.arange(segments)[:, None] + 0.5
    distances = np.abs(segments * moments - centres)
    return (1 - distances).clip(min=_LEAST_WEIGHT)


def beside(values: Array, weights: np.ndarray) -> Array:
    """The weights in float32, as the same kind of array as the values, and on their device."""
    return namespace(values).asarray(weights.astype(np.float32), device=values.device)


def grouped_means(vectors: Array, groups: np.ndarray, weights: np.ndarray) -> Array:
    """The weighted mean of each group's vectors (n, width). `groups` (n,) counts from 0, and skips no number."""
    totals = np.bincount(groups, weights)
    shares = weights / totals[groups]
    weighted = beside(vectors, shares[:, None]) * vectors
    means = beside(vectors, np.zeros((len(totals), vectors.shape[1])))
    if isinstance(means, np.ndarray):
        np.add.at(means, groups, weighted)
        return means
    return means.index_add(0, namespace(means).asarray(groups, device=means.device), weighted)
