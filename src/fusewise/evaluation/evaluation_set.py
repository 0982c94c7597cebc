"""Test rows and their labels, and those rows as any condition leaves them."""

import warnings
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from fusewise.encoders.runtime import Runtime
from fusewise.errors import InputError
from fusewise.evaluation.protocols import MISMATCHED, MISSING, Condition, Perturbation
from fusewise.inference.predictor import Predictor
from fusewise.modalities.base import Corruption, Encoded, Modality, Status
from fusewise.modalities.rows import Rows, group_codes
from fusewise.sampling import other_rows
from fusewise.table.matching.rows import aligned
from fusewise.table.objects import as_table
from fusewise.table.table import Table
from fusewise.tasks.base import Task
from fusewise.tasks.metrics import OUTCOMES

_LABELS_NAMED = 8  # in one message
_LABEL_LENGTH = 40


class LabelledRows(NamedTuple):
    """The rows of a test table that have a label."""

    table: Table
    kept: np.ndarray  # their places in the whole table
    truth: np.ndarray  # as the task writes `y`
    labels: list[Any]  # the model's classes or tags, then the labels that it lacks
    notes: list[str]

    @classmethod
    def read(cls, X: Any, y: Any, task: Task) -> "LabelledRows":
        """Match a table's labels to a model's task. The notes say what was left out, or is new."""
        table, truth = as_table(X), OUTCOMES[task.name].read_truth(task, aligned(X, y, "y"))
        notes = []
        if len(truth.values) != len(table):
            raise InputError(f"{table.source} has {len(table)} rows, but there are {len(truth.values)} labels.")
        kept = np.flatnonzero(truth.labelled)
        if len(kept) == 0:
            raise InputError(f"No row of {table.source} has a label. Check the label column.")
        if len(kept) < len(table):
            notes.append(f"Rows without a label are left out: {len(table) - len(kept):,} of {len(table):,}.")
        if not truth.known.any():
            raise InputError(
                f"The labels of {table.source} ({_some(truth.new_labels)}) are not the model's classes "
                f"({_some(truth.labels)}). Check the label column."
            )
        if truth.unseen.any():
            notes.append(
                f"Labels that training never saw count as wrong: {_some(truth.new_labels)}, "
                f"in {truth.unseen.sum():,} of {len(kept):,} rows."
            )
            warnings.warn(notes[-1], stacklevel=4)
        return cls(table.take(kept), kept, truth.values[kept], truth.labels + truth.new_labels, notes)


def read_test_rows(predictor: Predictor, X: Any, y: Any, groups: Any) -> tuple[LabelledRows, np.ndarray | None]:
    """The user's labelled rows under a model's column names, and their groups as codes."""
    y, groups = aligned(X, y, "y"), aligned(X, groups, "groups")
    table = predictor.match(as_table(X))
    test = LabelledRows.read(table, y, predictor.task)
    if groups is not None:
        if np.shape(groups) != (len(table),):
            raise InputError(f"There are {len(table)} labels, but groups has the shape {np.shape(groups)}.")
        groups = group_codes(np.asarray(groups))[test.kept]
    return test, groups


@dataclass(frozen=True)
class EvaluationSet:
    """Encoded test rows. Each damaged version of a row is encoded once, however many models and seeds use it."""

    modalities: list[Modality]
    table: Table
    clean: Rows
    runtime: Runtime
    seed: int = 0  # of the damage that an encoder reads
    _versions: dict[tuple[str, Corruption], dict[int, Encoded]] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        """Of the modalities."""
        return [modality.name for modality in self.modalities]

    def under(self, condition: Condition, at: np.ndarray, seed: int) -> Rows:
        """The rows `at` under a condition. The seed alone decides which are damaged, so all models get the same."""
        rows = self.clean.take(at)
        for perturbation in condition.perturbations:
            if perturbation.modality not in self.names:
                continue
            m = self.names.index(perturbation.modality)
            rng = np.random.default_rng([seed, 1, *perturbation.modality.encode()])  # each modality has its own stream
            present = rows.present[:, m]
            if perturbation.damage == MISSING:
                replacement = rows.parts[m].absent()
            elif perturbation.damage == MISMATCHED:
                replacement = rows.parts[m].take(other_rows(present, rng))
            else:
                replacement = self._damaged(self.modalities[m], perturbation, at, seed)
            chosen = rng.random(len(at)) < perturbation.chance
            rows = rows.mix(m, replacement, present & chosen)
        return rows

    def _damaged(self, modality: Modality, perturbation: Perturbation, at: np.ndarray, seed: int) -> Encoded:
        table = self.table.with_settled(self.clean.settled)
        if modality.encoder is None:  # plain numbers: fresh noise costs less than the memory to keep it
            return modality.encode(
                table.take(at), self.runtime, Corruption(perturbation.damage, perturbation.level, seed)
            )
        corruption = Corruption(perturbation.damage, perturbation.level, self.seed)
        by_row = self._versions.setdefault((modality.name, corruption), {})
        if new := [row for row in at.tolist() if row not in by_row]:
            encoded = modality.encode(table.take(np.array(new)), self.runtime, corruption)
            by_row.update({row: encoded.take(slice(place, place + 1)) for place, row in enumerate(new)})
        return Encoded.concat([by_row[row] for row in at.tolist()])


def check_count(name: str, value: Any, least: int, others: str = "") -> None:
    """Raise `InputError` unless an option is a whole number from `least`. `others` names its other forms."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise InputError(f"{name} must be {others}a whole number from {least}, not {value!r}.")


def row_number(table: Table, row: int, kept: np.ndarray) -> str:
    """A row's place with none of its content, as in "test.csv line 12". `kept` has the rows' places in the whole table.

    `Table.where` names a joined row by its id, which may be a name or an address. Such rows are counted from 1 instead.
    """
    if table.lines is None or np.issubdtype(table.lines.dtype, np.integer):
        return table.where(row)
    return f"joined row {kept[row] + 1}"


def unreadable_notes(test_set: EvaluationSet, kept: np.ndarray, show_rows: bool = False) -> list[str]:
    """A note for each modality that has unreadable cells. A reason may quote a path, so it needs `show_rows`."""
    notes = []
    for name, status in zip(test_set.names, test_set.clean.status.T):
        unreadable = np.flatnonzero(status == Status.UNREADABLE)
        if len(unreadable) == 0:
            continue
        example = row_number(test_set.table, int(unreadable[0]), kept)
        if show_rows and name in test_set.clean.problems:
            example = test_set.clean.problems[name][0]
        notes.append(f"Unreadable cells of {name!r} count as missing: {len(unreadable):,}, such as {example}.")
    return notes


def _some(labels: list[Any]) -> str:
    shown = ", ".join(repr(str(label)[:_LABEL_LENGTH]) for label in labels[:_LABELS_NAMED])
    more = len(labels) - _LABELS_NAMED
    return f"{shown} and {more:,} more" if more > 0 else shown
