"""A few upright RGB frames, evenly spaced in time, from a video file or an array."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from fusewise import limits
from fusewise.modalities.image import pictures, shades
from fusewise.modalities.media import containers, sources
from fusewise.modalities.media.sources import Unreadable

# With `stored_order`, a key frame is taken to be shown where it is stored, as format 1 took it.
SETTINGS: Mapping[str, Any] = {**pictures.SETTINGS, "stored_order": None}

_MEASURED_FRAMES = 4  # of each clip, for the range of a column's values
_ROUNDING_SLACK = 1e-3  # of a frame's duration: a moment just before a frame's start still counts as that frame


def in_memory(cell: Any) -> bool:
    """Whether a cell can only be frames. A 3-D array does not count, since it might be one picture."""
    if isinstance(cell, list | tuple):
        return len(cell) > 0 and all(isinstance(item, Image.Image) or _ndim(item) == 3 for item in cell)
    return _ndim(cell) == 4


def load(source: Any, count: int, side: int | None = None, settings: Mapping[str, Any] = SETTINGS) -> np.ndarray | None:
    """uint8 frames (count, height, width, 3), squeezed to `side` if given; None for a file of sound alone."""
    taken: Iterable[Any]
    if isinstance(source, Path | bytes):
        taken = _from_file(source, count, settings["stored_order"])
    else:
        taken = _from_memory(source, count)
        if _are_deep(taken):
            taken = _to_uint8_together(taken, settings)
    frames = [pictures.load(frame, side, settings) for frame in taken]
    if not frames:
        return None
    size = frames[0].size  # a clip may change its size midway
    return np.stack([np.asarray(frame.resize(size)) for frame in frames])


def decoded_pixels(source: Path | bytes, count: int) -> int:
    """The pixels that `load` would decode for so many frames, at most, without decoding any. Raises `Unreadable`."""
    with containers.opened(source) as media:
        track = containers.picture_track(media)
        if track is None:
            return 0
        _check_frame_size(source, track)
        stamps, key_frames = _list_frames(source, media, track)
        frame_pixels, reorders = track.cctx.width * track.cctx.height, bool(track.cctx.has_b_frames)
    if reorders and (None in stamps or not _numbers_by_time(np.array(stamps), key_frames, reorders)):
        return len(stamps) * frame_pixels
    runs = np.diff(key_frames, append=len(stamps))  # a frame is decoded from the key frame before it
    return int(np.sort(runs)[-count:].sum()) * frame_pixels


def deep_values(source: Any) -> np.ndarray | None:
    """The values in a few frames of a clip in memory that is not 8-bit; None for any other. Raises `Unreadable`."""
    frames = [] if isinstance(source, Path | bytes) else _from_memory(source, _MEASURED_FRAMES)
    return np.concatenate([frame.ravel() for frame in frames]) if frames and _are_deep(frames) else None


def _are_deep(frames: list[Any]) -> bool:
    return all(isinstance(frame, np.ndarray) and frame.dtype != np.uint8 and frame.size for frame in frames)


def _ndim(cell: Any) -> int:
    return getattr(cell, "ndim", 0)


def _evenly_spaced(times: np.ndarray, count: int) -> list[int]:
    """The numbers of the frames on show at the middle of each of `count` equal spans of time."""
    times = np.sort(times)
    frame_duration = np.median(np.diff(times)) if len(times) > 1 else 0
    duration = times[-1] + frame_duration - times[0]
    moments = times[0] + (np.arange(count) + 0.5) * duration / count
    started = np.searchsorted(times, moments + _ROUNDING_SLACK * frame_duration, "right")
    return (started - 1).tolist()


def _from_memory(clip: Any, count: int) -> list[Any]:
    if not (in_memory(clip) or _ndim(clip) == 3) or len(clip) == 0:
        raise Unreadable("the cell is not a video: give a file, or an array of (frames, height, width, channels)")
    if _ndim(clip) == 4 and len(clip) == 3 and min(clip.shape[1:]) > pictures.MOST_CHANNELS:
        clip = np.moveaxis(np.asarray(clip), 0, -1)  # it was (channels, frames, height, width), as networks take it
    return [clip[number] for number in _evenly_spaced(np.arange(len(clip)), count)]


def _to_uint8_together(frames: list[np.ndarray], settings: Mapping[str, Any]) -> list[np.ndarray]:
    """One scale for the whole clip, so that a dark frame stays dark."""
    values = np.concatenate([frame.ravel() for frame in frames])
    ends = np.cumsum([frame.size for frame in frames])
    parts = np.split(shades.to_uint8(values, settings), ends)
    return [part.reshape(frame.shape) for part, frame in zip(parts, frames)]


def _from_file(source: Path | bytes, count: int, stored_order: bool) -> Iterator[np.ndarray]:
    """The file is read twice: once to list its frames, and once to decode the wanted ones."""
    with containers.opened(source) as media:
        track = containers.picture_track(media)
        if track is None:
            if media.streams.audio:
                return
            raise containers.undecodable(source)
        _check_frame_size(source, track)
        stamps, key_frames = _list_frames(source, media, track)
        reorders = bool(track.cctx.has_b_frames)
    is_timed = None not in stamps
    times = np.array(stamps) if is_timed else np.arange(len(stamps))  # the frames then count as evenly spaced
    wanted = _evenly_spaced(times, count)
    numbers = {} if stored_order or not is_timed else _numbers_by_time(times, key_frames, reorders)
    can_skip = numbers or stored_order or not reorders  # or else only counting from the start finds a frame
    starts = _starts(wanted, key_frames, times, numbers) if can_skip else [0] * count
    with containers.opened(source) as media:
        for frame in _decode(source, media, wanted, starts, numbers):
            quarter_turns = round(frame.rotation / 90)
            yield np.rot90(frame.to_ndarray(format="rgb24"), quarter_turns)


def _check_frame_size(source: Path | bytes, track: Any) -> None:
    """A decoder that refuses a frame's size reports a size of zero."""
    pixels = track.cctx.width * track.cctx.height if track.cctx else 0
    if not 0 < pixels <= limits.MAX_FRAME_PIXELS:
        raise Unreadable(
            f"{sources.named(source)} has a picture that cannot be decoded, "
            f"or is over the limit of {limits.MAX_FRAME_PIXELS:,} pixels a frame"
        )


