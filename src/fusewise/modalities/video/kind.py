"""The kind `video`: the picture alone. A sound track is a modality of its own."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fusewise.encoders.base import Architecture, EncoderChoice, Pretrained
from fusewise.modalities import containers, sources
from fusewise.modalities.image.kind import SIDES, Image, picture_settings
from fusewise.modalities.media import Media
from fusewise.modalities.video import frames
from fusewise.modalities.video.damages import VIDEO_DAMAGES
from fusewise.table.table import Table

FRAMES = {"fast": 4, "default": 8, "best": 16}  # by preset
_SEGMENTS = {"fast": 4, "default": 6, "best": 8}
_SMALLEST_SIDE = 84
_DEPTHS = [1.0]  # more layers only make the vector wider


@dataclass
class Video(Media):
    kind = "video"
    architecture = Architecture("video", "fusewise.modalities.video.network:VideoNetwork")
    default_encoders = Image.default_encoders
    damages = VIDEO_DAMAGES
    batch = 16

    @classmethod
    def recognises(cls, table: Table, column: str) -> bool:
        """By content, since an MP4 may be sound alone and a GIF may be still; by name for a file that will not open."""

        def is_video(cell: Any) -> bool:
            if sources.has_suffix(cell, containers.SOUND_SUFFIXES - {"ogg"}):
                return False
            named, contents = sources.has_suffix(cell, containers.VIDEO_SUFFIXES), containers.peek(cell, table)
            return contents.frames >= (1 if named else 2) if contents else named or frames.in_memory(cell)

        return sources.mostly(table, column, is_video)

    @classmethod
    def companions(cls, table: Table, column: str) -> list[str]:
        found = (containers.peek(cell, table) for cell in table.column(column))
        return ["audio"] if any(contents and contents.sound for contents in found) else []

    @classmethod
    def encoder_among(cls, name: str, encoders: Mapping[str, EncoderChoice]) -> EncoderChoice | None:
        """Failing its own, the pretrained encoder for images. A function for images would not take clips."""
        own, for_images = super().encoder_among(name, encoders), encoders.get("image")
        return for_images if own is None and not callable(for_images) else own

    @classmethod
    def settings(cls, encoder: Pretrained, table: Table, column: str, preset: str) -> dict[str, Any]:
        """Small frames stay small: more pixels cost time and show nothing."""

        def longer_side(source: Any) -> int | None:
            clip = frames.load(source, 1)
            return None if clip is None else max(clip.shape[1:3])

        wanted = max(_SMALLEST_SIDE, cls.typical(table, column, longer_side) or SIDES[preset])
        picture = picture_settings(encoder, min(SIDES[preset], wanted), _DEPTHS)
        return {**picture, "frames": FRAMES[preset], "segments": _SEGMENTS[preset]}

    def decode(self, source: Any) -> np.ndarray | None:
        settings = self.encoder.settings if isinstance(self.encoder, Pretrained) else {}
        return frames.load(source, settings.get("frames", FRAMES["default"]), settings.get("side"))
