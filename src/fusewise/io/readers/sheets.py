"""A sheet, which is the grid of cells in a text file or a workbook, to tables."""

import re
import warnings
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np

from fusewise.errors import InputError
from fusewise.io.readers import headers
from fusewise.io.readers.headers import filled_positions, filled_width
from fusewise.table.table import Table
from fusewise.table.values import decimal_mark

Row = tuple[int, list[Any]]  # the line on which a row starts, and its cells

_TOTAL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)
_FEWEST_SUMMED = 2  # rows above a row of totals
_HEAD_COLUMNS = 100  # the first columns, whose first rows show the file's decimal mark


def read_sheet(
    grid: Iterator[Row], origin: Table, rows: int, header: bool | None, joined: bool, merged_lines: Collection[int] = ()
) -> Iterator[Table]:
    """A grid in parts of `rows` rows. `origin` is a table with no columns that says where the grid came from.

    `header=None` looks for a header. Without one, the columns are named 1, 2, ... and the table is `headerless`.
    With `joined`, a first column of names is taken for ids, which need a header.
    `merged_lines` are the rows that have cells merged across columns.
    """
    head = list(islice(grid, headers.HEAD_ROWS))
    start = headers.header_position([cells for _, cells in head], origin.source)
    first_rows = [cells for _, cells in head[start:]]
    top_row = first_rows[0]
    if header is None:
        if joined and headers.starts_with_an_id(top_row):
            raise InputError(f"{origin.source} has names in its first column but no header. Add one: id,f1,f2,...")
        header = headers.is_header(top_row)

    if header:
        first_rows = first_rows[1:]
        while first_rows:
            line, upper = head[start]
            if not headers.is_band(upper, first_rows[0], first_rows[1:], merged=line in merged_lines):
                break
            top_row = headers.under_band(top_row, first_rows.pop(0))
            start += 1
        names = headers.column_names(top_row, first_rows)
        body = _data_rows(chain(head[start + 1 :], grid), top_row, str(origin.place))
        body = _without_total(body, str(origin.place))
    else:
        width = max(map(filled_width, first_rows))
        names = {i: str(i + 1) for i in range(width)}
        body = ((line, cells) for line, cells in chain(head[start:], grid) if cells)

    sample = chain.from_iterable(cells[:_HEAD_COLUMNS] for cells in first_rows)
    origin = replace(origin, headerless=not header, decimal=decimal_mark(sample))
    while part := list(islice(body, rows)):
        yield _to_table(origin, names, part)


def _data_rows(rows: Iterator[Row], header: list[Any], place: str) -> Iterator[Row]:
    """All but blank rows and repeated headers. In a file of one column, `""` is a missing value.

    A row of empty cells between others may have been meant as a row with nothing in it, so a warning names it.
    """
    empty_lines: list[int] = []
    empty_above_data = 0
    for line, cells in rows:
        is_data = bool(cells) if len(header) == 1 else cells != header and filled_width(cells) > 0
        if is_data:
            empty_above_data = len(empty_lines)
            yield line, cells
        elif len(cells) == len(header) and cells != header:
            empty_lines.append(line)
    if empty_above_data:
        message = f"Passed over {empty_above_data:,} empty row(s), the first at {place} {empty_lines[0]}."
        warnings.warn(message, stacklevel=2)


def _without_total(rows: Iterator[Row], place: str) -> Iterator[Row]:
    """All rows but a last row of totals. If an earlier row starts with "Total" too, that is a category."""
    last = next(rows, None)
    if last is None:
        return
    rows_above, total_is_category = 0, False
    for row in rows:
        _, cells = last
        total_is_category = total_is_category or bool(_TOTAL.fullmatch(str(cells[0])))
        rows_above += 1
        yield last
        last = row
    line, cells = last
    if not total_is_category and rows_above >= _FEWEST_SUMMED and _is_total(cells):
        warnings.warn(f"Passed over the row of totals at {place} {line}.", stacklevel=2)
    else:
        yield last


def _is_total(cells: list[Any]) -> bool:
    """Whether a row holds a word such as "Total", and then only numbers."""
    filled = [cells[i] for i in filled_positions(cells)]
    if len(filled) < 2:
        return False
    word, *sums = filled
    return bool(_TOTAL.fullmatch(str(word).strip())) and headers.are_numbers(sums)


def _to_table(origin: Table, names: dict[int, str], part: list[Row]) -> Table:
    width = max(names) + 1
    margins = [i for i in range(width) if i not in names]
    grid = np.empty((len(part), width), dtype=object)
    for row, (line, cells) in enumerate(part):
        if len(cells) < width or filled_width(cells) > width:
            raise InputError(
                f"{origin.place} {line} has {len(cells)} cells where the other rows have {width}. Give it "
                "one cell for each column, and put quotes around a cell that holds the separator."
            )
        if any(str(cells[i]).strip() for i in margins):
            raise InputError(f"{origin.place} {line} has a cell in a column with no name. Name the column.")
        grid[row] = cells[:width]
    grid[grid == ""] = None
    columns = {name: grid[:, i] for i, name in names.items()}
    return replace(origin, columns=columns, lines=np.array([line for line, _ in part]))
