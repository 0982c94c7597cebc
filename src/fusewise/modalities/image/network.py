"""A pretrained image model, from pictures to one vector each."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fusewise.encoders import hub
from fusewise.encoders.fast_layers import use_unmasked_attention
from fusewise.encoders.tracing import write_graph
from fusewise.modalities.image.exported import PIXELS_FILE, pixels_shape

_BATCH_PIXELS = 4 * 224 * 224  # larger batches spill out of a processor's cache


class ImageNetwork(nn.Module):
    """At some depths, the class token and the mean of the patches; for a convolutional network, the map's mean.

    Where a model has no class token, its own pooled output comes last.
    """

    def __init__(self, folder: Path, settings: Mapping[str, Any]) -> None:
        """`settings` come from `picture_settings`."""
        super().__init__()
        self.settings = settings
        model = hub.load_model(folder)
        if hasattr(model.config, "mask_ratio"):  # a masked autoencoder would hide patches at random
            model.config.mask_ratio = 0.0
        self.model = getattr(model, "vision_model", model)  # the picture half of CLIP and models like it
        if model.config.model_type in ("dinov2", "vit"):
            use_unmasked_attention(self.model)
        takes_any_side = "interpolate_pos_encoding" in inspect.signature(self.model.forward).parameters
        self.options = {"interpolate_pos_encoding": True} if takes_any_side else {}

    def forward(self, images: list[Any]) -> Tensor:
        """Vectors for RGB pictures, or for uint8 arrays as `encode` takes them."""
        return self.encode(torch.from_numpy(np.stack(images)))

    def encode(self, pixels: Tensor) -> Tensor:
        """Vectors for uint8 pixels (pictures, side, side, 3)."""
        weight = next(self.model.parameters())
        mean = 255 * torch.tensor(self.settings["mean"], device=weight.device)
        std = 255 * torch.tensor(self.settings["std"], device=weight.device)
        batch_size = len(pixels)
        if weight.is_cpu and not self.training:
            batch_size = max(1, _BATCH_PIXELS // self.settings["side"] ** 2)

        vectors = []
        for batch in pixels.to(weight.device).split(batch_size):
            normalised = (batch.float() - mean) / std
            if self.settings["blue_first"]:
                normalised = normalised.flip(-1)
            channels_first = normalised.permute(0, 3, 1, 2)
            vectors.append(self._pool(channels_first.to(weight.dtype)))
        return torch.cat(vectors)

    def trial(self) -> Tensor:
        """The vector of one picture of noise."""
        side = self.settings["side"]
        noise = np.random.default_rng(0).integers(256, size=(1, side, side, 3), dtype="u1")
        return ImageNetwork.encode(self, torch.from_numpy(noise))

    def export(self, folder: Path) -> None:
        """Write the file of an `ExportedPixels`."""
        example = torch.zeros(1, *pixels_shape(self.settings), dtype=torch.uint8)
        write_graph(folder / PIXELS_FILE, self, self.encode, (example,))

    def _pool(self, pixels: Tensor) -> Tensor:
        options: dict[str, Any] = dict(self.options)
        if hasattr(self.model.config, "mask_ratio"):  # it would still shuffle the patches, and so round differently
            patches = (pixels.shape[-1] // self.model.config.patch_size) ** 2
            options["noise"] = torch.arange(patches, device=pixels.device).expand(len(pixels), -1)
        output = self.model(pixel_values=pixels, output_hidden_states=True, **options)
        layers = output.hidden_states
        leading = self._leading_tokens(layers[-1])
        pooled = []
        for depth in self.settings["depths"]:
            layer = round(depth * (len(layers) - 1))
            states = layers[layer].float()
            if states.ndim == 4:  # a convolution's map: (pictures, channels, height, width)
                pooled.append(states.mean((2, 3)))
            else:
                states = nn.functional.layer_norm(states, [int(states.shape[-1])])
                patches = states[:, leading:].mean(1)
                pooled += [states[:, 0], patches] if leading else [patches]
        if not leading and output.get("pooler_output") is not None:
            pooled.append(output.pooler_output.float().flatten(1))
        return torch.cat(pooled, 1)

    def _leading_tokens(self, states: Tensor) -> int:
        """How many tokens come before the patches: the class token and any registers."""
        if self.settings["leading_tokens"] is not None:
            return self.settings["leading_tokens"]
        if states.ndim == 4:
            return 0
        patches = (self.settings["side"] // self.model.config.patch_size) ** 2
        return max(0, states.shape[1] - patches)  # Swin merges its patches, and has no class token
