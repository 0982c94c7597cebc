"""A few upright RGB frames, evenly spaced in time, from a video file or an array."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from fusewise import limits
from fusewise.modalities import containers, sources
from fusewise.modalities.image import pictures
from fusewise.modalities.sources import Unreadable


def in_memory(cell: Any) -> bool:
    """Whether a cell can only be frames: a 3-D array might be one picture."""
    if isinstance(cell, list | tuple):
        return len(cell) > 0 and all(isinstance(x, Image.Image) or getattr(x, "ndim", 0) == 3 for x in cell)
    return getattr(cell, "ndim", 0) == 4


def load(source: Any, count: int, side: int | None = None) -> np.ndarray | None:
    """uint8 frames (count, height, width, 3), squeezed to `side` if given; None for a file of sound alone."""
    read = _from_file if isinstance(source, Path | bytes) else _from_memory
    frames = [pictures.load(frame, side) for frame in read(source, count)]
    return np.stack([np.asarray(frame.resize(frames[0].size)) for frame in frames]) if frames else None


def _evenly(times: np.ndarray, count: int) -> list[int]:
    """The numbers of the frames on show at the middle of each of `count` equal spans of time."""
    times = np.sort(times)
    last = np.median(np.diff(times)) if len(times) > 1 else 0
    moments = times[0] + (np.arange(count) + 0.5) * (times[-1] + last - times[0]) / count
    return (np.searchsorted(times, moments + 1e-3 * last, "right") - 1).tolist()


def _from_memory(clip: Any, count: int) -> list[Any]:
    if not (in_memory(clip) or getattr(clip, "ndim", 0) == 3) or len(clip) == 0:
        raise Unreadable("the cell is not a video: give a file, or an array of (frames, height, width, channels)")
    if getattr(clip, "ndim", 0) == 4 and len(clip) == 3 and min(clip.shape[1:]) > 4:
        clip = np.moveaxis(np.asarray(clip), 0, -1)  # channels, then time, as video networks take it
    frames = [clip[number] for number in _evenly(np.arange(len(clip)), count)]
    if all(isinstance(frame, np.ndarray) and frame.dtype != np.uint8 and frame.size for frame in frames):
        # One range for the whole clip, so that a dark frame stays dark.
        values = pictures.as_bytes(np.concatenate([frame.ravel() for frame in frames]))
        parts = np.split(values, np.cumsum([frame.size for frame in frames]))
        return [part.reshape(frame.shape) for part, frame in zip(parts, frames)]
    return frames


def _from_file(source: Path | bytes, count: int) -> Iterator[np.ndarray]:
    with containers.opened(source) as media:
        if (track := containers.picture_track(media)) is None:
            if media.streams.audio:
                return
            raise containers.undecodable(source)
        times, keys = _index(source, media, track)
    with containers.opened(source) as media:
        for frame in _decode(source, media, _evenly(times, count), keys):
            yield np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))


def _index(source: Path | bytes, media: Any, track: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's time and the numbers of the key frames, from the packets: headers often lack or misstate them."""
    # A decoder that refuses a frame's size reports none.
    if not track.cctx or not 0 < track.cctx.width * track.cctx.height <= limits.MAX_FRAME_PIXELS:
        raise Unreadable(
            f"{sources.named(source)} has a picture that cannot be decoded, "
            f"or is over the limit of {limits.MAX_FRAME_PIXELS:,} pixels a frame"
        )
    times: list[int | None] = []
    keys = [0]
    for packet in filter(_is_shown, media.demux(track)):
        if packet.is_keyframe:
            keys.append(len(times))
        times.append(packet.pts)
        if len(times) > limits.MAX_FRAMES:
            raise Unreadable(f"{sources.named(source)} is over the limit of {limits.MAX_FRAMES:,} frames: split it")
    if not times:
        raise containers.undecodable(source)
    return np.arange(len(times)) if None in times else np.array(times), np.array(keys)


def _is_shown(packet: Any) -> bool:
    return packet.size > 0 and not packet.is_discard  # a trimmed clip keeps packets from before its start


def _decode(source: Path | bytes, media: Any, wanted: list[int], keys: np.ndarray) -> Iterator[Any]:
    """The wanted frames. Only the packets from the key frame before each one are decoded."""
    track, decode = containers.picture_track(media), containers.Decoder(source)
    track.cctx.options = dict(containers.DECODER_LIMITS)
    starts = keys[np.searchsorted(keys, wanted, "right") - 1].tolist()
    taken = place = number = 0  # frames yielded, packets passed, and the next frame out of the decoder
    frame = None
    for packet in media.demux(track):
        if place >= starts[taken]:
            for frame in decode(packet):
                while wanted[taken] <= number:
                    yield frame
                    taken += 1
                    if taken == len(wanted):
                        return
                number += 1
        elif number != starts[taken]:
            track.cctx.flush_buffers()
            number = starts[taken]
        place += _is_shown(packet)
    if frame is None:
        raise containers.undecodable(source)
    yield from [frame] * (len(wanted) - taken)
