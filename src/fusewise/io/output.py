"""CSV output that a spreadsheet opens without running any of it."""

import io
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from fusewise.io.atomic import replacing

_FORMULA = re.compile(r"[\t\r]|\s*[-=+@＝＋－＠]")
_NUMBER = re.compile(r"[-+](\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?%?")


def write_csv(frames: Iterable[pd.DataFrame], path: Path | None) -> None:
    """Write frames with the same columns as one UTF-8 file, or to standard output if `path` is None."""
    with _opened(path) as file:
        for index, frame in enumerate(frames):
            header = [_as_text(name) for name in frame.columns] if index == 0 else False
            _without_formulas(frame).to_csv(file, header=header, index=False, lineterminator="\n")


def without_guard(cell: str) -> str:
    """A cell as it was before `write_csv` kept a spreadsheet from running it. A quotation keeps its apostrophes."""
    text = cell.strip()
    is_guarded = text.startswith("'") and not text.endswith("'") and _is_formula(cell.lstrip()[1:])
    return cell.replace("'", "", 1) if is_guarded else cell


def _is_formula(cell: str) -> bool:
    return bool(_FORMULA.match(cell)) and not _NUMBER.fullmatch(cell)


def _without_formulas(frame: pd.DataFrame) -> pd.DataFrame:
    safe = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind == "O":
            cells = [_as_text(cell) for cell in frame.iloc[:, position].tolist()]
            safe.isetitem(position, pd.Series(cells, index=frame.index, dtype=object))
    return safe


def _as_text(cell: Any) -> Any:
    """A cell that a spreadsheet would run as a formula gets a leading apostrophe."""
    if not isinstance(cell, str):
        return cell
    if _is_formula(cell):
        cell = "'" + cell
    # Before Python 3.13 the writer leaves a lone carriage return unquoted, which would start a new row.
    return re.sub("\r(?!\n)", "\n", cell) if "\r" in cell else cell


@contextmanager
def _opened(path: Path | None) -> Iterator[TextIO]:
    if path is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", newline="")
        yield sys.stdout
        sys.stdout.flush()
    else:
        # Appending spares what a redirected /dev/stdout already holds; a temporary file starts empty.
        with replacing(path) as temporary, temporary.open("a", encoding="utf-8", newline="") as file:
            yield file
