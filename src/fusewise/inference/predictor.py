"""The Predictor seam: the one path from a table to answers.

The estimators, streaming, the server and evaluation all call it.
`read` encodes a table, and `answer` predicts its rows.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fusewise.encoders.runtime import Runtime
from fusewise.errors import InputError, nearest
from fusewise.fusion.arrays import softmax
from fusewise.inference.baseline import Baseline
from fusewise.inference.cascade import Cascade
from fusewise.inference.conformal import Conformal
from fusewise.io.joining import with_views
from fusewise.learners.tables.checks import ColumnChecks
from fusewise.methods.examples import Detector
from fusewise.modalities.base import Encoded, Modality, Status, is_present, take_inputs
from fusewise.modalities.detection import LABEL_ITSELF
from fusewise.modalities.rows import Rows
from fusewise.modalities.status_counts import StatusCounts
from fusewise.models.base import Model, ModelOutput
from fusewise.sampling import chunks, rows_at_once
from fusewise.table.matching.columns import match_columns
from fusewise.table.table import Table
from fusewise.tasks.base import Task

_CHUNK = 1024  # rows that the model answers at once
_STATUS_NAMES = np.array([status.name.lower() for status in Status], dtype=object)


@dataclass(frozen=True)
class Answers:
    """All that a model says about n rows of M modalities."""

    estimates: np.ndarray  # see `Task.estimates`; for a classification, the probabilities (n, C)
    weights: np.ndarray  # (n, M), NaN for a method without weights
    scores: np.ndarray | None  # (n, M, T, O) each modality's own logits, for a method that has them
    alone: np.ndarray | None  # (n, M, ...) each modality's own prediction; meaningless where it is not present
    alpha: np.ndarray  # (n,), NaN for a method without it
    status: np.ndarray  # (n, M) of Status

    @property
    def present(self) -> np.ndarray:
        """(n, M) true where a modality was used."""
        return is_present(self.status)

    @property
    def degraded(self) -> np.ndarray:
        """(n, M) true where a modality is missing, unreadable or suspect."""
        return ~np.isin(self.status, (Status.OK, Status.SKIPPED))

    @staticmethod
    def concat(parts: Sequence["Answers"]) -> "Answers":
        """The rows of several answers of one model, one after another."""
        names = [name for name, values in vars(parts[0]).items() if values is not None]
        return replace(parts[0], **{name: np.concatenate([getattr(part, name) for part in parts]) for name in names})

    def take(self, rows: np.ndarray) -> "Answers":
        """Some of the rows."""
        return replace(self, **{name: values[rows] for name, values in vars(self).items() if values is not None})


@dataclass(frozen=True)
class Summary:
    """The facts of a fit, as plain JSON. Only the columns' names and order shape an answer."""

    rows: int
    held_out: dict[str, Any] | None = None
    history: dict[str, Any] = field(default_factory=dict)
    columns: dict[str, str] = field(default_factory=dict)  # how each was read
    label: str | None = None  # the name of the column that was predicted, if it had one
    parameters: dict[str, Any] = field(default_factory=dict)  # the estimator's, as they were at the fit
    feature_names: list[str] | None = None  # the columns, if they came in a frame with text names
    unlabelled: int = 0  # rows whose target was blank
    giveaways: list[str] = field(default_factory=list)  # columns that alone give the target away


