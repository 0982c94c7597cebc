"""The columns of a table that `y` was taken or computed from. A model must not learn from them."""

import re
import warnings
from collections.abc import Callable, Iterable
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from fusewise.sampling import sample_rows
from fusewise.table import lists
from fusewise.table.naming import is_label_name
from fusewise.table.objects import as_floats, as_pandas_or_numpy
from fusewise.table.quantities import FEW_VALUES, rough_numbers
from fusewise.table.table import Table, cell_array
from fusewise.table.tags import holds_tags
from fusewise.table.values import blank, blank_or_null, to_categories

_SAMPLE_ROWS = 32  # on which nearly every column is quickly seen to be unrelated to y
_MOST_RULE_CLASSES = 10  # so few may come from thresholds on a column, which is then the feature to learn them from
_FEWEST_ROWS, _FEWEST_IN_CLASS = 20, 3  # with fewer, some column may match y by chance
_WORD = re.compile(r"[^\W_]+")
_MOST_CLASS_WORDS = 3  # in the name of a class; a longer cell is a text


def label_columns(y: Any, table: Table, declared: Iterable[str] = ()) -> list[str]:
    """The columns that would give `y` away: its copies, and those that it is computed from.

    Where only the values show it and no name does, the column may as well be a perfect feature. It stays, with a
    warning, unless it is among the `declared` names.
    """
    y = as_pandas_or_numpy(y)
    if not isinstance(y, pd.Series | pd.DataFrame):
        y = cell_array(y) if isinstance(y, list | tuple) and holds_tags(y) else np.asarray(y, dtype=object)
    if y.ndim not in (1, 2) or len(y) != len(table):
        return []
    frame = y.to_frame() if isinstance(y, pd.Series) else pd.DataFrame(y)
    is_unnamed = isinstance(y, np.ndarray) or (isinstance(y, pd.Series) and y.name is None)
    has_others = len(table.columns) > 1  # or else there is nothing else to learn from
    certain: set[str] = set()
    possible: set[str] = set()
    for name, target in frame.items():
        own = None if is_unnamed else table.find(str(name))
        labelled = np.flatnonzero(~blank(target.to_numpy(object)))
        rows, targets = table.take(labelled), target.to_numpy(object)[labelled]
        if own and holds_tags(target):  # the column may hold them as lists, or still joined
            certain.add(own)
        elif (own or has_others) and len(rows):
            certain.update(_copies(rows, targets, own))
        if has_others and len(rows) >= _FEWEST_ROWS and frame.shape[1] == 1:
            suspects, found = (_namesakes(rows, name), certain) if isinstance(name, str) else (rows, possible)
            found.update(_recodings(suspects, targets), _dummies(suspects, targets))
    if has_others and len(table) >= _FEWEST_ROWS and frame.shape[1] > 1:
        (possible if is_unnamed else certain).update(_behind_flags(table, frame))

    known = certain | {table.find(str(name)) for name in declared}
    if doubtful := [name for name in table.columns if name in possible - known]:
        warnings.warn(
            f"In every row, y is {', '.join(map(repr, doubtful))} in another form. If y was computed from it, the "
            f"model learns from its own label: pass modalities={dict.fromkeys(doubtful, 'ignore')}. "
            "If it is known before y is, declare it 'tabular' instead.",
            stacklevel=4,
        )
    return [name for name in table.columns if name in certain]


def _copies(table: Table, targets: np.ndarray, own: str | None) -> Iterable[str]:
    """The columns that equal the targets, or that lead to them and are named as they are or as labels are."""
    keys = to_categories(targets)
    for name, cells in _comparable(table):
        is_label = name in table.class_labels or is_label_name(name) or is_label_name(name.rpartition("_")[0])
        if _holds(lambda some, wanted: np.array_equal(to_categories(some), wanted), cells, keys):
            yield name
        elif name == own or is_label:
            filled = ~blank_or_null(cells)  # the targets may have these gaps filled
            is_mostly_filled = name == own or filled.mean() > 0.5
            if is_mostly_filled and _is_cleaned_into(cells[filled], targets[filled], is_label):
                yield name


def _is_cleaned_into(cells: np.ndarray, targets: np.ndarray, is_label: bool) -> bool:
    """Whether the targets are the cells recoded, merged into fewer classes, rescaled, rounded or clipped."""
    values, classes = _codes(cells), _codes(targets)
    if len(cells) == 0 or not _decides(values, classes):
        return False
    if np.array_equal(to_categories(cells), to_categories(targets)):
        return True
    if _count(classes) > _MOST_RULE_CLASSES and _follows_order(cells, targets):
        return True
    if _count(values) > len(values) / 2:  # values that seldom repeat decide anything
        return False
    if np.array_equal(values, classes):
        return True
    if _are_numbers(cells):
        return is_label and _count(values) <= FEW_VALUES
    return all(len(str(cell).split()) <= _MOST_CLASS_WORDS for cell in cells)


def _namesakes(table: Table, name: str) -> Table:
    """The columns that share a word with the name of y, as price does with log_price."""
    words = set(_WORD.findall(name.casefold()))
    return table.drop(column for column in table.columns if words.isdisjoint(_WORD.findall(column.casefold())))


