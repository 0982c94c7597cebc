"""The parts of a picture: seven regions, laid like bricks so that one holds the centre."""

from itertools import compress
from typing import Any

import numpy as np
from PIL import Image

from fusewise.modalities.base import Part
from fusewise.modalities.media.parts import MediaParts

# Left, top, right and bottom, as shares of the picture's width and height.
_REGIONS = {
    "top left": (0, 0, 1 / 2, 1 / 3),
    "top right": (1 / 2, 0, 1, 1 / 3),
    "left": (0, 1 / 3, 1 / 3, 2 / 3),
    "centre": (1 / 3, 1 / 3, 2 / 3, 2 / 3),
    "right": (2 / 3, 1 / 3, 1, 2 / 3),
    "bottom left": (0, 2 / 3, 1 / 2, 1),
    "bottom right": (1 / 2, 2 / 3, 1, 1),
}


class Regions(MediaParts):
    """A region is painted over with the colours around it. A flat patch would look like a covered lens."""

    item_name = "picture"

    def cut(self, row: int, source: Any) -> list[Part]:
        """The same regions in every picture."""
        return [Part(row, name, {"box": np.round(box, 4).tolist()}, box) for name, box in _REGIONS.items()]

    def remove(self, decoded: Image.Image, key: tuple[float, ...]) -> Image.Image:
        """Each pixel in the box becomes a mean of the four that it faces outside, in which the nearer count more."""
        pixels = np.array(decoded)
        left, top, right, bottom = np.round(np.multiply(key, decoded.size * 2)).astype(int)
        down, across = np.ogrid[top:bottom, left:right]
        faced = [(top - 1, across), (bottom, across), (down, left - 1), (down, right)]
        inside_picture = [top > 0, bottom < decoded.height, left > 0, right < decoded.width]
        colours, weights = 0.0, 0.0
        for y, x in compress(faced, inside_picture):
            nearness = 1 / (abs(down - y) + abs(across - x))[..., None]
            colours, weights = colours + nearness * pixels[y, x], weights + nearness
        if any(inside_picture):
            pixels[top:bottom, left:right] = np.round(colours / weights)
        return Image.fromarray(pixels)
