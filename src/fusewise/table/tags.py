"""A target that is a set of tags for each row: a 0/1 matrix or frame, lists of tags, or tags joined in a file."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fusewise import limits
from fusewise.errors import InputError
from fusewise.table.labels import commonest_spellings, typed_labels
from fusewise.table.objects import as_pandas_or_numpy
from fusewise.table.table import Table, cell_array, is_sparse
from fusewise.table.values import blank, to_categories

SEPARATORS = {"|": "a bar", ";": "a semicolon", ",": "a comma"}  # a tag may hold a later one
_BRACKETS = re.compile(r"\[(.*)\]|\{(.*)\}|\(('.*',?)\)", re.DOTALL)  # as pandas or a database writes a collection
_QUOTED = re.compile(r""" "([^"]*)" | '([^']*)' """, re.VERBOSE)
COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)


@dataclass(frozen=True)
class Tags:
    """Each row's tags, and the form in which they were given."""

    names: list[Any]  # a frame's columns, a matrix's column numbers, or the lists' tags sorted
    matrix: np.ndarray  # (n, T) true where a row has a tag
    labelled: np.ndarray  # (n,) false where the row is blank
    form: str  # "frame", "array", "sparse" or "lists"
    dtype: str  # of a frame's or a matrix's cells


def holds_tags(y: Any) -> bool:
    """Whether `y` has several columns, or a collection in each row. One column, even in nested lists, is labels."""
    y = as_pandas_or_numpy(y)
    if getattr(y, "ndim", 1) > 1:
        return y.ndim == 2 and y.shape[1] > 1
    if not isinstance(y, list | tuple | np.ndarray | pd.Series):
        return False
    rows = [row for row in y if isinstance(row, COLLECTIONS)]
    is_column = isinstance(y, list | tuple) and len(rows) == len(y) and all(map(_is_one_cell, rows))
    return bool(rows) and not is_column


def _is_one_cell(row: Any) -> bool:
    return not isinstance(row, set | frozenset) and np.size(row) == 1


def read_tags(y: Any, lists: bool = False) -> Tags:
    """The tags in `y`. Rows of equal length that hold only 0 and 1 are a matrix, unless `lists` says otherwise."""
    y = as_pandas_or_numpy(y)
    if is_sparse(y):
        return _from_matrix(y.toarray(), list(range(y.shape[1])), "sparse")
    if isinstance(y, pd.DataFrame):
        return _from_matrix(y.to_numpy(), y.columns.tolist(), "frame")
    if isinstance(y, np.ndarray) and y.ndim == 2:
        return _from_matrix(np.asarray(y), list(range(y.shape[1])), "array")
    rows = list(y)
    if not lists and (matrix := _as_matrix(rows)) is not None:
        return _from_matrix(matrix, list(range(matrix.shape[1])), "array")
    return _from_lists(rows)


def _as_matrix(rows: list[Any]) -> np.ndarray | None:
    """Equally long rows of numbers as a matrix, if they are all 0 or 1, or repeat a value as no set of tags does."""
    if not all(isinstance(row, list | tuple | np.ndarray) and len(row) == len(rows[0]) > 1 for row in rows):
        return None
    if any(isinstance(cell, (str, *COLLECTIONS)) for row in rows for cell in row):
        return None
    matrix = np.array(rows)
    binary = np.isin(matrix[~pd.isna(matrix)], (0, 1)).all()
    return matrix if binary or any(len(set(row)) < len(row) for row in rows) else None


