"""The kind `image`."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar

from PIL import Image as Pillow

from fusewise.encoders.base import Architecture, Pretrained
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
    architecture = Architecture("image", "fusewise.modalities.image.network:ImageNetwork")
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
    array = hasattr(cell, "__dlpack__") and cell.ndim in (2, 3)  # a NumPy array or a tensor
    return array or isinstance(cell, Pillow.Image) or sources.has_suffix(cell, pictures.SUFFIXES)
