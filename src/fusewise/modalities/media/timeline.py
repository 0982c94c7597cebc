"""When a damage strikes a sound or a video, and how hard."""

import numpy as np

_WAVE_CYCLES = (0.5, 3)  # in one clip: the fewest and the most


def random_wave(count: int, rng: np.random.Generator) -> np.ndarray:
    """A sine wave (count,) between 0 and 1, with a random frequency and phase."""
    cycles = rng.uniform(*_WAVE_CYCLES)
    phase = rng.random()
    angles = 2 * np.pi * (cycles * np.arange(count) / count + phase)
    return (1 + np.sin(angles)) / 2


def random_mask(count: int, share: float, rng: np.random.Generator) -> np.ndarray:
    """A mask (count,) that is true at this share of its places, chosen at random."""
    return rng.permutation(count) < round(share * count)
