"""Several files that describe the same rows, side by side in one table."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from fusewise.errors import InputError
from fusewise.io.sheets import INDEX
from fusewise.table.naming import names_ids, names_labels, view_name
from fusewise.table.table import Column, Table, cell_array, shared_root
from fusewise.table.values import blank, number_spelling, to_categories, to_numbers, whole_number


def find_id(tables: list[Table], id_column: str | None) -> str | None:
    """The column to join on: the one named, else an id that every file has, else the saved row names,
    else the one column that files of different headers share, if it tells their rows apart.
    """
    if id_column:
        return id_column
    ids = [name for table in tables for name in table.columns if names_ids(name)]
    shared = [name for name in (*ids, INDEX) if all(table.find(name) for table in tables)]
    common = [n for n in tables[0].columns if all(t.find(n) and not t.headerless for t in tables)]
    if not shared and len(tables) > 1 and len(common) == 1 and not names_labels(common[0]):
        cells = [table.column(common[0]) for table in tables]
        return common[0] if all(own.ndim == 1 and pd.Index(own).is_unique for own in cells) else None
    distinct = (name for name in shared if all(pd.Index(t.column(name)).is_unique for t in tables))
    return next(distinct, shared[0] if shared else None)


def join(files: list[tuple[str, Table]], labels: Table | None, label: str | None, id_column: str | None) -> Table:
    """Named tables and a label file, matched by id or else by position. Files of numbers become views."""
    tables = [table for _, table in files] + ([] if labels is None else [labels])
    key = find_id(tables, id_column)
    first = tables[0]
    if key:
        ids, rows = _match_ids(tables, key)
        key = "id" if key == INDEX else first.find(key)
        joined = Table({str(key): ids}, lines=ids, place=f"the row with {key}", id_column=key)
    else:
        _check_positions(tables)
        joined, rows = Table({}, lines=first.lines, place=first.place), [np.arange(len(first))] * len(tables)

    own_name = "" if labels is None else _label_name(_features(labels, key), label)
    columns, headers = dict(joined.columns), {}
    holders = Counter(column for _, table in files for column in table.columns)
    for (name, table), own_rows in zip(files, rows):
        table = _features(table, key)
        target = table.find(label or "label")
        if labels is not None and not labels.headerless and not own_name.isdigit():
            table = table.drop([own_name])  # the table's own copy of the labels would give them away
        if target and labels is None:
            columns |= _merged_labels(
                replace(joined, columns=columns), target, _at(table.columns[target], own_rows), table
            )
        table = table.drop([target] if target else [])
        if (len(files) > 1 or labels is None or table.headerless) and (view := _as_view(table)) is not None:
            if not table.headerless:
                headers[view_name(name)] = list(table.columns)
            table = Table({view_name(name): view}, table.source)
        for column, cells in table.columns.items():
            column = f"{name}.{column}" if holders[column] > 1 else column
            columns[column] = _at(cells, own_rows)
    if labels is not None:
        columns["label"] = _at(labels.columns[own_name], rows[-1])
    source = ", ".join(table.source for table in tables)
    # Cells that are still text follow the most cautious separator, and a decimal mark that all files show.
    separator = max((table.separator for table in tables), key=lambda own: (own == ";", own == "\t"))
    decimal = first.decimal if len({table.decimal for _, table in files}) == 1 else None
    joined = replace(joined, columns=columns, headers=headers)
    return replace(joined, source=source, root=shared_root(tables), separator=separator, decimal=decimal)


def _features(table: Table, key: str | None) -> Table:
    return table.drop([INDEX, *([key] if key else [])])


def _match_ids(tables: list[Table], key: str) -> tuple[np.ndarray, list[np.ndarray]]:
    """Every id in order of appearance, and its row in each table, or -1."""
    indexes = []
    for table in tables:
        cells = table.column(key)
        if (gaps := blank(cells)).any():
            raise InputError(f"{table.where(int(gaps.argmax()))} has no {key!r} to join on. Fill it in.")
        texts = [str(cell).strip() for cell in cells]
        index = pd.Index([text if (n := whole_number(text)) is None else str(n) for text in texts])
        if not index.is_unique:
            row = index.duplicated().argmax()
            raise InputError(
                f"{table.where(row)} repeats the {key!r} {index[row]!r}. Keep one row for each id, "
                "or name another id column."
            )
        indexes.append(index)
    every = indexes[0].append(indexes[1:])
    for table, index in zip(tables, indexes):
        if len(tables) > 1 and not index.isin(every[every.duplicated()]).any():
            raise InputError(
                f"No {key!r} of {table.source}, such as {index[0]!r}, occurs in another file. "
                "Spell the ids alike in every file."
            )
    ids = every.unique()
    return cell_array(ids), [index.get_indexer(ids) for index in indexes]


def _check_positions(tables: list[Table]) -> None:
    """Refuse to match by position where lengths, or ids that only some files have, speak against it."""
    if len({len(table) for table in tables}) > 1:
        counts = ", ".join(f"{table.source} has {len(table)}" for table in tables)
        raise InputError(f"The files differ in rows: {counts}. Give each the same rows, or an id column.")
    firsts = [(table, next(iter(table.columns))) for table in tables]
    with_ids = [(table, name) for table, name in firsts if name == INDEX or names_ids(name)]
    if len({tuple(to_categories(table.columns[name])) for table, name in with_ids}) > 1:
        found = ", ".join(f"{name!r} in {table.source}" for table, name in with_ids)
        raise InputError(f"The ids differ by row ({found}). Give every file an id column of one name.")


def _at(column: Column, rows: np.ndarray) -> Column:
    """The given rows of a column, with a gap for each -1."""
    if np.array_equal(rows, np.arange(column.shape[0])):
        return column
    if column.ndim == 2:
        return np.where(rows[:, None] < 0, np.nan, column[rows])
    return cell_array(pd.Series(column).astype(object).reindex(rows))


def _as_view(table: Table) -> np.ndarray | None:
    """A table of numbers as one matrix, or None for any other table."""
    spellings = {}
    for name, cells in table.columns.items():
        spelling = number_spelling(table, name) if cells.ndim == 1 else None
        if not spelling and not table.headerless and (cells.ndim > 1 or not _only_gaps(cells)):
            return None
        spellings[name] = spelling or "?"
    if not spellings:
        return None
    return np.column_stack([to_numbers(table, name, spelling).values for name, spelling in spellings.items()])


def _only_gaps(cells: np.ndarray) -> bool:
    return set(to_categories(cells)) <= {None, "na", "nan"}


def _merged_labels(joined: Table, name: str, cells: np.ndarray, table: Table) -> dict[str, np.ndarray]:
    """Add a file's own label column to the labels that other files gave."""
    name = next((known for known in joined.columns if known.casefold() == name.casefold()), name)
    if (known := joined.columns.get(name)) is not None:
        differ = ~blank(known) & ~blank(cells) & (to_categories(known) != to_categories(cells))
        if differ.any():
            where = joined.where(differ.argmax())
            raise InputError(f"{table.source} gives {where} another label than an earlier file. Correct one.")
        cells = np.where(blank(known), cells, known)
    return {name: cells}


def _label_name(labels: Table, label: str | None) -> str:
    names = list(labels.columns)
    if len(names) > 1:
        names = [found] if label and (found := labels.find(label)) else list(filter(names_labels, names))
    if len(names) != 1:
        raise InputError(f"{labels.source} must have one column of labels. Give it the header 'label'.")
    return names[0]
