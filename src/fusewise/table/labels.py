"""Class labels, kept in the type and spelling that they were given."""

import re
import warnings
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from fusewise import limits
from fusewise.errors import InputError
from fusewise.table.amounts.measurements import find_measurements
from fusewise.table.objects import as_column, as_pandas_or_numpy
from fusewise.table.quantities import FEW_VALUES, are_amounts, is_plainly_a_quantity
from fusewise.table.table import Table, cell_array, normalise_text
from fusewise.table.values import blank, to_categories, whole_number

_DECIMAL = re.compile(r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?")
_DTYPES = {"string": object, "integer": np.int64, "boolean": bool, "floating": float}


@dataclass(frozen=True)
class Labels:
    classes: np.ndarray  # sorted
    codes: np.ndarray  # each row's index into classes, or -1 where it has no label

    @property
    def unlabelled(self) -> int:
        return int((self.codes < 0).sum())


def read_labels(y: Any) -> Labels:
    """The classes in `y` and each row's code, or the reason that `y` cannot train a classifier."""
    cells = _cells(y)
    labelled = ~blank(cells)
    if not labelled.any():
        raise InputError("No row has a label: every one is blank or NaN. Check the label column.")
    classes, inverse, counts = np.unique(typed_labels(cells[labelled]), return_inverse=True, return_counts=True)
    if classes.dtype.kind == "f" and (odd := classes[~np.isfinite(classes) | (classes != classes.round())]).size:
        raise InputError(
            f"Unknown label type: continuous. Labels such as {odd[0]} are measurements, not classes. "
            "To predict a quantity, use FusionRegressor."
        )
    if not isinstance(getattr(y, "dtype", None), pd.CategoricalDtype) and _are_quantities(classes, counts):
        raise InputError(
            f"The labels are a quantity, not classes: {len(classes):,} distinct values in {counts.sum():,} rows, such "
            f"as {classes.tolist()[-1]!r}. Use FusionRegressor. If they do name classes, give y the dtype 'category'."
        )
    if len(classes) == 1:
        raise InputError(f"The labels hold only one class, {classes.tolist()[0]!r}. At least two are needed.")
    if len(classes) > limits.MAX_CLASSES:
        raise InputError(
            f"The labels hold {len(classes):,} classes and the limit is {limits.MAX_CLASSES:,}. "
            "Check that the label column is not an id or a measurement."
        )
    codes = np.full(len(cells), -1, dtype=np.int64)
    codes[labelled] = inverse
    return Labels(classes, codes)


def _are_quantities(classes: np.ndarray, counts: np.ndarray) -> bool:
    if classes.dtype.kind in "iuf":
        return is_plainly_a_quantity(classes, counts)
    if len(classes) <= FEW_VALUES or (counts > 1).all():
        return False
    measured = find_measurements(*target_table(classes.astype(object)))
    return are_amounts(classes) or (measured is not None and not measured.other_units)


def target_table(y: Any) -> tuple[Table, str]:
    """One value for each row as a table, which messages can point into, and the name of its column."""
    name = y.name if isinstance(getattr(y, "name", None), str) else "y"
    return Table({name: as_column(name, _cells(y))}, "y"), name


def label_codes(y: Any, classes: np.ndarray) -> np.ndarray:
    """Each label's index in `classes`: -1 where there is no label, -2 where it is not among them."""
    cells = _cells(y)
    exact = {str(label): code for code, label in enumerate(classes)}
    loose = {key: code for code, key in enumerate(to_categories(classes))} | {None: -1}
    codes = [
        -1 if key is None else exact.get(str(cell), loose.get(key, -2))
        for cell, key in zip(cells, to_categories(cells))
    ]
    return np.array(codes, dtype=np.int64)


def file_labels(table: Table, name: str) -> tuple[np.ndarray, list[str]]:
    """A file's label column, ready for `read_labels`, and notes on the spellings that it merged."""
    cells = table.column(name)
    if cells.ndim > 1:
        raise InputError(f"{table.source}: {name!r} holds vectors. The label must be one value per row.")
    gaps = blank(cells)
    if cells.dtype.kind in "biu" or infer_dtype(cells) == "boolean":
        return cells, []
    texts = [None if gap else str(cell) for cell, gap in zip(cells, gaps)]
    counts = Counter(text for text in texts if text is not None)
    notes: list[str] = []
    label: dict[Any, Any] = {text: whole_number(text.strip()) for text in counts}
    if None in label.values():
        label = _fractions(counts) or commonest_spellings(counts, notes)
    labels = cell_array(map(label.get, texts))
    return labels if gaps.any() or not len(labels) else typed_labels(labels), notes


def _fractions(counts: Counter[str]) -> dict[str, float]:
    if all(_DECIMAL.fullmatch(text.strip()) for text in counts):
        numbers = {text: float(text.replace(",", ".")) for text in counts}
        if any(np.isfinite(number) and number % 1 for number in numbers.values()):
            return numbers
    return {}


def commonest_spellings(counts: Counter[str], notes: list[str]) -> dict[str, str]:
    """Each text's commonest spelling, whatever its letter case and spacing. It adds a note for each that it merges."""
    spellings = defaultdict(list)
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        spellings[normalise_text(text)].append(text)
    for first, *others in spellings.values():
        if others:
            notes.append(f"Read the label {', '.join(map(repr, others))} as {first.strip()!r}.")
    return {text: group[0].strip() for group in spellings.values() for text in group}


def _cells(y: Any) -> np.ndarray:
    if y is None:
        raise InputError("The estimator requires y to be passed, but the target y is None.")
    if type(y).__module__.startswith("polars") and hasattr(y, "to_list"):
        y = y.to_list()  # integers with nulls would become floats in pandas
    y = as_pandas_or_numpy(y)
    if isinstance(y, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        y = y if isinstance(y.dtype, np.dtype) else y.astype(object)
    cells = np.array(y, dtype=object) if isinstance(y, list | tuple) else np.asarray(y)
    if cells.ndim == 2 and cells.shape[1] == 1:
        from sklearn.exceptions import DataConversionWarning

        message = "A column-vector y was passed when a 1d array was expected. Pass y.ravel() instead."
        warnings.warn(message, DataConversionWarning, stacklevel=4)
        return cells[:, 0]
    if cells.ndim != 1:
        raise InputError(f"y should be a 1d array with one value per row, got shape {cells.shape}.")
    return cells


def typed_labels(cells: np.ndarray) -> np.ndarray:
    """Labels, none of them blank, in the one dtype that they share."""
    if cells.dtype.kind in "biufU":
        return cells
    kind = infer_dtype(cells).replace("mixed-integer-float", "floating")
    if kind not in _DTYPES:
        examples = {type(cell).__name__: cell for cell in cells[::-1]}
        found = " and ".join(f"{name} ({cell!r:.30})" for name, cell in sorted(examples.items()))
        raise InputError(f"Unknown label type: {found}. Give all labels as strings, integers or booleans.")
    return cells.astype(_DTYPES[kind])
