"""Grids of cells as spreadsheets save them: delimited text and workbooks."""

import csv
import gzip
import io
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from fusewise import limits
from fusewise.errors import InputError
from fusewise.table.naming import names_ids, names_labels
from fusewise.table.spelling import read_number
from fusewise.table.table import Table, unique_names
from fusewise.table.values import decimal_mark

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
INDEX = "Unnamed: 0"  # a first column with no header, as pandas and R save their row names
_HEAD = 100  # rows that show where the header is
_TOTAL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)
_ENCODINGS = (
    "utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 cp1250 cp1251 cp1252 cp1253 cp1254 cp1255 cp1256 "
    "cp932 cp949 gb18030 big5"
)

Row = tuple[int, list[Any]]  # the line on which a row starts, and its cells


def read_sheet(path: Path, rows: int, header: bool | None = None, joined: bool = False) -> Iterator[Table]:
    """A sheet in parts of `rows` rows.

    `header=None` looks for one; without one the columns are named 1, 2, ... and the table is `headerless`.
    With `joined`, a first column of names is taken for ids, which need a header.
    """
    if path.suffix.lower() in WORKBOOKS:
        base, grid = Table({}, path.name, path.parent, place=f"{path.name} row"), _workbook_rows(path)
    else:
        separator, grid = _text_rows(path)
        base = Table({}, path.name, path.parent, place=f"{path.name} line", separator=separator)
    head = list(islice(grid, _HEAD))
    head = head[_header_position([cells for _, cells in head], path) :]
    first = head[0][1]
    if joined and header is None and _starts_with_an_id(first):
        raise InputError(f"{path.name} has names in its first column but no header. Add one: id,f1,f2,...")
    if _is_header(first) if header is None else header:
        names, head = _names(first, head[1:]), head[1:]
        body = _without_total(_data_rows(chain(head, grid), first, str(base.place)), str(base.place))
    else:
        names = {i: str(i + 1) for i in range(max(_extent(cells) for _, cells in head))}
        base, body = replace(base, headerless=True), (row for row in chain(head, grid) if row[1])
    base = replace(base, decimal=decimal_mark(cell for _, cells in head for cell in cells[:_HEAD]))
    while part := list(islice(body, rows)):
        yield _table(base, names, part)


def _filled(cells: list[Any]) -> list[int]:
    return [i for i, cell in enumerate(cells) if cell != "" and not str(cell).isspace()]


def _extent(cells: list[Any]) -> int:
    """The number of cells up to the last filled one."""
    return next((i for i in range(len(cells), 0, -1) if str(cells[i - 1]).strip()), 0)


def _header_position(head: list[list[Any]], path: Path) -> int:
    """The first row that is not a title, a comment or blank."""
    counts = Counter(len(cells) for cells in head if _extent(cells))
    if not counts:
        raise InputError(f"{path.name} is empty.")
    width = max(counts, key=lambda width: (counts[width] * width, width))
    fullest = max((_filled(cells) for cells in head if len(cells) == width), key=len)

    def is_title(cells: list[Any]) -> bool:
        filled = _filled(cells)
        if not filled or (str(cells[0]).startswith("#") and len(cells) != width):
            return True
        if _are_numbers([cells[i] for i in filled]) and len(cells) == width:
            return False  # a row of a headerless file, with gaps
        return 2 * len(filled) < len(fullest) or (len(filled) <= 2 and filled[-1] < fullest[-1])

    return next(position for position, cells in enumerate(head) if not is_title(cells))


def _are_numbers(cells: list[Any]) -> bool:
    gaps = ("", "na", "nan")
    return all(str(cell).strip().lower() in gaps or not np.isnan(read_number(cell)).all() for cell in cells)


def _is_header(cells: list[Any]) -> bool:
    """Whether a first row holds names. Those that pandas gives to an array's columns, 0, 1, ..., count."""
    filled = [str(cells[i]).strip() for i in _filled(cells)]
    counted = len(cells) > 1 and filled == [str(i) for i in range(len(cells) - (cells[0] == ""))]
    return counted or not _are_numbers(cells)


def _starts_with_an_id(cells: list[Any]) -> bool:
    """Whether a first row is a sample's name and its measurements, which would pass for a header."""
    name, *rest = map(str, cells)
    heading = _are_numbers([name]) or names_labels(name) or names_ids(name)
    return not heading and _are_numbers(rest) and any("." in cell for cell in rest)


def _names(header: list[Any], head: list[Row]) -> dict[int, str]:
    """The name at each position, but for margins that have neither a name nor cells."""
    used = set(_filled(header))
    if len(used) < len(header):
        used.update(i for _, cells in head for i in _filled(cells[: len(header)]))
    positions = sorted(used)
    names = (" ".join(str(header[i]).split()) or f"Unnamed: {i}" for i in positions)
    return dict(zip(positions, unique_names(names)))


def _data_rows(rows: Iterator[Row], header: list[Any], place: str) -> Iterator[Row]:
    """All but blank rows and repeated headers. In a file of one column, `""` is a missing value.

    A row of empty cells between others may have been meant as a row with nothing in it, so it is mentioned.
    """
    empty, between = list[int](), 0
    for line, cells in rows:
        if bool(cells) if len(header) == 1 else cells != header and _extent(cells) > 0:
            between = len(empty)
            yield line, cells
        elif len(cells) == len(header) and cells != header:
            empty.append(line)
    if between:
        warnings.warn(f"Passed over {between:,} empty row(s), the first at {place} {empty[0]}.", stacklevel=2)


