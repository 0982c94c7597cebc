"""Finding the feature views and the labels among the variables of a MATLAB or NumPy file."""

from collections import Counter
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from fusewise.errors import InputError, suggest
from fusewise.io.readers.variables import load_variables
from fusewise.table.naming import by_split, is_label_name, natural_order, parse_name, view_name
from fusewise.table.objects import as_column
from fusewise.table.table import Column, Table, cell_array, is_sparse


def read_arrays(path: Path, label: str | None, split: str | None, joined: bool) -> Table:
    """The views in a file, and its labels as "label". A file that is `joined` to others may hold labels alone."""
    variables = load_variables(path)
    names = [parse_name(name)[0] for name in variables]
    if not joined and label not in (None, "label", *names):
        raise InputError(f"{path.name} has no variable {label!r}. {suggest(str(label), dict.fromkeys(names))}")
    ordered = [(name, variables[name]) for name in sorted(variables, key=natural_order)]
    parts = [_to_table(path, dict(group), label) for group in by_split(ordered, split)]
    for part in parts:
        only_labels = list(part.columns) == ["label"]
        if not part.columns or (only_labels and not joined):
            found = ", ".join(f"{name} {getattr(value, 'shape', '')}" for name, value in variables.items())
            raise InputError(
                f"{path.name} holds no feature views, only: {found or 'nothing'}. "
                "Save one 2-D matrix for each view, or a cell array of them."
            )
    return Table.concat(parts)


def _to_table(path: Path, variables: dict[str, Any], label: str | None) -> Table:
    """The variables of one split as a table."""
    # A matrix named Y may be a view, beside one named X, so a label's name is not enough.
    candidates = {
        name: _label_vector(value) for name, value in variables.items() if name == label or is_label_name(name)
    }
    label_vectors = {name: vector for name, vector in candidates.items() if vector is not None}
    y: np.ndarray | None
    if label in variables:
        if label not in label_vectors:
            raise InputError(f"{label!r} in {path.name} is not a vector of labels. Name another variable.")
        y = label_vectors[label]
    elif all(np.array_equal(one, other) for one, other in pairwise(label_vectors.values())):
        y = next(iter(label_vectors.values()), None)
    else:
        raise InputError(f"{path.name} has labels in {' and '.join(label_vectors)}. Choose one as the label.")

    views = _views({name: value for name, value in variables.items() if name not in label_vectors})
    rows = _commonest_size(views) if y is None else len(y)
    columns = _with_samples_in_rows(path, views, rows)
    if y is not None:
        columns["label"] = as_column("label", y)
    return Table(columns, path.name, path.parent, lines=np.arange(1, rows + 1), place=f"{path.name} row")


def _is_matrix(value: Any, axes: int = 2) -> bool:
    return getattr(value, "ndim", 0) == axes and value.dtype.kind in "biuf" and 0 not in value.shape


def _is_view(value: Any) -> bool:
    return value.ndim == 1 or _is_matrix(value) or _is_matrix(value, axes=3)


def _is_cell_array_of_views(value: Any) -> bool:
    """Whether a variable is a cell array of matrices, not all of which are vectors."""
    if value.dtype.kind != "O" or not all(map(_is_matrix, value.flat)):
        return False
    return any(min(matrix.shape) > 1 for matrix in value.flat)


def _views(variables: dict[str, Any]) -> dict[str, Any]:
    """The matrices in cell arrays or, if there are none, the variables that are vectors, matrices or series."""
    cell_arrays = {name: value for name, value in variables.items() if _is_cell_array_of_views(value)}
    if not cell_arrays:
        return {view_name(name): value for name, value in variables.items() if _is_view(value)}
    views = {}
    for name, matrices in cell_arrays.items():
        prefix = name if len(cell_arrays) > 1 else "view"
        for i, matrix in enumerate(matrices.flat):
            views[f"{prefix}{i}"] = matrix
    return views


def _commonest_size(views: dict[str, Any]) -> int:
    """The size that most matrices have along some axis. The first axis wins a tie."""
    sizes: Counter[int] = Counter()
    for view in views.values():
        if view.ndim == 2:
            sizes.update(dict.fromkeys(view.shape, 1))
        elif view.ndim == 3:
            sizes[len(view)] += 1
    return max(sizes, key=lambda size: sizes[size], default=0)


def _with_samples_in_rows(path: Path, views: dict[str, Any], rows: int) -> dict[str, Column]:
    """Views with one row for each sample. A square one is transposed if all the others are."""
    clear_shapes = [view.shape for view in views.values() if view.ndim == 2 and view.shape.count(rows) == 1]
    all_transposed = bool(clear_shapes) and all(shape[1] == rows for shape in clear_shapes)
    columns = {}
    for name, view in views.items():
        if view.ndim == 3 and len(view) == rows:  # a series for each row
            columns[name] = as_column(name, view)
        elif view.ndim < 3 and rows in view.shape:
            transposed = all_transposed or view.shape[0] != rows
            columns[name] = as_column(name, view.T if transposed else view)
        elif view.ndim == 2 and min(view.shape) > 1:  # a scalar, or a vector of another length, is skipped
            raise InputError(
                f"{name!r} in {path.name} has shape {view.shape}, but there are {rows} samples. "
                "Give every view one row for each sample."
            )
    return columns


def _label_vector(value: Any) -> np.ndarray | None:
    """Labels from a row, a column, a one-hot matrix, cells of text or a copy for each view. None for the rest."""
    if is_sparse(value):
        value = value.toarray()
    if value.dtype.kind == "O":
        cells = [np.ravel(cell) for cell in value.flat]
        if all(len(cell) <= 1 for cell in cells):
            return cell_array(cell.item() if len(cell) else None for cell in cells)
        return cells[0] if all(np.array_equal(cells[0], cell) for cell in cells) else None
    if value.ndim == 1 or (value.ndim == 2 and 1 in value.shape):
        return value.ravel()
    if _is_matrix(value) and np.isin(value, (0, 1)).all():
        for class_axis in (1, 0):
            if (value.sum(class_axis) == 1).all():
                return value.argmax(class_axis)
    return None
