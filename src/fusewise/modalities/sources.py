"""Media cells: paths, bytes and objects in memory."""

import hashlib
import io
import re
from collections.abc import Callable, Collection
from pathlib import Path, PurePath
from typing import Any

import numpy as np
from PIL import Image

from fusewise.encoders.hub import digest_file
from fusewise.table.table import Table

_URL = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)


class Unreadable(Exception):
    """One cell cannot be read. It costs that row that modality, and nothing else."""


def locate(cell: Any, table: Table) -> Any:
    """The existing file that a cell names; other cells pass through."""
    if isinstance(cell, dict) and cell.keys() <= {"bytes", "path"}:  # as Hugging Face data sets hold media
        cell = cell.get("bytes") or cell.get("path")
    if isinstance(cell, bytearray | memoryview):
        return bytes(cell)
    if not isinstance(cell, str | PurePath):
        return cell
    typed = str(cell).strip()
    if not table.opens_paths:
        raise Unreadable("paths are not opened here: send the file's content")
    if _URL.match(typed):
        raise Unreadable(f"{typed[:80]} is a URL, and URLs are never fetched: download the file and give its path")
    paths = [(table.root or Path()) / spelling for spelling in (typed, typed.replace("\\", "/"))]
    try:
        return next(path for path in paths if path.is_file())
    except (StopIteration, OSError):
        raise Unreadable(f"no file at {str(paths[-1].absolute())[:300]}") from None


def opened(source: Path | bytes) -> str | io.BytesIO:
    """What a decoder's `open` takes. The path is absolute, so that none reads it as a protocol."""
    return io.BytesIO(source) if isinstance(source, bytes) else str(source.absolute())


def named(source: Any) -> str:
    return str(source) if isinstance(source, Path) else "the cell"


def portable(source: Any) -> Any:
    """The source as another machine can read it."""
    return source.read_bytes() if isinstance(source, Path) else source


def digest(source: Any) -> bytes:
    """Identifies a source by its content: a file and its bytes agree."""
    if isinstance(source, Path):
        try:
            return bytes.fromhex(digest_file(source))
        except OSError as error:
            raise Unreadable(f"{source} cannot be opened: {error.strerror}") from error
    if isinstance(source, str):
        source = source.encode(errors="replace")
    elif isinstance(source, tuple | list):
        source = b"".join(map(digest, source))
    elif isinstance(source, Image.Image):
        try:
            about = (source.mode, source.size, source.getpalette(), source.info, dict(source.getexif()))
            source = repr(about).encode() + source.tobytes()
        except (OSError, ValueError) as error:
            raise Unreadable(f"the image cannot be loaded: {error}") from error
    elif not isinstance(source, bytes):
        array = np.asarray(source)
        if array.dtype.kind not in "biuf":
            raise Unreadable(f"a cell of type {type(source).__name__} is not media")
        source = repr((array.dtype, array.shape)).encode() + array.tobytes()
    return hashlib.sha256(source).digest()


def has_suffix(cell: Any, suffixes: Collection[str]) -> bool:
    if isinstance(cell, dict):
        cell = cell.get("path")
    return isinstance(cell, str | PurePath) and str(cell).strip().rpartition(".")[2].lower() in suffixes


def mostly(table: Table, column: str, holds: Callable[[Any], bool]) -> bool:
    """Whether at least half of a column's cells pass a test. A few bad cells never change its kind."""
    cells = table.column(column)
    return cells.ndim == 1 and cells.dtype == object and 2 * sum(map(holds, cells)) >= len(cells)
