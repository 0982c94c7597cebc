"""Thresholds and abstaining as sentences, tables and charts."""

import shlex
from collections.abc import Iterator
from typing import Any

import numpy as np
from markupsafe import Markup

from fusewise.evaluation.decisions import Cut, TradeOffs
from fusewise.evaluation.report import charts
from fusewise.evaluation.report.charts import PERCENT_TICKS, Series
from fusewise.evaluation.tables import MEASURES, Grid, figure, heading, is_share, percent, title
from fusewise.tasks.metrics import Curve

_POINTS = 100  # along each axis of a curve
_LONGEST_LABEL = 60
_THRESHOLD_TICKS = {x: f"{x:g}" for x in PERCENT_TICKS}
_MOSTLY = 0.8  # the share of rows answered that a number's finding is about


def decision_findings(trade_offs: TradeOffs) -> Iterator[str]:
    """What one value of `abstain` and, for two classes or for tags, one threshold would give."""
    task, metric = trade_offs.scored.predictor.task, trade_offs.scored.outcomes.row_metric
    if cut := _main_cut(trade_offs):
        what = "the true tags" if cut.label is None else f"the “{_name(cut.label)}” rows"
        if cut.threshold is None:
            yield f"No threshold finds {what} with a precision of {percent(trade_offs.precision)}."
        else:
            option = shlex.quote(str(cut.threshold) if cut.label is None else f"{cut.label}={cut.threshold}")
            yield (
                f"With --threshold {option}, it finds {percent(cut.recall)} of {what}, "
                f"at a precision of {percent(cut.precision)}."
            )
    every_row, chosen = trade_offs.by_share_answered[0], trade_offs.abstention
    if task.continuous:
        chosen = min(trade_offs.by_share_answered, key=lambda one: abs(one.answered - _MOSTLY))
    if chosen and chosen.abstain is not None:
        before, after = (figure(one.score, metric) + "%" * is_share(metric) for one in (every_row, chosen))
        yield (
            f"With --abstain {chosen.abstain:.12g}, it answers {percent(chosen.answered)} of the rows, "
            f"and {MEASURES[metric]} goes from {before} to {after}."
        )


def thresholds_grid(trade_offs: TradeOffs) -> Grid:
    """Each class's or tag's threshold for the chosen precision."""
    rows = []
    for cut in trade_offs.thresholds:
        threshold = "none" if cut.threshold is None else str(cut.threshold)
        rows.append([_name(cut.label), f"{cut.rows:,}", threshold, figure(cut.precision), figure(cut.recall)])
    what = "Tag" if None in trade_offs.curves else "Class"
    return Grid([what, "Rows", "Threshold", title("precision"), title("recall")], rows)


def answered_grid(trade_offs: TradeOffs) -> Grid:
    """The score of the answered rows at each value of `abstain`."""
    metric, rows = trade_offs.scored.outcomes.row_metric, []
    for one in trade_offs.by_share_answered:
        abstain = "never" if one.abstain is None else f"{one.abstain:.12g}"
        rows.append([abstain, figure(one.answered), figure(one.score, metric)])
    return Grid(["Abstain", "Answered (%)", title(metric)], rows)


def answered_chart(trade_offs: TradeOffs) -> Markup:
    """The score of the answered rows against their share."""
    metric, points = trade_offs.scored.outcomes.row_metric, trade_offs.by_share_answered
    line = Series(MEASURES[metric], [one.answered for one in points], [one.score for one in points])
    name, axis = f"{heading(metric)} of the answered rows", "rows answered, the surest first"
    return charts.lines(name, [line], PERCENT_TICKS, axis, from_zero=not is_share(metric), shares=is_share(metric))


def threshold_charts(trade_offs: TradeOffs) -> list[Markup]:
    """Precision and recall by threshold, the one against the other, and the ROC curve."""
    precision, recall, against, roc = [], [], [], []
    thresholds = np.linspace(0, 1, _POINTS + 1).tolist()
    for label, curve in trade_offs.curves.items():
        name, drawn = _name(label), _steps_to_draw(curve)
        steps = [curve.step_at(threshold) for threshold in thresholds]
        precision.append(Series(name, thresholds, [np.nan if k is None else curve.precision[k] for k in steps]))
        recall.append(Series(name, thresholds, [0 if k is None else curve.recall[k] for k in steps]))
        against.append(Series(name, curve.recall[drawn].tolist(), curve.precision[drawn].tolist()))
        roc.append(Series(name, [0, *curve.false_positive_rate[drawn]], [0, *curve.recall[drawn]]))
    wanted = Series("the precision asked for", [0, 1], [trade_offs.precision] * 2, reference=True)
    chance = Series("guessing", [0, 1], [0, 1], reference=True)
    return [
        charts.lines("Precision by threshold", [*precision, wanted], _THRESHOLD_TICKS, "threshold", dots=False),
        charts.lines("Recall by threshold", recall, _THRESHOLD_TICKS, "threshold", dots=False),
        charts.lines("Precision against recall", [*against, wanted], PERCENT_TICKS, "recall", dots=False),
        charts.lines(
            "ROC: recall against false alarms", [*roc, chance], PERCENT_TICKS, "false positive rate", dots=False
        ),
    ]


def _main_cut(trade_offs: TradeOffs) -> Cut | None:
    """That of all the tags together, or of the rarer of two classes, which is usually the one to be found."""
    if None in trade_offs.curves:
        return trade_offs.thresholds[0]
    has_two_classes = trade_offs.scored.predictor.task.prior.size == 2
    return trade_offs.thresholds[-1] if has_two_classes and trade_offs.thresholds else None


def _steps_to_draw(curve: Curve) -> np.ndarray:
    """Few enough for a small file: those at which the recall or the false positive rate passes a round value."""
    rates = (curve.recall, curve.false_positive_rate)
    steps = [np.searchsorted(rate, np.linspace(0, rate[-1], _POINTS + 1)) for rate in rates]
    return np.unique(steps)


def _name(label: Any) -> str:
    return "all tags" if label is None else charts.shorten(str(label), _LONGEST_LABEL)
