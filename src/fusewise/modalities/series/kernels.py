"""Random dilated kernels, which turn a series of any length into a vector (after ROCKET, Dempster et al.)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

_GROUPS, _KERNELS = 32, 16  # and kernels in each group. A group shares its dilation and its channels, for speed
_TAPS = 9  # the length of a kernel
_GROUP_CHANNELS = 8  # at most, unless so few would leave some channels unread
_DIFFERENCES_EVERY = 4  # one group in this many reads the changes from step to step
_CENTRED_SHARE = 0.5  # of the kernels sum to zero and see shape alone; the others also see the level
_TYPICAL_SCORE = 6  # standard scores are clipped here to choose the thresholds, so that a glitch cannot set them


@dataclass(frozen=True, eq=False)
class RandomKernels:
    """G groups of K kernels. Each gives the share of its outputs that pass a threshold, and its largest output."""

    weights: np.ndarray  # (G, c, taps, K) float32
    channels: np.ndarray  # (G, c) that a group reads. Of C channels, C + i stands for the differences of channel i
    dilations: np.ndarray  # (G,) the steps between two taps
    thresholds: np.ndarray  # (G, K) float32
    most_positions: int = 2048  # a longer series is read at evenly spaced steps, which bounds the work

    @classmethod
    def fit(cls, examples: Sequence[np.ndarray]) -> Self:
        """Draw kernels that suit these series, which are standard scores (channels, steps) without gaps."""
        rng = np.random.default_rng(0)
        channels = _draw_channels(len(examples[0]), rng)
        usual_steps = np.median([series.shape[1] for series in examples])
        widest = max(1, (usual_steps - 1) / (_TAPS - 1))  # the dilation at which a kernel spans the series
        dilations = ((widest + 1) ** rng.random(_GROUPS)).astype(np.int64)
        unset = cls(_draw_weights(channels.shape[1], rng), channels, dilations, np.zeros(0))

        means, squares = [], []
        for series in examples:
            outputs = unset.outputs(series.clip(-_TYPICAL_SCORE, _TYPICAL_SCORE))
            means.append(outputs.mean(1))
            squares.append(np.square(outputs).mean(1))
        mean = np.mean(means, 0, dtype=np.float64)
        deviation = np.sqrt((np.mean(squares, 0, dtype=np.float64) - mean**2).clip(min=0))
        return replace(unset, thresholds=(mean + deviation * rng.uniform(-1, 1, mean.shape)).astype(np.float32))

    @property
    def width(self) -> int:
        """Of a series' vector."""
        return 2 * self.thresholds.size

    def __call__(self, series: np.ndarray) -> np.ndarray:
        """The vector of one series (channels, steps) without gaps: all the shares, then all the maxima."""
        outputs = self.outputs(series)
        shares = (outputs > self.thresholds[:, None]).mean(1, dtype=np.float32)
        return np.concatenate([shares.ravel(), outputs.max(1).ravel()])

    def outputs(self, series: np.ndarray) -> np.ndarray:
        """Each kernel's output (G, positions, K), centred on each step. Beyond its ends a series is zero."""
        (count, steps), (groups, _, taps, kernels) = series.shape, self.weights.shape
        offsets = self.dilations[:, None] * (np.arange(taps) - taps // 2)
        offsets = offsets.clip(-steps, steps)  # any farther tap reads only zeros too
        margin = offsets.max()
        padded = np.zeros((2 * count, steps + 2 * margin), np.float32)
        padded[:count, margin : margin + steps] = series
        padded[count:, margin + 1 : margin + steps] = np.diff(series)

        shifted = sliding_window_view(padded, steps, axis=1)[..., :: math.ceil(steps / self.most_positions)]
        read = shifted[self.channels[:, :, None], margin + offsets[:, None]]  # (G, c, taps, positions)
        return read.reshape(groups, -1, read.shape[-1]).transpose(0, 2, 1) @ self.weights.reshape(groups, -1, kernels)


def _draw_channels(count: int, rng: np.random.Generator) -> np.ndarray:
    """The channels (G, c) of each group. They are dealt in turn, so that every channel is read about equally often."""
    each = max(min(count, _GROUP_CHANNELS), math.ceil(count / _GROUPS))
    channels = np.resize(rng.permutation(count), (_GROUPS, each))
    channels[_DIFFERENCES_EVERY - 1 :: _DIFFERENCES_EVERY] += count
    return channels


def _draw_weights(channels: int, rng: np.random.Generator) -> np.ndarray:
    """Kernels (G, c, taps, K) of unit length. Each reads some of its group's channels, more often few than many."""
    weights = rng.standard_normal((_GROUPS, channels, _TAPS, _KERNELS))
    each_kernel = (_GROUPS, 1, 1, _KERNELS)
    weights -= weights.mean(2, keepdims=True) * (rng.random(each_kernel) < _CENTRED_SHARE)
    used = np.floor((channels + 1) ** rng.random(each_kernel))
    order = rng.random((_GROUPS, channels, 1, _KERNELS))
    kernels = np.arange(_KERNELS)
    order[:, kernels % channels, :, kernels] = 0  # each channel comes first for some kernel
    weights *= order.argsort(1).argsort(1) < used
    lengths = np.sqrt(np.square(weights).sum((1, 2), keepdims=True))
    return (weights / lengths).astype(np.float32)
