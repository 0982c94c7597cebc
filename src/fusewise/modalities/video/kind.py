"""The kind `video`: the picture alone. A sound track is a modality of its own."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from PIL import Image as Pillow

from fusewise.encoders.base import Architecture, EncoderChoice, Pretrained
from fusewise.modalities.base import Originals, Parts
from fusewise.modalities.image import pictures, shades
from fusewise.modalities.image.damages import paper_noise
from fusewise.modalities.image.kind import RANGE_CELLS, SIDES, Image
from fusewise.modalities.image.preprocessing import picture_settings
from fusewise.modalities.media import containers, sources
from fusewise.modalities.media.base import Media, sample_cells
from fusewise.modalities.video import frames
from fusewise.modalities.video.damages import VIDEO_DAMAGES
from fusewise.modalities.video.parts import ClipStretches
from fusewise.table.table import Table

_FRAMES = {"fast": 4, "default": 8, "best": 16}  # taken from each clip, by preset
_SEGMENTS = {"fast": 4, "default": 6, "best": 8}  # of time, over which the frames are pooled
_SMALLEST_SIDE = 84
_DEPTHS = [1.0]  # the last layer alone; more only make the vector wider
_SEGMENT_POWER = 0.5  # segments are divided by this power of their number, so that together they weigh as the mean
_NEVER_VIDEO = containers.SOUND_SUFFIXES - {"ogg"}  # Ogg holds either


@dataclass
class Video(Media):
    """A column of clips, whose frames are read by a pretrained image model."""

    kind = "video"
    architecture = Architecture(
        "video",
        "fusewise.modalities.video.network:VideoNetwork",
        "fusewise.modalities.image.exported:ExportedPixels",
        needs_av=True,
    )
    default_encoders = Image.default_encoders
    damages = VIDEO_DAMAGES
    stress_rows = 32
    usual_tokens = 2048
    batch_size = 16

    @classmethod
    def recognises(cls, table: Table, column: str) -> bool:
        """By content, since an MP4 may be sound alone and a GIF may be still; by name for a file that will not open."""
        are_frames = sources.mostly(table, column, frames.in_memory)
        return are_frames or sources.mostly_hold(table, column, lambda cell: _is_video(cell, table))

    @classmethod
    def items(cls, cell: Any, table: Table) -> list[Any]:
        """A list of pictures is one clip."""
        return [cell] if frames.in_memory(cell) else super().items(cell, table)

    @classmethod
    def companions(cls, table: Table, column: str) -> list[str]:
        """Audio, if any of the clips has sound."""
        clips = chain.from_iterable(sources.items(cell, table) for cell in table.column(column))
        return ["audio"] if any(containers.has_sound(clip, table) for clip in clips) else []

    @classmethod
    def encoder_among(cls, name: str, encoders: Mapping[str, EncoderChoice]) -> EncoderChoice | None:
        """Its own, or else the pretrained encoder for images. A function for images would not take clips."""
        own = super().encoder_among(name, encoders)
        for_images = encoders.get("image")
        return for_images if own is None and not callable(for_images) else own

    @classmethod
    def decoding(cls, table: Table, column: str) -> dict[str, Any]:
        """The settings of `frames.load`, with the range of values in this column's clips."""
        arrays = cls.measures(table, column, frames.deep_values, RANGE_CELLS)
        ranges = shades.measure_ranges(arrays, len(sample_cells(table, column, RANGE_CELLS)), frames.SETTINGS)
        return {**frames.SETTINGS, "side": None, "ranges": ranges, "frames": _FRAMES["default"]}

    @classmethod
    def settings(cls, encoder: Pretrained, table: Table, column: str, preset: str) -> dict[str, Any]:
        """Those of `picture_settings`, and how frames are taken and pooled. Small frames are hardly enlarged."""
        side: float = SIDES[preset]
        usual_side = cls.median_measure(table, column, _longer_side)
        if usual_side:
            side = min(side, max(_SMALLEST_SIDE, usual_side))
        return {
            **picture_settings(encoder, side, _DEPTHS),
            "frames": _FRAMES[preset],
            "segments": _SEGMENTS[preset],
            "segment_power": _SEGMENT_POWER,
        }

    def decode(self, source: Any) -> np.ndarray | None:
        """uint8 frames (frames, height, width, 3), or None for a file of sound alone."""
        settings = self.fitted_settings
        return frames.load(source, settings["frames"], settings["side"], settings)

    def noise_at(self, epsilon: float, style: str) -> tuple[str, float, float]:
        """The PDF paper's noise for pictures, in every frame."""
        damage, level, share = paper_noise(epsilon, style)
        return "varying noise" if style == "time-varying" else damage, level, share

    def parts(self, originals: Originals) -> Parts:
        """Stretches of time."""
        return ClipStretches(self, originals)

    def preview(self, row: Table) -> dict[str, str]:
        """A thumbnail of the middle frame of the clip in a table's one row."""
        clip = self.read(row)[0]
        middle = Pillow.fromarray(clip[len(clip) // 2])
        return {"picture": pictures.thumbnail_uri(middle)}


def _is_video(cell: Any, table: Table) -> bool:
    if sources.has_suffix(cell, _NEVER_VIDEO):
        return False
    named_as_video = sources.has_suffix(cell, containers.VIDEO_SUFFIXES)
    contents = containers.peek(cell, table)
    if contents is None:
        return named_as_video or frames.in_memory(cell)
    least_frames = 1 if named_as_video else 2
    return contents.frames >= least_frames


def _longer_side(source: Any) -> int | None:
    clip = frames.load(source, 1)
    return None if clip is None else max(clip.shape[1:3])
