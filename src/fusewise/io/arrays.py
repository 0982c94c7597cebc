"""Feature views kept as arrays: MATLAB and NumPy files."""

from collections import Counter
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from fusewise.errors import InputError, suggest
from fusewise.table.naming import by_split, names_labels, natural_order, parse_name, view_name
from fusewise.table.objects import as_column
from fusewise.table.table import Table, cell_array

ARRAYS = (".mat", ".npz", ".npy")


def read_arrays(path: Path, label: str | None, split: str | None, alone: bool = True) -> Table:
    """The views in a file, and its labels as "label". Only a file that is not `alone` may lack views."""
    variables = _matlab(path) if path.suffix.lower() == ".mat" else _numpy(path)
    names = [parse_name(name)[0] for name in variables]
    if alone and label not in (None, "label", *names):
        raise InputError(f"{path.name} has no variable {label!r}. {suggest(str(label), dict.fromkeys(names))}")
    ordered = sorted(variables.items(), key=lambda item: natural_order(item[0]))
    parts = [_table(path, dict(part), label) for part in by_split(ordered, split)]
    if not all(part.columns.keys() - ({"label"} if alone else set()) for part in parts):
        found = ", ".join(f"{name} {getattr(value, 'shape', '')}" for name, value in variables.items())
        raise InputError(
            f"{path.name} holds no feature views, only: {found or 'nothing'}. "
            "Save one 2-D matrix for each view, or a cell array of them."
        )
    return Table.concat(parts)


def _table(path: Path, variables: dict[str, Any], label: str | None) -> Table:
    named = [label] if label in variables else [name for name in variables if names_labels(name)]
    # Where X and Y are both views, the labels have another name.
    labels = {name: y for name in named if (y := _label_vector(variables[name])) is not None}
    if label in variables and not labels:
        raise InputError(f"{label!r} in {path.name} is not a vector of labels. Name another variable.")
    y = next(iter(labels.values()), None)
    if not all(np.array_equal(*pair) for pair in pairwise(labels.values())):
        raise InputError(f"{path.name} has labels in {' and '.join(labels)}. Choose one as the label.")
    targets = {
        *labels,
        *(name for name in variables if names_labels(name) and _label_vector(variables[name]) is not None),
    }
    views = _views({name: value for name, value in variables.items() if name not in targets})
    rows = len(y) if y is not None else _common_size(views)
    columns = _oriented(path, views, rows) | ({} if y is None else {"label": as_column("label", y)})
    return Table(columns, path.name, path.parent, lines=np.arange(1, rows + 1), place=f"{path.name} row")


def _is_matrix(value: Any) -> bool:
    return getattr(value, "ndim", 0) == 2 and value.dtype.kind in "biuf" and 0 not in value.shape


def _views(variables: dict[str, Any]) -> dict[str, Any]:
    """The matrices in cell arrays or, if there are none, the variables that are matrices or vectors."""
    cells = {
        name: list(value.flat)
        for name, value in variables.items()
        if value.dtype.kind == "O" and value.size and all(map(_is_matrix, value.flat))
        if any(min(matrix.shape) > 1 for matrix in value.flat)
    }
    if cells:
        return {
            f"{name if len(cells) > 1 else 'view'}{i}": matrix
            for name, matrices in cells.items()
            for i, matrix in enumerate(matrices)
        }
    return {view_name(name): value for name, value in variables.items() if _is_matrix(value) or value.ndim == 1}


def _common_size(views: dict[str, Any]) -> int:
    """The size that most matrices have along some axis; the first axis wins a tie."""
    shapes = [view.shape for view in views.values() if view.ndim == 2]
    sizes = Counter(size for shape in shapes for size in dict.fromkeys(shape))
    return max(sizes, key=sizes.__getitem__, default=0)


def _oriented(path: Path, views: dict[str, Any], rows: int) -> dict[str, Any]:
    """Views with one row for each sample. A square one lies as the others do."""
    oblong = [view.shape for view in views.values() if view.ndim == 2 and view.shape.count(rows) == 1]
    transposed = bool(oblong) and all(shape[1] == rows for shape in oblong)
    columns = {}
    for name, view in views.items():
        if rows in view.shape:
            columns[name] = as_column(name, view.T if transposed or view.shape[0] != rows else view)
        elif view.ndim == 2 and min(view.shape) > 1:  # a scalar or a list of another length is a note
            raise InputError(
                f"{name!r} in {path.name} has shape {view.shape}, but there are {rows} samples. "
                "Give every view one row for each sample."
            )
    return columns


def _label_vector(value: Any) -> np.ndarray | None:
    """Labels kept as a row, a column, one-hot rows, cells of text, or a copy for each view."""
    value = value.toarray() if sparse.issparse(value) else value
    if value.dtype.kind == "O":
        cells = [np.ravel(cell) for cell in value.flat]
        if all(len(cell) <= 1 for cell in cells):
            return cell_array(cell.item() if len(cell) else None for cell in cells)
        return cells[0] if all(np.array_equal(cells[0], cell) for cell in cells) else None
    if value.ndim == 1 or (value.ndim == 2 and 1 in value.shape):
        return value.ravel()
    if _is_matrix(value) and np.isin(value, (0, 1)).all():
        return next((value.argmax(axis) for axis in (1, 0) if (value.sum(axis) == 1).all()), None)
    return None


def _numpy(path: Path) -> dict[str, Any]:
    own_name = parse_name(path.stem)[0]
    try:
        loaded = np.load(path, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {own_name: loaded}
        with loaded:
            return {own_name: sparse.load_npz(path)} if {"format", "indptr"} <= set(loaded) else dict(loaded)
    except ValueError as error:
        if "pickle" not in str(error):
            raise
        raise InputError(
            f"{path.name} is damaged or holds pickled objects, which could run code when read. "
            "Save plain arrays: np.savez(path, view0=a, view1=b, y=labels)."
        ) from None


def _matlab(path: Path) -> dict[str, Any]:
    import h5py
    from scipy.io import loadmat

    if h5py.is_hdf5(path):
        with h5py.File(path) as file:
            return {name: _from_hdf5(node) for name, node in file.items() if not name.startswith("#")}
    return {name: value for name, value in loadmat(path, spmatrix=False).items() if not name.startswith("__")}


def _from_hdf5(node: Any) -> Any:
    """A variable of a version 7.3 file, as `loadmat` gives those of older files."""
    if "MATLAB_sparse" in node.attrs:
        shape = int(node.attrs["MATLAB_sparse"]), len(node["jc"]) - 1
        stored = (np.ravel(node.get(part, np.zeros(0, int))) for part in ("data", "ir", "jc"))
        return sparse.csc_array(tuple(stored), shape=shape)
    if not hasattr(node, "dtype") or node.attrs.get("MATLAB_empty"):  # a struct, or an empty array
        return np.zeros((0, 0))
    value = np.asarray(node).T
    if value.dtype.kind == "O":
        return cell_array(_from_hdf5(node.file[reference]) for reference in value.flat)[None]
    if node.attrs.get("MATLAB_class") == b"char":
        return np.array([row.astype("<u2").tobytes().decode("utf-16-le") for row in value])
    return value
