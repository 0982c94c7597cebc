"""A pretrained image model, from a clip's frames to one vector."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from fusewise.encoders.pooling import segment_weights
from fusewise.modalities.image.network import ImageNetwork


class VideoNetwork(ImageNetwork):
    """The mean of the frames' vectors, which tells what is seen, and each segment's difference from it."""

    def __init__(self, folder: Path, frames: int, segments: int, **picture: Any) -> None:
        super().__init__(folder, **picture)
        self.frames, self.segments = frames, segments

    def forward(self, clips: list[Any]) -> Tensor:
        """`clips` are uint8 arrays (frames, side, side, 3)."""
        vectors = super().forward([frame for clip in clips for frame in clip]).unflatten(0, (len(clips), self.frames))
        weights = segment_weights((torch.arange(self.frames, device=vectors.device) + 0.5) / self.frames, self.segments)
        mean = vectors.mean(1, keepdim=True)
        changes = weights / weights.sum(1, keepdim=True) @ (vectors - mean)
        return torch.cat([mean, changes / self.segments**0.5], 1).flatten(1)  # together they weigh as one
