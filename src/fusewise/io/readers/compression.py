"""A compressed file, or an archive of one table, read as the file within it."""

import bz2
import gzip
import lzma
import re
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path, PurePosixPath
from typing import Any

from fusewise.errors import InputError

_COMPRESSION = re.compile(r"(\.tar)?\.(gz|bz2|xz)$|\.(tar|tgz|zip|zst)$", re.IGNORECASE)
_TAR = re.compile(r"\.(tar(\.\w+)?|tgz)$", re.IGNORECASE)
_BESIDE_DATA = re.compile(r"\.|readme|licen[cs]e", re.IGNORECASE)  # how the names of an archive's other files start
_FILES_NAMED = 3  # in a message


def uncompressed_name(path: Path) -> str:
    """A file's name without the extension of its compression: t.csv for t.csv.gz."""
    return _COMPRESSION.sub("", path.name)


def content_name(path: Path) -> str:
    """The name of what a file holds. Only an archive, such as data.zip, must be opened for it."""
    if _is_archive(path):
        with _open_member(path) as (name, _):
            inner = uncompressed_name(Path(name))  # pandas names the file in t.csv.tar.gz t.csv.tar
            return inner if Path(inner).suffix else uncompressed_name(path)
    return uncompressed_name(path)


@contextmanager
def open_bytes(path: Path) -> Iterator[Any]:
    """A file's content, decompressed as it is read."""
    if _is_archive(path):
        with _open_member(path) as (_, file):
            yield file
    else:
        openers: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zst": _open_zstandard}
        with openers.get(path.suffix.lower(), open)(path, "rb") as file:
            yield file


def _is_archive(path: Path) -> bool:
    return path.suffix.lower() == ".zip" or bool(_TAR.search(path.name))


def _open_zstandard(path: Path, mode: str) -> BufferedReader:
    import pyarrow as pa

    return BufferedReader(pa.input_stream(path, compression="zstd"))


@contextmanager
def _open_member(path: Path) -> Iterator[tuple[str, Any]]:
    """The name and the content of the one file of data in an archive."""
    if _TAR.search(path.name):
        with tarfile.open(path) as tar:
            name = _only_data_file(path, [member.name for member in tar if member.isfile()])
            yield name, tar.extractfile(name)
    else:
        with zipfile.ZipFile(path) as archive:
            name = _only_data_file(path, [member.filename for member in archive.infolist() if not member.is_dir()])
            with archive.open(name) as file:
                yield name, file


def _only_data_file(path: Path, names: list[str]) -> str:
    if len(names) > 1:
        names = [name for name in names if not _BESIDE_DATA.match(PurePosixPath(name).name)]
    if len(names) != 1:
        raise InputError(
            f"{path.name} holds {len(names):,} files {names[:_FILES_NAMED]}, where one table is expected. "
            "Unpack it, and name the table or the folder."
        )
    return names[0]
