"""The parts of a sound: equal stretches of time."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fusewise.modalities.audio.sounds import RATE, Recording, Sound, windows
from fusewise.modalities.base import Part
from fusewise.modalities.media.parts import MediaParts, stretch_in_seconds, stretches

_PAUSE = RATE // 20  # samples in which the background of a sound is sought: 50 ms
_BLOCK = 200 * _PAUSE  # samples that are searched at a time


class SoundStretches(MediaParts):
    """A stretch is replaced with the sound's own background, as an editor would. Silence would look like a dropout."""

    item_name = "sound"

    def cut(self, row: int, source: Any) -> list[Part]:
        """Each key holds the stretch's first sample, its end, and the background."""
        sound = self.decoded(row)
        pause = _quietest(sound)
        return [
            stretch_in_seconds(row, start / RATE, stop / RATE, (start, stop, pause))
            for start, stop in stretches(len(sound))
        ]

    def remove(self, decoded: Sound, key: tuple[int, int, np.ndarray]) -> Sound:
        """A long recording is altered block by block as it is read."""
        start, stop, pause = key
        loop = np.concatenate([pause, pause[::-1]])  # forwards and back, so that its joins do not click

        def altered_blocks() -> Iterator[np.ndarray]:
            for number, block in enumerate(windows(decoded, _BLOCK)):
                times = number * _BLOCK + np.arange(len(block))
                yield np.where((start <= times) & (times < stop), loop[times % len(loop)], block)

        if isinstance(decoded, Recording):
            return Recording(altered_blocks, len(decoded))
        return np.concatenate(list(altered_blocks()))


def _quietest(sound: Sound) -> np.ndarray:
    """The samples of the sound's quietest moment."""
    length = min(_PAUSE, len(sound))
    moments = (moment for moment in windows(sound, length) if len(moment) == length)
    return min(moments, key=lambda moment: float(moment @ moment)).copy()