@dataclass(frozen=True, eq=False)
class Predictor:
    """Everything that a fit produces."""

    task: Task
    modalities: list[Modality]
    roles: dict[str, str]  # role to column
    model: Model
    outliers: list[Detector]  # one for each modality
    conformal: Conformal
    summary: Summary
    baseline: Baseline | None = None  # what `monitor` compares new rows with; a model of format 1 has none
    cascade: Cascade | None = None  # for lazy prediction; None if no encoder can be skipped

    @property
    def names(self) -> list[str]:
        """Of the modalities."""
        return [modality.name for modality in self.modalities]

    @property
    def inputs(self) -> list[str]:
        """The columns that its modalities read."""
        return [column for modality in self.modalities for column in modality.columns]

    # From a table to rows

    def match(self, table: Table) -> Table:
        """The table with its columns under their fitted names: an array's by position, and the fields of objects."""
        fitted = list(self.summary.columns) or self.inputs
        unlabelled = [name for name in fitted if self.summary.columns.get(name) != f"left out: {LABEL_ITSELF}"]
        widths = {m.columns[0]: m.features for m in self.modalities if hasattr(m, "features")}
        layouts = [fitted, unlabelled, self.summary.feature_names or fitted]
        views = {m.columns[0]: headers for m in self.modalities if (headers := getattr(m, "headers", None))}
        return with_views(match_columns(table, [*self.inputs, *self.roles.values()], layouts, widths), views)

    def read(self, table: Table, runtime: Runtime) -> Rows:
        """Encode a table. It warns of each absent or broken column, and refuses a column that is mostly unreadable."""
        table = self.match(table)
        for notice in self.absent_columns(table):
            warnings.warn(notice, stacklevel=4)
        rows = self.encode([table], runtime)
        StatusCounts(self.names).add(rows.status, rows.problems).require_readable()
        for notice in rows.warnings[0].values():
            warnings.warn(notice, stacklevel=4)
        return rows

    def encode(self, tables: Sequence[Table], runtime: Runtime) -> Rows:
        """The rows of one table, or of several unrelated ones in one batch. It neither warns nor refuses."""
        joined, parts = Table.concat(tables), {}
        for modality in sorted(self.modalities, key=lambda modality: modality.is_media):  # a refusal comes quickly
            if modality.settles_formats and len(tables) > 1:  # one table must not settle how another's dates are read
                parts[modality.name] = Encoded.concat([modality.encode(table, runtime) for table in tables])
            else:
                parts[modality.name] = self._encode_modality(modality, joined, runtime)
        rows = Rows.of({name: parts[name] for name in self.names}, self.roles, joined)
        return self._with_broken_columns(rows, tables)

    def _encode_modality(self, modality: Modality, table: Table, runtime: Runtime) -> Encoded:
        """A `LazyPredictor` puts this off for its costly modalities."""
        return modality.encode(table, runtime)

    def _with_broken_columns(self, rows: Rows, tables: Sequence[Table]) -> Rows:
        """The rows with a warning of each table's broken columns, and `suspect` where a row shows the fault."""
        parts, notices = list(rows.parts), [dict[str, str]() for _ in tables]
        ends = np.cumsum([len(table) for table in tables])
        for m, checks in enumerate(self.outliers):
            if not isinstance(checks, ColumnChecks):
                continue
            status = parts[m].status.copy()
            for table, end, own_notices in zip(tables, ends, notices):
                own = slice(end - len(table), end)
                absent = [column for column in self.modalities[m].columns if table.find(column) is None]
                for broken in checks.broken_columns(take_inputs(parts[m].inputs, own)):
                    status[own][broken.rows & (status[own] == Status.OK)] = Status.SUSPECT
                    if broken.name not in absent:  # that has a notice of its own
                        own_notices[broken.name] = broken.message
            parts[m] = replace(parts[m], status=status)
        return replace(rows, parts=parts, warnings=notices)

    def absent_columns(self, table: Table) -> list[str]:
        """A notice for each fitted column that a table lacks. Raises if it has no modality's column at all."""
        roles = self.roles.values() if self.model.uses_context else ()
        wanted = dict.fromkeys([*self.inputs, *roles])
        absent = [column for column in wanted if table.find(column) is None]
        if not absent:
            return []
        others = list(table.drop(wanted).columns)
        if set(self.inputs) <= set(absent):
            raise InputError(
                f"{table.source} has none of the model's columns, such as {absent[0]!r}. "
                f"It has {', '.join(map(repr, others[:8])) or 'none'}. Rename them, or check the header row."
            )
        return [
            f"{table.source} has no column {column!r}, so it counts as missing. {nearest(column, others)}".strip()
            for column in absent
        ]

    # From rows to answers

    def estimate(self, rows: Rows) -> np.ndarray:
        """`answer(rows).estimates`, without the work of explaining them or of widening a suspect row's spread."""
        return self._estimates(self._run_model(rows), rows.present)

    def answer(self, rows: Rows) -> Answers:
        return self.answers_from(self._run_model(rows), self.statuses(rows))

    def statuses(self, rows: Rows) -> np.ndarray:
        """The rows' own (n, M), with `suspect` where a detector doubts an input."""
        suspect = np.concatenate([self._suspect(chunk) for chunk in self._chunks(rows)])
        return np.where(suspect & rows.present, Status.SUSPECT, rows.status)

    def answers_from(self, output: ModelOutput, status: np.ndarray) -> Answers:
        """The answers that a model's output amounts to, for rows with these `statuses`."""
        unknown = np.full(status.shape, np.nan)
        if self.model.ignores_damage and output.moments is not None:  # the bins give only the spread
            doubted = (status == Status.SUSPECT).any(1)[:, None, None]
            output = output._replace(probabilities=np.where(doubted, self.task.prior, output.probabilities))
        return Answers(
            self._estimates(output, is_present(status)),
            unknown if output.weights is None else output.weights.astype(float),
            output.scores,
            None if output.scores is None else self._alone(output.scores, output.own_moments),
            unknown[:, 0] if output.alpha is None else output.alpha.astype(float),
            status,
        )

    def in_sets(self, answers: Answers, coverage: float) -> np.ndarray:
        """What each row's prediction set holds: see `Task.in_sets`."""
        degraded = answers.degraded
        if self.conformal.classes is None:
            thresholds = self.conformal.thresholds(degraded, coverage)
        else:
            thresholds = self.conformal.class_thresholds(degraded, coverage, answers.estimates.shape[1])
        # With no sound modality the scenarios say little, so the set must also hold that much of the probability.
        return self.task.in_sets(answers.estimates, thresholds, least_mass=np.where(degraded.all(1), coverage, 0))

    def sets(self, answers: Answers, coverage: float) -> list[list[Any]]:
        """Each row's plausible labels, the likeliest first."""
        return self.task.listed(answers.estimates, self.in_sets(answers, coverage))

    def set_columns(self, answers: Answers, coverage: float) -> dict[str, np.ndarray]:
        """The prediction sets as the column `set`, or the intervals as `low` and `high`."""
        return self.task.set_columns(answers.estimates, self.in_sets(answers, coverage))

    def columns(self, answers: Answers) -> dict[str, np.ndarray]:
        """What `explain` shows."""
        columns = self.task.columns(answers.estimates) | {"alpha": answers.alpha}
        present, nothing = answers.present, np.full(len(answers.alpha), None)
        for m, name in enumerate(self.names):
            own = nothing if answers.alone is None else self.task.shown(answers.alone[:, m], present[:, m])
            columns[f"weight_{name}"] = answers.weights[:, m]
            columns[f"prediction_{name}"] = own
            columns[f"status_{name}"] = _STATUS_NAMES[answers.status[:, m]]
        return columns

    def _run_model(self, rows: Rows) -> ModelOutput:
        parts = [rows] if self.model.uses_context else self._chunks(rows)
        outputs = [self.model.predict(part, self.task) for part in parts]
        return ModelOutput.concat(outputs) if len(outputs) > 1 else outputs[0]

    def _estimates(self, output: ModelOutput, present: np.ndarray) -> np.ndarray:
        """A row with nothing usable gets the prior, unless the model reads that as evidence."""
        usable = np.asarray(present.any(1))
        if self.model.reads_absence and output.alpha is not None:
            usable |= output.alpha < 1
        probabilities = np.where(usable[:, None, None], output.probabilities, self.task.prior)
        return self.task.estimates(probabilities, output.moments)

    def _alone(self, scores: np.ndarray, moments: np.ndarray | None) -> np.ndarray:
        return self.task.decide(self.task.estimates(softmax(scores), moments))

    def _suspect(self, rows: Rows) -> np.ndarray:
        return np.stack([detector(part.inputs) for detector, part in zip(self.outliers, rows.parts)], 1)

    def _chunks(self, rows: Rows) -> list[Rows]:
        step = rows_at_once(_CHUNK, rows.width + len(self.modalities) * self.task.prior.size)
        return [rows] if len(rows) <= step else [rows.take(some) for some in chunks(len(rows), step)]
