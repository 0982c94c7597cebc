"""Joining files that describe the same rows, side by side in one table."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from fusewise.errors import InputError
from fusewise.io.paths import stem
from fusewise.io.readers.headers import SAVED_INDEX
from fusewise.table.naming import is_id_name, is_label_name, parse_name, view_name
from fusewise.table.table import Column, Table, cell_array, normalise_text, shared_root
from fusewise.table.values import UNKNOWN_FORMAT, blank, number_format, to_categories, to_numbers, whole_number


def join(files: list[tuple[str, Table]], labels: Table | None, label: str | None, id_column: str | None) -> Table:
    """Named tables, and the table of a label file, matched by id or else by position.

    A table of numbers becomes one view under its name. Any other table contributes its columns.
    """
    tables = [table for _, table in files] + ([] if labels is None else [labels])
    joined, row_orders = _match_rows(tables, find_id(tables, id_column))
    ids = [SAVED_INDEX, joined.id_column] if joined.id_column else [SAVED_INDEX]
    label_header = "" if labels is None else _label_header(labels.drop(ids), label)
    files_with_column = Counter(column for _, table in files for column in table.columns)

    columns, headers = dict(joined.columns), {}
    for (name, table), order in zip(files, row_orders):
        table = table.drop(ids)
        own_label = table.find(label or "label")
        if own_label and labels is None:
            own_labels = _reorder(table.columns[own_label], order)
            columns |= _merge_labels(replace(joined, columns=columns), own_label, own_labels, table.source)
        if labels is not None and not labels.headerless and not label_header.isdigit():
            table = table.drop([label_header])  # the table's own copy of the labels would give them away
        if own_label:
            table = table.drop([own_label])

        # One table with a header, beside a label file, keeps its columns even if all are numbers.
        may_be_view = len(files) > 1 or labels is None or table.headerless
        view = _as_view(table) if may_be_view else None
        if view is not None and not table.headerless:
            headers[view_name(name)] = list(table.columns)
        features = table.columns if view is None else {view_name(name): view}
        for column, cells in features.items():
            unique_name = f"{name}.{column}" if files_with_column[column] > 1 else column
            columns[unique_name] = _reorder(cells, order)
    if labels is not None:
        columns["label"] = _reorder(labels.columns[label_header], row_orders[-1])

    # Cells that are still text follow the most cautious separator, and a decimal mark that all files show.
    separators = [table.separator for table in tables]
    marks = {table.decimal for _, table in files}
    return replace(
        joined,
        columns=columns,
        headers=headers,
        source=", ".join(table.source for table in tables),
        root=shared_root(tables),
        separator=max(separators, key=lambda separator: (separator == ";", separator == "\t")),
        decimal=marks.pop() if len(marks) == 1 else None,
    )


def with_views(table: Table, views: Mapping[str, list[str]]) -> Table:
    """The table with each view that it lacks by name, but whose features it holds. `views` has their headers at fit.

    A joined file of numbers became a view under its name. It may now come alone, under another name, or merged.
    """
    absent = {view: headers for view, headers in views.items() if not table.find(view)}
    if not absent:
        return table
    other_views = [name for name in table.headers if name in table.columns and name not in views]
    features = dict(table.columns)
    for name in other_views:
        features |= zip(table.headers[name], table.columns[name].T)
    source = replace(table, columns=features)

    file_name, _ = parse_name(stem(Path(table.source)))
    owners = Counter(normalise_text(header) for headers in views.values() for header in headers)
    columns = dict(table.columns)
    for view, headers in absent.items():
        # Views may share headers, such as f0, f1, ... Only the file's name tells whose those are.
        is_named = view_name(file_name) == view
        telling = [header for header in headers if is_named or owners[normalise_text(header)] == 1]
        if sum(source.find(header) is not None for header in telling) > len(telling) / 2:
            columns[view] = _matrix(source, {header: number_format(source, header) for header in headers})
    return replace(table, columns=columns)


def find_id(tables: list[Table], id_column: str | None) -> str | None:
    """The column to join on, or None to join by position.

    It is `id_column` if given, else an id that every file has, else the saved index, else the only shared column.
    """
    if id_column:
        return id_column

    def in_all(name: str) -> bool:
        return all(table.find(name) for table in tables)

    def is_unique(name: str) -> bool:
        return all(pd.Index(table.column(name)).is_unique for table in tables)

    id_names = [name for table in tables for name in table.columns if is_id_name(name)]
    shared_ids = [name for name in (*id_names, SAVED_INDEX) if in_all(name)]
    if shared_ids:
        return next(filter(is_unique, shared_ids), shared_ids[0])
    if len(tables) == 1 or any(table.headerless for table in tables):
        return None
    shared = [name for name in tables[0].columns if in_all(name)]
    if len(shared) != 1 or is_label_name(shared[0]):
        return None
    holds_vectors = any(table.column(shared[0]).ndim > 1 for table in tables)
    return shared[0] if not holds_vectors and is_unique(shared[0]) else None


def _match_rows(tables: list[Table], id_column: str | None) -> tuple[Table, list[np.ndarray]]:
    """A table of the joined rows with only their ids, and for each table its row for each of them, or -1."""
    first = tables[0]
    if not id_column:
        _check_positions(tables)
        return Table({}, lines=first.lines, place=first.place), [np.arange(len(first))] * len(tables)

    indexes = [_ids(table, id_column) for table in tables]
    all_ids = indexes[0].append(indexes[1:])
    shared_ids = all_ids[all_ids.duplicated()]
    for table, index in zip(tables, indexes):
        if len(tables) > 1 and not index.isin(shared_ids).any():
            raise InputError(
                f"No {id_column!r} of {table.source}, such as {index[0]!r}, occurs in another file. "
                "Spell the ids alike in every file."
            )
    distinct_ids = all_ids.unique()
    name = "id" if id_column == SAVED_INDEX else str(first.find(id_column))
    cells = cell_array(distinct_ids)
    joined = Table({name: cells}, lines=cells, place=f"the row with {name}", id_column=name)
    return joined, [index.get_indexer(distinct_ids) for index in indexes]


def _ids(table: Table, id_column: str) -> pd.Index:
    """A table's ids as text, with 7.0 written as 7. Blank and repeated ids are refused."""
    cells = table.column(id_column)
    gaps = blank(cells)
    if gaps.any():
        raise InputError(f"{table.where(int(gaps.argmax()))} has no {id_column!r} to join on. Fill it in.")
    texts = [str(cell).strip() for cell in cells]
    numbers = map(whole_number, texts)
    ids = pd.Index([text if number is None else str(number) for text, number in zip(texts, numbers)])
    if not ids.is_unique:
        row = ids.duplicated().argmax()
        raise InputError(
            f"{table.where(row)} repeats the {id_column!r} {ids[row]!r}. Keep one row for each id, "
            "or name another id column."
        )
    return ids


