"""One cell as a grid of numbers: from an array, nested lists, a frame, their text, or a file."""

import io
import re
import warnings
from collections.abc import Iterator
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fusewise import limits
from fusewise.errors import InputError
from fusewise.io.readers import read_file
from fusewise.modalities.media import sources
from fusewise.modalities.media.sources import Unreadable
from fusewise.table import lists
from fusewise.table.objects import as_pandas_or_numpy, as_table
from fusewise.table.table import Table
from fusewise.table.values import number_format, to_numbers

SUFFIXES = {"csv", "tsv", "npy", "parquet", "feather"}
_LINES_AT_ONCE = 100_000  # of a file, so that one past the limit is not read to its end
_FEW_CHANNELS, _MANY_TIMES = 16, 2  # see `is_few_beside`
_WRITTEN_LIST = re.compile(r"\s*\[[\s\[]*([-+.\d\]]|nan|NaN|None|null)")  # as pandas, NumPy or JSON writes one
_READING = re.compile(r"[-+]?[.,]?\d[-+\d.,eE]*|nan|NaN|NA")
_INNER_LIST = re.compile(r"\[([^\[\]]*)\]")
_SPACED_NUMBERS = re.compile(rb"[-+.:\w]+(?: +[-+.:\w]+)+")
_SPACED_DECIMAL_COMMAS = re.compile(rb"[-+]?\d+(?:,\d+)?(?: +[-+]?\d+(?:,\d+)?)+")
# Of lines. NumPy puts a # before each line of a header, and only the last of them can name the columns.
_MARGINS = re.compile(rb"^#.*\n(?=#)|^[# ]+|(?<! ) +(?=\r?$)", re.MULTILINE)
_SPACES = re.compile(rb" +")
_NULL = re.compile("None|null")
_TOO_MANY = f"is over the limit of {limits.MAX_SERIES_VALUES:,} values"
_filters_lock = Lock()  # threads share the filters of warnings, so one could restore what another had set for a while


class TooManyValues(Unreadable):
    """A series was read as far as the limit on its values."""


class Recording(NamedTuple):
    """A cell's numbers, before it is known which of them are channels."""

    values: np.ndarray  # 2-D float64, with NaN for a gap
    is_table: bool = False  # it came from a file or a frame with a line for each step, and is now (columns, steps)
    names: list[str] | None = None  # of a table's columns, if it has a header


def is_written_list(cell: Any) -> bool:
    """Whether a cell is the text of a list of numbers, or of such lists."""
    return isinstance(cell, str) and bool(_WRITTEN_LIST.match(cell) or lists.is_vector(cell))


def load(cell: Any, table: Table) -> Recording:
    """The numbers of a filled cell. Raises `Unreadable`."""
    if is_written_list(cell):
        return _from_array(_parse_lists(cell), "the cell")
    source = sources.locate(cell, table) if isinstance(cell, str | PurePath | bytearray | memoryview) else cell
    if isinstance(source, Path | bytes):
        return _from_file(source)
    source = as_pandas_or_numpy(source)
    if isinstance(source, pd.DataFrame) and source.size:
        return _from_table(as_table(source), "the cell", named=not isinstance(source.columns, pd.RangeIndex))
    return _from_array(source, "the cell")


def _parse_lists(text: str) -> list[list[str]] | np.ndarray:
    if len(text) > limits.MAX_SERIES_BYTES:
        raise Unreadable(f"the cell is over the limit of {limits.MAX_SERIES_BYTES:,} characters")
    if "..." in text or text.count("[") != text.count("]"):
        raise Unreadable("the cell's list was cut short when it was written: save it with .tolist()")
    if not _WRITTEN_LIST.match(text):  # one channel, as a vector may be written
        return lists.to_vector(text)
    return [inner.replace(",", " ").split() for inner in _INNER_LIST.findall(_NULL.sub("nan", text))]


