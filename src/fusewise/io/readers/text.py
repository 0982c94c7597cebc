"""Opening a text file in its own encoding."""

import gzip
import io
from pathlib import Path
from typing import IO, Any

from fusewise.errors import InputError

_BLOCK_BYTES = 100_000
_UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_WINDOWS = ["cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp932", "cp949", "gb18030", "big5"]


def open_text(path: Path) -> io.TextIOWrapper:
    """A text file, perhaps gzipped, opened for reading with its line ends untouched."""
    file: Any = gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")  # noqa: SIM115
    encoding = _encoding(file)
    if encoding is None:
        file.close()
        raise InputError(f"{path.name} is not a text file. Check that its extension names its format.")
    file.seek(0)
    return io.TextIOWrapper(file, encoding, newline="")


def _encoding(file: IO[bytes]) -> str | None:
    """The encoding of the first block that is not plain ASCII, or None if it is not text."""
    while block := file.read(_BLOCK_BYTES) + file.readline(_BLOCK_BYTES):
        if not block.isascii() or b"\0" in block:  # zero bytes are ASCII, but suggest UTF-16
            import chardet

            return chardet.detect(block, include_encodings=_UNICODE + _WINDOWS)["encoding"]
    return "utf-8"
