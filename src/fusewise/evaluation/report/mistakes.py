"""The worst mistakes. They carry what the model saw only if the user asked for that."""

from typing import NamedTuple

import numpy as np

from fusewise.diagnostics.reasons import Reason, find_reasons
from fusewise.evaluation.evaluation_set import row_number
from fusewise.evaluation.report.charts import shorten
from fusewise.evaluation.report.sections import Sections, Verdict
from fusewise.evaluation.stress import Evaluation
from fusewise.modalities.base import Status

_MISTAKES_SHOWN, _REASONS_SHOWN = 6, 5
_LONGEST_TEXT = 300
_LEAD_IN = 100  # characters before the strongest word, if the start of a long text does not reach it
_FAINTEST = 0.01  # of a row's strongest effect; a weaker reason is not shown


class Mark(NamedTuple):
    """A reason, as the page shows it."""

    reason: Reason
    effect: str  # with its sign
    strength: float  # its share of the row's strongest effect


class Part(NamedTuple):
    """One modality of one row."""

    name: str
    weight: float
    says: str  # its own prediction, or what is wrong with it
    text: list[tuple[str, Mark | None]]  # in pieces, each with the reason that it is
    picture: str  # a data URI, or empty
    regions: list[Mark]  # of the picture


class Mistake(NamedTuple):
    """One row that the model got wrong."""

    where: str
    verdict: Verdict
    parts: list[Part]
    marks: list[Mark]  # the reasons for its wrong prediction, the strongest first


def worst_mistakes(evaluation: Evaluation, sections: Sections) -> list[Mistake]:
    """The few rows that the model got most wrong, the worst first."""
    test, scored, severity = evaluation.test, evaluation.clean, evaluation.clean.outcomes.severity()
    worst = np.argsort(-severity, kind="stable")[:_MISTAKES_SHOWN]
    worst = worst[severity[worst] > 0]
    reasons: list[list[Reason]] = [[] for _ in worst]
    if evaluation.show_rows:  # a reason quotes the row
        reasons = find_reasons(
            scored.predictor, test.table, scored.rows, evaluation.runtime, _REASONS_SHOWN, only=worst
        )
    mistakes = []
    for row, own in zip(worst.tolist(), reasons):
        where = test.table.where(row) if evaluation.show_rows else row_number(test.table, row, test.kept)
        marks = _marks(own, scored.predictor.task.continuous)
        mistakes.append(Mistake(where, sections.verdict(row), _parts(evaluation, sections, row, marks), marks))
    return mistakes


def _marks(reasons: list[Reason], is_quantity: bool) -> list[Mark]:
    """An effect on a probability is written in points."""
    marks = []
    for reason in reasons:
        size = reason.effect if is_quantity else 100 * reason.effect
        two_digits = float(f"{size:.2g}")
        marks.append(Mark(reason, f"{two_digits:+,.12g}", abs(reason.effect / reasons[0].effect)))
    return [mark for mark in marks if mark.strength >= _FAINTEST]


def _parts(evaluation: Evaluation, sections: Sections, row: int, marks: list[Mark]) -> list[Part]:
    scored = evaluation.clean
    parts = []
    for m, modality in enumerate(scored.predictor.modalities):
        says = []
        if scored.answers.alone is not None and scored.rows.present[row, m]:
            says.append(f"→ {sections.written(scored.answers.alone[row, m], row)}")
        status = Status(scored.answers.status[row, m])
        if status != Status.OK:
            says.append(status.name.lower())
        preview = {}
        if evaluation.show_rows and scored.rows.present[row, m]:
            preview = modality.preview(evaluation.test.table.take(np.array([row])))
        own = [mark for mark in marks if mark.reason.modality == modality.name]
        text = highlighted(preview["text"], own) if preview.get("text") else []
        regions = [mark for mark in own if "box" in mark.reason.place]
        weight = scored.answers.weights[row, m]
        parts.append(Part(modality.name, weight, ", ".join(says), text, preview.get("picture", ""), regions))
    return parts


def highlighted(text: str, marks: list[Mark]) -> list[tuple[str, Mark | None]]:
    """An excerpt of a text, in pieces that each have their mark or None. The strongest mark comes first in `marks`."""
    spans = [(start, stop, mark) for mark in marks for start, stop in mark.reason.place.get("spans", ())]
    offset = max(0, spans[0][0] - _LEAD_IN) if spans and spans[0][1] >= _LONGEST_TEXT else 0
    excerpt = shorten(text[offset:], _LONGEST_TEXT)
    pieces: list[tuple[str, Mark | None]] = [("…" if offset else "", None)]
    position = 0
    for start, stop, mark in sorted(spans, key=lambda span: span[0]):
        start, stop = max(position, start - offset), max(position, stop - offset)
        pieces += [(excerpt[position:start], None), (excerpt[start:stop], mark)]
        position = stop
    pieces.append((excerpt[position:], None))
    return [piece for piece in pieces if piece[0]]
