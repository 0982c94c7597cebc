"""Finds the source that a media cell stands for: a file, bytes or an object in memory."""

import hashlib
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any

import numpy as np
from PIL import Image

from fusewise.encoders.hub import digest_file
from fusewise.table.table import Table

_URL = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)

_SHOWN_URL = 80  # characters of a URL that a message repeats
_SHOWN_PATH = 300  # and of a path, since a cell that is no path may be very long


class Unreadable(Exception):
    """One cell cannot be read. That row loses that modality, and nothing else is affected."""


def locate(cell: Any, table: Table) -> Any:
    """The existing file that a cell names; other cells pass through. Raises `Unreadable`."""
    if isinstance(cell, dict) and cell.keys() <= {"bytes", "path"}:  # as Hugging Face data sets hold media
        cell = cell.get("bytes") or cell.get("path")
    if isinstance(cell, bytearray | memoryview):
        return bytes(cell)
    if not isinstance(cell, str | PurePath):
        return cell
    if not table.opens_paths:
        raise Unreadable("paths are not opened here: send the file's content")
    return _find_file(str(cell).strip(), table.root or Path())


def _find_file(name: str, root: Path) -> Path:
    if _URL.match(name):
        raise Unreadable(
            f"{name[:_SHOWN_URL]} is a URL, and URLs are never fetched: download the file and give its path"
        )
    as_written = root / name
    from_windows = root / name.replace("\\", "/")
    with suppress(OSError):  # such as a name that is too long
        for path in (as_written, from_windows):
            if path.is_file():
                return path
    tried = str(from_windows.absolute())
    raise Unreadable(f"no file at {tried[:_SHOWN_PATH]}")


def named(source: Any) -> str:
    """What a message calls a source."""
    return str(source) if isinstance(source, Path) else "the cell"


def portable(source: Any) -> Any:
    """The source in a form that another machine can read."""
    return source.read_bytes() if isinstance(source, Path) else source


def digest(source: Any) -> bytes:
    """Identify a source by its content, so that a file and its bytes agree. Raises `Unreadable`."""
    if not isinstance(source, Path):
        return hashlib.sha256(_content(source)).digest()
    try:
        return bytes.fromhex(digest_file(source))
    except OSError as error:
        raise Unreadable(f"{source} cannot be opened: {error.strerror}") from error


def _content(source: Any) -> bytes:
    """Bytes that tell one source in memory from every other."""
    if isinstance(source, bytes):
        return source
    if isinstance(source, str):
        return source.encode(errors="replace")
    if isinstance(source, tuple | list):
        return b"".join(map(digest, source))
    if isinstance(source, Image.Image):
        try:
            header = (source.mode, source.size, source.getpalette(), source.info, dict(source.getexif()))
            return repr(header).encode() + source.tobytes()
        except (OSError, ValueError) as error:
            raise Unreadable(f"the image cannot be loaded: {error}") from error
    array = np.asarray(source)
    if array.dtype.kind not in "biuf":
        raise Unreadable(f"a cell of type {type(source).__name__} is not media")
    return repr((array.dtype, array.shape)).encode() + array.tobytes()


def has_suffix(cell: Any, suffixes: Collection[str]) -> bool:
    """Whether a cell names a file with one of these suffixes, which are in lower case and have no dot."""
    if isinstance(cell, dict):
        cell = cell.get("path")
    if not isinstance(cell, str | PurePath):
        return False
    _, _, suffix = str(cell).strip().rpartition(".")
    return suffix.lower() in suffixes


def mostly(table: Table, column: str, test: Callable[[Any], bool]) -> bool:
    """Whether at least half of a column's cells pass a test, so that a few bad cells never change its kind."""
    cells = table.column(column)
    if cells.ndim != 1 or cells.dtype != object:
        return False
    return sum(map(test, cells)) >= len(cells) / 2
