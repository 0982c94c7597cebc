"""Values for each row, such as `y` and `groups`: their order, and the columns that they were taken from."""

from collections.abc import Mapping
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from fusewise.table.arrow import as_series
from fusewise.table.naming import is_label_name
from fusewise.table.objects import as_floats, in_order_of
from fusewise.table.table import Table, cell_array
from fusewise.table.tags import holds_tags
from fusewise.table.values import blank, to_categories

_FIRST_ROWS = 32  # labelled rows, on which nearly every column is quickly seen to differ from y


def aligned(X: Any, values: Any, name: str) -> Any:
    """`values`, which a message calls `name`, in the order of X's rows. An Arrow column becomes a named Series."""
    columns = X.values() if isinstance(X, Mapping) else [X]
    index = next((column.index for column in columns if isinstance(column, pd.Series | pd.DataFrame)), None)
    if index is None:
        return as_series(values)
    if isinstance(values, pd.Series | pd.DataFrame):
        return in_order_of(index, values, name)
    series = as_series(values)
    return series.set_axis(index) if isinstance(series, pd.Series) and len(series) == len(index) else series


def label_columns(y: Any, table: Table) -> list[str]:
    """The columns that would give `y` away: its copies, and a column that it is computed from."""
    if isinstance(y, pd.DataFrame) and y.shape[1] > 1:
        return [name for _, target in y.items() for name in label_columns(target, table)]
    own = table.find(str(getattr(y, "name", None)))
    if holds_tags(y) and own:  # the column may hold them as lists, or still joined
        return [own]
    targets = cell_array(y) if isinstance(y, list | tuple) else np.asarray(y, dtype=object)
    if targets.ndim > 1:
        return [name for target in targets.T for name in label_columns(target, table)]
    if targets.shape != (len(table),) or blank(targets).all():
        return []
    if len(table.columns) == 1 and not own:  # there is nothing else to learn from
        return []

    labelled = np.flatnonzero(~blank(targets))
    targets = targets[labelled]
    keys = to_categories(targets)
    has_classes = len(set(keys)) <= len(keys) / 2  # any two columns of measurements would pair off
    found = []
    for name, column in table.columns.items():
        if column.ndim != 1 or not _may_be_label(column[labelled[0]]):
            continue
        cells = column[labelled]
        may_be_recoded = has_classes and (name == own or name in table.class_labels or _names_labels(name))
        matches = _same_classes if may_be_recoded else np.array_equal
        stages = slice(_FIRST_ROWS), slice(None)
        is_copy = all(matches(to_categories(cells[rows]), keys[rows]) for rows in stages)
        if is_copy or (name == own and _rises_with(cells, targets)):
            found.append(name)
    return found


def _rises_with(cells: np.ndarray, targets: np.ndarray) -> bool:
    """Whether the targets are numbers that rise just where the cells do, as a logarithm of them does."""
    numbers = as_floats(np.column_stack([cells.astype(object), targets]))
    if numbers is None:
        return False
    order = np.argsort(numbers[:, 0], kind="stable")
    steps = np.sign(np.diff(numbers[order], axis=0))
    return np.array_equal(steps[:, 0], steps[:, 1])


def _may_be_label(cell: Any) -> bool:
    """False for media and vectors, which are slow to compare."""
    is_tags = isinstance(cell, list | tuple | set) and all(isinstance(tag, str) for tag in cell)
    return is_tags or isinstance(cell, str | Number | np.bool_)


def _names_labels(name: str) -> bool:
    """True for names such as "target" and "label_text"."""
    return is_label_name(name) or is_label_name(name.rpartition("_")[0])


def _same_classes(cells: np.ndarray, keys: np.ndarray) -> bool:
    """Whether two columns part the rows alike."""
    return np.array_equal(pd.factorize(cells)[0], pd.factorize(keys)[0])
