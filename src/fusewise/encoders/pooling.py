"""Pooling along time, for the networks of sound and video."""

import torch
from torch import Tensor

_LEAST_WEIGHT = 1e-6  # above 0, so that a segment with no moment near it still has a mean


def segment_weights(moments: Tensor, segments: int) -> Tensor:
    """How much each moment (n,), from 0 to 1, counts in each segment: (segments, n).

    Neighbouring segments fade into each other, so that a small shift in time makes a small change.
    """
    centres = torch.arange(segments, device=moments.device)[:, None] + 0.5
    distances = (segments * moments - centres).abs()
    return (1 - distances).clamp(min=_LEAST_WEIGHT)
