"""Sound of any format, rate and channel count, as mono float32 samples at 16 kHz."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby, zip_longest
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fusewise import limits
from fusewise.modalities.audio.mixing import heard_tracks, to_mono
from fusewise.modalities.media import containers, sources
from fusewise.modalities.media.sources import Unreadable
from fusewise.table.objects import sound_in

RATE = 16_000
# With `plain_mix`, only the default track is heard, as the plain mean of its channels, as in format 1.
SETTINGS: Mapping[str, Any] = {"plain_mix": None}

_BLOCK = 10 * RATE  # samples that are read, and in a long recording damaged, at a time
_MOST_IN_MEMORY = 120 * RATE  # samples; a longer sound becomes a `Recording`


class Waveform(NamedTuple):
    """A sound that a cell holds in memory."""

    samples: np.ndarray  # (n, channels)
    rate: int


@dataclass(frozen=True)
class Recording:
    """A long sound. It holds no samples: each call of `blocks` decodes them afresh."""

    blocks: Callable[[], Iterator[np.ndarray]]
    length: int

    def __len__(self) -> int:
        return self.length


Sound = np.ndarray | Recording


def windows(sound: Sound, size: int) -> Iterator[np.ndarray]:
    """A sound's samples, `size` at a time. The last window may be shorter."""
    if isinstance(sound, Recording):
        return _regroup(sound.blocks(), size)
    return (sound[start : start + size] for start in range(0, len(sound), size))


def samples_and_rate(cell: Any) -> tuple[Any, Any] | None:
    """The two parts of a pair in either order, or of an object. None for any other cell."""
    if isinstance(cell, tuple | list) and len(cell) == 2:
        for samples, rate in (cell, cell[::-1]):
            is_sequence = isinstance(samples, list) or getattr(samples, "ndim", 0) > 0
            if is_sequence and isinstance(rate, Real):
                return samples, rate
    return sound_in(cell)


def as_waveform(samples: Any, rate: Any) -> Waveform:
    """Check samples shaped (n,), (n, channels) or (channels, n), and their rate. Raises `Unreadable`."""
    _check_rate(samples, rate)
    if hasattr(samples, "detach"):  # a tensor
        samples = samples.detach().cpu()
    try:
        array = np.asarray(samples)
    except (TypeError, ValueError) as error:
        raise Unreadable(f"the samples are not an array of numbers: {error}") from error
    if array.ndim == 1:
        array = array[:, None]
    if array.ndim != 2 or array.dtype.kind not in "iuf" or not 0 < min(array.shape) <= limits.MAX_CHANNELS:
        raise Unreadable(f"an array of {array.dtype} with shape {array.shape} is not a sound")
    if array.shape[0] < array.shape[1]:
        array = array.T
    containers.check_duration(samples, len(array) / rate)
    return Waveform(array, round(rate))


def load(source: Path | bytes | Waveform, settings: Mapping[str, Any] = SETTINGS) -> Sound | None:
    """The sound, or None for a video without any. It is read to its end, so that `Unreadable` is raised here."""
    blocks = partial(_read_blocks, source, bool(settings["plain_mix"]))
    kept, length = [], 0
    for block in blocks():
        length += len(block)
        containers.check_duration(source, length / RATE)
        if not np.isfinite(block).all():
            raise Unreadable(f"{sources.named(source)} has samples that are not finite")
        if length <= _MOST_IN_MEMORY:
            kept.append(block)
    if length > _MOST_IN_MEMORY:
        return Recording(blocks, length)
    if length > 0:
        return np.concatenate(kept)
    if not isinstance(source, Waveform) and _is_silent_video(source):
        return None
    raise containers.undecodable(source)


def duration(source: Path | bytes) -> float:
    """The seconds of all the tracks that `load` would decode, without decoding them. Raises `Unreadable`.

    It sums the packets' durations too, since a stream's header has none, and any header may be wrong.
    """
    with containers.opened(source) as media:
        tracks = [media.streams[place] for place in heard_tracks(media, only_default=False)]
        packets = media.demux(tracks) if tracks else []
        summed = sum(packet.duration * float(packet.time_base) for packet in packets if packet.duration)
        return max(summed, len(tracks) * (media.duration or 0) / 1e6)  # FFmpeg counts microseconds


