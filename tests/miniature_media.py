"""Tiny offline audio encoders, and generated sound and video files, for tests."""

from fractions import Fraction

import av
import numpy as np
from miniature import save_seeded

from fusewise.encoders.runtime import Runtime
from fusewise.table.table import Table, cell_array

SOUND_CODECS = {"wav": "pcm_s16le", "flac": "flac", "mp3": "libmp3lame", "ogg": "libopus", "m4a": "aac"}
VIDEO_CODECS = {  # of the picture and of the sound
    "mp4": ("libx264", "aac"),
    "mov": ("libx264", "aac"),
    "mkv": ("libx264", "flac"),
    "webm": ("libvpx", "libopus"),
    "avi": ("mpeg4", "pcm_s16le"),
    "mpg": ("mpeg2video", "mp2"),
    "gif": ("gif", None),
}


def save_whisper(folder):
    from transformers import WhisperConfig, WhisperFeatureExtractor, WhisperModel

    WhisperFeatureExtractor().save_pretrained(folder)
    sizes = {"layers": 2, "attention_heads": 2, "ffn_dim": 32}
    sizes = {f"{half}_{name}": size for half in ("encoder", "decoder") for name, size in sizes.items()}
    tokens = dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id", "decoder_start_token_id"], 0)
    config = WhisperConfig(d_model=16, vocab_size=4, max_target_positions=4, init_std=0.2, **sizes, **tokens)
    return save_seeded(WhisperModel, config, folder)


def save_wav2vec2(folder):
    from transformers import Wav2Vec2Config, Wav2Vec2Model

    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
    convolutions = {"conv_dim": (8,) * 7, "num_conv_pos_embeddings": 8, "num_conv_pos_embedding_groups": 2}
    return save_seeded(Wav2Vec2Model, Wav2Vec2Config(**sizes, **convolutions), folder)


def tone(hertz=440, seconds=0.5, rate=16_000):
    return (0.3 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)).astype(np.float32)


def ramp(count=24, height=32, width=48):
    """Grey frames that brighten evenly from 10 to 240, so that a frame's shade tells its number."""
    return np.broadcast_to(np.linspace(10, 240, count)[:, None, None, None], (count, height, width, 3)).astype(np.uint8)


def write_sound(path, samples, rate=16_000, channels=1, tags=None):
    """In the format that the suffix names, with the samples in every channel."""
    with av.open(str(path), "w") as file:
        file.metadata.update(tags or {})
        track = file.add_stream(SOUND_CODECS[path.suffix[1:]], rate=rate, layout=f"{channels}c")
        _mux_sound(file, track, samples, rate)
    return path


def write_video(path, frames, sound=None, fps=25, times=None, rotation=0, options=None):
    """`sound` is at 16 kHz; `times` are in frames."""
    picture_codec, sound_codec = VIDEO_CODECS[path.suffix[1:]]
    with av.open(str(path), "w") as file:
        track = file.add_stream(picture_codec, rate=fps, options=options)
        track.cctx.height, track.cctx.width = frames[0].shape[:2]
        track.cctx.pix_fmt = "gray" if picture_codec == "gif" else "yuv420p"
        if rotation:
            track.set_display_rotation(rotation)
        sound_track = None if sound is None else file.add_stream(sound_codec, rate=48_000, layout="mono")
        for time, pixels in zip(times or range(len(frames)), frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")
            frame.pts, frame.time_base = time, Fraction(1, fps)
            file.mux(track.encode(frame))
        file.mux(track.encode())
        if sound_track:
            _mux_sound(file, sound_track, sound, 16_000)
    return path


def _mux_sound(file, track, samples, rate):
    packed = np.repeat(samples.astype(np.float32), track.cctx.layout.nb_channels)[None]
    frame = av.AudioFrame.from_ndarray(packed, format="flt", layout=track.cctx.layout)
    frame.sample_rate, frame.pts, frame.time_base = rate, 0, Fraction(1, rate)
    file.mux([*track.encode(frame), *track.encode()])


def column(cells):
    return Table({"clip": cell_array(cells)})


def encode(modality, cells, corruption=None):
    """In float32 and with no cache, so that vectors can be compared closely."""
    return modality.encode(column(cells), Runtime(device_name="cpu", allow_bfloat16=False), corruption)
