"""Turns the values of pictures that are not 8-bit, such as scans and depth maps, into shades from 0 to 255."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

_STRAY_SHARE = 0.001  # of a picture's values at each end, such as hot pixels, which do not widen a range
_OVERSHOOT = 0.25  # of a scale, by which resampling or noise may take values past its ends
_OTHER_UNITS = 10  # a picture whose typical value lies this many ranges past white was not measured as the others were


def measure_ranges(
    arrays: Iterable[np.ndarray], cells: int, settings: Mapping[str, Any]
) -> dict[str, dict[str, float]] | None:
    """The setting `ranges`: what is black and what is white in all of a column's pictures, by their type of number.

    One range for all keeps a dark picture darker than a bright one. `arrays` are the pictures that are not 8-bit among
    so many `cells`. If they are the fewer, it is None: they must then look as the 8-bit ones do.
    """
    extremes: dict[str, list[float]] = defaultdict(list)
    for array in arrays:
        finite = array[np.isfinite(array)].astype(np.float32)
        if finite.size:
            extremes[_number_type(array)] += np.quantile(finite, [_STRAY_SHARE, 1 - _STRAY_SHARE]).tolist()
    measured = sum(map(len, extremes.values())) // 2
    if measured < cells / 2:
        return None
    ranges = {}
    for number_type, values in extremes.items():
        black, white = min(values), max(values)
        if black >= 0 and (scale := _filled_scale(white - black, white, settings)):
            black, white = 0, scale
        if white > black:
            ranges[number_type] = {"black": black, "white": white, "limit": white + _OTHER_UNITS * (white - black)}
    return ranges or None


def to_uint8(array: np.ndarray, settings: Mapping[str, Any]) -> np.ndarray:
    """Shades on the column's range. A picture that is unlike those of the fit is scaled by itself."""
    values = np.nan_to_num(array.astype(np.float32), nan=0, posinf=0, neginf=0)
    shared = (settings["ranges"] or {}).get(_number_type(array))
    if shared and np.median(values) <= shared["limit"]:
        black, white = shared["black"], shared["white"]
    elif _shows_usual_scales(settings) and (scale := _usual_scale(values, settings)):
        black, white = 0, scale
    else:
        black, white = _own_range(values, settings)
    gain = 255 / (white - black or 1)
    return np.rint((values.clip(black, white) - black) * gain).astype(np.uint8)


def _shows_usual_scales(settings: Mapping[str, Any]) -> bool:
    """Whether the fit's pictures were shown as they are. If it stretched them, as it does depth maps, so are others."""
    ranges = (settings["ranges"] or {}).values()
    are_usual = all(own["black"] == 0 and own["white"] in settings["full_scales"] for own in ranges)
    return are_usual and not settings["stretches"]


def _usual_scale(values: np.ndarray, settings: Mapping[str, Any]) -> float | None:
    """The least usual value of white, such as 1 or 65,535, whose scale holds the values, however dark they are."""
    lowest, highest = values.min(), values.max()
    scale = min((scale for scale in settings["full_scales"] if highest <= (1 + _OVERSHOOT) * scale), default=None)
    is_signed = lowest < -_OVERSHOOT * min(highest, scale or 0)  # as a standardised picture is
    return None if is_signed else scale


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
