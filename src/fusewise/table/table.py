"""The table that every kind of input becomes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from fusewise.errors import InputError, suggest

# A 1-D array (in an object array a null is None), a 2-D numeric array or a scipy csr_array.
Column: TypeAlias = Any

_FILE_EXTENSION = re.compile(r"\.[a-zA-Z]\w{1,3}\s*$")
_ROWS_SEARCHED_FOR_PATHS = 100


def normalise_text(text: str) -> str:
    """Text without regard to letter case, spacing or Unicode normal form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns of equal length, and where they came from. It never changes: its methods return copies."""

    columns: Mapping[str, Column]
    source: str = "X"  # the file's name, for messages
    root: Path | None = None  # where relative media paths start
    opens_paths: bool = True  # False where a cell must not name a local file, as in a request
    lines: np.ndarray | None = None  # each row's number in its source; None counts from 0
    place: str | np.ndarray = "row"  # what precedes that number, such as "train.csv line"; one, or one a row
    separator: str = ""  # between the cells of a text file
    decimal: str | None = None  # the decimal mark that the file as a whole shows
    categorical: frozenset[str] = frozenset()  # columns declared to be categories
    durations: frozenset[str] = frozenset()  # columns of numbers that were durations, and are now their seconds
    declared_types: Mapping[str, str] = field(default_factory=dict)  # by column: "category", "number", "date" or "tags"
    class_labels: frozenset[str] = frozenset()  # columns that their source declares to be labels
    headers: Mapping[str, list[str]] = field(default_factory=dict)  # feature names in 2-D columns
    headerless: bool = False  # the file or array does not name its columns
    id_column: str | None = None  # the column that files were joined on; it is not a feature
    settled: Mapping[str, str] = field(default_factory=dict)  # by column, the format that earlier rows showed
    file_group: int = 0  # in a stream, which of its files or groups of joined files these rows are from
    exact_names: frozenset[str] = frozenset()  # names that `find` matches only as they are written

    def __post_init__(self) -> None:
        for name in ("columns", "headers", "settled"):
            object.__setattr__(self, name, MappingProxyType(dict(getattr(self, name))))

    def with_settled(self, formats: Mapping[str, str]) -> "Table":
        """A copy that also knows these formats, by column, which earlier rows of the same source showed."""
        return replace(self, settled={**self.settled, **formats})

    def expecting(self, names: Iterable[str]) -> "Table":
        """The table, such that none of these names is found under another of them that differs only in case."""
        keys = {name: normalise_text(name) for name in names}
        counts = Counter(keys.values())
        alike = {name for name, key in keys.items() if counts[key] > 1}
        return self if alike <= self.exact_names else replace(self, exact_names=self.exact_names | alike)

    def __len__(self) -> int:
        for column in self.columns.values():
            return column.shape[0]
        return 0 if self.lines is None else len(self.lines)

    def _line_numbers(self) -> np.ndarray:
        return np.arange(len(self)) if self.lines is None else self.lines

    def where(self, row: int) -> str:
        """A row as the user would look for it, such as "train.csv line 12"."""
        place = self.place if isinstance(self.place, str) else self.place[row]
        return f"{place} {row if self.lines is None else self.lines[row]}"

    def take(self, rows: np.ndarray | slice) -> "Table":
        """The given rows, which keep their line numbers."""
        return replace(
            self,
            columns={name: column[rows] for name, column in self.columns.items()},
            lines=self._line_numbers()[rows],
            place=self.place if isinstance(self.place, str) else self.place[rows],
        )

    def drop(self, names: Iterable[str]) -> "Table":
        """The table without the named columns. A name that it lacks is ignored."""
        dropped = {self.find(name) for name in names}
        kept = {name: column for name, column in self.columns.items() if name not in dropped}
        return replace(self, columns=kept, lines=self._line_numbers())

    @cached_property
    def _names_by_key(self) -> dict[str, str]:
        # Reversed, so that the first of two names with one key wins.
        return {normalise_text(name): name for name in reversed(list(self.columns))}

    def find(self, name: str) -> str | None:
        """The column of that name, or else of that name in other letter case or spacing."""
        if name in self.columns:
            return name
        return None if name in self.exact_names else self._names_by_key.get(normalise_text(name))

    def column(self, name: str, headers: Sequence[str] | None = None) -> Column:
        """A column by `find`. If its features are named, they come in the order of `headers`."""
        found = self.find(name)
        if found is None:
            raise InputError(f"{self.source} has no column {name!r}. {suggest(name, self.columns)}")
        features = self.headers.get(found)
        if not headers or not features or features == list(headers):
            return self.columns[found]
        # A table of positions matches the features' names, and reports an absent one, as it does for columns.
        positions = Table({feature: np.array([i]) for i, feature in enumerate(features)}, f"View {found!r}")
        positions = positions.expecting(headers)
        order = [positions.column(header)[0] for header in headers]
        return self.columns[found][:, order]

    @staticmethod
    def concat(tables: Iterable["Table"]) -> "Table":
        """The rows of several tables with the same columns, one after another."""
        first, *others = tables
        if not others:
            return first
        names = list(first.columns)
        parts = [first] + [part if list(part.columns) == names else part.expecting(names) for part in others]
        for part in others:
            for name in part.columns:
                first.column(name)  # raises if the first table lacks it
        columns = {}
        for name in first.columns:
            pieces = [part.column(name, first.headers.get(name)) for part in parts]
            columns[name] = _stack(name, pieces)
        marks = {part.decimal for part in parts} - {None}
        return replace(
            first,
            columns=columns,
            root=shared_root(parts),
            lines=np.concatenate([part._line_numbers() for part in parts]),
            place=np.concatenate([np.full(len(part), part.place, dtype=object) for part in parts]),
            decimal=marks.pop() if len(marks) == 1 else None,
        )


def shared_root(tables: Sequence[Table]) -> Path | None:
    """The folder of those tables that may hold relative paths. They cannot be combined if it differs."""
    by_folder = {table.root.resolve(): table for table in tables if table.root and _may_hold_paths(table)}
    with_paths = list(by_folder.values())
    if len(with_paths) > 1:
        raise InputError(
            f"{' and '.join(table.source for table in with_paths)} are in different folders, "
            "so a relative path in them could mean two files. Put them in one folder."
        )
    return (with_paths or tables)[0].root


def _may_hold_paths(table: Table) -> bool:
    for column in table.columns.values():
        cells = column[:_ROWS_SEARCHED_FOR_PATHS] if column.dtype.kind == "O" else ()
        if any(isinstance(cell, str) and _FILE_EXTENSION.search(cell) for cell in cells):
            return True
    return False


def _stack(name: str, pieces: list[Column]) -> Column:
    """The pieces of one column, one below another."""
    row_shapes = {piece.shape[1:] for piece in pieces}
    if len(row_shapes) > 1:
        raise InputError(f"The rows of {name!r} differ in shape from part to part: {sorted(row_shapes)}.")
    if any(map(is_sparse, pieces)):
        from scipy import sparse

        return sparse.vstack([sparse.csr_array(piece) for piece in pieces], format="csr")
    kinds = {piece.dtype.kind for piece in pieces}
    all_numeric = kinds <= set("iuf")
    if len(kinds) > 1 and not all_numeric and pieces[0].ndim == 1:
        pieces = [cell_array(pd.Series(piece)) for piece in pieces]
    return np.concatenate(pieces)


def is_sparse(value: Any) -> bool:
    """Whether a value is a sparse matrix. It does not import SciPy, which would slow every start."""
    return hasattr(value, "tocsr")


def cell_array(cells: Iterable[Any]) -> np.ndarray:
    """A 1-D object array of whatever the cells are, with None for each null."""
    array = np.fromiter(cells, dtype=object)
    array[pd.isna(array)] = None
    return array


def unique_names(names: Iterable[Any]) -> list[str]:
    """Names as strings; a repeated one becomes `name.1`, `name.2`, ..."""
    seen: dict[str, None] = {}
    for name in map(str, names):
        candidate, repeats = name, 0
        while candidate in seen:
            repeats += 1
            candidate = f"{name}.{repeats}"
        seen[candidate] = None
    return list(seen)
