"""The data files that a user's paths name."""

import warnings
from pathlib import Path

from fusewise.errors import InputError, suggest
from fusewise.io.readers import ARRAY_SUFFIXES, DELIMITED_SUFFIXES, RECORD_READERS, WORKBOOK_SUFFIXES, suffix
from fusewise.io.readers.compression import uncompressed_name
from fusewise.table.naming import natural_order, parse_name

# A .json file in a folder is more often a description of the data than a part of it.
_DATA_SUFFIXES = {*DELIMITED_SUFFIXES, *WORKBOOK_SUFFIXES, *ARRAY_SUFFIXES, *RECORD_READERS} - {".json"}


def stem(path: Path) -> str:
    """A file's name without its extension, or that of its compression."""
    return Path(uncompressed_name(path)).stem


def split_of(path: Path) -> str | None:
    """The split that a file's name shows: "train", "validation", "test" or None."""
    _, split = parse_name(stem(path))
    return split


def is_label_file(label: str) -> bool:
    """Whether the `label` option names a file, and not a column or a variable."""
    return suffix(Path(label)) in _DATA_SUFFIXES | {".txt"}


def tables_in(folder: Path) -> list[Path]:
    """A folder's tables and views in natural order. A .json file counts only if it is named as a split."""
    files = [file for file in folder.iterdir() if _is_data(file)]
    if not files:
        files = [file for file in folder.glob("*.json") if split_of(file)]
    return sorted(files, key=lambda file: natural_order(stem(file)))


def data_files(path: Path) -> list[Path]:
    """The file at a path, or the tables and views of a folder."""
    if path.is_dir():
        if files := tables_in(path):
            return files
        raise InputError(f"The folder {path} holds no tables or views. Name a file, such as a CSV.")
    if not path.exists():
        neighbours = [file.name for file in path.parent.glob("*") if suffix(file) in _DATA_SUFFIXES]
        hint = f" {suggest(path.name, neighbours)}" if neighbours else ""
        raise InputError(f"There is no file {path}.{hint}")
    if not path.is_file():
        raise InputError(f"{path} is a pipe or a device. Save the data to a file and name that.")
    return [path]


def without_test_files(files: list[Path]) -> list[Path]:
    """The files less any test split that stands beside a training split, so that `*.csv` does not train on it."""
    tests = [file for file in files if split_of(file) == "test"]
    if not tests or "train" not in map(split_of, files):
        return files
    warnings.warn(f"Not training on {', '.join(file.name for file in tests)}, named as a test split.", stacklevel=2)
    return [file for file in files if file not in tests]


def _is_data(file: Path) -> bool:
    """False for hidden files, a spreadsheet's lock files, caches, lists of feature names and unpacked archives."""
    if file.name.startswith((".", "~", "cache-")) or "featname" in file.name:
        return False
    unpacked = file.parent / uncompressed_name(file)
    if unpacked != file and unpacked.is_file():
        return False
    return suffix(file) in _DATA_SUFFIXES and file.is_file()
