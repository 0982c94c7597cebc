"""Deciding how several files form one table: one below another, or side by side, and which holds the labels."""

import re
from collections.abc import Collection
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from fusewise.errors import InputError
from fusewise.io.joining import find_id, join
from fusewise.io.paths import split_of
from fusewise.io.readers import ARRAY_SUFFIXES, RECORD_READERS, read_file, suffix
from fusewise.table.naming import is_label_name
from fusewise.table.table import Table, normalise_text
from fusewise.table.values import blank, number_format


def combine(
    files: list[tuple[str, Path]],
    label_file: Path | None,
    label: str | None,
    id_column: str | None,
    split: str | None,
    expected: Collection[str],
) -> Table:
    """The files of one split, given as pairs of a name and a path, as one table. See `stream_table` for the rest."""
    label_file = _find_label_file(files, label_file)
    files = [(name, path) for name, path in files if path != label_file]
    if not files:
        raise InputError(f"{label_file} holds only labels. Name the files of features too.")
    paths = [path for _, path in files]
    tables = [Table.concat(read_file(path, label=label, split=split, joined=True)) for path in paths]
    named_tables = [(name, table) for (name, _), table in zip(files, tables)]

    if label_file is None:
        label_column = "label" if suffix(paths[0]) in ARRAY_SUFFIXES else label
        if len(tables) > 1 and _continue_one_table(tables, label_column, id_column, expected):
            parts = chain.from_iterable(read_file(path, label=label, split=split) for path in paths)
            return Table.concat(parts)
        return join(named_tables, None, label_column, id_column)

    labels = _read_label_file(label_file, len(tables[0]), split)
    joined = join(named_tables, labels, label, id_column)
    if joined.id_column and split_of(paths[0]) and not split_of(label_file):
        # One label file serves every split, so an id that only it has belongs to another split.
        features = joined.drop(["label", joined.id_column])
        return joined.take(_filled_rows(features))
    return joined


def _find_label_file(files: list[tuple[str, Path]], given: Path | None) -> Path | None:
    candidates = [given] if given else []
    candidates += [path for name, path in files if is_label_name(name)]
    if len(candidates) > 1:
        names = " and ".join(path.name for path in candidates)
        raise InputError(f"{names} are both named as labels. Leave one out, or rename it if it is a view.")
    return candidates[0] if candidates else None


def _filled_rows(table: Table) -> np.ndarray:
    """The numbers of the rows that hold any value."""
    gaps = [blank(cells) if cells.ndim == 1 else np.isnan(cells).all(axis=1) for cells in table.columns.values()]
    return np.flatnonzero(~np.all(gaps, axis=0))


def _continue_one_table(
    tables: list[Table], label: str | None, id_column: str | None, expected: Collection[str]
) -> bool:
    """Whether files hold more rows of one table, and are not views that happen to have the same header."""
    first, second, *_ = tables
    distinct_headers = {frozenset(map(normalise_text, table.columns)) for table in tables}
    if first.headerless or len(distinct_headers) > 1:
        return False
    has_expected_column = any(first.find(name) for name in expected)
    if has_expected_column and all(column.ndim == 1 for column in first.columns.values()):
        return True

    id_column = find_id(tables, id_column)
    has_named_ids = id_column and not id_column.startswith("Unnamed")  # a saved index may start again in each part
    if id_column and has_named_ids and set(first.column(id_column)).intersection(second.column(id_column)):
        return False

    label = first.find(label or "label")
    features = first.drop(name for name in (id_column, label) if name)
    if label is None:
        is_shard = suffix(Path(first.source)) in RECORD_READERS
        return is_shard or not all(number_format(features, name) for name in features.columns)
    if not np.array_equal(first.column(label), second.column(label)):
        return True
    numbered_features = all(re.search(r"\d$", name) for name in features.columns)  # views have f1, f2, ...
    if not id_column and not numbered_features:
        raise InputError(
            f"{first.source} and {second.source} have the same header and labels, so they may hold more rows "
            "or more views of the same rows. Put the rows in one file, or give the views an id column."
        )
    return False


def _read_label_file(path: Path, rows: int, split: str | None) -> Table:
    """The labels of `rows` rows. A label looks like a header, so a single column is judged by its length too."""
    labels = Table.concat(read_file(path, split=split, joined=True, header=False))
    if not labels.headerless:  # a format that always names its columns
        return labels
    if len(labels.columns) > 1:
        return Table.concat(read_file(path, joined=True))
    (cells,) = labels.columns.values()
    first, *rest = cells
    unlike_a_label = first == "0" or first not in rest  # pandas heads an unnamed column with 0
    if is_label_name(str(first)) or (len(rest) == rows and unlike_a_label):
        named = replace(labels, columns={str(first): cells}, headerless=False)
        return named.take(slice(1, None))
    return labels