def _without_total(rows: Iterator[Row], place: str) -> Iterator[Row]:
    """All rows but a last one of sums: numbers after a "Total" that no earlier row starts with."""
    held, before, seen = list(islice(rows, 1)), 0, False
    for row in rows:
        before, seen = before + 1, seen or bool(_TOTAL.fullmatch(str(held[0][1][0])))
        yield held.pop()
        held.append(row)
    for line, cells in held:
        word, *sums = [cells[i] for i in _filled(cells)] or [""]
        if seen or before < 2 or not (_TOTAL.fullmatch(str(word).strip()) and sums and _are_numbers(sums)):
            yield line, cells
        else:
            warnings.warn(f"Passed over the row of totals at {place} {line}.", stacklevel=2)


def _table(base: Table, names: dict[int, str], part: list[Row]) -> Table:
    width = max(names) + 1
    margins = [i for i in range(width) if i not in names]
    grid = np.empty((len(part), width), dtype=object)
    for row, (line, cells) in enumerate(part):
        if len(cells) < width or _extent(cells) > width:
            raise InputError(
                f"{base.place} {line} has {len(cells)} cells where the other rows have {width}. Give it "
                "one cell for each column, and put quotes around a cell that holds the separator."
            )
        if any(str(cells[i]).strip() for i in margins):
            raise InputError(f"{base.place} {line} has a cell in a column with no name. Name the column.")
        grid[row] = cells[:width]
    grid[grid == ""] = None
    columns = {name: grid[:, i] for i, name in names.items()}
    return replace(base, columns=columns, lines=np.array([line for line, _ in part]))


def open_text(path: Path) -> io.TextIOWrapper:
    """A text file, perhaps gzipped, decoded as its first block that is not plain ASCII shows."""
    import chardet

    file: Any = gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")  # noqa: SIM115
    blocks = iter(lambda: file.read(100_000) + file.readline(100_000), b"")
    telling = next((block for block in blocks if not block.isascii() or b"\0" in block), b"")
    encoding = chardet.detect(telling, include_encodings=_ENCODINGS.split())["encoding"]
    if encoding is None:
        file.close()
        raise InputError(f"{path.name} is not a text file. Check that its extension names its format.")
    file.seek(0)
    return io.TextIOWrapper(file, encoding, newline="")


def _separator(sample: str, path: Path) -> str:
    """The separator under which most rows are as wide as the header. A file of one column has commas."""

    def fitting_share(separator: str) -> float:
        grid = list(islice(csv.reader(io.StringIO(sample, newline=""), delimiter=separator), _HEAD))
        start = _header_position(grid, path)
        header, *body = (cells for cells in grid[start:] if _extent(cells))
        fitting = sum(_extent(cells) <= len(header) <= len(cells) for cells in body)
        # Rows above the header are titles only if nearly all below it fit.
        plausible = len(header) > 1 and (start == 0 or fitting > 0.9 * len(body))
        return (1 + fitting) / sum(map(any, grid)) if plausible else 0

    scores = {separator: fitting_share(separator) for separator in "\t;,|"}
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] else "\t" if ".tsv" in path.suffixes else ","


def _text_rows(path: Path) -> tuple[str, Iterator[Row]]:
    csv.field_size_limit(max(limits.MAX_CELL, csv.field_size_limit()))
    with open_text(path) as file:
        sample = file.read(100_000) + file.readline(1_000_000)
    declared = re.match(r'"?sep=(.)"?\W*?[\r\n]', sample, re.IGNORECASE)
    separator = declared[1] if declared else _separator(sample, path)
    # In a file typed as `a, "b, c"` the space belongs to the separator.
    spaced = f'{separator} "' in sample and sample.count(f"{separator} ") > 0.75 * sample.count(separator)

    def rows() -> Iterator[Row]:
        with open_text(path) as file:
            reader = csv.reader(file, delimiter=separator, skipinitialspace=spaced, strict=True)
            line = 1
            try:
                for cells in reader:
                    if not (declared and line == 1):
                        yield line, cells
                    line = reader.line_num + 1
            except csv.Error as error:
                raise InputError(
                    f"{path.name} line {line} has a broken quote or an endless cell ({error}). "
                    'Put quotes around the whole cell and double those inside it ("").'
                ) from None

    return separator, rows()


def _workbook_rows(path: Path) -> Iterator[Row]:
    """The rows of the first visible sheet with a table on it, passing over a cover sheet of notes."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    merges = path.suffix.lower() != ".ods"  # the library cannot tell which cells of an ODS file are merged
    with CalamineWorkbook.from_path(path) as book:
        sheets = [
            book.get_sheet_by_name(about.name, load_merged_cells=merges)
            for about in book.sheets_metadata
            if about.visible == SheetVisibleEnum.Visible and about.typ == SheetTypeEnum.WorkSheet
        ]
    sheet = max(sheets, key=lambda sheet: (sheet.height > 1, sheet.width > 1))
    grid = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in (merges and sheet.merged_cell_ranges) or ():
        for cells in grid[top + 1 : bottom + 1]:  # a cell merged down belongs to each row
            cells[left : left + 1] = grid[top][left : left + 1]
    for line, cells in enumerate(grid, 1):
        yield line, [int(c) if type(c) is float and c.is_integer() else c for c in cells]
