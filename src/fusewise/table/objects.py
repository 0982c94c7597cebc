"""Python objects to columns: frames, dicts, arrays, sparse matrices and tensors."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from numbers import Number, Real
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from fusewise import limits
from fusewise.errors import InputError
from fusewise.table.arrow import as_series, is_arrow_table, to_frame
from fusewise.table.table import Column, Table, cell_array, is_sparse, unique_names

ARRAY_VIEW = "view0"  # the name of a lone array of numbers

_NUMERIC = "biufc"  # the dtype kinds of booleans, integers, floats and complex numbers
_SAMPLES_KEYS = ("array", "waveform", "samples", "audio", "wav", "raw", "data")
_RATE_KEYS = ("sampling_rate", "sample_rate", "samplerate", "sampleRate", "rate", "sr", "fs")
_WIDE_FRAME = 64  # columns; in a short frame with more, one copy of the floats is quicker than a Series for each


def as_table(X: Any) -> Table:
    """A frame, an Arrow table, a dict of columns, a list of views or of rows, or one 2-D array, as a Table."""
    if isinstance(X, Table):
        return X
    if is_arrow_table(X):
        frame, class_labels = to_frame(X)
        return replace(as_table(frame), class_labels=class_labels)
    X = as_pandas_or_numpy(X)
    if X is None or isinstance(X, str | bytes | PathLike):
        raise InputError(f"X must be a data frame, a dict of columns or arrays, not {X!r:.60}.")
    if isinstance(X, pd.Series):
        X = X.to_frame("x0" if X.name is None else X.name)
    elif isinstance(X, list | tuple) and X:
        X = _name_columns(X)
    if isinstance(X, pd.DataFrame):
        table = _from_frame(X)
    elif isinstance(X, Mapping):
        table = _from_dict(X)
    else:
        table = _from_array(X)
    _check_shape(table)
    return table


def as_pandas_or_numpy(value: Any) -> Any:
    """Polars and Arrow objects as pandas ones and tensors as arrays, without importing their libraries."""
    value = as_series(value)
    if isinstance(value, np.ndarray | pd.DataFrame | pd.Series):
        return value
    if hasattr(value, "to_pandas"):
        return value.to_pandas()
    if hasattr(value, "detach"):
        tensor = value.detach().cpu().to_dense()
        if "bfloat16" in str(tensor.dtype):  # NumPy has no such type
            tensor = tensor.float()
        return tensor.numpy()
    return value


def in_order_of(index: pd.Index, values: Any, name: str) -> Any:
    """A Series or frame whose index is `index` in another order, put in that order. Other values are unchanged.

    An index that only counts 0, 1, 2, ... may have been reset, so it cannot say which rows belong together.
    """
    if not isinstance(values, pd.Series | pd.DataFrame) or len(values) != len(index) or values.index.equals(index):
        return values
    if set(values.index) != set(index):
        return values
    counting = pd.RangeIndex(len(index))
    if index.is_unique and not index.equals(counting) and not values.index.equals(counting):
        return values.reindex(index)
    raise InputError(
        f"{name} has the index of X in another order, so its rows could be matched by index or by position. "
        "For the index, pass it with .loc[X.index]. For position, pass it with .to_numpy()."
    )


def array_names(count: int) -> list[str]:
    """The names of the columns of an array that holds more than numbers."""
    return [f"x{i}" for i in range(count)]


def as_floats(array: np.ndarray) -> np.ndarray | None:
    """An array as floats with NaN for nulls, or None if it holds anything but numbers and numerals."""
    try:
        return _floats(array)
    except (TypeError, ValueError):
        return None


def from_records(records: Sequence[Mapping[Any, Any]]) -> dict[str, list[Any]]:
    """Rows given as dicts, as columns. A key that a row lacks is a null."""
    names = dict.fromkeys(name for record in records for name in record)
    columns = {}
    for name in names:
        columns[name] = [record.get(name) for record in records]
    return columns


def _name_columns(items: Sequence[Any]) -> Any:
    """A list of row dicts, or of views, as a dict of columns. Any other list is returned as it is."""
    first = as_pandas_or_numpy(items[0])
    if isinstance(first, Mapping):
        if not all(isinstance(row, Mapping) for row in items):
            raise InputError("X mixes dicts with other rows. Give every row as a dict.")
        return from_records(items)
    is_nested_list = isinstance(first, list) and len(first) > 0 and isinstance(first[0], list)
    if is_nested_list or getattr(first, "ndim", 0) >= 2:
        return {f"view{i}": view for i, view in enumerate(items)}
    return items


def _check_shape(table: Table) -> None:
    """Refuse empty, uneven or complex columns, in the words that scikit-learn's checks expect."""
    if not table.columns:
        raise InputError("X has 0 feature(s) (shape=(0, 0)) while a minimum of 1 is required.")
    rows = len(table)
    for name, column in table.columns.items():
        if column.shape[0] != rows:
            first = next(iter(table.columns))
            raise InputError(
                f"Columns have inconsistent numbers of samples: {first!r} has {rows} rows and "
                f"{name!r} has {column.shape[0]}. Fill the gaps with None or NaN."
            )
        if column.dtype.kind == "c":
            raise InputError(f"Complex data not supported: give {name!r} as real numbers.")
        if 0 in column.shape:
            what = "feature" if rows else "sample"
            raise InputError(f"{name!r} has 0 {what}(s) (shape={column.shape}) while a minimum of 1 is required.")