def _check_positions(tables: list[Table]) -> None:
    """Refuse to match by position where lengths, or ids that only some files have, speak against it."""
    if len({len(table) for table in tables}) > 1:
        counts = ", ".join(f"{table.source} has {len(table)}" for table in tables)
        raise InputError(f"The files differ in rows: {counts}. Give each the same rows, or an id column.")
    first_columns = [(table, next(iter(table.columns))) for table in tables]
    id_columns = [(table, name) for table, name in first_columns if name == SAVED_INDEX or is_id_name(name)]
    id_orders = {tuple(to_categories(table.columns[name])) for table, name in id_columns}
    if len(id_orders) > 1:
        found = ", ".join(f"{name!r} in {table.source}" for table, name in id_columns)
        raise InputError(f"The ids differ by row ({found}). Give every file an id column of one name.")


def _reorder(column: Column, rows: np.ndarray) -> Column:
    """The given rows of a column, with a gap for each -1."""
    if np.array_equal(rows, np.arange(column.shape[0])):
        return column
    if column.ndim == 2:
        return np.where(rows[:, None] < 0, np.nan, column[rows])
    return cell_array(pd.Series(column).astype(object).reindex(rows))


def _as_view(table: Table) -> np.ndarray | None:
    """A table of numbers as one matrix, or None for any other table. A headerless table must be numbers."""
    formats = {}
    for name, cells in table.columns.items():
        format = number_format(table, name) if cells.ndim == 1 else None
        if not (format or table.headerless or _only_gaps(cells)):
            return None
        formats[name] = format
    return _matrix(table, formats) if formats else None


def _matrix(table: Table, formats: Mapping[str, str | None]) -> np.ndarray:
    """The columns that `formats` names, as numbers side by side."""
    numbers = [to_numbers(table, name, format or UNKNOWN_FORMAT).values for name, format in formats.items()]
    return np.column_stack(numbers)


def _only_gaps(cells: Column) -> bool:
    return cells.ndim == 1 and set(to_categories(cells)) <= {None, "na", "nan"}


def _merge_labels(joined: Table, name: str, labels: np.ndarray, source: str) -> dict[str, np.ndarray]:
    """The label column by its name, from one more file's labels and those that earlier files gave."""
    name = next((known for known in joined.columns if known.casefold() == name.casefold()), name)
    earlier = joined.columns.get(name)
    if earlier is None:
        return {name: labels}
    in_both = ~blank(earlier) & ~blank(labels)
    conflicts = in_both & (to_categories(earlier) != to_categories(labels))
    if conflicts.any():
        where = joined.where(conflicts.argmax())
        raise InputError(f"{source} gives {where} another label than an earlier file. Correct one.")
    return {name: np.where(blank(earlier), labels, earlier)}


def _label_header(labels: Table, label: str | None) -> str:
    """The column of a label file that holds the labels."""
    names = list(labels.columns)
    if len(names) > 1:
        chosen = labels.find(label) if label else None
        names = [chosen] if chosen else [name for name in names if is_label_name(name)]
    if len(names) != 1:
        raise InputError(f"{labels.source} must have one column of labels. Give it the header 'label'.")
    return names[0]
