"""Files and folders to tables."""

import re
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from fusewise.errors import InputError, suggest
from fusewise.io.arrays import ARRAYS, read_arrays
from fusewise.io.joining import find_id, join
from fusewise.io.records import read_json_lines, read_parquet
from fusewise.io.sheets import WORKBOOKS, read_sheet
from fusewise.table.labels import file_labels
from fusewise.table.naming import by_split, names_labels, natural_order, parse_name
from fusewise.table.table import Column, Table, fold
from fusewise.table.values import blank, number_spelling

_RECORDS = dict.fromkeys((".jsonl", ".ndjson", ".json"), read_json_lines) | {
    ".parquet": read_parquet,
    ".pq": read_parquet,
}
_IN_FOLDERS = {".csv", ".tsv", *WORKBOOKS, *ARRAYS, *_RECORDS} - {".json"}
_WHOLE = 100_000  # rows read at a time when all of them are wanted


def read_table(
    paths: Sequence[Path], label: str | None = None, id_column: str | None = None, split: str | None = None
) -> Table:
    """All the rows of a table, or of feature views in one file, several files or a folder.

    `label` names a column, a variable or a file. Labels from a variable or a label file come as "label".
    `split` ("train" or "test") picks one where there are several, and None takes all rows.
    """
    return Table.concat(stream_table(paths, _WHOLE, label, id_column, split))


def stream_table(
    paths: Sequence[Path],
    rows: int = 2048,
    label: str | None = None,
    id_column: str | None = None,
    split: str | None = None,
    expected: Collection[str] = (),
) -> Iterator[Table]:
    """The rows of `read_table`, `rows` at a time. One text or Parquet table is never held whole.

    Files that share a header with some `expected` column are parts of one table, not views.
    """
    files = list(dict.fromkeys(file for path in paths for file in _files(Path(path))))
    label_file = None
    if label and _suffix(Path(label)) in _IN_FOLDERS | {".txt"}:
        label_file, label = _files(Path(label))[0], None
        files = [file for file in files if not file.samefile(label_file)]
    if not files:
        raise InputError("No data file was given. Name a table, a file of views or a folder of them.")
    in_folder = any(Path(path).is_dir() for path in paths)
    if split == "train" and not in_folder:
        files = _without_test_files(files)
    for group in by_split(((_stem(file), file) for file in files), split if in_folder else None):
        (name, path), *others = group
        # The last file left in a folder of views is still a view.
        if not others and not label_file and (not name or not in_folder):
            parts = _parts(path, rows, label, split)
            first = next(parts)
            if not first.headerless:
                _check_label(first, label)
                if id_column:
                    first.column(id_column)  # names the nearest, if it is mistyped
                for part in chain([first], parts):
                    yield from _slices(replace(part, id_column=id_column and part.find(id_column)), rows)
                continue
        yield from _slices(_combine(group, label_file, label, id_column, split, expected), rows)


def read_views(*paths: Path | str, split: str | None = None) -> tuple[dict[str, Column], np.ndarray | None]:
    """Feature views by name, and their labels or None, ready for `fit`.

    Reads `.mat`, `.npz` and `.npy` files, or one CSV for each view with a label file, or their folder.
    `split` ("train" or "test") picks one where there are several, and None takes all rows.
    """
    table = read_table([Path(path) for path in paths], split=split)
    y = file_labels(table, "label")[0] if table.find("label") else None
    return dict(table.drop(["label", table.id_column or "label"]).columns), y


def _without_test_files(files: list[Path]) -> list[Path]:
    """Every file that is named is used, but `*.csv` must not train on the test rows."""
    splits = {file: parse_name(_stem(file))[1] for file in files}
    if not {"train", "test"} <= set(splits.values()):
        return files
    tests = [file for file in files if splits[file] == "test"]
    warnings.warn(f"Not training on {', '.join(file.name for file in tests)}, named as a test split.", stacklevel=2)
    return [file for file in files if file not in tests]


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _stem(path: Path) -> str:
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def _files(path: Path) -> list[Path]:
    if path.is_dir():
        files = [
            file
            for file in sorted(path.iterdir(), key=lambda file: natural_order(_stem(file)))
            if _suffix(file) in _IN_FOLDERS and file.is_file()
        ]
        files = [file for file in files if file.name[0] not in ".~" and "featname" not in file.name]
        if not files:
            raise InputError(f"The folder {path} holds no tables or views. Name a file, such as a CSV.")
        return files
    if not path.exists():
        near = [file.name for file in path.parent.glob("*") if _suffix(file) in _IN_FOLDERS]
        raise InputError(f"There is no file {path}. {suggest(path.name, near) if near else ''}".strip())
    if not path.is_file():
        raise InputError(f"{path} is a pipe or a device. Save the data to a file and name that.")
    return [path]


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Name the file in whatever a format's library raises; each has its own exceptions for damage."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except UnicodeError as error:
        raise InputError(f"{path.name} mixes text encodings ({error}). Save it again as UTF-8.") from None
    except Exception as error:
        reason = str(error).partition("\n")[0][:200]
        raise InputError(
            f"Cannot read {path} ({reason}). Check that it is whole and that its extension names its format."
        ) from error


