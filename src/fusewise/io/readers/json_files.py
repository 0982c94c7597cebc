"""JSON Lines, and JSON in each of the layouts that pandas writes."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from fusewise.errors import InputError
from fusewise.io.readers.headers import SAVED_INDEX
from fusewise.io.readers.text import open_text
from fusewise.table.naming import is_label_name
from fusewise.table.objects import from_cell, from_records
from fusewise.table.table import Table, cell_array, unique_names

Columns = dict[str, list[Any]]

_KEYS_OF_ROWS = ("data", "rows", "records", "items", "results")  # under which services wrap a list of rows


def read_json_lines(path: Path, rows: int) -> Iterator[Table]:
    """A file with a JSON object on each line, in parts of `rows` rows."""
    # A first pass finds the keys, so that every part has the same columns.
    names = dict.fromkeys(name for _, record in _numbered_records(path) for name in record)
    records = _numbered_records(path)
    while part := list(islice(records, rows)):
        columns = {}
        for name in names:
            columns[name] = cell_array(from_cell(record.get(name)) for _, record in part)
        lines = np.array([line for line, _ in part])
        yield Table(columns, path.name, path.parent, lines=lines, place=f"{path.name} line")


def read_json(path: Path, rows: int) -> Iterator[Table]:
    """A .json file: JSON Lines in parts of `rows` rows, or else one document, which is read whole."""
    with open_text(path) as file:
        first_lines = list(islice(filter(str.strip, file), 2))
    if not first_lines or (len(first_lines) == 2 and _record(first_lines[0]) is not None):
        yield from read_json_lines(path, rows)
        return
    with open_text(path) as file:
        try:
            document = json.load(file)
        except json.JSONDecodeError as error:
            raise InputError(f"{path.name} line {error.lineno} is not valid JSON: {error.msg}.") from None
    columns = _columns(document)
    if columns is None or len(set(map(len, columns.values()))) > 1:
        raise InputError(f'{path.name} holds no table. Write a list of rows: [{{"text": "...", "label": "a"}}].')
    cells = {name: cell_array(map(from_cell, column)) for name, column in columns.items()}
    table = Table(cells, path.name, path.parent, place=f"{path.name} row")
    if len(table):
        yield replace(table, lines=np.arange(1, len(table) + 1))


def _numbered_records(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    with open_text(path) as file:
        for line, text in enumerate(file, 1):
            if text.isspace():
                continue
            record = _record(text)
            if record is None:
                raise InputError(
                    f"{path.name} line {line} is not a JSON object. "
                    'Write one whole row on each line, such as {"text": "...", "label": "a"}.'
                )
            yield line, record


def _record(text: str) -> dict[str, Any] | None:
    try:
        record = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None


def _columns(document: Any) -> Columns | None:
    """A document's columns, or None if it is no table. The comments name the `orient` of pandas."""
    if _all_are(document, dict):  # records
        return from_records(document)
    if _all_are(document, list):  # values
        return _from_rows(range(len(document[0])), document)
    if not isinstance(document, dict):
        return None

    values = list(document.values())
    if _all_are(document.get("data"), list) and isinstance(document.get("columns"), list):  # split
        columns = _from_rows(document["columns"], document["data"])
        return columns and _with_index(columns, document.get("index", []))
    if _all_are(document.get("data"), dict) and isinstance(document.get("schema"), dict):  # table
        columns = from_records(document["data"])
        has_unnamed_index = document["schema"].get("primaryKey") == ["index"]
        return _with_index(columns, columns.pop("index", []) if has_unnamed_index else [])
    for key, value in document.items():
        if (key in _KEYS_OF_ROWS or len(document) == 1) and value and _all_are(value, dict):
            return from_records(value)
    if values and _all_are(values, dict):
        return _from_objects(document)
    if _all_are(values, list) and not _is_row_of_vectors(document):
        return document
    return from_records([document])  # JSON Lines of one line


def _from_rows(names: Iterable[Any], rows: list[list[Any]]) -> Columns | None:
    columns: Columns = {name: [] for name in unique_names(names)}
    for row in rows:
        if len(row) != len(columns):
            return None
        for column, cell in zip(columns.values(), row):
            column.append(cell)
    return columns


def _from_objects(document: dict[str, dict[str, Any]]) -> Columns:
    """An object of objects: columns by name and then by row, or else rows by index and then by column."""
    by_inner_key = from_records(list(document.values()))
    by_outer_key: Columns = {}
    for name, cells in document.items():
        by_outer_key[name] = [cells.get(key) for key in by_inner_key]

    outer_count, inner_count = all(map(str.isdigit, document)), all(map(str.isdigit, by_inner_key))
    shares_keys = sum(map(len, document.values())) > len(by_inner_key)
    if not (outer_count or inner_count or shares_keys):
        return from_records([document])  # one row, whose cells are all objects
    if outer_count != inner_count:
        holds_columns = inner_count
    elif _mixed(by_outer_key) != _mixed(by_inner_key):  # a column's cells are of one type
        holds_columns = _mixed(by_inner_key)
    else:
        holds_columns = inner_count or len(by_inner_key) >= len(document)  # most tables are longer than wide
    if holds_columns:
        return _with_index(by_outer_key, list(by_inner_key))
    return _with_index(by_inner_key, list(document))


def _with_index(columns: Columns, index: list[Any]) -> Columns:
    """Columns after their index, named as in a CSV. An index that only counts the rows is left out."""
    counts_rows = all(str(key) == str(row) for row, key in enumerate(index))
    return columns if counts_rows or SAVED_INDEX in columns else {SAVED_INDEX: index, **columns}


def _mixed(columns: Columns) -> bool:
    """Whether some column holds values of several types."""
    return any(len(set(map(type, cells)) - {type(None)}) > 1 for cells in columns.values())


def _is_row_of_vectors(document: Columns) -> bool:
    only_numbers = all(_all_are(cells, Real) for cells in document.values())
    return only_numbers and not any(map(is_label_name, document))


def _all_are(items: Any, kind: Any) -> bool:
    return isinstance(items, list) and all(isinstance(item, kind) for item in items)
