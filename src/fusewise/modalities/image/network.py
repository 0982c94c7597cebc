"""A pretrained image model, from pictures to one vector each."""

import inspect
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fusewise.encoders import hub
from fusewise.encoders.fast_layers import use_unmasked_attention

_BATCH_PIXELS = 4 * 224 * 224  # larger batches spill out of a processor's cache


class ImageNetwork(nn.Module):
    """At some depths, the class token and the mean of the patches; for a convolutional network, the map's mean."""

    def __init__(self, folder: Path, side: int, mean: list[float], std: list[float], depths: list[float]) -> None:
        super().__init__()
        model = hub.from_pretrained("AutoModel", folder, dtype=torch.float32)
        self.model = getattr(model, "vision_model", model)  # the picture half of CLIP and its kin
        if model.config.model_type in ("dinov2", "vit"):
            use_unmasked_attention(self.model)
        self.side, self.normal, self.depths = side, (mean, std), depths
        resizes = "interpolate_pos_encoding" in inspect.signature(self.model.forward).parameters
        self.options = {"interpolate_pos_encoding": True} if resizes else {}

    def forward(self, images: list[Any]) -> Tensor:
        """`images` are RGB pictures or uint8 arrays of one size."""
        weight = next(self.model.parameters())
        pixels = torch.from_numpy(np.stack(images)).to(weight.device)
        mean, std = (255 * torch.tensor(values, device=weight.device) for values in self.normal)
        count = max(1, _BATCH_PIXELS // self.side**2) if weight.is_cpu and not self.training else len(images)
        batches = (((part - mean) / std).permute(0, 3, 1, 2).to(weight.dtype) for part in pixels.split(count))
        return torch.cat([self._pool(batch) for batch in batches])

    def _pool(self, pixels: Tensor) -> Tensor:
        layers = self.model(pixel_values=pixels, output_hidden_states=True, **self.options).hidden_states
        pooled = []
        for depth in self.depths:
            states = layers[round(depth * (len(layers) - 1))].float()
            if states.ndim == 4:
                pooled.append(states.mean((2, 3)))
            else:
                states = nn.functional.layer_norm(states, states.shape[-1:])
                pooled += [states[:, 0], states[:, 1:].mean(1)]
        return torch.cat(pooled, 1)
