"""Sound of any format, rate and channel count, as mono float32 samples at 16 kHz."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fusewise import limits
from fusewise.modalities import containers, sources
from fusewise.modalities.sources import Unreadable

RATE = 16_000
WINDOW = 10 * RATE  # samples that are encoded together
_HELD = 12 * WINDOW  # a longer sound is not kept in memory


class Pair(NamedTuple):
    samples: np.ndarray  # (n, channels)
    rate: int


@dataclass(frozen=True)
class Recording:
    """A long sound. It holds no samples: each call of `windows` decodes them afresh."""

    windows: Callable[[], Iterator[np.ndarray]]
    length: int

    def __len__(self) -> int:
        return self.length


Sound = np.ndarray | Recording


def windows(sound: Sound) -> Iterator[np.ndarray]:
    if isinstance(sound, Recording):
        return sound.windows()
    return (sound[start : start + WINDOW] for start in range(0, len(sound), WINDOW))


def samples_and_rate(cell: Any) -> tuple[Any, Any] | None:
    """The two parts of a pair in either order, or of a Hugging Face audio cell."""
    if isinstance(cell, dict) and {"array", "sampling_rate"} <= cell.keys():
        return cell["array"], cell["sampling_rate"]
    if isinstance(cell, tuple | list) and len(cell) == 2:
        for samples, rate in (cell, cell[::-1]):
            if isinstance(rate, Real) and (isinstance(samples, list) or getattr(samples, "ndim", 0) > 0):
                return samples, rate
    return None


def as_pair(samples: Any, rate: Any) -> Pair:
    _check_rate(None, rate)
    try:
        array = np.asarray(samples.detach().cpu() if hasattr(samples, "detach") else samples)
    except (TypeError, ValueError) as error:
        raise Unreadable(f"the samples are not an array of numbers: {error}") from error
    array = array[:, None] if array.ndim == 1 else array
    if array.ndim != 2 or array.dtype.kind not in "iuf" or not 0 < min(array.shape) <= limits.MAX_CHANNELS:
        raise Unreadable(f"an array of {array.dtype} with shape {array.shape} is not a sound")
    array = array.T if array.shape[0] < array.shape[1] else array
    containers.check_duration(None, len(array) / rate)
    return Pair(array, round(rate))


def load(source: Path | bytes | Pair) -> Sound | None:
    """The sound, or None for a video without any. It is read to its end, so that `Unreadable` is raised here."""
    held, length = [], 0
    for window in _read(source):
        length += len(window)
        containers.check_duration(source, length / RATE)
        if not np.isfinite(window).all():
            raise Unreadable(f"{sources.named(source)} has samples that are not finite")
        if length <= _HELD:
            held.append(window)
    if length > _HELD:
        return Recording(partial(_read, source), length)
    if length:
        return np.concatenate(held)
    if not isinstance(source, Pair):
        with containers.opened(source) as media:
            if containers.picture_track(media) and not media.streams.audio:
                return None
    raise containers.undecodable(source)


def _check_rate(source: Any, rate: Any) -> None:
    if not (isinstance(rate, Real) and limits.MIN_SAMPLE_RATE <= float(rate) <= limits.MAX_SAMPLE_RATE):
        allowed = f"{limits.MIN_SAMPLE_RATE:,} to {limits.MAX_SAMPLE_RATE:,}"
        raise Unreadable(f"{sources.named(source)} has a rate of {rate} Hz, outside {allowed}")


def _read(source: Path | bytes | Pair) -> Iterator[np.ndarray]:
    if isinstance(source, Pair):
        yield from _in_windows(_resampled(source, _frames(source)))
        return
    with containers.opened(source) as media:
        if media.streams.audio:
            frames = map(containers.Decoder(source), media.demux(media.streams.best("audio") or media.streams.audio[0]))
            yield from _in_windows(_resampled(source, chain.from_iterable(frames)))


def _frames(pair: Pair) -> Iterator[Any]:
    import av

    zero, full = 0, 1
    if pair.samples.dtype.kind != "f":
        # Plain Python integers arrive as int64, which no recorder writes.
        wide = pair.samples.itemsize == 8
        full = 2 ** ((15 if np.ptp(pair.samples) < 2**16 else 31) if wide else 8 * pair.samples.itemsize - 1)
        zero = full if pair.samples.dtype.kind == "u" else 0
    for start in range(0, len(pair.samples), WINDOW):
        mono = (pair.samples[start : start + WINDOW].mean(1, dtype=np.float32) - zero) / full
        frame = av.AudioFrame.from_ndarray(mono[None], format="flt", layout="mono")
        frame.sample_rate = pair.rate
        yield frame


def _resampled(source: Any, frames: Iterable[Any]) -> Iterator[np.ndarray]:
    """The mean of the channels; FFmpeg's own mix makes stereo louder than mono. A track may change format midway."""
    import av

    for (rate, *_), run in groupby(frames, lambda frame: (frame.sample_rate, frame.format.name, frame.layout.name)):
        _check_rate(source, rate)
        resampler = av.AudioResampler("flt", rate=RATE)
        for frame in chain(run, [None]):  # None flushes it
            for part in resampler.resample(frame):
                yield part.to_ndarray().reshape(part.samples, -1).mean(1)


def _in_windows(parts: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    waiting, count = [], 0
    for part in parts:
        waiting.append(part)
        count += len(part)
        if count >= WINDOW:
            *full, rest = np.split(np.concatenate(waiting), range(WINDOW, count + 1, WINDOW))
            yield from full
            waiting, count = [rest], len(rest)
    if count:
        yield np.concatenate(waiting)
