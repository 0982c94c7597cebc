"""Predicts a file of any length, a part at a time."""

import json
import warnings
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd

from fusewise.errors import InputError
from fusewise.estimators.classifier import FusionClassifier, absent_columns
from fusewise.inference.conformal import check_coverage
from fusewise.modalities.rows import Rows
from fusewise.modalities.status_counts import Tally
from fusewise.table.table import Table
from fusewise.table.values import to_categories

Reader = Callable[[], Iterator[Table]]  # starts again from the first row each time


class Predictions:
    """Frames of `explain`'s columns in the input's order, after the columns in `keep`."""

    def __init__(self, model: FusionClassifier, read: Reader, keep: Sequence[str], coverage: float | None) -> None:
        if coverage is not None:
            check_coverage(coverage)
        self.fitted, self.runtime = model.fitted(), model.runtime()
        self.read, self.keep, self.coverage = read, keep, coverage
        self.tally = Tally(self.fitted.names)

    def __iter__(self) -> Iterator[pd.DataFrame]:
        fitted = self.fitted
        for table in whole_dialogues(self.read, fitted.roles["dialogue"]) if fitted.model.uses_context else self.read():
            for notice in absent_columns(fitted, table) if self.tally.rows == 0 else ():
                warnings.warn(notice, stacklevel=2)
            kept = self._kept(table)
            rows = Rows.encode(fitted.modalities, fitted.roles, table, self.runtime)
            answers = fitted.answer(rows)
            self.tally.add(answers.status, rows.problems).require_readable()
            frame = fitted.frame(answers)
            numbers = [name for name in frame if not name.startswith(("prediction", "status"))]
            frame[numbers] = frame[numbers].round(8)
            if self.coverage is not None:
                sets = [json.dumps(labels, ensure_ascii=False) for labels in fitted.sets(answers, self.coverage)]
                frame.insert(2, "set", sets)
            yield pd.concat([kept.rename(columns=lambda c: f"input_{c}" if c in frame else c), frame], axis=1)  # noqa: B023

    def _kept(self, table: Table) -> pd.DataFrame:
        """A join column is always kept: after a join, the rows' order alone would not identify them."""
        names = [part for name in self.keep for part in ([name] if table.find(name) else name.split(","))]
        kept = {table.find(name) or name: table.column(name) for name in filter(None, [table.id_column, *names])}
        for name, cells in kept.items():
            if cells.ndim != 1:
                raise InputError(f"{name!r} holds vectors, which cannot be copied to a CSV column.")
        return pd.DataFrame(kept, index=range(len(table)))


def whole_dialogues(read: Reader, column: str) -> Iterator[Table]:
    """The rows in order, cut only where no dialogue is under way. A first pass finds where each one ends."""

    def keys(table: Table) -> np.ndarray:
        return to_categories(table.column(column)) if table.find(column) else np.full(len(table), None)

    ends = {key: row for row, key in enumerate(key for table in read() for key in keys(table)) if key is not None}
    waiting, row, reach = list[Table](), 0, 0
    for table in read():
        cut = 0
        for place, key in enumerate(keys(table), 1):
            reach = max(reach, ends.get(key, row))
            cut = place if reach == row else cut
            row += 1
        if cut:
            yield Table.concat([*waiting, table.take(slice(cut))])
            waiting = []
        if cut < len(table):
            waiting.append(table.take(slice(cut, None)))