def _is_silent_video(source: Path | bytes) -> bool:
    with containers.opened(source) as media:
        return containers.picture_track(media) is not None and not media.streams.audio


def _check_rate(source: Any, rate: Any) -> None:
    if not (isinstance(rate, Real) and limits.MIN_SAMPLE_RATE <= float(rate) <= limits.MAX_SAMPLE_RATE):
        allowed = f"{limits.MIN_SAMPLE_RATE:,} to {limits.MAX_SAMPLE_RATE:,}"
        raise Unreadable(f"{sources.named(source)} has a rate of {rate} Hz, outside {allowed}")


def _read_blocks(source: Path | bytes | Waveform, plain_mix: bool) -> Iterator[np.ndarray]:
    if isinstance(source, Waveform):
        yield from _regroup(_resample(source, _as_frames(source, plain_mix), plain_mix), _BLOCK)
        return
    with containers.opened(source) as media:
        places = heard_tracks(media, only_default=plain_mix)[: limits.MAX_CHANNELS]
    tracks = [_read_track(source, place, plain_mix) for place in places]
    for blocks in zip_longest(*tracks, fillvalue=np.zeros(0, np.float32)):
        length = max(map(len, blocks))
        padded = [np.pad(block, (0, length - len(block))) for block in blocks]
        yield to_mono(np.stack(padded, 1), plain_mix)


def _read_track(source: Path | bytes, place: int, plain_mix: bool) -> Iterator[np.ndarray]:
    """Each track opens the file for itself, so that none has to hold its packets until the others' come."""
    with containers.opened(source) as media:
        decode = containers.Decoder(source)
        frames = chain.from_iterable(decode(packet) for packet in media.demux(media.streams[place]))
        yield from _regroup(_resample(source, frames, plain_mix), _BLOCK)


def _as_frames(waveform: Waveform, plain_mix: bool) -> Iterator[Any]:
    """Samples in memory as PyAV's frames, mono and from -1 to 1."""
    import av

    silence, full_scale = _silence_and_full_scale(waveform.samples)
    for start in range(0, len(waveform.samples), _BLOCK):
        scaled = (waveform.samples[start : start + _BLOCK].astype(np.float32) - silence) / full_scale
        frame = av.AudioFrame.from_ndarray(to_mono(scaled, plain_mix)[None], format="flt", layout="mono")
        frame.sample_rate = waveform.rate
        yield frame


def _silence_and_full_scale(samples: np.ndarray) -> tuple[int, int]:
    """The value of silence in samples of this type, and how far the loudest sound lies from it."""
    if samples.dtype.kind == "f":
        return 0, 1
    bits = 8 * samples.itemsize
    if bits == 64:  # plain Python integers, since no recorder writes 64 bits
        bits = 16 if np.ptp(samples) < 2**16 else 32
    full_scale = 2 ** (bits - 1)
    silence = full_scale if samples.dtype.kind == "u" else 0
    return silence, full_scale


def _resample(source: Any, frames: Iterable[Any], plain_mix: bool) -> Iterator[np.ndarray]:
    """Mono samples at `RATE`."""
    # A track may change its format midway, and each format needs its own resampler.
    runs = groupby(frames, lambda frame: (frame.sample_rate, frame.format.name, frame.layout.name))
    for (rate, _, _), run in runs:
        _check_rate(source, rate)
        for channels in _regroup(_resample_run(run), _BLOCK):
            yield to_mono(channels, plain_mix)


def _resample_run(frames: Iterable[Any]) -> Iterator[np.ndarray]:
    """Frames of one format as samples (n, channels) at `RATE`."""
    import av

    resampler = av.AudioResampler("flt", rate=RATE)
    for frame in chain(frames, [None]):  # None flushes it
        for part in resampler.resample(frame):
            yield part.to_ndarray().reshape(part.samples, -1)


def _regroup(parts: Iterable[np.ndarray], size: int) -> Iterator[np.ndarray]:
    """The same samples, `size` at a time. The last array may be shorter."""
    waiting, count = [], 0
    for part in parts:
        waiting.append(part)
        count += len(part)
        if count >= size:
            *full, rest = np.split(np.concatenate(waiting), range(size, count + 1, size))
            yield from full
            waiting, count = [rest], len(rest)
    if count:
        yield np.concatenate(waiting)
