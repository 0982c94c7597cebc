"""Turns the values of pictures that are not 8-bit, such as scans and depth maps, into shades from 0 to 255."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

_STRAY_SHARE = 0.001  # of a picture's values at each end, such as hot pixels, which do not widen a range
_OTHER_UNITS = 10  # a picture whose typical value lies this many ranges past white was not measured as the others were


def measure_ranges(arrays: Iterable[np.ndarray], settings: Mapping[str, Any]) -> dict[str, dict[str, float]] | None:
    """The setting `ranges`: what is black and what is white in all of a column's pictures, by their type of number.

    One range for all keeps a dark picture darker than a bright one. None if there are no such pictures.
    """
    extremes: dict[str, list[float]] = defaultdict(list)
    for array in arrays:
        finite = array[np.isfinite(array)].astype(np.float32)
        if finite.size:
            extremes[_number_type(array)] += np.quantile(finite, [_STRAY_SHARE, 1 - _STRAY_SHARE]).tolist()
    ranges = {}
    for number_type, values in extremes.items():
        black, white = min(values), max(values)
        if black >= 0 and (scale := _filled_scale(white - black, white, settings)):
            black, white = 0, scale
        if white > black:
            ranges[number_type] = {"black": black, "white": white, "limit": white + _OTHER_UNITS * (white - black)}
    return ranges or None


def to_uint8(array: np.ndarray, settings: Mapping[str, Any]) -> np.ndarray:
    """Shades on the column's range. A picture that is unlike those of the fit is read on a range of its own."""
    values = np.nan_to_num(array.astype(np.float32), nan=0, posinf=0, neginf=0)
    shared = (settings["ranges"] or {}).get(_number_type(array))
    if shared and np.median(values) <= shared["limit"]:
        black, white = shared["black"], shared["white"]
    else:
        black, white = _own_range(values, settings)
    gain = 255 / (white - black or 1)
    return np.rint((values.clip(black, white) - black) * gain).astype(np.uint8)


def _own_range(values: np.ndarray, settings: Mapping[str, Any]) -> tuple[float, float]:
    black = min(0.0, float(values.min()))
    white = float(values.max())
    if black == 0:
        white = _filled_scale(white, white, settings) or white
    return black, white


def _filled_scale(spread: float, largest: float, settings: Mapping[str, Any]) -> float | None:
    """The usual value of white, such as 1 or 65,535, if values of this spread fill enough of its scale."""
    filled = [
        scale for scale in settings["full_scales"] if settings["least_fill"] * scale < spread and largest <= scale
    ]
    return min(filled, default=None)


def _number_type(array: np.ndarray) -> str:
    return "float" if array.dtype.kind == "f" else "integer"
