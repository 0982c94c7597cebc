"""The parts of a clip: stretches of time, each with one or two of the frames that the encoder sees."""

from pathlib import Path
from typing import Any

import numpy as np

from fusewise.modalities.base import Part
from fusewise.modalities.media import containers
from fusewise.modalities.media.parts import MediaParts, stretch_in_seconds, stretches

_STRETCHES = 8  # it divides each preset's frames evenly


class ClipStretches(MediaParts):
    """A stretch's frames are replaced with the nearest frames outside it. Black would look like dropped frames."""

    item_name = "clip"

    def cut(self, row: int, source: Any) -> list[Part]:
        """In seconds or, for frames in memory, in frames. A file that states no duration is cut in percent."""
        seen = self.modality.fitted_settings["frames"]
        is_file = isinstance(source, Path | bytes)
        length = _duration(source) if is_file else len(source)
        parts = []
        for key in stretches(seen, _STRETCHES):
            start, stop = (place / seen * (length or 100) for place in key)
            if not is_file:
                first, end = int(start), int(np.ceil(stop))
                parts.append(Part(row, f"frames {first} to {end - 1}", {"frames": [first, end]}, key))
            elif length:
                parts.append(stretch_in_seconds(row, start, stop, key))
            else:
                parts.append(Part(row, f"{start:.0f}% to {stop:.0f}%", {}, key))
        return parts

    def remove(self, decoded: np.ndarray, key: tuple[int, int]) -> np.ndarray:
        """The key holds the first of the encoder's frames to remove, and their end."""
        places = np.arange(len(decoded))
        kept = np.delete(places, slice(*key))
        nearest = np.abs(places[:, None] - kept).argmin(1)
        return decoded[kept[nearest]]


def _duration(source: Path | bytes) -> float:
    """Of a file's picture, in seconds; 0 if it states none."""
    import av

    with containers.opened(source) as media:
        track = containers.picture_track(media)
        return float(track.duration * track.time_base if track.duration else (media.duration or 0) / av.time_base)
