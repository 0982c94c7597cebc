"""Matching a table's columns to those that a model was fitted on."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from fusewise.errors import InputError
from fusewise.table.matching.fields import expand_objects, with_fields
from fusewise.table.objects import ARRAY_VIEW, array_names, as_floats
from fusewise.table.table import Column, Table, is_sparse
from fusewise.table.values import UNKNOWN_FORMAT, to_numbers


def for_fitting(table: Table, declared: Mapping[str, object]) -> Table:
    """A table with the columns that a fit names: objects are expanded, and an array of numerals is one view."""
    is_declared = any(table.find(str(name)) for name in declared)
    if table.headerless and not is_declared and all(cells.dtype.kind in "Oiuf" for cells in table.columns.values()):
        matrix = None if ARRAY_VIEW in table.columns else as_floats(np.column_stack(list(table.columns.values())))
        if matrix is not None and matrix.shape[1] == len(table.columns):
            table = replace(table, columns={ARRAY_VIEW: matrix})
    return expand_objects(replace(table, headerless=False), kept=declared)


def match_columns(
    table: Table, wanted: Sequence[str], layouts: Sequence[Sequence[str]], widths: Mapping[str, int]
) -> Table:
    """A table in which the `wanted` columns are found under their fitted names, whichever rows it holds.

    `layouts` are the orders in which an array may hold the columns. The first has every column at fit.
    `widths` has the number of features of each column of vectors.
    """
    fitted = layouts[0]
    table = table.expecting([*fitted, *wanted])
    if table.headerless:
        table = _name_by_position(table, layouts, widths)
    if all(name in table.columns for name in wanted):
        return table
    table = with_fields(_with_features_of_views(table, wanted), wanted)
    fitted_on_view = list(fitted) == [ARRAY_VIEW] and len(table.columns) == _width(fitted, widths)
    fitted_on_cells = list(fitted) == array_names(len(table.columns))
    if (fitted_on_view or fitted_on_cells) and not any(map(table.find, fitted)):
        return _name_by_position(table, layouts, widths)
    return table


def _name_by_position(table: Table, layouts: Sequence[Sequence[str]], widths: Mapping[str, int]) -> Table:
    given = list(table.columns)
    matrix = table.columns[given[0]]
    is_matrix = len(given) == 1 and matrix.ndim == 2
    count = matrix.shape[1] if is_matrix else len(given)
    table = replace(table, headerless=False)

    for layout in layouts:
        if count == _width(layout, widths):
            columns, start = {}, 0
            for name in layout:
                span = slice(start, start + widths.get(name, 1))
                start = span.stop
                if is_matrix:
                    columns[name] = _part_of_matrix(matrix, span, is_view=name in widths)
                else:
                    columns[name] = _part_of_table(table, given[span])
            return replace(table, columns=columns)
        if count == len(layout) and not is_matrix:  # a vector is one cell
            return replace(table, columns=dict(zip(layout, table.columns.values())))
    if is_matrix and ARRAY_VIEW in layouts[0]:
        return table  # it is that view, which reports its own width
    raise InputError(
        f"X has {count} features, but the model is expecting {_width(layouts[0], widths)} features as input. "
        "An array must hold the columns at fit, in their order. To leave some out, name the others."
    )


def _width(names: Sequence[str], widths: Mapping[str, int]) -> int:
    return sum(widths.get(name, 1) for name in names)


def _part_of_matrix(matrix: Column, span: slice, is_view: bool) -> Column:
    part = matrix[:, span]
    if is_view:
        return part
    return (part.toarray() if is_sparse(part) else part)[:, 0]


def _part_of_table(table: Table, names: list[str]) -> Column:
    """One column as it is, or several as a matrix of numbers."""
    if len(names) == 1:
        return table.columns[names[0]]
    return np.column_stack([to_numbers(table, name, UNKNOWN_FORMAT).values for name in names])


def _with_features_of_views(table: Table, wanted: Sequence[str]) -> Table:
    """A joined file becomes a view if its rows happen to hold only numbers. Its columns are still there by name."""
    features = {}
    for view, headers in table.headers.items():
        for position, name in enumerate(headers):
            if name in wanted and view in table.columns and table.find(name) is None:
                features[name] = table.columns[view][:, position]
    return replace(table, columns={**table.columns, **features})
