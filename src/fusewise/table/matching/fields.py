"""Objects in cells, such as {"size": 3}, as columns of their own, named `parent.child`."""

import ast
import json
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pandas as pd

from fusewise import limits
from fusewise.errors import InputError
from fusewise.table.objects import from_cell, sound_in
from fusewise.table.table import Column, Table, cell_array, normalise_text
from fusewise.table.values import blank_or_null

_SAMPLE_CELLS = 50  # the first filled cells, which show whether a column holds objects


def expand_objects(table: Table, kept: Iterable[str] = ()) -> Table:
    """The table with each column of objects, unless it is `kept`, replaced by a column for each of their fields."""
    kept_names = {table.find(str(name)) for name in kept}
    parents = [name for name, cells in table.columns.items() if name not in kept_names and _holds_objects(cells)]
    return _expand(table, parents)


def expand_parents(table: Table, names: Collection[str]) -> Table:
    """The table with each column of objects expanded that one of `names`, such as "meta.label", is a field of."""
    return _expand(table, _parents(table, names))


def with_fields(table: Table, names: Collection[str]) -> Table:
    """The table, and those of `names` that are fields of its objects. A field that no row has is a blank column."""
    added = {}
    for parent in _parents(table, names):
        fields = Table(_fields(table, parent)).expecting(names)
        for name in names:
            if name == parent or (is_field_of(parent, name) and table.find(name) is None):
                added[name] = fields.column(name) if fields.find(name) else cell_array([None] * len(table))
    return replace(table, columns={**table.columns, **added}) if added else table


def is_field_of(parent: str, name: str) -> bool:
    """Whether a name is `parent.something`, whatever its letter case."""
    return normalise_text(name).startswith(normalise_text(parent) + ".")


def flatten(name: str, cell: Any, depth: int = 0) -> dict[str, Any]:
    """The values within a cell by their full names, without nulls. A cell that is no object keeps its own name."""
    if not _is_object(cell) or depth == limits.MAX_NESTING:
        return {} if cell is None else {name: from_cell(cell)}
    fields: dict[str, Any] = {}
    for key, value in cell.items():
        fields |= flatten(f"{name}.{key}", value, depth + 1)
    return fields


def _parents(table: Table, names: Collection[str]) -> list[str]:
    """The columns in whose objects those of `names` that the table lacks would be."""
    absent = [name for name in names if "." in name and table.find(name) is None]
    parents = []
    for parent, cells in table.columns.items() if absent else ():
        if cells.ndim == 1 and any(is_field_of(parent, name) for name in absent):
            filled = cells[~blank_or_null(cells)]
            if len(filled) == 0 or any(_is_object(_parsed(cell)) for cell in filled):
                parents.append(parent)
    return parents


def _expand(table: Table, parents: Collection[str]) -> Table:
    if not parents:
        return table
    columns: dict[str, Column] = {}
    for name, cells in table.columns.items():
        new_columns = _fields(table, name) if name in parents else {name: cells}
        if repeated := new_columns.keys() & columns.keys():
            raise InputError(f"{table.source} has {min(repeated)!r} both as a column and in an object. Rename one.")
        columns |= new_columns
    return replace(table, columns=columns)


def _fields(table: Table, parent: str) -> dict[str, Column]:
    cells = table.columns[parent]
    rows = [{} if gap else flatten(parent, _parsed(cell)) for cell, gap in zip(cells, blank_or_null(cells))]
    names = dict.fromkeys(name for row in rows for name in row)
    if len(names) > limits.MAX_FIELDS:
        raise InputError(
            f"The objects in {parent!r} of {table.source} have {len(names):,} different keys, and the limit is "
            f"{limits.MAX_FIELDS:,}. Keep the keys that many rows share, or leave the column out."
        )
    columns = {}
    for name in names or [parent]:
        columns[name] = cell_array(row.get(name) for row in rows)
    return columns


def _holds_objects(cells: Column) -> bool:
    """Whether most of a column's first filled cells are objects."""
    if cells.ndim != 1 or cells.dtype != object:
        return False
    sample = cells[~pd.isna(cells)][:_SAMPLE_CELLS]
    sample = sample[~blank_or_null(sample)]
    return sum(_is_object(_parsed(cell)) for cell in sample) > len(sample) / 2


def _is_object(cell: Any) -> bool:
    """True for a dict, unless it is a file as Hugging Face holds one, or a sound."""
    if not isinstance(cell, Mapping):
        return False
    keys = set(cell)
    is_media = keys in ({"bytes"}, {"bytes", "path"}) or sound_in(cell) is not None
    return not is_media


def _parsed(cell: Any) -> Any:
    """The object that a text holds, as JSON or as pandas writes a dict into a CSV. Any other cell is unchanged."""
    if isinstance(cell, str) and cell.lstrip().startswith("{"):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return parse(cell.strip())
    return cell
