"""The kind `image`."""

import inspect
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from PIL import Image as Pillow
from torch import Tensor, nn

from fusewise.encoders import hub
from fusewise.encoders.base import Pretrained
from fusewise.encoders.fast_layers import use_unmasked_attention
from fusewise.errors import InputError
from fusewise.modalities import sources
from fusewise.modalities.image import pictures
from fusewise.modalities.image.damages import IMAGE_DAMAGES
from fusewise.modalities.media import Media
from fusewise.modalities.sources import Unreadable
from fusewise.table.table import Table

SIDES = {"fast": 140, "default": 224, "best": 280}  # in pixels, by preset
_SMALLEST_SIDE = 112
_DEPTHS = [0.9, 1]  # earlier layers recognise the very room or camera, which flatters a split and little else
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


def picture_settings(encoder: Pretrained, side: float, depths: list[float]) -> dict[str, Any]:
    """`ImageNetwork`'s settings for pictures of about this side, rounded to whole patches."""
    config, processor = encoder.read_json("config.json"), encoder.read_json("preprocessor_config.json")
    config = config.get("vision_config", config)
    if not {"patch_size", "num_channels"} & config.keys():
        raise InputError(f"{encoder.name!r} is not an image encoder.")
    patch = config.get("patch_size", 32)
    side = min(side, 1.25 * config.get("image_size", side))
    return {
        "side": max(1, round(side / patch)) * patch,
        "mean": processor.get("image_mean", [0.485, 0.456, 0.406]),
        "std": processor.get("image_std", [0.229, 0.224, 0.225]),
        "depths": depths,
    }


@dataclass
class Image(Media):
    kind = "image"
    network = ImageNetwork
    default_encoders: ClassVar = dict.fromkeys(SIDES, "facebook/dinov2-small")
    damages = IMAGE_DAMAGES

    @classmethod
    def recognises(cls, table: Table, column: str) -> bool:
        return sources.mostly(table, column, _is_picture)

    @classmethod
    def settings(cls, encoder: Pretrained, table: Table, column: str, preset: str) -> dict[str, Any]:
        """Small pictures, such as icons, are enlarged less: the extra pixels cost time and show nothing."""
        side = cls.typical(table, column, lambda source: max(pictures.size(source)))
        wanted = max(_SMALLEST_SIDE, 2 * side) if side else SIDES[preset]
        return picture_settings(encoder, min(SIDES[preset], wanted), _DEPTHS)

    def decode(self, source: Any) -> Pillow.Image:
        """The whole picture squeezed into the encoder's square, since a crop would lose its edges."""
        return pictures.load(source, self.encoder.settings["side"] if isinstance(self.encoder, Pretrained) else None)


def _is_picture(cell: Any) -> bool:
    if isinstance(cell, dict) and cell.get("bytes"):
        cell = cell["bytes"]
    if isinstance(cell, bytes):
        with suppress(Unreadable):
            return bool(pictures.size(cell))
    array = isinstance(cell, np.ndarray | Tensor) and cell.ndim in (2, 3)
    return array or isinstance(cell, Pillow.Image) or sources.has_suffix(cell, pictures.SUFFIXES)
