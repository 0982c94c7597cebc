"""The kind `image`."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar

from PIL import Image as Pillow

from fusewise.encoders.base import Architecture, Pretrained
from fusewise.errors import InputError
from fusewise.modalities import sources
from fusewise.modalities.image import pictures
from fusewise.modalities.image.damages import IMAGE_DAMAGES, paper_noise
from fusewise.modalities.media import Media, median_measure
from fusewise.modalities.sources import Unreadable
from fusewise.table.table import Table

SIDES = {"fast": 140, "default": 224, "best": 280}  # of the square that the encoder sees, in pixels, by preset
_SMALLEST_SIDE = 112
_MOST_ENLARGED = 2  # times a small picture's own side: more pixels cost time and show nothing
_MOST_PAST_TRAINING = 1.25  # times the side that the encoder was trained at
# The layers to pool, as shares of the encoder's depth. Earlier layers recognise the very room or camera,
# which raises the score on a random split and helps nowhere else.
_DEPTHS = [0.9, 1]

# For an encoder whose files do not state its own.
_CONVOLUTION_STRIDE = 32  # stands in for the side of a patch
_IMAGENET_MEAN = [0.485, 0.456, 0.406]
_IMAGENET_STD = [0.229, 0.224, 0.225]


@dataclass
class Image(Media):
    """A column of pictures, read by a pretrained image model."""

    kind = "image"
    architecture = Architecture("image", "fusewise.modalities.image.network:ImageNetwork")
    default_encoders: ClassVar = dict.fromkeys(SIDES, "facebook/dinov2-small")
    custom_settings: ClassVar = {"side": None, **pictures.SETTINGS}
    damages = IMAGE_DAMAGES
    stress_rows = 64

    @classmethod
    def recognises(cls, table: Table, column: str) -> bool:
        """Pictures in memory, bytes that open as one, or paths with a picture's suffix."""
        return sources.mostly(table, column, _is_picture)

    @classmethod
    def settings(cls, encoder: Pretrained, table: Table, column: str, preset: str) -> dict[str, Any]:
        """Those of `picture_settings`, at the preset's side. Small pictures, such as icons, get a smaller one."""
        side: float = SIDES[preset]
        usual_side = median_measure(table, column, lambda source: max(pictures.size(source)))
        if usual_side:
            side = min(side, max(_SMALLEST_SIDE, _MOST_ENLARGED * usual_side))
        return picture_settings(encoder, side, _DEPTHS)

    def decode(self, source: Any) -> Pillow.Image:
        """The whole picture squeezed into the encoder's square, since a crop would lose its edges."""
        settings = self.fitted_settings
        return pictures.load(source, settings["side"], settings)

    def noise_at(self, epsilon: float, style: str) -> tuple[str, float, float]:
        """The PDF paper's noise for pictures. A picture has no time, so time-varying noise is plain noise."""
        return paper_noise(epsilon, style)

    def preview(self, row: Table) -> dict[str, str]:
        """A thumbnail of the picture in a table's one row, as the encoder sees it."""
        return {"picture": pictures.thumbnail_uri(self.read(row)[0])}


def picture_settings(encoder: Pretrained, side: float, depths: list[float]) -> dict[str, Any]:
    """The settings of `pictures.load` and `ImageNetwork`, for pictures of about this side.

    To `pictures.SETTINGS` they add the `side` in whole patches, the `mean` and `std` that normalise each channel,
    and the `depths` of the layers to pool.
    """
    config = encoder.read_json("config.json")
    config = config.get("vision_config", config)
    if "patch_size" not in config and "num_channels" not in config:
        raise InputError(f"{encoder.name!r} is not an image encoder.")
    processor = encoder.read_json("preprocessor_config.json")
    side = min(side, _MOST_PAST_TRAINING * config.get("image_size", side))
    patch = config.get("patch_size", _CONVOLUTION_STRIDE)
    patches = max(1, round(side / patch))
    return {
        "side": patches * patch,
        "mean": processor.get("image_mean", _IMAGENET_MEAN),
        "std": processor.get("image_std", _IMAGENET_STD),
        "depths": depths,
        **pictures.SETTINGS,
    }


def _is_picture(cell: Any) -> bool:
    if isinstance(cell, dict) and cell.get("bytes"):
        cell = cell["bytes"]
    if isinstance(cell, bytes):
        with suppress(Unreadable):
            return bool(pictures.size(cell))
    if hasattr(cell, "__dlpack__"):  # a NumPy array or a tensor
        return cell.ndim in (2, 3)
    return isinstance(cell, Pillow.Image) or sources.has_suffix(cell, pictures.SUFFIXES)
