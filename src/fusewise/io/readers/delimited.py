"""Delimited text, such as CSV."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from fusewise import limits
from fusewise.errors import InputError
from fusewise.io.output import without_guard
from fusewise.io.readers.headers import HEAD_ROWS, filled_width, header_position
from fusewise.io.readers.sheets import Row, read_sheet
from fusewise.io.readers.text import open_text
from fusewise.table.table import Table

_SEPARATORS = "\t;,|"  # the earlier wins a tie
_DECLARED_SEPARATOR = re.compile(r'"?sep=(?P<separator>.)"?\W*?[\r\n]', re.IGNORECASE)  # Excel's first line
_SAMPLE_CHARACTERS = 100_000  # that show the separator
_REST_OF_LINE = 1_000_000  # the most characters read to finish the sample's last line
_LEAST_SPACED = 0.75  # share of separators with a space after them, for that space to be part of the separator
_LEAST_FITTING = 0.9  # share of rows that fit a header, for the rows above it to count as titles


def read_delimited(path: Path, rows: int, header: bool | None, joined: bool) -> Iterator[Table]:
    """A text file in parts of `rows` rows. `header` and `joined` are as for `read_sheet`."""
    csv.field_size_limit(max(limits.MAX_CELL, csv.field_size_limit()))
    with open_text(path) as file:
        sample = file.read(_SAMPLE_CHARACTERS) + file.readline(_REST_OF_LINE)
    with open_text(path) as file:  # again, as a compressed stream cannot be rewound
        declared = _DECLARED_SEPARATOR.match(sample)
        separator = declared["separator"] if declared else _choose_separator(sample, path)
        reader = csv.reader(file, delimiter=separator, skipinitialspace=_is_spaced(sample, separator), strict=True)
        grid = _numbered_rows(reader, path)
        if declared:
            next(grid)
        origin = Table({}, path.name, path.parent, place=f"{path.name} line", separator=separator)
        yield from read_sheet(grid, origin, rows, header, joined)


def _choose_separator(sample: str, path: Path) -> str:
    """The separator under which most rows are as wide as the header. A file of one column has the usual one."""
    # No library: on 962 files this errs 3 times, csv.Sniffer 18, DuckDB 23, and CleverCSV 4 with a 0.1 s import.
    scores = {separator: _fitting_share(sample, separator, path) for separator in _SEPARATORS}
    best = max(_SEPARATORS, key=lambda separator: scores[separator])
    if scores[best] > 0:
        return best
    return "\t" if ".tsv" in path.suffixes else ","


def _fitting_share(sample: str, separator: str, path: Path) -> float:
    """The share of the first rows that a separator makes as wide as the header, or 0 if it gives no table."""
    reader = csv.reader(io.StringIO(sample, newline=""), delimiter=separator)
    head = list(islice(reader, HEAD_ROWS))
    start = header_position(head, path.name)
    header, *body = (cells for cells in head[start:] if filled_width(cells))
    fitting = sum(filled_width(cells) <= len(header) <= len(cells) for cells in body)
    if len(header) == 1 or (start > 0 and fitting <= _LEAST_FITTING * len(body)):
        return 0
    filled_rows = sum(any(cells) for cells in head)
    return (1 + fitting) / filled_rows


def _is_spaced(sample: str, separator: str) -> bool:
    """Whether a file is typed as `a, "b, c"`, where the space belongs to the separator."""
    spaced = separator + " "
    return spaced + '"' in sample and sample.count(spaced) > _LEAST_SPACED * sample.count(separator)


def _numbered_rows(reader: Any, path: Path) -> Iterator[Row]:
    """The rows of a `csv.reader`, each with the line on which it starts."""
    line = 1
    try:
        for cells in reader:
            has_apostrophe = "'" in "".join(cells)
            yield line, list(map(without_guard, cells)) if has_apostrophe else cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path.name} line {line} has a broken quote or an endless cell ({error}). "
            'Put quotes around the whole cell and double those inside it ("").'
        ) from None
