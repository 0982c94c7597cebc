"""Opens sound and video files with PyAV, which may read the one file given and nothing else."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from fusewise import limits
from fusewise.modalities.media import cells, sources
from fusewise.modalities.media.sources import Unreadable
from fusewise.table.table import Table

SOUND_SUFFIXES = {
    *("wav", "w64", "rf64", "bwf", "aif", "aiff", "aifc", "caf", "sph", "voc", "flac", "wv", "tta"),
    *(
        "mp3",
        "mp2",
        "ogg",
        "oga",
        "opus",
        "spx",
        "m4a",
        "m4b",
        "aac",
        "wma",
        "mka",
        "weba",
        "ac3",
        "eac3",
        "amr",
        "3ga",
    ),
}
VIDEO_SUFFIXES = {
    *("mp4", "m4v", "mov", "f4v", "3gp", "3g2", "webm", "mkv", "avi", "divx", "flv", "wmv", "asf", "ogv", "rmvb"),
    *("mpg", "mpeg", "m2v", "vob", "mts", "m2ts", "mxf", "y4m", "ivf", "h264", "h265", "hevc"),
}
# These also end other things, such as addresses and source files, so only a file's content tells.
_DOUBTFUL_SUFFIXES = {
    "gif",
    "au",
    "snd",
    "ape",
    "dts",
    "gsm",
    "shn",
    "nist",
    "ts",
    "mod",
    "dv",
    "rm",
    "qt",
    "nut",
    "264",
}
_ALL_SUFFIXES = _DOUBTFUL_SUFFIXES | VIDEO_SUFFIXES | SOUND_SUFFIXES

# FFmpeg's names. Playlists and concat scripts name other files and URLs, so no such format is listed, and no protocol.
_FORMATS = [
    *("wav", "w64", "aiff", "au", "caf", "nistsphere", "voc", "ircam", "flac", "wv", "tta", "ape", "shn"),
    *("mp3", "ogg", "aac", "ac3", "eac3", "dts", "amr", "gsm"),
    *("asf", "mov", "matroska", "avi", "mpeg", "mpegts", "flv", "mxf", "dv", "rm", "nut", "gif"),
    *("mpegvideo", "m4v", "h264", "hevc", "ivf", "yuv4mpegpipe"),
]
_ONE_FILE_ONLY = {"format_whitelist": ",".join(_FORMATS), "protocol_whitelist": "none"}
DECODER_LIMITS = {"max_pixels": str(limits.MAX_FRAME_PIXELS)}

# A track is refused once its damaged packets number more than these two together.
_FORGIVEN_PACKETS = 3
_FORGIVEN_SHARE = 0.1  # of the packets read so far


class Contents(NamedTuple):
    """What a file holds."""

    sound: bool
    frames: int  # counted no further than 2, which tells a video from a still picture


@contextmanager
def opened(source: Path | bytes) -> Iterator[Any]:
    """The file's container. Whatever goes wrong while it is open is raised as `Unreadable`."""
    import av

    try:
        with (
            io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file,
            av.open(file, "r", options=DECODER_LIMITS, container_options=_ONE_FILE_ONLY) as media,
        ):
            check_duration(source, (media.duration or 0) / av.time_base)
            yield media
    except (av.FFmpegError, OSError, ValueError) as error:
        raise undecodable(source) from error


def undecodable(source: Any) -> Unreadable:
    """The error for a source that gives neither sound nor frames."""
    return Unreadable(f"{sources.named(source)} is empty, damaged, or not a sound or video file")


def check_duration(source: Any, seconds: float) -> None:
    """Raise `Unreadable` for a source that lasts longer than the limit."""
    if seconds > 3600 * limits.MAX_HOURS:
        raise Unreadable(f"{sources.named(source)} is over the limit of {limits.MAX_HOURS} hours: split it")


def picture_track(media: Any) -> Any:
    """The first video stream that is not an album's cover, or None."""
    for track in media.streams.video:
        if not track.disposition & track.disposition.attached_pic:
            return track
    return None


class Decoder:
    """Decodes one track's packets. It skips a few damaged ones, as players do, but refuses a track with many."""

    def __init__(self, source: Path | bytes) -> None:
        self.source = source
        self.packets = 0
        self.damaged = 0

    def __call__(self, packet: Any) -> list[Any]:
        """The frames that this packet completes."""
        import av

        self.packets += 1
        _keep_mp4_padding(packet)
        try:
            return packet.decode()
        except av.FFmpegError:
            self.damaged += 1
            if self.damaged > _FORGIVEN_PACKETS + _FORGIVEN_SHARE * self.packets:
                raise undecodable(self.source) from None
            return []


def _keep_mp4_padding(packet: Any) -> None:
    """Have the last packet of an MP4's sound decoded whole, as FFmpeg did before PyAV 19.

    The padding is only some milliseconds, but saved models learnt from it, and their answers move without it.
    """
    if packet.has_sidedata("skip_samples") and "mp4" in packet.stream.container.format.name:
        skipped = packet.get_sidedata("skip_samples")
        memoryview(skipped)[4:8] = bytes(4)  # in AV_PKT_DATA_SKIP_SAMPLES, the count to drop from the packet's end
        packet.set_sidedata(skipped)


def peek(cell: Any, table: Table) -> Contents | None:
    """What a cell's file holds, or None if it is no sound or video file that opens."""
    path = sources.file_named(cell, table)
    if not (sources.has_suffix(cell, _ALL_SUFFIXES) or cells.content(cell) or (path and not path.suffix)):
        return None
    try:
        with opened(sources.locate(cell, table)) as media:
            track = picture_track(media)
            first_packets = islice(media.demux(track), 2) if track else []
            frames = sum(packet.size > 0 for packet in first_packets)
            return Contents(bool(media.streams.audio), frames)
    except Unreadable:
        return None


def has_sound(cell: Any, table: Table) -> bool:
    """Whether a cell's file opens and has a sound track."""
    contents = peek(cell, table)
    return contents is not None and contents.sound