def _from_matrix(cells: np.ndarray, names: list[Any], form: str) -> Tags:
    numeric = cells.dtype.kind in "biuf"
    if numeric:
        ones, zeros, gaps = cells == 1, cells == 0, np.isnan(cells)
    else:  # it may hold yes and no, or true and false
        keys = to_categories(cells.ravel()).reshape(cells.shape)
        ones, zeros, gaps = keys == "1", keys == "0", pd.isna(keys)
    if not zeros.any():  # a sheet in which only the tags that apply are marked
        zeros, gaps = gaps, zeros
    labelled = ~gaps.all(1)
    if (wrong := ~ones & ~zeros & labelled[:, None]).any():
        row, column = np.argwhere(wrong)[0]
        found = (
            "is blank, though the row's other tags are not" if gaps[row, column] else f"is {cells[row, column]!s:.60}"
        )
        raise InputError(
            f"y has several columns, so each must be a tag with 0 or 1 in every row, but in row {row}, column "
            f"{names[column]!r} {found}. To predict several classes or quantities, fit a model for each."
        )
    names = [name if isinstance(name, str | int) else str(name) for name in names]
    return Tags(names, ones, labelled, form, cells.dtype.str if numeric else np.dtype(np.int64).str)


def _from_lists(rows: list[Any]) -> Tags:
    labelled = np.array([isinstance(row, COLLECTIONS) for row in rows])
    if (wrong := ~labelled & ~blank(cell_array(rows))).any():
        row = int(wrong.argmax())
        raise InputError(f"Row {row} of y is {rows[row]!r:.60}, where others are lists of tags. Put it in a list.")
    owners = np.repeat(np.arange(len(rows)), [len(row) if has else 0 for row, has in zip(rows, labelled)])
    tags = cell_array(tag for row, has in zip(rows, labelled) if has for tag in row)
    filled = ~blank(tags)
    names, codes = np.unique(typed_labels(tags[filled]) if filled.any() else [], return_inverse=True)
    if len(names) > limits.MAX_CLASSES:
        raise InputError(f"The labels hold {len(names):,} tags and the limit is {limits.MAX_CLASSES:,}.")
    matrix = np.zeros((len(rows), len(names)), bool)
    matrix[owners[filled], codes] = True
    return Tags(names.tolist(), matrix, labelled, "lists", matrix.dtype.str)


def split_tags(text: str, separator: str) -> list[str]:
    """The tags that a text joins, or that it lists in brackets.

    >>> split_tags("joy | love", "|"), split_tags("['joy', 'love']", "|"), split_tags("", "|")
    (['joy', 'love'], ['joy', 'love'], [])
    """
    parts = text.split(separator)
    if listed := _BRACKETS.fullmatch(text.strip()):
        parts = _items(listed[1] or listed[2] or listed[3] or "")
    return [part.strip() for part in parts if part.strip()]


def is_bracketed(text: str) -> bool:
    """Whether a text is a list or a set as JSON, Python or a database writes one."""
    return bool(_BRACKETS.fullmatch(text.strip()))


def _items(text: str) -> list[str]:
    """Of a list without its brackets, as JSON, Python or NumPy writes it, or with no quotes."""
    with suppress(ValueError, RecursionError):
        return [str(item) for item in json.loads(f"[{text}]") if item is not None]
    if text.lstrip().startswith(("'", '"')):
        return [double or single for double, single in _QUOTED.findall(text)] or [text]
    return text.split(",")


def tag_separator(texts: Iterable[str]) -> str:
    """The first of SEPARATORS that occurs in the texts, or else a comma."""
    joined = "".join(texts)
    return next((separator for separator in SEPARATORS if separator in joined), ",")


def file_tags(table: Table, name: str) -> tuple[np.ndarray, list[str]]:
    """A file's column as a list of tags for each row, and notes on how it was read. A blank cell has no tag."""
    cells = table.column(name)
    if cells.ndim > 1:
        return cells, []
    if any(isinstance(cell, COLLECTIONS) for cell in cells):  # as JSON and Parquet hold them
        return cell_array([cell] if isinstance(cell, str) else cell for cell in cells), []
    gaps = blank(cells)
    texts = ["" if gap else str(cell) for cell, gap in zip(cells, gaps)]
    separator = tag_separator(texts)
    rows = [split_tags(text, separator) for text in texts]
    notes = [f"Read a blank {name!r} as no tags, in {gaps.sum():,} of {len(cells):,} rows."] if gaps.any() else []
    spelling = commonest_spellings(Counter(tag for row in rows for tag in row), notes)
    return cell_array([spelling[tag] for tag in row] for row in rows), notes
