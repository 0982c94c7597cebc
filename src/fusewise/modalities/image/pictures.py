"""Pictures of any format, depth and orientation, as upright 8-bit RGB."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from fusewise import limits
from fusewise.modalities import sources
from fusewise.modalities.sources import Unreadable

SUFFIXES = {"jpg", "jpeg", "jfif", "png", "webp", "tif", "tiff", "bmp", "gif", "avif", "ppm", "pgm", "jp2", "ico"}
SUFFIXES |= {"heic", "heif", "svg", "dng", "dcm"}  # pictures all the same, so that a column of them is refused as such
_FORMATS = ["JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "PPM", "JPEG2000", "ICO"]  # none runs a program
_LARGEST_SIDE = 1024  # of a picture that is given no side


def size(source: Any) -> tuple[int, int]:
    with _opened(source) as image:
        return image.size


def load(source: Any, side: int | None = None) -> Image.Image:
    """The picture as a `side` by `side` square, or else in its own shape. Raises `Unreadable`."""
    with _opened(source) as image:
        if image is not source:
            image.draft("RGB", (side or _LARGEST_SIDE,) * 2)  # a large JPEG decodes at a fraction of its size
        picture = _as_rgb(ImageOps.exif_transpose(image))
    if side:
        return picture.resize((side, side), Image.Resampling.BICUBIC, reducing_gap=3)
    picture.thumbnail((_LARGEST_SIDE, _LARGEST_SIDE))
    return picture


@contextmanager
def _opened(source: Any) -> Iterator[Image.Image]:
    too_large = f"{sources.named(source)} is over the limit of {limits.MAX_PIXELS:,} pixels"
    try:
        if isinstance(source, Path | bytes):
            with Image.open(sources.opened(source), formats=_FORMATS) as image:
                if image.width * image.height > limits.MAX_PIXELS:
                    raise Unreadable(too_large)
                yield image
        else:
            yield source if isinstance(source, Image.Image) else _from_array(np.asarray(source))
    except Image.DecompressionBombError as error:
        raise Unreadable(too_large) from error
    except Image.UnidentifiedImageError as error:
        raise Unreadable(f"{sources.named(source)} is empty or not an image in a known format") from error
    except (OSError, ValueError, TypeError, SyntaxError, EOFError, RuntimeError) as error:
        raise Unreadable(f"{sources.named(source)} is a damaged image: {error}") from error


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode == "F" or image.mode.startswith("I"):  # `convert` would clip these to white
        image = _from_array(np.asarray(image))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _from_array(array: np.ndarray) -> Image.Image:
    if array.ndim == 3 and array.shape[0] in (1, 3, 4) and array.shape[2] > 4:
        array = array.transpose(1, 2, 0)  # channels first, as in PyTorch
    if array.ndim not in (2, 3) or array.size == 0 or (array.ndim == 3 and array.shape[2] > 4):
        raise Unreadable(f"an array of shape {array.shape} is not a picture")
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    return Image.fromarray(array if array.dtype == np.uint8 else as_bytes(array))


def as_bytes(array: np.ndarray) -> np.ndarray:
    """Values that fill a usual range (0 to 1, 255 or 65,535) keep it. Others, such as depths, are stretched."""
    values = np.nan_to_num(array.astype(np.float32), nan=0, posinf=0, neginf=0)
    low, high = min(0.0, float(values.min())), float(values.max())
    full = next((top for top in (1, 255, 65_535) if top / 4 < high <= top), high)
    return np.rint((values - low) * (255 / ((high if low else full) - low or 1))).astype(np.uint8)
