"""How a sensor's recording goes bad. Each damage takes standard scores (channels, steps), with NaN for a gap."""

import math

import numpy as np

from fusewise.modalities.base import Damage

_MOST_STRETCHES = 3  # that are lost from one series


def noise(series: np.ndarray, std: float, rng: np.random.Generator) -> np.ndarray:
    """Add white noise."""
    return series + std * rng.standard_normal(series.shape)


def drift(series: np.ndarray, shift: float, rng: np.random.Generator) -> np.ndarray:
    """Let each channel's zero move steadily up or down, until it is `shift` away at the end."""
    channels, steps = series.shape
    directions = rng.choice([-1, 1], (channels, 1))
    return series + directions * np.linspace(0, shift, steps)


def drop_channels(series: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Turn a share of the channels into gaps."""
    damaged = series.copy()
    damaged[_some_channels(series, share, rng)] = np.nan
    return damaged


def stick_channels(series: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Make a share of the channels repeat one value, from a step in the first half to the end."""
    damaged = series.copy()
    for channel in _some_channels(series, share, rng):
        start = rng.integers(series.shape[1] // 2)
        damaged[channel, start:] = series[channel, start]
    return damaged


def lose_stretches(series: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Turn a share of the steps into gaps in every channel, in a few unbroken stretches."""
    steps = series.shape[1]
    lost = round(share * steps)
    stretches = rng.integers(1, _MOST_STRETCHES + 1)
    kept_before = np.sort(rng.integers(steps - lost + 1, size=stretches))  # for each stretch, the sound steps before it
    stretch_of = np.sort(rng.integers(stretches, size=lost))  # for each lost step
    damaged = series.copy()
    damaged[:, kept_before[stretch_of] + np.arange(lost)] = np.nan
    return damaged


def _some_channels(series: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    return rng.permutation(len(series))[: math.ceil(share * len(series))]


SERIES_DAMAGES = {
    "noise": Damage(noise, (0.2, 1, 3, 10), "standard deviations"),
    "dropped channels": Damage(drop_channels, (0.1, 0.5), "share of channels"),
    "stuck channels": Damage(stick_channels, (0.1, 0.5, 1), "share of channels"),
    "drift": Damage(drift, (0.5, 2, 6), "standard deviations"),
    "lost stretches": Damage(lose_stretches, (0.1, 0.4, 0.8), "share of steps"),
}