def _recodings(table: Table, targets: np.ndarray) -> Iterable[str]:
    """The columns that the targets are the codes of, or a flag for one value of, or a rising or falling formula of."""
    classes = _codes(targets)
    repeat, count = _repeat(classes), _count(classes)
    for name, cells in _comparable(table):
        if repeat and _holds(_pair_off, cells, classes):
            yield name
        elif repeat and count == 2 and _holds(_flags_one_value, cells, classes):
            # A flag for the lowest or the highest number is a threshold, and one for a gap may be real evidence.
            flags_gaps = _pair_off(blank_or_null(cells), classes)
            if not _follows_order(cells, targets) and not flags_gaps:
                yield name
        elif count > _MOST_RULE_CLASSES and _holds(_follows_order, cells, targets):
            is_banded = count <= _count(_codes(cells)) / 2
            if not is_banded and not _counts_steps(cells):
                yield name


def _dummies(table: Table, targets: np.ndarray) -> list[str]:
    """The columns that each flag one class, if together they tell all the classes apart."""
    classes = _codes(targets)
    if not _repeat(classes):
        return []
    flagged = {}
    for name, cells in _comparable(table):
        if _holds(lambda some, own: _flags_one_value(own, _codes(some)), cells, classes):
            flagged[name] = _flagged_value(classes, _codes(cells))
    flagged = {name: value for name, value in flagged.items() if value is not None}
    return list(flagged) if len(set(flagged.values())) >= _count(classes) - 1 else []


def _behind_flags(table: Table, flags: pd.DataFrame) -> list[str]:
    """The columns of classes or tags that a matrix of flags is the dummies of."""
    combinations = _codes(cell_array(map(tuple, flags.to_numpy())))
    if not _repeat(combinations):
        return []
    return [name for name, cells in _comparable(table) if _holds(_tags_pair_off, cells, combinations)]


def _tags_pair_off(cells: np.ndarray, classes: np.ndarray) -> bool:
    """As `_pair_off`, whatever the order of the tags in a cell."""
    filled = ~blank_or_null(cells)
    separator = lists.find_separator(cells[filled])
    tags = [lists.cell_tags(cell, separator) if is_filled else [] for cell, is_filled in zip(cells, filled)]
    return _pair_off(cell_array(sorted(map(str, own)) for own in tags), classes)


def _comparable(table: Table) -> Iterable[tuple[str, np.ndarray]]:
    """The columns of numbers, strings or tags. Media and vectors are slow to compare."""
    for name, cells in table.columns.items():
        if cells.ndim == 1 and cells.dtype.kind in "biufO":
            first = next((cell for cell in cells if cell is not None), None)
            if isinstance(first, str | Number | np.bool_) or lists.is_word_list(first) or lists.is_empty_list(first):
                yield name, cells


def _holds(relation: Callable[[np.ndarray, np.ndarray], bool], cells: np.ndarray, targets: np.ndarray) -> bool:
    """Whether a relation holds for all rows. A sample is tried first."""
    sample = sample_rows(len(cells), _SAMPLE_ROWS)
    return relation(cells[sample], targets[sample]) and relation(cells, targets)


def _codes(cells: np.ndarray) -> np.ndarray:
    """A number for each distinct value, gaps included, in the order in which they first appear."""
    return pd.factorize(to_categories(cells) if cells.dtype == object else cells, use_na_sentinel=False)[0]


def _count(codes: np.ndarray) -> int:
    return int(codes.max(initial=-1)) + 1


def _repeat(classes: np.ndarray) -> bool:
    """Whether at least two classes have several rows."""
    return bool(np.count_nonzero(np.bincount(classes) >= _FEWEST_IN_CLASS) >= 2)


def _decides(values: np.ndarray, classes: np.ndarray) -> bool:
    """Whether rows with the same value always have the same class."""
    _, first_rows = np.unique(values, return_index=True)
    return np.array_equal(classes[first_rows][values], classes)


def _pair_off(cells: np.ndarray, classes: np.ndarray) -> bool:
    """Whether two columns part the rows alike."""
    return np.array_equal(_codes(cells), _codes(classes))


def _flagged_value(values: np.ndarray, flags: np.ndarray) -> int | None:
    """The value whose rows, and no others, have one of the flags 0 and 1."""
    for flagged in (flags == 1, flags == 0) if flags.max() == 1 else ():
        value = values[flagged.argmax()]
        if np.array_equal(values == value, flagged):
            return int(value)
    return None


def _flags_one_value(cells: np.ndarray, flags: np.ndarray) -> bool:
    """Whether the flags may be `cells == value`. In a sample they may all be alike."""
    return np.ptp(flags) == 0 or _flagged_value(_codes(cells), flags) is not None


def _numbers(cells: np.ndarray) -> np.ndarray:
    return rough_numbers(cells) if cells.dtype == object else cells.astype(float)


def _are_numbers(cells: np.ndarray) -> bool:
    return bool(np.isnan(_numbers(cells)).mean() < 0.5)


def _follows_order(cells: np.ndarray, targets: np.ndarray) -> bool:
    """Whether the targets only rise, or only fall, with those cells that are numbers, which most must be."""
    values, numbers = _numbers(cells), as_floats(targets)
    known = ~np.isnan(values)
    if numbers is None or known.mean() <= 0.5:
        return False
    values, numbers = values[known], numbers[known]
    ordered = numbers[np.argsort(values)]
    is_monotonic = (ordered[1:] >= ordered[:-1]).all() or (ordered[1:] <= ordered[:-1]).all()
    return bool(is_monotonic and _decides(_codes(values), _codes(numbers)))


def _counts_steps(cells: np.ndarray) -> bool:
    """Whether distinct numbers mostly lie a step apart, as years do. Whatever only grows with time rises with them."""
    values = _numbers(cells)
    steps = np.diff(np.sort(values[np.isfinite(values)]))
    return bool(len(steps) and steps.min() > 0 and np.isclose(np.median(steps), steps.min()))
