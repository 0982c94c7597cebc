"""What is wrong with the training rows: their labels, modalities from other rows, and copies that disagree."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fusewise.diagnostics.audit.copies import NO_COPY, Conflicts, find_conflicts
from fusewise.diagnostics.audit.labels import doubt_labels, doubt_lone_classes
from fusewise.diagnostics.audit.mismatches import mismatch_chances
from fusewise.errors import InputError
from fusewise.learners.base import ALWAYS_TRAINED
from fusewise.methods.base import Method
from fusewise.methods.folds import all_copies, assign_folds, with_copies
from fusewise.methods.scenarios import Scenarios
from fusewise.methods.training_set import TrainingSet
from fusewise.models.base import ModelOutput
from fusewise.tasks.classification import Classification

DOUBTFUL = 0.5  # the score from which a label or a modality is reported
_ROWS_AT_ONCE = 8192


class Findings(NamedTuple):
    """Masks (n,) of the rows that have each finding."""

    label: np.ndarray
    lone_class: np.ndarray
    mismatch: np.ndarray
    copy: np.ndarray
    unjudged: np.ndarray


FINDING_NAMES = {
    "label": "doubtful label",
    "lone_class": "only row of its class",
    "mismatch": "mismatched modality",
    "copy": "copy with another label",
    "unjudged": "never held out",
}


@dataclass(frozen=True)
class Audit:
    """What one fit says about each of its n rows."""

    data: TrainingSet
    output: ModelOutput  # out of fold
    suggested: np.ndarray  # in the form of `data.y`
    label_scores: np.ndarray  # (n,) from 0 to 1; NaN for a row that no fold could hold out
    mismatches: np.ndarray  # (n, M) the probability that each modality is another row's
    conflicts: Conflicts
    findings: Findings

    @cached_property
    def scores(self) -> np.ndarray:
        """Each row's greatest doubt (n,). Copies with other labels take their share of the label's benefit."""
        with_copies = 1 - (1 - np.nan_to_num(self.label_scores)) * (1 - self.conflicts.against)
        return np.maximum(with_copies, self.mismatches.max(1))

    @cached_property
    def order(self) -> np.ndarray:
        """The rows, the most doubtful first."""
        return np.argsort(-self.scores, kind="stable")

    def named_findings(self, row: int) -> list[str]:
        """One row's findings, in words."""
        return [FINDING_NAMES[name] for name, found in self.findings._asdict().items() if found[row]]


def audit_rows(method: Method, data: TrainingSet, seed: int) -> Audit:
    """Fit the method once, and judge each row by the models that never saw it."""
    task, rng = data.task, np.random.default_rng(seed)
    copies, strata = all_copies(data.modalities, data.rows), task.strata(data.y)
    data = replace(data, groups=with_copies(data.groups, copies, strata))  # or each would suggest the other's label
    output = _out_of_fold(method, data, seed)
    assert output.scores is not None
    doubts, lone = doubt_labels(task, output, data.y), np.zeros(len(data), bool)
    if isinstance(task, Classification):
        doubts, lone = doubt_lone_classes(data, output, doubts)
    unjudged = (assign_folds(strata, data.groups, 1, rng) == ALWAYS_TRAINED) & ~lone
    label_scores = np.where(unjudged, np.nan, doubts.scores)

    tolerances = np.zeros(len(data))
    if task.continuous:
        tolerances = task.columns(task.estimates(output.probabilities, output.moments))["spread"]
    conflicts = find_conflicts(copies, data.y, tolerances)
    suggested = doubts.suggested.copy()
    suggested[unjudged] = data.y[unjudged]
    suggested[conflicts.outvoted] = data.y[conflicts.copy[conflicts.outvoted]]

    mismatches = mismatch_chances(data, output.scores, rng)
    doubtful = (label_scores >= DOUBTFUL) & ~lone
    findings = Findings(doubtful, lone, mismatches.max(1) >= DOUBTFUL, conflicts.copy != NO_COPY, unjudged)
    return Audit(data, output, suggested, label_scores, mismatches, conflicts, findings)


def _out_of_fold(method: Method, data: TrainingSet, seed: int) -> ModelOutput:
    answer = method.fit(data, seed, finetune=False).out_of_fold
    if answer is None:
        raise InputError("The rows or groups are too few to hold any out, so there is nothing to judge a label by.")
    rows = np.arange(len(data))
    untouched = Scenarios(rows, rows[:, None].repeat(len(data.modalities), 1), data.rows.present)
    starts = range(0, len(data), _ROWS_AT_ONCE)
    return ModelOutput.concat([answer(untouched.take(slice(start, start + _ROWS_AT_ONCE))) for start in starts])
