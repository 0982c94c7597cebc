"""The parts of each row that moved its answer most.

A part's effect is the answer minus the answer without that part. Both come from the whole fused model, so an effect
includes all that the gate and the other modalities make of the change. Each kind says what its parts are and how to
remove one: see `Parts`.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import product
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fusewise import progress
from fusewise.diagnostics.reasons_background import background
from fusewise.encoders.runtime import Runtime
from fusewise.errors import InputError, suggest
from fusewise.inference.lazy import LazyPredictor
from fusewise.inference.predictor import Predictor
from fusewise.modalities.base import Copies, Encoded, Originals, Part, Parts, is_present
from fusewise.modalities.rows import Rows
from fusewise.table.labels import label_codes
from fusewise.table.table import Table, cell_array
from fusewise.tasks.base import Task
from fusewise.tasks.regression import PREDICTION

_ROWS_AT_ONCE, _PARTS_AT_ONCE = 64, 512
_SPARE_CANDIDATES = 2  # beyond `top`, that are tried exactly after a rough ranking
_EXPLAINED_SHARE = 0.1  # of a whole modality's effect; if its parts together have less, the whole is a reason
_ROUNDING = 1e-6  # of an answer; a smaller effect is no reason


class Reason(NamedTuple):
    """One part of a row, and how far it moved the row's answer."""

    modality: str
    part: str
    effect: float  # the answer, minus the answer without the part
    place: dict[str, Any]  # see `Part`


def find_reasons(
    predictor: Predictor,
    table: Table,
    rows: Rows,
    runtime: Runtime,
    top: int = 3,
    predictions: np.ndarray | None = None,
    only: np.ndarray | None = None,
) -> list[list[Reason]]:
    """Each row's `top` reasons, the strongest first. It neither warns nor writes to the encoders' cache.

    `rows` are the table's, from `Predictor.read` or `Predictor.encode`. `predictions` are the answers to explain, as
    `Task.decide` writes them or as a mask (n, labels); by default, the model's own. With `only`, the result is for just
    those rows, and the others serve as their dialogues.
    """
    if not isinstance(top, Integral) or isinstance(top, bool) or top < 1:
        raise InputError(f"top must be a whole number from 1, not {top!r}.")
    if len(rows) == 0:
        return []
    table = predictor.match(table).with_settled(rows.settled)
    if isinstance(predictor, LazyPredictor):  # the reasons are always those of the whole model
        predictor = predictor.in_full
        rows = predictor.encode([table], replace(runtime, cache=None))
    answers = _Answers.of(predictor, rows, predictions)
    backgrounds = [background(predictor.model, m) for m in range(len(predictor.modalities))]
    wanted = np.arange(len(rows)) if only is None else only
    reasons = []
    # The encoders' own progress bars would come and go with every few rows.
    with progress.task("Finding reasons", len(wanted)) as advance, progress.listening(_no_progress):
        for start in range(0, len(wanted), _ROWS_AT_ONCE):
            at = wanted[start : start + _ROWS_AT_ONCE]
            found: list[list[Reason]] = [[] for _ in at]
            for m, modality in enumerate(predictor.modalities):
                originals = Originals(table.take(at), rows.parts[m].take(at), runtime, backgrounds[m])
                for part, effect in _Search(answers, at, m, modality.parts(originals)).strongest(top):
                    found[part.row].append(Reason(modality.name, part.name, effect, part.place))
            reasons += [sorted(own, key=lambda reason: -abs(reason.effect))[:top] for own in found]
            advance(len(at))
    return reasons


def always(label: Any, task: Task, rows: int) -> np.ndarray:
    """Predictions (rows, labels) for `find_reasons` that mark one class or tag in every row."""
    classes = getattr(task, "classes", None)
    if classes is None:
        raise InputError(f"A {task.name} has no labels to choose from. Leave out label={label!r}.")
    code = label_codes(cell_array([label]), classes)[0]
    if code < 0:
        raise InputError(f"The model has no label {label!r}. {suggest(str(label), map(str, classes))}")
    return np.tile(np.arange(len(classes)) == code, (rows, 1))


def as_frame(reasons: list[list[Reason]], index: pd.Index | None = None) -> pd.DataFrame:
    """A line for each reason. Its `row` is the row's label in `index`, or else its position."""
    labels = pd.RangeIndex(len(reasons)) if index is None else index.to_flat_index()
    frame = pd.DataFrame([reason for own in reasons for reason in own], columns=Reason._fields)
    frame.insert(0, "row", labels.repeat([len(own) for own in reasons]))
    return frame.drop(columns="place").astype({"effect": float})


