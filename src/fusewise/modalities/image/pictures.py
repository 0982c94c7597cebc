"""Pictures of any format, depth and orientation, as upright 8-bit RGB."""

import base64
import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image

from fusewise import limits
from fusewise.modalities.image.shades import to_uint8
from fusewise.modalities.media import sources
from fusewise.modalities.media.sources import Unreadable

SUFFIXES = {
    *("jpg", "jpeg", "jpe", "jfif", "mpo", "png", "webp", "heic", "heif", "hif", "avif", "tif", "tiff"),
    *("bmp", "gif", "ppm", "pgm", "pbm", "pnm", "jp2", "j2k", "ico"),
    *("svg", "dng", "dcm"),  # not read, but a column of them is refused as pictures, not as text
}
MOST_CHANNELS = 4  # RGBA

# How a picture is prepared. A fitted encoder keeps its own copy.
SETTINGS: Mapping[str, Any] = {
    "background": "white",  # shows through a transparent picture
    "full_scales": [1, 255, 65_535],  # the usual values of white, in a picture that is not 8-bit
    "least_fill": 0.25,  # the share of such a scale that a picture must pass, to be read on it
    "ranges": None,  # see `shades.measure_ranges`
    "stretches": None,  # if so, a dark picture that has no range is brightened, as in format 1
    "resampling": "bicubic",
    "reducing_gap": 3,  # a large picture is first shrunk quickly, to no less than this many times the side
}

_FORMATS = [
    "JPEG",
    "PNG",
    "WEBP",
    "TIFF",
    "BMP",
    "GIF",
    "AVIF",
    "PPM",
    "JPEG2000",
    "ICO",
    "HEIF",
]  # none runs a program
_UPRIGHT = {  # by the value of the EXIF tag for orientation
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_LARGEST_SIDE = 1024  # of a picture that keeps its own shape
_THUMBNAIL_SIDE = 160
_THUMBNAIL_QUALITY = 85


def size(source: Any) -> tuple[int, int]:
    """A picture's width and height, without decoding it. Raises `Unreadable`."""
    with _opened(source, SETTINGS) as image:
        return image.size


def load(source: Any, side: int | None = None, settings: Mapping[str, Any] = SETTINGS) -> Image.Image:
    """The picture as a `side` by `side` square, or else in its own shape. Raises `Unreadable`."""
    with _opened(source, settings) as image:
        if image is not source:  # the caller's own picture must not change
            needed = side or _LARGEST_SIDE
            image.draft("RGB", (needed, needed))  # a large JPEG decodes at a fraction of its size
        picture = _as_rgb(_upright(image), settings)
    if side:
        resampling = Image.Resampling[settings["resampling"].upper()]
        return picture.resize((side, side), resampling, reducing_gap=settings["reducing_gap"])
    picture.thumbnail((_LARGEST_SIDE, _LARGEST_SIDE))
    return picture


def deep_values(source: Any) -> np.ndarray | None:
    """The values of a picture that is not 8-bit; None, without decoding it, for any other. Raises `Unreadable`."""
    if isinstance(source, Path | bytes | Image.Image):
        with _opened(source, SETTINGS) as image:
            return np.asarray(image) if _is_deep(image) else None
    with suppress(TypeError, ValueError):  # `load` gives the reason
        values = np.asarray(source)
        if values.dtype != np.uint8 and values.dtype.kind in "iuf":
            return values
    return None


def thumbnail_uri(picture: Image.Image) -> str:
    """A small copy of an RGB picture, as a data URI for a web page."""
    small = picture.copy()
    small.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    file = io.BytesIO()
    small.save(file, "JPEG", quality=_THUMBNAIL_QUALITY)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()


@contextmanager
def _opened(source: Any, settings: Mapping[str, Any]) -> Iterator[Image.Image]:
    """Whatever goes wrong while the picture is open is raised as `Unreadable`."""
    name = sources.named(source)
    too_large = f"{name} is over the limit of {limits.MAX_PIXELS:,} pixels"
    try:
        if isinstance(source, Path | bytes):
            _register_heif()
            file = io.BytesIO(source) if isinstance(source, bytes) else source
            with Image.open(file, formats=_FORMATS) as image:
                if image.width * image.height > limits.MAX_PIXELS:
                    raise Unreadable(too_large)
                yield image
        elif isinstance(source, Image.Image):
            yield source
        else:
            yield _from_array(np.asarray(source), settings)
    except Image.DecompressionBombError as error:
        raise Unreadable(too_large) from error
    except Image.UnidentifiedImageError as error:
        raise Unreadable(f"{name} is empty or not an image in a known format") from error
    except (OSError, ValueError, TypeError, SyntaxError, EOFError, RuntimeError) as error:
        raise Unreadable(f"{name} is a damaged image: {error}") from error


@cache
def _register_heif() -> None:
    import pillow_heif

    pillow_heif.register_heif_opener()


def _upright(image: Image.Image) -> Image.Image:
    """A turned copy. Pillow's `exif_transpose` also writes the other tags again, and fails on a mistyped one."""
    image.load()  # which turns a TIFF, and drops its tag
    orientation = sources.exif_tags(image).get(ExifTags.Base.Orientation)
    return image.transpose(_UPRIGHT[orientation]) if orientation in _UPRIGHT else image.copy()


def _is_deep(image: Image.Image) -> bool:
    return image.mode == "F" or image.mode.startswith("I")


def _as_rgb(image: Image.Image, settings: Mapping[str, Any]) -> Image.Image:
    if _is_deep(image):  # more than 8 bits, which `convert` would clip to white
        image = _from_array(np.asarray(image), settings)
    if image.has_transparency_data:
        background = Image.new("RGBA", image.size, settings["background"])
        image = Image.alpha_composite(background, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _from_array(array: np.ndarray, settings: Mapping[str, Any]) -> Image.Image:
    if array.ndim == 3 and array.shape[0] in (1, 3, 4) and array.shape[2] > MOST_CHANNELS:
        array = array.transpose(1, 2, 0)  # its channels came first, as in PyTorch
    has_channels = array.ndim == 3 and array.shape[2] <= MOST_CHANNELS
    if array.size == 0 or not (array.ndim == 2 or has_channels):
        raise Unreadable(f"an array of shape {array.shape} is not a picture")
    if has_channels and array.shape[2] == 1:
        array = array[..., 0]
    return Image.fromarray(array if array.dtype == np.uint8 else to_uint8(array, settings))