def _from_frame(frame: pd.DataFrame) -> Table:
    names = unique_names(frame.columns.tolist())
    dtypes = frame.dtypes.tolist()
    if len(set(dtypes)) == 1 and isinstance(dtypes[0], np.dtype) and dtypes[0].kind in "iuf":
        return Table(dict(zip(names, frame.to_numpy().T)))
    columns = dict.fromkeys(names)
    if len(names) > max(len(frame), _WIDE_FRAME):
        is_float = np.array([dtype == np.dtype(float) for dtype in dtypes])
        columns.update(zip(compress(names, is_float), frame.iloc[:, is_float].to_numpy().T))
        frame = frame.iloc[:, ~is_float]
    rest = [name for name in names if columns[name] is None]
    columns.update((name, _from_series(series)) for name, (_, series) in zip(rest, frame.items()))
    declared = (name for name, dtype in zip(names, dtypes) if isinstance(dtype, pd.CategoricalDtype))
    durations = (name for name, dtype in zip(names, dtypes) if dtype.kind == "m")
    return Table(columns, categorical=frozenset(declared), durations=frozenset(durations))


def _from_dict(given: Mapping[Any, Any]) -> Table:
    if all(hasattr(value, "features") and is_arrow_table(value) for value in given.values()) and "train" in given:
        raise InputError(f"X holds the splits {', '.join(given)}. Choose one, such as X['train'].")
    columns, headers, durations = {}, {}, set()
    index = next((value.index for value in given.values() if isinstance(value, pd.Series | pd.DataFrame)), None)
    for name, value in zip(unique_names(given), given.values()):
        value = as_pandas_or_numpy(value if index is None else in_order_of(index, value, f"The column {name!r}"))
        columns[name] = as_column(name, value)
        if isinstance(value, pd.DataFrame):
            headers[name] = unique_names(value.columns)
        elif getattr(getattr(value, "dtype", None), "kind", None) == "m":
            durations.add(name)
    return Table(columns, headers=headers, durations=frozenset(durations))


def _from_array(X: Any) -> Table:
    if not is_sparse(X):
        try:
            X = np.array(X, dtype=object) if isinstance(X, list | tuple) else np.asarray(X)
        except ValueError as error:
            raise InputError(f"The rows of X differ in shape: {error}") from None
    if X.ndim < 2:
        raise InputError(
            f"Expected a 2D array with rows of equal length, got shape {X.shape}. Reshape your data with "
            "reshape(-1, 1) for one feature or reshape(1, -1) for one row, or name it: {'text': cells}."
        )
    if X.ndim == 2 and X.dtype.kind in "OUSMm":
        # Text stays text, even "007": only the model knows whether its column holds numbers.
        may_be_numbers = X.dtype.kind == "O" and not any(isinstance(cell, str) for cell in X.flat)
        matrix = as_floats(X) if may_be_numbers else None
        if matrix is None:
            return replace(_from_dict(dict(zip(array_names(X.shape[1]), X.T))), headerless=True)
        X = matrix
    return Table({ARRAY_VIEW: as_column(ARRAY_VIEW, X)}, headerless=X.ndim == 2)