def _list_frames(source: Path | bytes, media: Any, track: Any) -> tuple[list[int | None], np.ndarray]:
    """Each frame's time and the numbers of the key frames, from the packets: headers often lack or misstate them."""
    times: list[int | None] = []
    key_frames = [0]
    for packet in filter(_is_shown, media.demux(track)):
        if packet.is_keyframe:
            key_frames.append(len(times))
        times.append(packet.pts)
        if len(times) > limits.MAX_FRAMES:
            raise Unreadable(f"{sources.named(source)} is over the limit of {limits.MAX_FRAMES:,} frames: split it")
    if not times:
        raise containers.undecodable(source)
    return times, np.array(key_frames)


def _numbers_by_time(times: np.ndarray, key_frames: np.ndarray, reorders: bool) -> dict[int, int]:
    """The number of the frame that is shown at each time. Empty if the times do not tell.

    In an open group of pictures, frames that are stored after a key frame are shown before it, and are lost when
    decoding starts there. So counting the decoded frames would go wrong.
    """
    shown = np.unique(times)
    hides_order = reorders and np.array_equal(shown, times)  # AVI and raw streams keep no times of their own
    starts_again = (np.diff(times[key_frames]) < 0).any()  # as recordings do that were joined
    if len(shown) < len(times) or hides_order or starts_again:
        return {}
    return {time: number for number, time in enumerate(shown.tolist())}


def _starts(wanted: list[int], key_frames: np.ndarray, times: np.ndarray, numbers: dict[int, int]) -> list[int]:
    """For each wanted frame, the packet of the last key frame that is shown no later."""
    shown_as = [numbers.get(int(times[key]), int(key)) for key in key_frames]
    latest = np.searchsorted(shown_as, wanted, "right") - 1
    return key_frames[latest.clip(min=0)].tolist()


def _is_shown(packet: Any) -> bool:
    return packet.size > 0 and not packet.is_discard  # a trimmed clip keeps packets from before its start


def _decode(
    source: Path | bytes, media: Any, wanted: list[int], starts: list[int], numbers: dict[int, int]
) -> Iterator[Any]:
    """The frames with the wanted numbers. Each is decoded from its packet in `starts`, which holds a key frame."""
    track = containers.picture_track(media)
    track.cctx.options = dict(containers.DECODER_LIMITS)
    decode = containers.Decoder(source)

    found = 0  # how many of the wanted frames were yielded
    packet_number = 0
    frame_number = 0  # of the next frame out of the decoder, which lags behind the packets
    frame = None
    for packet in media.demux(track):
        if packet_number >= starts[found]:
            for frame in decode(packet):
                frame_number = numbers.get(frame.pts, frame_number)
                while wanted[found] <= frame_number:  # a short clip gives some frames more than once
                    yield frame
                    found += 1
                    if found == len(wanted):
                        return
                frame_number += 1
        elif frame_number != starts[found]:  # skip ahead, and make the decoder forget what it holds
            track.cctx.flush_buffers()
            frame_number = starts[found]
        packet_number += _is_shown(packet)
    if frame is None:
        raise containers.undecodable(source)
    yield from [frame] * (len(wanted) - found)  # the file was cut short, so its last frame stands in
