"""The kind `audio`."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from fusewise.encoders.base import Architecture, Custom, Pretrained
from fusewise.errors import InputError
from fusewise.modalities.audio import sounds
from fusewise.modalities.audio.damages import AUDIO_DAMAGES
from fusewise.modalities.audio.parts import SoundStretches
from fusewise.modalities.audio.sounds import Recording, Sound
from fusewise.modalities.base import Originals, Parts
from fusewise.modalities.media import containers, sources
from fusewise.modalities.media.base import Media
from fusewise.modalities.media.sources import Unreadable
from fusewise.modalities.video import frames
from fusewise.table.table import Table

_DEPTHS = {"fast": 0.5, "default": 1, "best": 1}  # the share of the encoder's layers that run, by preset
_SETTINGS = {
    "segments": 4,  # of time; the vector holds a mean for each
    "window": 10 * sounds.RATE,  # samples that the encoder hears together
    "padding_step": 2560,  # a window is padded to a multiple of this many samples: 0.16 s, or 8 tokens
    "padding_doubles_at": 40_960,  # the step doubles at this length, at twice this length, and so on
    "quietest": 1e-5,  # a root mean square below the last bit of 16; a quieter window is not amplified further
}
_WHISPER_SETTINGS = {
    "mel_decibels": 50,  # the spectrogram's range. Whisper's own 80 reach down to the noise of codecs and resamplers
    "whisper_level": 0.1,  # the root mean square at which Whisper hears each window: that of ordinary speech
}
_EQUAL_NOISE_EPSILON = 5  # the PDF paper's level at which the noise is as loud as the signal


@dataclass
class Audio(Media):
    """A column of sounds, or of videos' sound tracks, read by a pretrained speech model."""

    kind = "audio"
    architecture = Architecture(
        "audio",
        "fusewise.modalities.audio.network:AudioNetwork",
        "fusewise.modalities.audio.windows:ExportedAudio",
        needs_av=True,
    )
    default_encoders: ClassVar = dict.fromkeys(_DEPTHS, "openai/whisper-tiny")
    damages = AUDIO_DAMAGES
    stress_rows = 128
    batch_size = 128  # only clips of similar length run together, and a large batch holds more of those

    @classmethod
    def recognises(cls, table: Table, column: str) -> bool:
        """Samples with a rate, paths with a sound's suffix, or files that hold a sound track."""

        def is_sound(cell: Any) -> bool:
            if sounds.samples_and_rate(cell) or sources.has_suffix(cell, containers.SOUND_SUFFIXES):
                return True
            return containers.has_sound(cell, table)

        return sources.mostly_hold(table, column, is_sound)

    @classmethod
    def items(cls, cell: Any, table: Table) -> list[Any]:
        """A list of pictures is one clip, which has no sound."""
        return [cell] if frames.in_memory(cell) else super().items(cell, table)

    @classmethod
    def decoding(cls, table: Table, column: str) -> dict[str, Any]:
        """The settings of `sounds.load`."""
        return dict(sounds.SETTINGS)

    @classmethod
    def settings(cls, encoder: Pretrained, table: Table, column: str, preset: str) -> dict[str, Any]:
        """The settings of `AudioNetwork`. Those for Whisper are None for an encoder like wav2vec2, and the reverse."""
        config = encoder.read_json("config.json")
        is_whisper = config.get("model_type") == "whisper"
        is_wav2vec = "conv_stride" in config
        extractor = encoder.read_processor("feature_extractor")
        rate = extractor.get("sampling_rate", sounds.RATE)
        if not (is_whisper or is_wav2vec) or rate != sounds.RATE:
            raise InputError(f"{encoder.name!r} is not an audio encoder like Whisper or wav2vec2, at 16 kHz.")
        for_whisper = _WHISPER_SETTINGS if is_whisper else dict.fromkeys(_WHISPER_SETTINGS)
        for_wav2vec = {
            "keeps_gain": (is_wav2vec and not extractor.get("do_normalize", True)) or None,
            "masks_padding": (is_wav2vec and extractor.get("return_attention_mask")) or None,
        }
        return {"depth": _DEPTHS[preset], **_SETTINGS, **for_whisper, **for_wav2vec}

    def source(self, cell: Any, table: Table) -> Any:
        """A `Waveform` for samples in memory, or else a file's path or bytes."""
        in_memory = sounds.samples_and_rate(cell)
        return sounds.as_waveform(*in_memory) if in_memory else super().source(cell, table)

    def decode(self, source: Any) -> Sound | None:
        """The sound at 16 kHz, or None for a video that has none."""
        if frames.in_memory(source):
            return None
        if not isinstance(source, Path | bytes | sounds.Waveform):
            raise Unreadable("the cell is not a sound: give a file, or a pair of (samples, rate)")
        sound = sounds.load(source, self.fitted_settings)
        if isinstance(sound, Recording) and isinstance(self.encoder, Custom):
            return np.concatenate(list(sound.blocks()))  # the user's own encoder always gets arrays
        return sound

    def parts(self, originals: Originals) -> Parts:
        """Stretches of time."""
        return SoundStretches(self, originals)

    def noise_at(self, epsilon: float, style: str) -> tuple[str, float, float]:
        """Noise whose amplitude grows with epsilon, as a signal-to-noise ratio in dB. Sound has no salt and pepper."""
        damage = "varying noise" if style == "time-varying" else "noise"
        return damage, 20 * math.log10(_EQUAL_NOISE_EPSILON / epsilon), 1.0
