"""Values for each row, such as `y` and `groups`: their order, and the columns that they were taken from."""

from collections.abc import Mapping
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from fusewise.table.arrow import as_series
from fusewise.table.naming import is_label_name
from fusewise.table.objects import as_floats, as_pandas_or_numpy, in_order_of
from fusewise.table.quantities import rough_numbers
from fusewise.table.table import Table, cell_array
from fusewise.table.tags import holds_tags
from fusewise.table.values import blank, blank_or_null, to_categories

_FIRST_ROWS = 32  # labelled rows, on which nearly every column is quickly seen to differ from y
_MOST_RULE_CLASSES = 10  # so few may come from thresholds on a column, which is then the feature to learn them from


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
    y = as_pandas_or_numpy(y)
    if isinstance(y, pd.DataFrame):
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
        if column.ndim != 1:
            continue
        if name == own and _is_cleaned_into(column[labelled], targets, has_classes):
            found.append(name)
            continue
        if not _may_be_label(column[labelled[0]]):
            continue
        cells = column[labelled]
        may_be_recoded = has_classes and (name in table.class_labels or _names_labels(name))
        matches = _same_classes if may_be_recoded else np.array_equal
        stages = slice(_FIRST_ROWS), slice(None)
        if all(matches(to_categories(cells[rows]), keys[rows]) for rows in stages):
            found.append(name)
    return found


def _is_cleaned_into(cells: np.ndarray, targets: np.ndarray, has_classes: bool) -> bool:
    """Whether the targets are the cells recoded, rescaled, rounded or clipped, perhaps with their gaps filled."""
    filled = ~blank_or_null(cells)
    if not filled.any() or not _may_be_label(cells[filled][0]):
        return False
    cells, targets = cells[filled], targets[filled]
    values, keys = to_categories(cells), to_categories(targets)
    if np.array_equal(values, keys) or (has_classes and _same_classes(values, keys)):
        return True
    numbers = as_floats(targets)
    if numbers is None or len(set(keys)) <= _MOST_RULE_CLASSES:
        return False
    return _follows_order(rough_numbers(cells), numbers)


def _follows_order(values: np.ndarray, targets: np.ndarray) -> bool:
    """Whether the targets only rise, or only fall, with those values that are numbers, which most must be."""
    known = ~np.isnan(values)
    order = np.argsort(values[known], kind="stable")
    value_steps, steps = np.diff(values[known][order]), np.diff(targets[known][order])
    is_function = not steps[value_steps == 0].any()
    return bool(known.mean() > 0.5 and is_function and ((steps >= 0).all() or (steps <= 0).all()))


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