def _from_array(array: Any, name: str) -> Recording:
    if getattr(array, "size", 0) > limits.MAX_SERIES_VALUES:
        raise TooManyValues(f"{name} {_TOO_MANY}")
    kind = getattr(getattr(array, "dtype", None), "kind", "O")
    if kind in "cMmV":
        raise Unreadable(f"{name} holds {array.dtype}, not real numbers")
    if isinstance(array, np.ma.MaskedArray):
        array = np.where(np.ma.getmaskarray(array), np.nan, array.data)
    try:
        # Arrow gives nested lists as an array of arrays, which NumPy stacks only from a list.
        values = np.array(array.tolist() if kind == "O" and isinstance(array, np.ndarray) else array, np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise Unreadable(f"{name} must hold numbers, equally many for each channel ({error!s:.80})") from None
    if values.ndim not in (1, 2):
        raise Unreadable(f"{name} has the shape {values.shape}, where a series has (channels, time)")
    if values.size > limits.MAX_SERIES_VALUES:
        raise TooManyValues(f"{name} {_TOO_MANY}")
    return Recording(np.atleast_2d(values))


def _from_file(source: Path | bytes) -> Recording:
    name = sources.named(source)
    try:
        size = len(source) if isinstance(source, bytes) else source.stat().st_size
        if size > limits.MAX_SERIES_BYTES:
            raise Unreadable(f"{name} is over the limit of {limits.MAX_SERIES_BYTES:,} bytes")
        content = source if isinstance(source, bytes) else source.read_bytes()
        if content.startswith(np.lib.format.MAGIC_PREFIX):
            return _from_array(np.load(io.BytesIO(content), allow_pickle=False), name)
        if separator := _separator_for_spaces(content):
            content = _SPACES.sub(separator, _MARGINS.sub(b"", content))
        elif isinstance(source, Path):
            return _from_table_file(source, name)
        with TemporaryDirectory() as folder:
            path = Path(folder, "series.csv")
            path.write_bytes(content)
            return _from_table_file(path, name)
    except (OSError, ValueError, EOFError, MemoryError) as error:  # a damaged header can declare any size
        raise Unreadable(f"{name} cannot be read as a series: {error}") from None


def _separator_for_spaces(content: bytes) -> bytes | None:
    """What to put between a text's columns if spaces set them apart, as `numpy.savetxt` writes them."""
    last_line = content.rstrip().rpartition(b"\n")[2].strip()
    if _SPACED_NUMBERS.fullmatch(last_line):
        return b","
    return b";" if _SPACED_DECIMAL_COMMAS.fullmatch(last_line) else None


def _from_table_file(path: Path, name: str, header: bool | None = None) -> Recording:
    parts, values = [], 0
    reader = read_file(path, _LINES_AT_ONCE, header=header)
    while (part := _next_quietly(reader)) is not None:
        parts.append(part)
        values += len(part) * len(part.columns)
        if values > limits.MAX_SERIES_VALUES:
            raise TooManyValues(f"{name} {_TOO_MANY}")
    table = Table.concat(parts)
    recording = _from_table(table, name, named=not table.headerless)
    if recording.names and _are_readings(recording.names):  # a date or a word made the first line look like a header
        return _from_table_file(path, name, header=False)
    if table.headerless and is_few_beside(len(table), len(recording.values)):  # a line for each channel
        return Recording(recording.values.T)
    return recording if table.lines is None else _with_empty_lines(recording, table.lines, name)


def _next_quietly(reader: Iterator[Table]) -> Table | None:
    """A file's next part, without the warning of empty lines, which here are gaps."""
    with _filters_lock, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Passed over")
        return next(reader, None)


def is_few_beside(size: int, other: int) -> bool:
    """Whether one axis of a grid is so short, and the other so much longer, that the first must be the channels."""
    return size <= _FEW_CHANNELS and other >= _MANY_TIMES * size


def _are_readings(names: list[str]) -> bool:
    """Whether a header is a line of values and gaps. Numbers that name columns count up, as 1, 2, 3 do."""
    filled = [name for name in names if not name.startswith("Unnamed: ")]
    counts_up = filled in ([str(first + i) for i in range(len(filled))] for first in (0, 1))
    return not counts_up and all(_READING.fullmatch(name) for name in filled)


def _with_empty_lines(recording: Recording, lines: np.ndarray, name: str) -> Recording:
    """A file's recording with a gap for each empty line, which the reader passed over."""
    if len(lines) < 2:
        return recording
    steps = (lines - lines[0]) // np.diff(lines).min()  # some files have an empty line after every line
    shape = len(recording.values), steps[-1] + 1
    if shape[0] * shape[1] > limits.MAX_SERIES_VALUES:
        raise TooManyValues(f"{name} {_TOO_MANY}")
    values = np.full(shape, np.nan)
    values[:, steps] = recording.values
    return recording._replace(values=values)


def _from_table(table: Table, name: str, named: bool) -> Recording:
    """The columns that hold numbers or nothing. Those of dates or text are passed over."""
    if len(table) * len(table.columns) > limits.MAX_SERIES_VALUES:
        raise TooManyValues(f"{name} {_TOO_MANY}")
    channels = {}
    for column, cells in table.columns.items():
        if cells.ndim == 1 and (written := "." if cells.dtype == bool else number_format(table, column)):
            try:
                channels[column] = to_numbers(table, column, written).values
            except InputError as error:
                raise Unreadable(str(error)) from None
        elif cells.ndim == 1 and pd.isna(cells).all():
            channels[column] = np.full(len(table), np.nan)
    if not channels:
        raise Unreadable(f"{name} has no column of numbers")
    return Recording(np.stack(list(channels.values())), True, list(channels) if named else None)