@dataclass(frozen=True)
class _Answers:
    """Each row's answer as one number, and that number when one modality is changed."""

    predictor: Predictor
    rows: Rows
    weights: np.ndarray  # (n, K) of the row's estimates in that number
    numbers: np.ndarray  # (n,)

    @classmethod
    def of(cls, predictor: Predictor, rows: Rows, predictions: np.ndarray | None) -> "_Answers":
        estimates = predictor.estimate(rows)
        weights = _answer_weights(predictor.task, estimates, predictions)
        return cls(predictor, rows, weights, (weights * estimates).sum(1))

    def drops(self, at: np.ndarray, modality: int, changed: Encoded) -> np.ndarray:
        """How far the number of each of the rows `at` falls when it has `changed` for a modality."""
        if self.predictor.model.uses_context and self.rows.context:
            estimates = np.stack(
                [self._in_dialogue(row, modality, changed.take(slice(i, i + 1))) for i, row in enumerate(at)]
            )
        else:
            parts = [changed if m == modality else part.take(at) for m, part in enumerate(self.rows.parts)]
            estimates = self.predictor.estimate(Rows(parts))
        return self.numbers[at] - (self.weights[at] * estimates).sum(1)

    def _in_dialogue(self, row: int, modality: int, changed: Encoded) -> np.ndarray:
        """One changed row's estimates, amid the unchanged rows of its dialogue."""
        assert self.rows.context
        turns = np.flatnonzero(self.rows.context.dialogue == self.rows.context.dialogue[row])
        dialogue = self.rows.take(turns).mix(modality, changed.take(np.zeros_like(turns)), turns == row)
        return self.predictor.estimate(dialogue)[turns == row][0]


@dataclass(frozen=True)
class _Search:
    """Finds the strongest parts of one modality, in a few rows."""

    answers: _Answers
    at: np.ndarray  # their places among all the rows
    modality: int
    parts: Parts

    def strongest(self, top: int) -> list[tuple[Part, float]]:
        """At most `top` parts of each row, with their effects."""
        present = np.flatnonzero(is_present(self.parts.originals.encoded.status)).tolist()
        effects = self._effects(self._candidates(present, top + _SPARE_CANDIDATES), self.parts.without)
        if self.parts.may_repeat:
            effects += self._unexplained_wholes(present, effects)
        least = _ROUNDING * np.abs(self.answers.numbers[self.at])
        return [(part, effect) for part, effect in _strongest(effects, top) if abs(effect) > least[part.row]]

    def _candidates(self, rows: list[int], count: int) -> list[Part]:
        """The parts to try exactly: all of a row's or, if its kind can rank them roughly, the first `count`."""
        candidates: list[Part] = []
        to_rank: list[Part] = []
        for own in map(self.parts.of_row, rows):
            if self.parts.is_screened and len(own) > count:
                to_rank += own
            else:
                candidates += own
        ranked = _strongest(self._effects(to_rank, self.parts.roughly_without), count)
        return candidates + [part for part, _ in ranked]

    def _effects(self, parts: list[Part], without: Callable[[Sequence[Part]], Copies]) -> list[tuple[Part, float]]:
        effects = []
        for start in range(0, len(parts), _PARTS_AT_ONCE):
            some = parts[start : start + _PARTS_AT_ONCE]
            copies, rows = without(some), self.at[[part.row for part in some]]
            drops = self.answers.drops(rows[copies.part], self.modality, copies.encoded)
            effects += np.bincount(copies.part, copies.weight * drops, len(some)).tolist()
        return list(zip(parts, effects))

    def _unexplained_wholes(self, rows: list[int], effects: list[tuple[Part, float]]) -> list[tuple[Part, float]]:
        """The whole modality of each row in which it matters and its parts hardly do, as in an all-red picture."""
        explained: dict[int, float] = defaultdict(float)
        for part, effect in effects:
            explained[part.row] += abs(effect)
        whole = Parts(self.parts.modality, self.parts.originals)
        wholes = self._effects([part for row in rows for part in whole.of_row(row)], whole.without)
        return [(part, effect) for part, effect in wholes if explained[part.row] < _EXPLAINED_SHARE * abs(effect)]


def _strongest(effects: list[tuple[Part, float]], count: int) -> list[tuple[Part, float]]:
    """At most so many of each row's parts, by the size of their effects. Of two that overlap, only the stronger."""
    kept: dict[int, list[tuple[Part, float]]] = defaultdict(list)
    for part, effect in sorted(effects, key=lambda pair: (pair[0].row, -abs(pair[1]))):
        own = kept[part.row]
        if len(own) < count and not any(_overlap(part, other) for other, _ in own):
            own.append((part, effect))
    return [pair for own in kept.values() for pair in own]


def _overlap(first: Part, second: Part) -> bool:
    """Only the pieces of a script without spaces can."""
    pairs = product(first.place.get("spans", ()), second.place.get("spans", ()))
    return any(one[0] < other[1] and other[0] < one[1] for one, other in pairs)


def _answer_weights(task: Task, estimates: np.ndarray, predictions: np.ndarray | None) -> np.ndarray:
    """The weights (n, K) that turn each row's estimates into the number that its reasons explain.

    That is the predicted quantity, or the mean probability of the predicted class or tags. In a row with no tag, it is
    minus the probability of the tag that came nearest.
    """
    places = np.arange(estimates.shape[1])
    if task.continuous:
        return np.broadcast_to(places == PREDICTION, estimates.shape)
    predictions = task.decide(estimates) if predictions is None else predictions
    chosen = predictions if predictions.ndim == 2 else places == predictions[:, None]
    counts = chosen.sum(1, keepdims=True)
    nearest = places == estimates.argmax(1)[:, None]
    return np.where(counts > 0, chosen / counts.clip(min=1), -1.0 * nearest)


def _no_progress(description: str, total: int) -> nullcontext[progress.Advance]:
    return nullcontext(lambda done: None)
