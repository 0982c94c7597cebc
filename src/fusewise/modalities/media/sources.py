"""Finds the source that a media cell stands for: a file, bytes or an object in memory."""

import hashlib
import re
import struct
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any
from unicodedata import normalize

import numpy as np
from PIL import Image

from fusewise.encoders.hub import digest_file
from fusewise.modalities.media import cells
from fusewise.table.table import Table

_URL = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)
_LINK_AFTER_WORDS = re.compile(r"\s(\w+://|www\.)\S+$")

_LONGEST_PATH = 4096  # characters that any system allows
_SHOWN_URL = 80  # characters of a URL that a message repeats
_SHOWN_PATH = 300  # and of a path, since a cell that is no path may be very long


class Unreadable(Exception):
    """One cell cannot be read. That row loses that modality, and nothing else is affected."""


def locate(cell: Any, table: Table) -> Any:
    """The existing file that a cell names, or the bytes that it holds; other cells pass. Raises `Unreadable`."""
    content = cells.content(cell)
    if content is None and isinstance(cell, dict) and cell.keys() <= {"bytes", "path"}:  # from Hugging Face
        cell = cell.get("path")
    if not isinstance(cell, str | PurePath):
        return cell if content is None else content
    name = str(cell).strip()
    if found := _existing_file(name, table) or content:  # a path with no suffix may look like base64
        return found
    if not table.opens_paths:
        raise Unreadable("paths are not opened here: send the file's content")
    if _URL.match(name):
        raise Unreadable(
            f"{name[:_SHOWN_URL]} is a URL, and URLs are never fetched: download the file and give its path"
        )
    tried = (table.root or Path()) / name.replace("\\", "/")
    raise Unreadable(f"no file at {str(tried.absolute())[:_SHOWN_PATH]}")


def items(cell: Any, table: Table) -> list[Any]:
    """The pictures, sounds or clips in a cell. A file's name that only looks like a list is one."""
    listed = cells.items(cell)
    is_one_name = isinstance(cell, str) and listed != [cell] and _existing_file(cell.strip(), table)
    return [cell] if is_one_name else listed


def file_named(cell: Any, table: Table) -> Path | None:
    """The file that a cell names, if there is one."""
    return _existing_file(str(cell).strip(), table) if isinstance(cell, str | PurePath) else None


def _existing_file(name: str, table: Table) -> Path | None:
    if not table.opens_paths or len(name) > _LONGEST_PATH:
        return None
    root = table.root or Path()
    with suppress(OSError):  # such as a name that is too long
        for path in (root / name, root / name.replace("\\", "/")):
            found = path if name.isascii() or path.is_file() else _in_any_normal_form(path)
            if found.is_file():
                return found
    return None


def _in_any_normal_form(path: Path) -> Path:
    """The path with each part as the disk spells it. A Mac writes é as two characters, and most systems as one."""
    found = Path()
    for part in path.parts:
        spellings = [found / part, found / normalize("NFC", part), found / normalize("NFD", part)]
        found = next(filter(Path.exists, spellings), found / part)
    return found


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
            header = (source.mode, source.size, source.getpalette(), source.info, exif_tags(source))
            return repr(header).encode() + source.tobytes()
        except (OSError, ValueError) as error:
            raise Unreadable(f"the image cannot be loaded: {error}") from error
    array = np.asarray(source)
    if array.dtype.kind not in "biuf":
        raise Unreadable(f"a cell of type {type(source).__name__} is not media")
    return repr((array.dtype, array.shape)).encode() + array.tobytes()


def exif_tags(image: Image.Image) -> dict[int, Any]:
    """A picture's EXIF tags; none if they are damaged, since the picture itself may be whole."""
    try:
        return dict(image.getexif())
    except (SyntaxError, ValueError, TypeError, struct.error):
        return {}


def has_suffix(cell: Any, suffixes: Collection[str]) -> bool:
    """Whether a cell names a file with one of these suffixes, which are in lower case and have no dot."""
    if isinstance(cell, dict):
        cell = cell.get("path")
    if not isinstance(cell, str | PurePath):
        return False
    name = str(cell).strip()
    _, _, suffix = name.rpartition(".")
    return suffix.lower() in suffixes and not _LINK_AFTER_WORDS.search(name)


def mostly(table: Table, column: str, test: Callable[[Any], bool]) -> bool:
    """Whether at least half of a column's cells pass a test, so that a few bad cells never change its kind."""
    values = table.column(column)
    if values.ndim != 1 or values.dtype != object:
        return False
    return sum(map(test, values)) >= len(values) / 2


def mostly_hold(table: Table, column: str, test: Callable[[Any], bool]) -> bool:
    """As `mostly`, for cells that may list items, of which the first and last must pass. Empty lists do not count."""
    values = table.column(column)
    if values.ndim != 1 or values.dtype != object:
        return False
    passed = []
    for cell in values:
        if listed := items(cell, table):
            passed.append(test(listed[0]) and (len(listed) == 1 or test(listed[-1])))
    return any(passed) and sum(passed) >= len(passed) / 2
