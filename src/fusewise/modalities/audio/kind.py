"""The kind `audio`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from fusewise.encoders.base import Architecture, Pretrained
from fusewise.errors import InputError
from fusewise.modalities import containers, sources
from fusewise.modalities.audio import sounds
from fusewise.modalities.audio.damages import AUDIO_DAMAGES
from fusewise.modalities.audio.sounds import Recording, Sound
from fusewise.modalities.media import Media
from fusewise.modalities.sources import Unreadable
from fusewise.modalities.video import frames
from fusewise.table.table import Table

_DEPTHS = {"fast": 0.5, "default": 1, "best": 1}  # the share of the encoder's layers that run
_SEGMENTS = 4
_MEL_DECIBELS = 50  # Whisper's own 80 reach down to where codecs and resamplers leave their marks


@dataclass
class Audio(Media):
    kind = "audio"
    architecture = Architecture("audio", "fusewise.modalities.audio.network:AudioNetwork")
    default_encoders: ClassVar = dict.fromkeys(_DEPTHS, "openai/whisper-tiny")
    damages = AUDIO_DAMAGES
    batch = 128  # clips of like length run together, and more clips hold more of them

    @classmethod
    def recognises(cls, table: Table, column: str) -> bool:
        def is_sound(cell: Any) -> bool:
            if sounds.samples_and_rate(cell) or sources.has_suffix(cell, containers.SOUND_SUFFIXES):
                return True
            contents = containers.peek(cell, table)
            return contents is not None and contents.sound

        return sources.mostly(table, column, is_sound)

    @classmethod
    def settings(cls, encoder: Pretrained, table: Table, column: str, preset: str) -> dict[str, Any]:
        config = encoder.read_json("config.json")
        whisper = config.get("model_type") == "whisper"
        rate = encoder.read_json("preprocessor_config.json").get("sampling_rate", sounds.RATE)
        if not (whisper or "conv_stride" in config) or rate != sounds.RATE:
            raise InputError(f"{encoder.name!r} is not an audio encoder like Whisper or wav2vec2, at 16 kHz.")
        return {"segments": _SEGMENTS, "depth": _DEPTHS[preset], "mel_decibels": _MEL_DECIBELS if whisper else None}

    def source(self, cell: Any, table: Table) -> Any:
        pair = sounds.samples_and_rate(cell)
        return sounds.as_pair(*pair) if pair else super().source(cell, table)

    def decode(self, source: Any) -> Sound | None:
        if frames.in_memory(source):  # a silent clip in a video column
            return None
        if not isinstance(source, Path | bytes | sounds.Pair):
            raise Unreadable("the cell is not a sound: give a file, or a pair of (samples, rate)")
        sound = sounds.load(source)
        if isinstance(sound, Recording) and not isinstance(self.encoder, Pretrained):
            return np.concatenate(list(sound.windows()))  # the user's own encoder always gets arrays
        return sound
