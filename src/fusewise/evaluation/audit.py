"""`fusewise.audit`."""

import os
from typing import Any

import numpy as np
import pandas as pd

from fusewise.diagnostics.audit import Audit, audit_rows
from fusewise.errors import InputError
from fusewise.estimators.choosing import estimator_for, task_name, task_of
from fusewise.evaluation.evaluation_set import check_count
from fusewise.evaluation.report import check_destination, write
from fusewise.evaluation.report.audit import audit_page
from fusewise.methods.auto.method import Auto
from fusewise.methods.registry import resolve
from fusewise.table.matching.rows import aligned


def audit(
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    task: str | None = None,
    report: str | os.PathLike[str] | None = None,
    random_state: int | None = 0,
    **parameters: Any,
) -> pd.DataFrame:
    """Find wrong labels, modalities that belong to another row, and copies of a row with different labels.

    It fits one model, and judges each row by the part of that model that never saw it.

    Parameters
    ----------
    X, y, groups : as for `FusionClassifier.fit`
        Rows with a blank label are left out.
    task : {"classification", "regression", "multilabel"}, optional
        By default it is guessed from `y`.
    report : path, optional
        Also write an HTML page there, which shows the most doubtful rows with their texts, cells and pictures.
    random_state : int or None
        The seed of the fit.
    **parameters
        Those of `FusionClassifier`, such as `modalities`, `encoders` and `preset`.

    Returns
    -------
    DataFrame
        One line for each labelled row, the most doubtful first. `row` is its label in X's index, or else its position.
        Then come its `label`, the `suggested` one, a `score` from 0 to 1 and its `finding`, which is blank for most.
        `modality` is the one that seems to be another row's, and `copy` is a copy of the row with another label.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> y[7] = 2
    >>> audit(X, y)[["row", "label", "suggested", "finding"]].head(1)
       row  label  suggested         finding
    0    7      2          0  doubtful label
    """
    check_destination(report)
    result, positions = run_audit(X, y, groups, task, random_state, **parameters)
    names = X.index.to_flat_index()[positions] if isinstance(X, pd.DataFrame) else pd.Index(positions)
    if report is not None:
        write(report, audit_page(result, [f"row {name}" for name in names]))
    return audit_frame(result, names)


def run_audit(
    X: Any, y: Any, groups: Any, task: str | None, random_state: int | None, **parameters: Any
) -> tuple[Audit, np.ndarray]:
    """The audit of the labelled rows, and their positions among all the rows."""
    if random_state is not None:
        check_count("random_state", random_state, 0, "None or ")
    y = aligned(X, y, "y")
    estimator = estimator_for(task_name(task) if task else task_of(y), **parameters)
    method = resolve(estimator.method)
    if not isinstance(method, Auto) or estimator.finetune:
        raise InputError("An audit must hold out every row, which takes the method 'auto' and no fine-tuning.")
    data, _ = estimator.prepare(X, y, groups, method)
    positions = np.flatnonzero(estimator.read_target(X, y, []).labelled)
    return audit_rows(method, data, int(np.random.default_rng(random_state).integers(2**31))), positions


def audit_frame(result: Audit, names: pd.Index) -> pd.DataFrame:
    """What `audit` returns. `names` has one for each audited row."""
    data, findings = result.data, result.findings
    every_row = np.ones(len(data), bool)
    stray = np.array(data.names, dtype=object)[result.mismatches.argmax(1)]
    copies = names.to_numpy(dtype=object)[result.conflicts.copy]
    columns = {
        "row": names,
        "label": data.task.shown(data.y, every_row),
        "suggested": data.task.shown(result.suggested, every_row),
        "score": result.scores,
        "finding": ["; ".join(result.named_findings(row)) for row in range(len(data))],
        "modality": pd.Series(np.where(findings.mismatch, stray, None), dtype=object),
        "copy": pd.Series(np.where(findings.copy, copies, None), dtype=object),
    }
    frame = pd.DataFrame(columns).iloc[result.order].reset_index(drop=True)
    frame[["label", "suggested"]] = frame[["label", "suggested"]].infer_objects()
    return frame
