"""A pretrained image model, from a clip's frames to one vector."""

from itertools import chain
from typing import Any

import torch
from torch import Tensor

from fusewise.encoders.pooling import segment_weights
from fusewise.modalities.image.network import ImageNetwork


class VideoNetwork(ImageNetwork):
    """The mean of the frames' vectors, which tells what is seen, and each segment's difference from it.

    Its settings come from `Video.settings`.
    """

    def forward(self, clips: list[Any]) -> Tensor:
        """Vectors for uint8 arrays (frames, side, side, 3)."""
        frames, segments = self.settings["frames"], self.settings["segments"]
        all_frames = list(chain.from_iterable(clips))
        vectors = super().forward(all_frames).unflatten(0, (len(clips), frames))
        mean = vectors.mean(1, keepdim=True)

        moments = (torch.arange(frames, device=vectors.device) + 0.5) / frames
        weights = segment_weights(moments, segments)
        weights = weights / weights.sum(1, keepdim=True)
        differences = weights @ (vectors - mean)
        scaled = differences / segments ** self.settings["segment_power"]
        return torch.cat([mean, scaled], 1).flatten(1)
