"""Predicts a file of any length, a part at a time."""

import json
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fusewise.encoders.runtime import Runtime
from fusewise.errors import InputError
from fusewise.inference.decisions import Decisions
from fusewise.inference.predictor import Answers, Predictor
from fusewise.modalities.rows import Rows
from fusewise.modalities.status_counts import StatusCounts
from fusewise.table.matching.fields import with_fields
from fusewise.table.table import Table, cell_array
from fusewise.table.values import to_categories

Reader = Callable[[], Iterator[Table]]  # starts again from the first row each time
Explainer = Callable[[Table, Rows, Answers], dict[str, np.ndarray]]  # gives further columns for one part
_DECIMALS = 8


class Predictions:
    """Frames of the decisions' columns in the input's order, after the columns in `keep`."""

    def __init__(
        self,
        predictor: Predictor,
        runtime: Runtime,
        read: Reader,
        keep: Sequence[str],
        decisions: Decisions | None,
        explainer: Explainer | None = None,
    ) -> None:
        self.predictor, self.runtime, self.explainer = predictor, runtime, explainer
        self.read, self.keep, self.decisions = read, keep, decisions or Decisions()
        self.statuses = StatusCounts(predictor.names)
        self.abstained = 0  # rows so far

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
            frame = self._frame(answers, self.explainer(table, rows, answers) if self.explainer else {})
            renamed = {name: f"input_{name}" for name in kept if name in frame}
            yield pd.concat([kept.rename(columns=renamed), frame], axis=1)

    def _frame(self, answers: Answers, further: dict[str, np.ndarray]) -> pd.DataFrame:
        columns = self.decisions.columns(self.predictor, answers)
        self.abstained += int(np.sum(columns.get("abstained", 0)))
        for name, cells in columns.items():
            if name.startswith(("confidence", "probability_", "alpha", "weight_")):
                columns[name] = cells.round(_DECIMALS)
            elif cells.dtype == object:
                columns[name] = cell_array(map(_list_as_json, cells))
        return pd.DataFrame(columns | further)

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


def _list_as_json(cell: Any) -> Any:
    """Tags and prediction sets are lists, which a CSV cell holds as JSON."""
    return json.dumps(cell, ensure_ascii=False) if isinstance(cell, list) else cell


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
