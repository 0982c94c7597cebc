"""A pretrained image model, from a clip's frames to one vector."""

import numpy as np
import torch
from torch import Tensor

from fusewise.encoders.pooling import beside, segment_weights
from fusewise.modalities.image.network import ImageNetwork


class VideoNetwork(ImageNetwork):
    """The mean of the frames' vectors, which tells what is seen, and each segment's difference from it.

    Its settings come from `Video.settings`.
    """

    def encode(self, pixels: Tensor) -> Tensor:
        """Vectors for uint8 pixels (clips, frames, side, side, 3)."""
        frames, segments = self.settings["frames"], self.settings["segments"]
        vectors = super().encode(pixels.flatten(0, 1)).reshape(len(pixels), frames, -1)
        mean = vectors.mean(1, keepdim=True)

        weights = segment_weights((np.arange(frames) + 0.5) / frames, segments)
        weights = weights / weights.sum(1, keepdims=True)
        differences = beside(vectors, weights) @ (vectors - mean)
        scaled = differences / segments ** self.settings["segment_power"]
        return torch.cat([mean, scaled], 1).flatten(1)
