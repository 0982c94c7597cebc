"""A few functions that take NumPy arrays and PyTorch tensors alike.

Code that is written with these and the array API trains in PyTorch and predicts in NumPy, without importing PyTorch.
"""

from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any  # a NumPy array or a PyTorch tensor


def namespace(values: Array) -> ModuleType:
    """The array API's functions for this kind of array."""
    if isinstance(values, np.ndarray | np.generic):
        return np
    import array_api_compat.torch

    return array_api_compat.torch


def log_softmax(values: Array) -> Array:
    """Log-probabilities along the last axis."""
    if not isinstance(values, np.ndarray):
        return values.log_softmax(-1)
    shifted = values - values.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def softmax(values: Array) -> Array:
    """Probabilities along the last axis."""
    if not isinstance(values, np.ndarray):
        return values.softmax(-1)
    odds = np.exp(values - values.max(-1, keepdims=True))
    return odds / odds.sum(-1, keepdims=True)


def softplus(values: Array) -> Array:
    """log(1 + exp(x)), without overflow."""
    xp = namespace(values)
    return xp.logaddexp(values, xp.zeros_like(values))


def sigmoid(values: Array) -> Array:
    """1 / (1 + exp(-x)), without overflow."""
    return np.exp(-softplus(-values)) if isinstance(values, np.ndarray) else values.sigmoid()


def logit(probabilities: Array, margin: float) -> Array:
    """The log-odds of probabilities, which are first kept `margin` away from 0 and 1."""
    xp = namespace(probabilities)
    inside = xp.clip(probabilities, margin, 1 - margin)
    return xp.log(inside / (1 - inside))


def detached(values: Array) -> Array:
    """The same values, through which no gradient flows."""
    return values if isinstance(values, np.ndarray) else values.detach()
