"""The table that every kind of input becomes."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from fusewise.errors import InputError, suggest

# A 1-D array (in an object array a null is None), a 2-D numeric array or a scipy csr_array.
Column: TypeAlias = Any
_FILE = re.compile(r"\.[a-zA-Z]\w{1,3}\s*$")


def fold(text: str) -> str:
    """Text without regard to letter case, spacing or Unicode normal form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns of equal length, and where they came from."""

    columns: Mapping[str, Column]
    source: str = "X"  # the file's name, for messages
    root: Path | None = None  # where relative media paths start
    opens_paths: bool = True
    lines: np.ndarray | None = None  # each row's number in its source; None counts from 0
    place: str | np.ndarray = "row"  # what precedes that number, for all rows or for each
    separator: str = ""  # between the cells of a text file
    decimal: str | None = None  # the decimal mark that the file as a whole shows
    categorical: frozenset[str] = frozenset()  # columns declared to be categories
    headers: Mapping[str, list[str]] = field(default_factory=dict)  # feature names in 2-D columns
    headerless: bool = False  # the file does not name its columns
    id_column: str | None = None  # the column that files were joined on; it is not a feature
    settled: Mapping[str, str] = field(default_factory=dict)  # by column, the spelling that earlier rows showed

    def __post_init__(self) -> None:
        for name in ("columns", "headers", "settled"):
            object.__setattr__(self, name, MappingProxyType(dict(getattr(self, name))))

    def with_settled(self, spellings: Mapping[str, str]) -> "Table":
        """A copy that also knows these spellings, by column, which earlier rows of the same source showed."""
        return replace(self, settled={**self.settled, **spellings})

    def __len__(self) -> int:
        return next((column.shape[0] for column in self.columns.values()), len(self._lines(0)))

    def _lines(self, rows: int) -> np.ndarray:
        return np.arange(rows) if self.lines is None else self.lines

    def where(self, row: int) -> str:
        """A row as the user would look for it, such as "train.csv line 12"."""
        place = self.place if isinstance(self.place, str) else self.place[row]
        return f"{place} {row if self.lines is None else self.lines[row]}"

    def take(self, rows: np.ndarray | slice) -> "Table":
        return replace(
            self,
            columns={name: column[rows] for name, column in self.columns.items()},
            lines=self._lines(len(self))[rows],
            place=self.place if isinstance(self.place, str) else self.place[rows],
        )

    def drop(self, names: Iterable[str]) -> "Table":
        dropped = {self.find(name) for name in names}
        kept = {name: column for name, column in self.columns.items() if name not in dropped}
        return replace(self, columns=kept, lines=self._lines(len(self)))

    @cached_property
    def _folded(self) -> dict[str, str]:
        return {fold(name): name for name in reversed(list(self.columns))}

    def find(self, name: str) -> str | None:
        """The column of that name, or else of that name in other letter case or spacing."""
        return name if name in self.columns else self._folded.get(fold(name))

    def column(self, name: str, headers: Sequence[str] | None = None) -> Column:
        """A column by `find`. If its features are named, they come in the order of `headers`."""
        found = self.find(name)
        if found is None:
            raise InputError(f"{self.source} has no column {name!r}. {suggest(name, self.columns)}")
        own = self.headers.get(found)
        if not headers or not own or own == list(headers):
            return self.columns[found]
        positions = Table({header: np.array([i]) for i, header in enumerate(own)}, f"View {found!r}")
        return self.columns[found][:, [positions.column(header)[0] for header in headers]]

    @staticmethod
    def concat(tables: Iterable["Table"]) -> "Table":
        """The rows of several tables with the same columns, one after another."""
        first, *others = parts = list(tables)
        if not others:
            return first
        for part in others:
            for name in part.columns:
                first.column(name)  # names a column that the first table lacks
        return replace(
            first,
            columns={
                name: _stacked(name, [part.column(name, first.headers.get(name)) for part in parts])
                for name in first.columns
            },
            root=shared_root(parts),
            lines=np.concatenate([part._lines(len(part)) for part in parts]),
            place=np.concatenate([np.full(len(part), part.place, dtype=object) for part in parts]),
            decimal=marks.pop() if len(marks := {p.decimal for p in parts} - {None}) == 1 else None,
        )


def shared_root(tables: Sequence[Table]) -> Path | None:
    """The folder of those tables that may hold relative paths. They cannot be combined if it differs."""
    holders = {
        table.root.resolve(): table
        for table in tables
        if table.root and any(map(_may_hold_paths, table.columns.values()))
    }
    if len(holders) > 1:
        raise InputError(
            f"{' and '.join(table.source for table in holders.values())} are in different folders, "
            "so a relative path in them could mean two files. Put them in one folder."
        )
    return next(iter(holders.values()), tables[0]).root


def _may_hold_paths(column: Column) -> bool:
    return column.dtype.kind == "O" and any(isinstance(c, str) and _FILE.search(c) for c in column[:100])


def _stacked(name: str, parts: list[Column]) -> Column:
    if len(widths := {part.shape[1:] for part in parts}) > 1:
        raise InputError(f"The rows of {name!r} differ in shape from part to part: {sorted(widths)}.")
    if any(sparse.issparse(part) for part in parts):
        return sparse.vstack([sparse.csr_array(part) for part in parts], format="csr")
    kinds = {part.dtype.kind for part in parts}
    if len(kinds) > 1 and not kinds <= set("iuf") and parts[0].ndim == 1:
        parts = [cell_array(pd.Series(part)) for part in parts]
    return np.concatenate(parts)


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
