"""Finding the header among a sheet's first rows, below any titles, and naming the columns from it."""

import re
from collections import Counter
from typing import Any

import numpy as np

from fusewise.errors import InputError
from fusewise.table.naming import is_id_name, is_label_name
from fusewise.table.numbers import parse_number
from fusewise.table.table import unique_names

HEAD_ROWS = 100  # the first rows of a sheet, which show its layout
SAVED_INDEX = "Unnamed: 0"  # a first column with no header, as pandas and R save their row names

_YEAR = re.compile(r"(19|20)\d\d")
_GAP_WORDS = {"n/a", "null", "none", "missing", "unknown", "?", "-"}
_TITLE_CELLS = 2  # a title may be a key and its value, such as "Exported:", "today"


def filled_positions(cells: list[Any]) -> list[int]:
    """The positions of the cells that hold more than white space."""
    return [i for i, cell in enumerate(cells) if cell != "" and not str(cell).isspace()]


def filled_width(cells: list[Any]) -> int:
    """The number of cells up to the last filled one."""
    width = len(cells)
    while width and not str(cells[width - 1]).strip():
        width -= 1
    return width


def are_numbers(cells: list[Any]) -> bool:
    """Whether every cell is a number or a gap."""
    gaps = ("", "na", "nan")
    return all(str(cell).strip().lower() in gaps or not np.isnan(parse_number(cell)).all() for cell in cells)


def header_position(head: list[list[Any]], file_name: str) -> int:
    """The position of the first row that is not a title, a comment or blank."""
    rows_by_width = Counter(len(cells) for cells in head if filled_width(cells))
    if not rows_by_width:
        raise InputError(f"{file_name} is empty.")
    # The table's width is the one whose rows hold the most cells.
    table_width = max(rows_by_width, key=lambda width: (rows_by_width[width] * width, width))
    fullest = max((filled_positions(cells) for cells in head if len(cells) == table_width), key=len)

    def is_title(cells: list[Any]) -> bool:
        filled = filled_positions(cells)
        if not filled or (str(cells[0]).startswith("#") and len(cells) != table_width):
            return True
        if len(cells) == table_width and are_numbers([cells[i] for i in filled]):
            return False  # a row of a headerless file, with gaps
        mostly_empty = len(filled) < len(fullest) / 2
        stops_short = len(filled) <= _TITLE_CELLS and filled[-1] < fullest[-1]
        return mostly_empty or stops_short

    return next(position for position, cells in enumerate(head) if not is_title(cells))


def is_band(upper: list[Any], lower: list[Any], body: list[list[Any]], merged: bool) -> bool:
    """Whether a row holds the titles of groups of columns, above the row of their names.

    `merged` says that it has cells merged across columns. Otherwise the `body` must show that `lower` is no data.
    """
    titles, names = _texts(upper, len(lower)), _texts(lower, len(upper))
    named = filled_positions(lower)
    spans = [i for i in named if i > 0 and titles[i] in ("", titles[i - 1]) and any(titles[:i])]
    if not (spans and body) or any(not isinstance(lower[i], str) and not _is_year(lower[i]) for i in named):
        return False
    if any(are_numbers([names[i]]) and not (merged and _is_year(names[i])) for i in named):
        return False

    def heads_its_column(i: int) -> bool:
        below = [str(cells[i]).strip() for cells in body if i < len(cells) and str(cells[i]).strip()]
        numbers = sum(are_numbers([cell]) for cell in below)
        is_label = is_label_name(names[i]) and not is_label_name(titles[i])
        return names[i] not in below and (is_label or numbers > len(below) / 2)

    return merged or (any(map(heads_its_column, named)) and not any(names[i].lower() in _GAP_WORDS for i in named))


def under_band(upper: list[Any], lower: list[Any]) -> list[str]:
    """The names in `lower`. One that is repeated becomes `Group.name`, and a blank one takes its group's title."""
    titles, names = _texts(upper, len(lower)), _texts(lower, len(upper))
    counts, group, header = Counter(names), "", []
    for title, name in zip(titles, names):
        group = title or group
        is_repeated = name and group and counts[name] > 1
        header.append(f"{group}.{name}" if is_repeated else name or title)
    return header


def _texts(cells: list[Any], least_width: int) -> list[str]:
    return [str(cell).strip() for cell in cells] + [""] * (least_width - len(cells))


def _is_year(cell: Any) -> bool:
    return bool(_YEAR.fullmatch(str(cell)))


def is_header(cells: list[Any]) -> bool:
    """Whether a first row holds names. Those that pandas gives to an array's columns, 0, 1, ..., count."""
    names = [str(cells[i]).strip() for i in filled_positions(cells)]
    columns = len(cells) - 1 if cells[0] == "" else len(cells)  # without a saved index
    numbered = len(cells) > 1 and names == [str(i) for i in range(columns)]
    return numbered or not are_numbers(cells)


def starts_with_an_id(cells: list[Any]) -> bool:
    """Whether a first row is a sample's name and its measurements, which would pass for a header."""
    first, *rest = map(str, cells)
    if are_numbers([first]) or is_label_name(first) or is_id_name(first):
        return False
    return are_numbers(rest) and any("." in cell for cell in rest)


def column_names(header: list[Any], first_rows: list[list[Any]]) -> dict[int, str]:
    """Each column's name by its position. Margins, which have neither a name nor cells, are left out."""
    used = set(filled_positions(header))
    if len(used) < len(header):
        for cells in first_rows:
            used.update(filled_positions(cells[: len(header)]))
    positions = sorted(used)
    names = (" ".join(str(header[i]).split()) or f"Unnamed: {i}" for i in positions)
    return dict(zip(positions, unique_names(names)))
