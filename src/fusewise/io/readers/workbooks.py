"""Excel and OpenDocument workbooks."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fusewise.io.readers.sheets import read_sheet
from fusewise.table.table import Table


def read_workbook(path: Path, rows: int, header: bool | None, joined: bool) -> Iterator[Table]:
    """A workbook's table in parts of `rows` rows. `header` and `joined` are as for `read_sheet`."""
    cells, merged_lines = _first_table(path)
    grid = map(_with_integers, cells)
    origin = Table({}, path.name, path.parent, place=f"{path.name} row")
    return read_sheet(enumerate(grid, start=1), origin, rows, header, joined, merged_lines)


def _first_table(path: Path) -> tuple[list[list[Any]], set[int]]:
    """The rows of the first visible sheet with a table on it, and the numbers of those with cells merged across."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    knows_merges = path.suffix.lower() != ".ods"  # the library cannot tell which cells of an ODS file are merged
    with CalamineWorkbook.from_path(path) as book:
        sheets = [
            book.get_sheet_by_name(about.name, load_merged_cells=knows_merges)
            for about in book.sheets_metadata
            if about.visible == SheetVisibleEnum.Visible and about.typ == SheetTypeEnum.WorkSheet
        ]
    sheet = max(sheets, key=lambda sheet: (sheet.height > 1, sheet.width > 1))  # skips a cover sheet of notes
    grid = sheet.to_python(skip_empty_area=False)
    merged_ranges = sheet.merged_cell_ranges if knows_merges else None
    for (top, left), (bottom, _) in merged_ranges or ():
        for cells in grid[top + 1 : bottom + 1]:  # a cell merged down belongs to each row
            cells[left : left + 1] = grid[top][left : left + 1]  # slices, as a range may lie beyond the filled cells
    return grid, {top + 1 for (top, left), (_, right) in merged_ranges or () if right > left}


def _with_integers(cells: list[Any]) -> list[Any]:
    """A workbook stores 7 as 7.0."""
    return [int(cell) if type(cell) is float and cell.is_integer() else cell for cell in cells]