def _parts(
    path: Path,
    rows: int,
    label: str | None = None,
    split: str | None = None,
    alone: bool = True,
    header: bool | None = None,
) -> Iterator[Table]:
    """One file's rows, in at least one part."""
    suffix, empty = _suffix(path), True
    with _reading(path):
        if suffix in ARRAYS:
            parts: Iterator[Table] = iter([read_arrays(path, label, split, alone)])
        elif suffix in _RECORDS:
            parts = _RECORDS[suffix](path, rows)
        else:
            parts = read_sheet(path, rows, header, joined=not alone)
        for part in parts:
            empty = False
            yield part
    if empty:
        raise InputError(f"{path.name} has no rows of data.")


def _slices(table: Table, rows: int) -> Iterator[Table]:
    if len(table) <= rows or rows == _WHOLE:
        yield table
    else:
        yield from (table.take(slice(start, start + rows)) for start in range(0, len(table), rows))


def _check_label(table: Table, label: str | None) -> None:
    """A second column with the label's name would be taken for a feature and give the answer away."""
    if label and sum(fold(name) in (fold(label), fold(f"{label}.1")) for name in table.columns) > 1:
        raise InputError(f"{table.source} has two columns named {label!r}. Remove or rename one.")


def _combine(
    group: list[tuple[str, Path]],
    label_file: Path | None,
    label: str | None,
    id_column: str | None,
    split: str | None,
    expected: Collection[str],
) -> Table:
    """The files of one split: parts of one table one after another, or views side by side."""
    candidates = [*filter(None, [label_file]), *(path for name, path in group if names_labels(name))]
    if len(candidates) > 1:
        names = " and ".join(path.name for path in candidates)
        raise InputError(f"{names} are both named as labels. Leave one out, or rename it if it is a view.")
    label_file = next(iter(candidates), None)
    group = [(name, path) for name, path in group if path != label_file]
    if not group:
        raise InputError(f"{label_file} holds only labels. Name the files of features too.")
    files = [(name, Table.concat(_parts(path, _WHOLE, label, split, alone=False))) for name, path in group]
    tables = [table for _, table in files]
    if label_file is None:
        target = "label" if _suffix(group[0][1]) in ARRAYS else label
        if len(tables) > 1 and _are_parts(tables, target, id_column, expected):
            return Table.concat(part for _, path in group for part in _parts(path, _WHOLE, label, split))
        return join(files, None, target, id_column)
    labels = _read_labels(label_file, len(tables[0]), split)
    joined = join(files, labels, label, id_column)
    if joined.id_column and parse_name(_stem(group[0][1]))[1] and not parse_name(_stem(label_file))[1]:
        # One label file serves every split, so an id that only it has belongs to another.
        features = joined.drop(["label", joined.id_column]).columns.values()
        absent = [blank(cells) if cells.ndim == 1 else np.isnan(cells).all(axis=1) for cells in features]
        return joined.take(np.flatnonzero(~np.all(absent, axis=0)))
    return joined


def _are_parts(tables: list[Table], label: str | None, id_column: str | None, expected: Collection[str]) -> bool:
    """Whether files continue one table, and are not views that happen to have the same header."""
    first, second, *_ = tables
    if first.headerless or len({frozenset(map(fold, table.columns)) for table in tables}) > 1:
        return False
    if any(map(first.find, expected)) and all(first.column(name).ndim == 1 for name in first.columns):
        return True
    key = find_id(tables, id_column)
    if key and not key.startswith("Unnamed") and not set(first.column(key)).isdisjoint(second.column(key)):
        return False
    target = first.find(label or "label")
    features = first.drop(filter(None, [key, target]))
    if target is None:
        shard = _suffix(Path(first.source)) in _RECORDS
        return shard or not all(number_spelling(features, name) for name in features.columns)
    if not np.array_equal(first.column(target), second.column(target)):
        return True
    if not key and not all(re.search(r"\d$", name) for name in features.columns):  # views have f1, f2, ...
        raise InputError(
            f"{first.source} and {second.source} have the same header and labels, so they may hold more rows "
            "or more views of the same rows. Put the rows in one file, or give the views an id column."
        )
    return False


def _read_labels(path: Path, rows: int, split: str | None) -> Table:
    """A label file. A label looks like a header, so a single column is judged by its length too."""
    labels = Table.concat(_parts(path, _WHOLE, split=split, alone=False, header=False))
    if not labels.headerless:
        return labels
    if len(labels.columns) > 1:
        return Table.concat(_parts(path, _WHOLE, alone=False))
    first, *rest = labels.column("1")
    unlike = first == "0" or first not in rest  # pandas heads an unnamed column with 0
    if names_labels(str(first)) or (len(rest) == rows and unlike):
        return replace(labels, columns={str(first): labels.column("1")}, headerless=False).take(slice(1, None))
    return labels
