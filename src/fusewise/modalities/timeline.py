"""When a damage to a sound or a video strikes, and how hard."""

import numpy as np


def swell(count: int, rng: np.random.Generator) -> np.ndarray:
    """A sine wave between 0 and 1, of half a cycle to three cycles, at a random phase."""
    return (1 + np.sin(2 * np.pi * (rng.uniform(0.5, 3) * np.arange(count) / count + rng.random()))) / 2


def some(count: int, share: float, rng: np.random.Generator) -> np.ndarray:
    """A mask (count,) that is true at a random share of its places."""
    return rng.permutation(count) < round(share * count)
