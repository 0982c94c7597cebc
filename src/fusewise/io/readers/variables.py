"""Loading the variables of a MATLAB or NumPy file."""

from pathlib import Path
from typing import Any

import numpy as np

from fusewise.errors import InputError
from fusewise.table.naming import parse_name
from fusewise.table.table import cell_array


def load_variables(path: Path) -> dict[str, Any]:
    """A file's arrays and sparse matrices by name. A file of one array gives it the file's name."""
    return _load_matlab(path) if path.suffix.lower() == ".mat" else _load_numpy(path)


def _load_numpy(path: Path) -> dict[str, Any]:
    name, _ = parse_name(path.stem)
    try:
        loaded = np.load(path, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {name: loaded}
        with loaded:
            if "format" in loaded and "indptr" in loaded:  # as scipy.sparse.save_npz writes one matrix
                from scipy.sparse import load_npz

                return {name: load_npz(path)}
            return dict(loaded)
    except ValueError as error:
        if "pickle" not in str(error):
            raise
        raise InputError(
            f"{path.name} is damaged or holds pickled objects, which could run code when read. "
            "Save plain arrays: np.savez(path, view0=a, view1=b, y=labels)."
        ) from None


def _load_matlab(path: Path) -> dict[str, Any]:
    import h5py
    from scipy.io import loadmat

    if h5py.is_hdf5(path):
        with h5py.File(path) as file:
            return {name: _from_hdf5(node) for name, node in file.items() if not name.startswith("#")}
    variables = loadmat(path, spmatrix=False)
    return {name: value for name, value in variables.items() if not name.startswith("__")}


def _from_hdf5(node: Any) -> Any:
    """A variable of a version 7.3 file, as `loadmat` gives those of older files."""
    if "MATLAB_sparse" in node.attrs:
        from scipy.sparse import csc_array

        shape = int(node.attrs["MATLAB_sparse"]), len(node["jc"]) - 1
        absent = np.zeros(0, int)  # a matrix of zeros stores no data
        data, rows, column_starts = (np.ravel(node.get(part, absent)) for part in ("data", "ir", "jc"))
        return csc_array((data, rows, column_starts), shape=shape)
    if not hasattr(node, "dtype") or node.attrs.get("MATLAB_empty"):  # a struct, or an empty array
        return np.zeros((0, 0))
    value = np.asarray(node).T
    if value.dtype.kind == "O":  # a cell array, of references to other nodes
        cells = cell_array(_from_hdf5(node.file[reference]) for reference in value.flat)
        return cells[np.newaxis]
    if node.attrs.get("MATLAB_class") == b"char":
        return np.array([row.astype("<u2").tobytes().decode("utf-16-le") for row in value])
    return value
