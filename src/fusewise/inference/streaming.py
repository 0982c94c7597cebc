"""Predicts a file of any length, a part at a time."""

import json
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd

from fusewise.encoders.runtime import Runtime
from fusewise.errors import InputError
from fusewise.inference.conformal import check_coverage
from fusewise.inference.predictor import Answers, Predictor
from fusewise.modalities.status_counts import StatusCounts
from fusewise.table.matching.fields import with_fields
from fusewise.table.table import Table
from fusewise.table.values import to_categories

Reader = Callable[[], Iterator[Table]]  # starts again from the first row each time
_DECIMALS = 8


class Predictions:
    """Frames of `explain`'s columns in the input's order, after the columns in `keep`."""

    def __init__(
        self, predictor: Predictor, runtime: Runtime, read: Reader, keep: Sequence[str], coverage: float | None
    ) -> None:
        if coverage is not None:
            check_coverage(coverage)
        self.predictor, self.runtime = predictor, runtime
        self.read, self.keep, self.coverage = read, keep, coverage
        self.statuses = StatusCounts(predictor.names)

    def __iter__(self) -> Iterator[pd.DataFrame]:
        predictor = self.predictor
        in_context = predictor.model.uses_context
        formats: dict[int, dict[str, str]] = defaultdict(dict)  # by file group, how its earlier rows were written
        warned_of: set[str] = set()  # broken columns

        def read() -> Iterator[Table]:
            return map(predictor.match, self.read())

        for table in whole_dialogues(read, predictor.roles["dialogue"]) if in_context else read():
            settled = formats[table.file_group]
            if self.statuses.rows == 0:
                for notice in predictor.absent_columns(table):
                    warnings.warn(notice, stacklevel=2)
            kept = self._kept(table)
            rows = predictor.encode([table.with_settled(settled)], self.runtime)
            settled |= rows.settled
            for column in rows.warnings[0].keys() - warned_of:
                warnings.warn(f"From {table.where(0)}: {rows.warnings[0][column]}", stacklevel=2)
                warned_of.add(column)
            answers = predictor.answer(rows)
            self.statuses.add(answers.status, rows.problems).require_readable()
            frame = self._frame(answers)
            renamed = {name: f"input_{name}" for name in kept if name in frame}
            yield pd.concat([kept.rename(columns=renamed), frame], axis=1)

    def _frame(self, answers: Answers) -> pd.DataFrame:
        frame = pd.DataFrame(self.predictor.columns(answers))
        shares = [name for name in frame if name.startswith(("confidence", "alpha", "weight_"))]
        frame[shares] = frame[shares].round(_DECIMALS)
        if self.coverage is not None:
            for name, cells in self.predictor.set_columns(answers, self.coverage).items():
                frame.insert(frame.columns.get_loc("alpha"), name, cells)
        return frame.apply(_lists_as_json)

    def _kept(self, table: Table) -> pd.DataFrame:
        """A join column is always kept: after a join, the rows' order alone would not identify them."""
        names = [table.id_column] if table.id_column else []
        for typed in self.keep:
            names += [typed] if table.find(typed) else filter(None, typed.split(","))
        table = with_fields(table, [name for name in names if not table.find(name)])
        kept = {table.find(name) or name: table.column(name) for name in names}
        for name, cells in kept.items():
            if cells.ndim != 1:
                raise InputError(f"{name!r} holds vectors, which cannot be copied to a CSV column.")
        return pd.DataFrame(kept, index=range(len(table)))


def _lists_as_json(column: pd.Series) -> pd.Series:
    """Tags and prediction sets are lists, which a CSV cell holds as JSON."""
    if column.dtype != object:
        return column
    cells = [json.dumps(cell, ensure_ascii=False) if isinstance(cell, list) else cell for cell in column]
    return pd.Series(cells, dtype=object)


def whole_dialogues(read: Reader, column: str) -> Iterator[Table]:
    """The rows in order, cut only where no dialogue is under way. A first pass finds where each one ends."""

    def dialogues(table: Table) -> np.ndarray:
        return to_categories(table.column(column)) if table.find(column) else np.full(len(table), None)

    every_row = (dialogue for table in read() for dialogue in dialogues(table))
    last_row = {dialogue: row for row, dialogue in enumerate(every_row) if dialogue is not None}
    waiting: list[Table] = []
    row = open_until = 0  # the last row of any dialogue that has begun
    for table in read():
        cut = 0
        for place, dialogue in enumerate(dialogues(table), 1):
            open_until = max(open_until, last_row.get(dialogue, row))
            if open_until == row:
                cut = place
            row += 1
        if cut:
            yield Table.concat([*waiting, table.take(slice(cut))])
            waiting = []
        if cut < len(table):
            waiting.append(table.take(slice(cut, None)))
