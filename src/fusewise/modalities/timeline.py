"""What sound and video share along time: pooling in segments, and the course of a damage."""

import numpy as np
import torch
from torch import Tensor


def segment_weights(moments: Tensor, segments: int) -> Tensor:
    """How much each moment (n,), from 0 to 1, counts in each segment: (segments, n).

    Neighbouring segments fade into each other, so that a small shift in time makes a small change.
    """
    centres = torch.arange(segments, device=moments.device)[:, None] + 0.5
    return (1 - (segments * moments - centres).abs()).clamp(min=1e-6)


def swell(count: int, rng: np.random.Generator) -> np.ndarray:
    """A sine wave between 0 and 1, of half a cycle to three cycles, at a random phase."""
    return (1 + np.sin(2 * np.pi * (rng.uniform(0.5, 3) * np.arange(count) / count + rng.random()))) / 2


def some(count: int, share: float, rng: np.random.Generator) -> np.ndarray:
    """A mask (count,) that is true at a random share of its places."""
    return rng.permutation(count) < round(share * count)
