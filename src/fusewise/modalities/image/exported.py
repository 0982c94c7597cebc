"""An exported image or video network. Its graph normalises the pixels and pools the states itself."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from fusewise.encoders.graphs import Graph

PIXELS_FILE = "pixels.onnx"

_MADE_UP_BLOBS = (3, 8, 24)  # along the side of each made-up picture


def pixels_shape(settings: Mapping[str, Any]) -> tuple[int, ...]:
    """The shape of one decoded picture or clip."""
    picture = (settings["side"], settings["side"], 3)
    return (settings["frames"], *picture) if "frames" in settings else picture


class ExportedPixels:
    """What `ImageNetwork.export` wrote, in ONNX Runtime. The graph takes one picture or one clip at a time."""

    def __init__(self, folder: Path, settings: Mapping[str, Any]) -> None:
        self.shape = pixels_shape(settings)
        self._encode = Graph(folder / PIXELS_FILE)

    def __call__(self, inputs: list[Any]) -> np.ndarray:
        return np.concatenate([self._encode(np.asarray(pixels)[None]) for pixels in inputs])

    def made_up_inputs(self) -> list[np.ndarray]:
        """Pictures or clips of coloured blobs, from coarse to fine."""
        rng, made_up = np.random.default_rng(0), []
        side = self.shape[-2]
        for blobs in _MADE_UP_BLOBS:
            pixels = np.empty(self.shape, np.uint8)
            for picture in pixels.reshape(-1, side, side, 3):
                colours = rng.integers(256, size=(blobs, blobs, 3), dtype=np.uint8)
                picture[:] = np.asarray(Image.fromarray(colours).resize((side, side)))
            made_up.append(pixels)
        return made_up
