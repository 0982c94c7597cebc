"""The page of an audit: the most doubtful rows of each finding, as the model saw them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fusewise.diagnostics.audit import Audit
from fusewise.evaluation.report.charts import shorten
from fusewise.evaluation.report.mistakes import Part, highlighted
from fusewise.evaluation.report.pages import render
from fusewise.evaluation.tables import percent
from fusewise.fusion.arrays import softmax
from fusewise.modalities.base import Status
from fusewise.tasks.classification import Classification

_MOST_LABELS, _MOST_MISMATCHES, _MOST_PAIRS = 60, 30, 20  # that the page shows
_FEWEST_LABELS = 6  # shown even if none is doubtful
_LONGEST_LABEL = 120
_FEWEST_CONFUSED = 3  # rows, for one confusion of classes to be named


class Card(NamedTuple):
    """One row."""

    where: str
    label: str
    suggested: str  # blank if it is the label
    remark: str
    parts: list[Part]
    marks: tuple[()] = ()  # it gives no reasons, which would be those of a model that saw the row


def audit_page(audit: Audit, places: Sequence[str]) -> str:
    """The HTML page. `places` says where the user finds each audited row."""
    findings, order = audit.findings, audit.order
    doubtful = findings.label | findings.lone_class
    labels = order[doubtful[order]][:_MOST_LABELS]
    if len(labels) == 0:
        labels = np.argsort(-audit.label_scores, kind="stable")[:_FEWEST_LABELS]
    by_mismatch = np.argsort(-audit.mismatches.max(1), kind="stable")
    mismatches = by_mismatch[findings.mismatch[by_mismatch]][:_MOST_MISMATCHES]
    pairs = [(_card(audit, places, row), _card(audit, places, copy)) for row, copy in _pairs(audit)]
    return render(
        "audit.html",
        source=audit.data.table.source,
        data=audit.data,
        findings=list(audit_findings(audit)),
        labels=[_card(audit, places, row) for row in labels],
        mismatches=[_card(audit, places, row) for row in mismatches],
        pairs=pairs,
        counts={"labels": doubtful.sum(), "mismatches": findings.mismatch.sum(), "copies": findings.copy.sum()},
        notes=[f"Rows without a label are left out: {audit.data.unlabelled:,}."] * bool(audit.data.unlabelled),
    )


def audit_findings(audit: Audit) -> Iterator[str]:
    """What was found, in sentences."""
    data, findings = audit.data, audit.findings
    task = data.task
    yield f"Doubtful labels: {findings.label.sum():,} of {len(data):,} rows ({findings.label.mean():.1%})."
    if isinstance(task, Classification) and findings.label.any():
        confusions = Counter(zip(data.y[findings.label], audit.suggested[findings.label]))
        (given, suggested), rows = confusions.most_common(1)[0]
        if rows >= _FEWEST_CONFUSED and given != suggested:
            yield f"In {rows:,} of them, “{_written(audit, given)}” looks like “{_written(audit, suggested)}”."
    if findings.lone_class.any():
        example = _written(audit, data.y[findings.lone_class][0])
        yield f"Classes of one row, which may be mistyped: {findings.lone_class.sum():,}, such as “{example}”."
    if len(data.modalities) > 1:
        strays = Counter(audit.mismatches[findings.mismatch].argmax(1))
        by_name = ", ".join(f"{data.names[m]} in {rows:,}" for m, rows in strays.most_common())
        yield f"Rows with a modality that seems to be another row's: {strays.total():,}" + (
            f" ({by_name})." if strays else "."
        )
    yield f"Rows that have a copy or a near copy with another label: {findings.copy.sum():,}."
    if findings.unjudged.any():
        why = "their group or their copies hold all of a class"
        yield f"Rows that could not be held out, since {why}: {findings.unjudged.sum():,}."
    score = task.score(task.decide(task.estimates(audit.output.probabilities, audit.output.moments)), data.y)
    baseline = next(iter(task.baseline(data.y).values()))
    yield (
        f"The judging model's {task.score_name} is {percent(score)} out of fold, against {percent(baseline)} for "
        f"guessing {task.baseline_name}. The weaker it is, the more of these rows are merely hard."
    )


def _pairs(audit: Audit) -> list[tuple[int, int]]:
    """The most doubtful rows that have a copy with another label, each with that copy. No pair comes twice."""
    pairs: dict[frozenset[int], tuple[int, int]] = {}
    for row in audit.order[audit.findings.copy[audit.order]].tolist():
        copy = int(audit.conflicts.copy[row])
        pairs.setdefault(frozenset([row, copy]), (row, copy))
    return list(pairs.values())[:_MOST_PAIRS]


def _card(audit: Audit, places: Sequence[str], row: int) -> Card:
    label, suggested = _written(audit, audit.data.y[row]), _written(audit, audit.suggested[row])
    remark = f"score {audit.scores[row]:.2f}"
    if audit.findings.mismatch[row]:
        remark += f" · {audit.data.names[audit.mismatches[row].argmax()]} does not fit"
    if audit.findings.lone_class[row]:
        remark += " · the only row of its class"
    return Card(places[row], label, "" if suggested == label else suggested, remark, _parts(audit, row))


def _parts(audit: Audit, row: int) -> list[Part]:
    data, output = audit.data, audit.output.take(slice(row, row + 1))
    assert output.scores is not None and output.weights is not None
    alone = data.task.decide(data.task.estimates(softmax(output.scores), output.own_moments))[0]
    parts = []
    for m, modality in enumerate(data.modalities):
        says, preview = Status(data.rows.status[row, m]).name.lower(), {}
        if data.rows.present[row, m]:
            says, preview = f"→ {_written(audit, alone[m])}", modality.preview(data.table.take(np.array([row])))
        text = highlighted(preview.get("text", ""), [])
        parts.append(Part(modality.name, output.weights[0, m], says, text, preview.get("picture", ""), []))
    return parts


def _written(audit: Audit, value: Any) -> str:
    """One value of the task's `y`, as text."""
    shown = audit.data.task.shown(np.asarray(value)[None], np.ones(1, bool))[0]
    if isinstance(shown, list):
        shown = ", ".join(map(str, shown)) or "no tag"
    return shorten(f"{shown:,.6g}" if audit.data.task.continuous else str(shown), _LONGEST_LABEL)
