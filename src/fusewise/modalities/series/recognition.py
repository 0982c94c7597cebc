"""Tells a column of series from one of vectors, of grey pictures or of other files."""

import re
from collections import Counter
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from fusewise.io.readers.text import holds_numbers
from fusewise.modalities.media import sources
from fusewise.modalities.media.sources import Unreadable
from fusewise.modalities.series import recordings
from fusewise.modalities.series.layout import USUAL_SHARE, are_smooth_both_ways, have_channels_on_short_side
from fusewise.table.table import Table

_CELLS_OPENED = 32
_PLAIN_SUFFIX = re.compile(r"(\.(txt|text|dat|data|log|asc|out|\d+))?", re.IGNORECASE)  # a mesh is mostly numbers too
_THINNEST_PICTURE = 8  # pixels
_LONGEST_PICTURE = 8  # times its shorter side
_LONGEST_SIGNED_PICTURE = 2  # the same, for one with negative values
_LONGEST_SMOOTH_SIGNED_PICTURE = 16  # the same, if its neighbouring values are alike
_SHORTEST_LIST = 8  # numbers, in the median; shorter lists of unequal length are more often sets of codes


def holds_series(table: Table, column: str) -> bool:
    """Whether a sample of filled cells is a file for each row, frames, grids unlike pictures, or uneven lists."""
    cells = table.column(column)
    if sources.mostly(table, column, lambda cell: _is_series_file(cell, table)):
        return len(set(map(str, cells))) > len(cells) / 2  # a name that many rows share only says where they came from
    if sources.mostly(table, column, lambda cell: isinstance(cell, pd.DataFrame)):
        return True
    if not sources.mostly(table, column, _may_be_series):
        return False
    grids = []
    for cell in filter(_may_be_series, cells[:_CELLS_OPENED]):
        with suppress(Unreadable):
            grids.append(recordings.load(cell, table).values)
    if len(grids) < len(cells[:_CELLS_OPENED]) / 2:
        return sources.mostly(table, column, _is_thin_array)  # the fit will say what is wrong with them

    shapes = [grid.shape for grid in grids]
    uneven = max(Counter(shapes).values()) < USUAL_SHARE * len(shapes)
    short, long = np.median(np.sort(shapes), axis=0)
    if sources.mostly(table, column, _is_flat):
        return bool(uneven and long >= _SHORTEST_LIST)
    if short < _THINNEST_PICTURE or not sources.mostly(table, column, _is_numeric_array):  # no picture comes as lists
        return True
    signed = any((grid < 0).any() for grid in grids)
    if have_channels_on_short_side(grids):
        return True
    # A picture is signed only once it is standardised, and a very long signed grid is more often an array of sensors.
    if are_smooth_both_ways(grids) and not (signed and long >= short * _LONGEST_SMOOTH_SIGNED_PICTURE):
        return False
    one_side_fixed = any(len(set(sides)) == 1 for sides in np.transpose(shapes))
    elongated = long >= short * (_LONGEST_SIGNED_PICTURE if signed else _LONGEST_PICTURE)
    return bool(elongated or (signed and uneven and one_side_fixed))


def _is_series_file(cell: Any, table: Table) -> bool:
    """By its suffix, or by its content where the suffix could mean anything."""
    if sources.has_suffix(cell, recordings.SUFFIXES):
        return True
    path = sources.file_named(cell, table)
    return path is not None and bool(_PLAIN_SUFFIX.fullmatch(path.suffix)) and holds_numbers(path)


def _may_be_series(cell: Any) -> bool:
    if isinstance(cell, np.ndarray):
        has_pixels = cell.ndim == 2 and cell.dtype in (np.uint8, bool)
        return min(cell.shape) < _THINNEST_PICTURE < max(cell.shape) if has_pixels else cell.ndim in (1, 2)
    return isinstance(cell, list | tuple | pd.Series) or recordings.is_written_list(cell)


def _is_numeric_array(cell: Any) -> bool:
    return isinstance(cell, np.ndarray) and cell.dtype.kind in "biuf"


def _is_thin_array(cell: Any) -> bool:
    return isinstance(cell, np.ndarray) and cell.ndim == 2 and min(cell.shape) < _THINNEST_PICTURE


def _is_flat(cell: Any) -> bool:
    """Whether a cell is one list of numbers, and not a list of lists."""
    if isinstance(cell, str):
        return cell.count("[") <= 1
    return _may_be_series(cell) and not hasattr(next(iter(cell), None), "__len__")
