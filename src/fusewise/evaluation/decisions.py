"""What the options `threshold` and `abstain` would do to the clean test rows."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from fusewise.errors import InputError
from fusewise.evaluation.scoring import ScoredPredictions
from fusewise.tasks.base import Task
from fusewise.tasks.metrics import Curve, TagOutcomes

DEFAULT_PRECISION = 0.9
_THRESHOLDS = [tenths / 10 for tenths in range(1, 10)]  # at which precision and recall are listed
_SHARES_ANSWERED = [tenths / 10 for tenths in range(10, 0, -1)]
_MOST_CURVES = 6  # of the commonest classes


class Cut(NamedTuple):
    """One threshold on one class or tag. The last three are None where no threshold serves, or it picks no row."""

    label: Any  # None for all the tags together
    rows: int  # that truly have the label
    threshold: float | None
    precision: float | None
    recall: float | None


class Abstention(NamedTuple):
    """One value of `abstain`."""

    abstain: float | None  # None where every row is answered
    answered: float  # the share of the rows
    score: float  # of those rows: see `Outcomes.row_metric`


def chosen_precision(precision: float | None, task: Task) -> float:
    """The precision to find thresholds for. It refuses one that is no share, and any for a number."""
    if precision is None:
        return DEFAULT_PRECISION
    if task.continuous:
        raise InputError("This model predicts a number, so it has no precision. Leave that option out.")
    if not isinstance(precision, Real) or not 0 < precision <= 1:
        raise InputError(f"The precision must be above 0 and at most 1, such as 0.9, not {precision!r}.")
    return float(precision)


@dataclass(frozen=True)
class TradeOffs:
    """Precision against recall, and the score against the share of rows answered."""

    scored: ScoredPredictions
    precision: float  # that the thresholds should reach

    @cached_property
    def curves(self) -> dict[Any, Curve]:
        """The few curves to draw, by label: of the commonest classes, or under None of all the tags together."""
        outcomes = self.scored.outcomes
        if isinstance(outcomes, TagOutcomes):
            return {None: outcomes.pooled_curve()}
        return {self._labels[place]: outcomes.curve(place) for place in self._commonest_first[:_MOST_CURVES]}

    @cached_property
    def thresholds(self) -> list[Cut]:
        """For each class or tag that the rows have, the threshold with the most recall at the chosen precision."""
        cuts = [self._reaching(None, self.curves[None])] if None in self.curves else []
        for place in self._commonest_first:
            cuts.append(self._reaching(self._labels[place], self.scored.outcomes.curve(place)))
        return cuts

    def by_threshold(self) -> list[Cut]:
        """The precision and the recall of each of `curves` at round thresholds."""
        cuts = []
        for label, curve in self.curves.items():
            cuts += [_cut(label, curve, curve.step_at(threshold), threshold) for threshold in _THRESHOLDS]
        return cuts

    @cached_property
    def by_share_answered(self) -> list[Abstention]:
        """From answering every row to answering about a tenth."""
        steps = dict.fromkeys(self._answering.step_picking(share) for share in _SHARES_ANSWERED)
        return [self._abstention(step) for step in steps]

    @cached_property
    def abstention(self) -> Abstention | None:
        """The most rows that can be answered with the chosen share of them right; None for a number, or if none."""
        if self.scored.predictor.task.continuous:
            return None
        if self._answering.precision[-1] >= self.precision:
            return self.by_share_answered[0]
        step = self._answering.step_reaching(self.precision)
        return None if step is None else self._abstention(step)

    def as_json(self) -> dict[str, Any]:
        """All of it as lists of records, in which a score goes by its metric's name."""
        names = ("abstain", "answered", self.scored.outcomes.row_metric)
        found: dict[str, Any] = {"by_share_answered": [dict(zip(names, one)) for one in self.by_share_answered]}
        if self.scored.predictor.task.continuous:
            return found
        return {
            "precision": self.precision,
            "thresholds": [cut._asdict() for cut in self.thresholds],
            "abstention": dict(zip(names, self.abstention)) if self.abstention else None,
            "by_threshold": [cut._asdict() for cut in self.by_threshold()],
        } | found

    @property
    def _labels(self) -> list[Any]:
        return getattr(self.scored.predictor.task, "labels", [])

    @cached_property
    def _commonest_first(self) -> list[int]:
        """The places of the model's classes or tags that some row has."""
        counts = self.scored.outcomes.label_counts()
        return [place for place in np.argsort(-counts, kind="stable").tolist() if counts[place]]

    @cached_property
    def _answering(self) -> Curve:
        """The rows from the surest on. A spread is negated, so that a higher score is surer."""
        task, outcomes = self.scored.predictor.task, self.scored.outcomes
        columns = task.columns(outcomes.estimates)
        return Curve.of(-columns["spread"] if task.continuous else columns["confidence"], outcomes.row_scores())

    def _reaching(self, label: Any, curve: Curve) -> Cut:
        step = curve.step_reaching(self.precision)
        return _cut(label, curve, step, None if step is None else curve.threshold(step))

    def _abstention(self, step: int) -> Abstention:
        curve = self._answering
        answered = float(curve.picked[step] / curve.picked[-1])
        return Abstention(abs(curve.threshold(step)) if answered < 1 else None, answered, float(curve.precision[step]))


def _cut(label: Any, curve: Curve, step: int | None, threshold: float | None) -> Cut:
    if step is None:
        return Cut(label, curve.positives, threshold, None, None if threshold is None else 0.0)
    return Cut(label, curve.positives, threshold, float(curve.precision[step]), float(curve.recall[step]))
