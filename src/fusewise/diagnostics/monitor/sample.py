"""Reads a file of any length in bounded memory. Every row is encoded and counted, and a random sample is kept."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from fusewise.encoders.runtime import Runtime
from fusewise.errors import InputError, nearest
from fusewise.inference.predictor import Predictor
from fusewise.modalities.base import Encoded, Status
from fusewise.modalities.rows import Context, Rows
from fusewise.modalities.status_counts import StatusCounts
from fusewise.table.table import Table

_SAMPLE_ROWS = 10_000


class Sample:
    """Each row draws a random priority, and the rows of lowest priority stay. A dialogue's rows share theirs."""

    def __init__(self, predictor: Predictor, runtime: Runtime) -> None:
        self.predictor, self.runtime = predictor, runtime
        self.statuses = StatusCounts(predictor.names)  # of all the rows
        self.absent: dict[str, int] = defaultdict(int)  # by column, how many rows are from a table that lacks it
        self.refused: dict[str, int] = defaultdict(int)  # the same, for a part that `predict` would refuse for it
        self.reasons: dict[str, str] = {}  # by column, why it is absent or refused
        self._batches: list[Rows] = []
        self._priorities = np.zeros(0)
        self._limit = 1.0  # a row of higher priority can no longer be among the lowest
        self._formats: dict[int, dict[str, str]] = defaultdict(dict)  # by file group, how its rows were written
        self._rng = np.random.default_rng(0)

    def add(self, table: Table) -> None:
        """Read the next part of the file."""
        table = self.predictor.match(table)
        if len(table) == 0:
            return
        self._note_absent(table)
        settled = self._formats[table.file_group]
        rows = self._encode(table.with_settled(settled))
        settled |= rows.settled

        priorities = self._rng.random(len(rows))
        if rows.context:
            dialogue, speaker = rows.context
            dialogue = np.unique(dialogue, return_inverse=True)[1]  # so that no code reaches the next part's
            priorities = priorities[dialogue]
            rows = replace(rows, context=Context(dialogue + self.statuses.rows, speaker))
        suspect = np.stack([detector(part.inputs) for detector, part in zip(self.predictor.outliers, rows.parts)], 1)
        self.statuses.add(np.where(suspect & rows.present, Status.SUSPECT, rows.status), rows.problems)
        kept = np.flatnonzero(priorities <= self._limit)
        self._batches.append(rows.take(kept))
        self._priorities = np.concatenate([self._priorities, priorities[kept]])
        if len(self._priorities) > 2 * _SAMPLE_ROWS:
            self.rows()

    def rows(self) -> Rows:
        """The sample, in the file's order."""
        if not self._batches:
            raise InputError("There are no rows to monitor.")
        if len(self._priorities) > _SAMPLE_ROWS:
            self._limit = np.sort(self._priorities)[_SAMPLE_ROWS - 1]
        kept = np.flatnonzero(self._priorities <= self._limit)
        self._batches, self._priorities = [_joined(self._batches).take(kept)], self._priorities[kept]
        return self._batches[0]

    def _note_absent(self, table: Table) -> None:
        self.predictor.absent_columns(table)  # it refuses a table that has none of the model's columns
        others = table.drop(self.predictor.inputs).columns
        for column in dict.fromkeys(self.predictor.inputs):
            if table.find(column) is None:
                self.absent[column] += len(table)
                self.reasons[column] = nearest(column, others)

    def _encode(self, table: Table) -> Rows:
        """A column that makes the model refuse the table is noted, and left out, so that the rest can be judged."""
        try:
            return self.predictor.encode([table], self.runtime)
        except InputError:
            refused = self._refused_columns(table)
        for column, reason in refused.items():
            self.refused[column] += len(table)
            self.reasons.setdefault(column, reason)
        return self.predictor.encode([table.drop(refused)], self.runtime)

    def _refused_columns(self, table: Table) -> dict[str, str]:
        """Each column that cannot be read on its own, and why. An encoder's failure is no fault of the file's."""
        refused = {}
        for modality in self.predictor.modalities:
            for column in [] if modality.is_media else modality.columns:
                try:
                    modality.encode(table.drop(set(modality.columns) - {column}), self.runtime)
                except InputError as error:
                    refused[column] = str(error)
        return refused


def _joined(batches: list[Rows]) -> Rows:
    parts = [Encoded.concat([batch.parts[m] for batch in batches]) for m in range(len(batches[0].parts))]
    contexts = [batch.context for batch in batches if batch.context]
    return Rows(parts, Context(*np.concatenate(contexts, axis=1)) if contexts else None)