def as_column(name: str, value: Any) -> Column:
    """One column, from a sequence of cells or a matrix."""
    if type(value) is np.ndarray and value.ndim in (1, 2) and value.dtype.kind in _NUMERIC:
        return value
    if is_sparse(value):
        from scipy import sparse

        return sparse.csr_array(value) if value.ndim == 2 else value.toarray()
    if isinstance(value, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        return _from_series(pd.Series(value))
    if isinstance(value, np.ma.MaskedArray):
        value = np.where(np.ma.getmaskarray(value), np.nan, value.data)
    if isinstance(value, list | tuple | range):
        return _from_cells(value)
    array = np.asarray(value)
    if array.ndim == 0:
        raise InputError(f"{name!r} must hold one cell per row. For a single row, put it in a list.")
    if array.ndim > 2:  # a picture or a clip for each row
        return cell_array(array)
    if array.ndim == 1 and array.dtype.kind in "OUST":
        return _from_cells(array.tolist())
    if array.ndim == 1:
        return _from_series(pd.Series(array))
    try:
        return array if array.dtype.kind in _NUMERIC else _floats(array)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name!r} is 2-D, so it must hold only numbers: {error}.") from None


def _floats(array: np.ndarray) -> np.ndarray:
    return np.where(pd.isna(array), np.nan, array.astype(object)).astype(float)


def _from_cells(cells: Any) -> Column:
    """Equally long lists of numbers become a matrix, numbers a numeric array, and the rest an object array."""
    if len(cells) and all(isinstance(cell, list) and len(cell) == len(cells[0]) for cell in cells):
        matrix = np.array(cells, dtype=object)
        if matrix.ndim == 2 and all(x is None or x is pd.NA or isinstance(x, Number | np.bool_) for x in matrix.flat):
            return _floats(matrix)
    array = cell_array(map(from_cell, cells))
    kind = infer_dtype(array, skipna=False)
    return np.array(array.tolist()) if kind in ("integer", "floating", "boolean", "complex") else array


def from_cell(cell: Any) -> Any:
    """A cell's content: a tensor as an array, and media that Hugging Face embeds as its bytes or path."""
    if isinstance(cell, dict) and cell.keys() == {"bytes", "path"}:
        return cell["bytes"] or cell["path"]
    return as_pandas_or_numpy(cell) if hasattr(cell, "requires_grad") else cell


def sound_in(cell: Any) -> tuple[Any, Any] | None:
    """The samples and the rate of an object such as {"waveform": ..., "sample_rate": 16000}; None for any other."""
    if not isinstance(cell, Mapping):
        return None
    if {"array", "sampling_rate"} <= cell.keys():  # as Hugging Face holds a sound
        return cell["array"], cell["sampling_rate"]
    samples = next((cell[key] for key in _SAMPLES_KEYS if np.iterable(cell.get(key))), None)
    rate = next((cell[key] for key in _RATE_KEYS if isinstance(cell.get(key), Real)), 0)
    is_sound = samples is not None and not isinstance(samples, str | bytes) and rate >= limits.MIN_SAMPLE_RATE
    return (samples, rate) if is_sound else None  # a slower one is a sensor's


def _from_series(series: pd.Series) -> Column:
    kind = series.dtype.kind
    if isinstance(series.dtype, np.dtype) and kind in _NUMERIC + "M":
        return series.to_numpy()
    if kind == "m":  # durations
        return series.dt.total_seconds().to_numpy(float, na_value=np.nan)
    if kind in "iuf":  # nullable numbers
        return series.to_numpy(float, na_value=np.nan) if series.hasnans else np.asarray(series)
    if isinstance(series.dtype, pd.StringDtype):
        return series.to_numpy(object, na_value=None)
    return cell_array(map(from_cell, series.astype(object)))
