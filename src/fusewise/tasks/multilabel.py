"""Any number of tags for each row. `y` is a boolean matrix (n, T), and a learner's scores are each tag's log-odds."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from fusewise.errors import InputError
from fusewise.fusion.arrays import sigmoid, softplus
from fusewise.table.labels import label_codes
from fusewise.table.table import cell_array
from fusewise.table.tags import holds_tags, read_tags
from fusewise.tasks.base import Boosting, Calibration, Target, Task
from fusewise.tasks.thresholds import f1_thresholds, fit_lines
from fusewise.tasks.weights import Weights, total_weight, weighted

_ABSENT_OUTCOME_ROWS = 0.1  # what an outcome counts for where no row has it, so that its log prior is finite
_STRATUM_ROWS = 3  # a rarer tag is no stratum, or its rows could never be held out
_SEARCH_TAGS = 32  # the commonest, on which settings are searched
_MULTIPLIERS = np.logspace(-1, 7, 17, base=2, dtype=np.float32)  # the candidates for a score's multiplier
_USUAL_MULTIPLIER = 5.0
_OWN_MULTIPLIER_PULL = 4.0  # toward the multiplier that suits all the tags together
_MOST_BOOSTED_TAGS = 8  # each has trees of its own
_LEAST_PROBABILITY = 1e-12


@dataclass(frozen=True, eq=False)
class MultiLabel(Task):
    """Each tag is a target with two outcomes: absent, then present."""

    name = "multilabel"
    score_name = "micro F1"
    baseline_name = "the commonest tags"

    labels: list[Any]  # the tags
    form: str  # in which they were given: see `Tags`
    dtype: str
    at_least_one: bool  # every training row had a tag, so every answer has one
    exactly_one: bool  # as in a one-hot matrix
    slopes: np.ndarray  # (T,) see `fit_lines`
    shifts: np.ndarray  # (T,)
    thresholds: np.ndarray  # (T,) the probability from which each tag is predicted

    @classmethod
    def read(cls, y: Any) -> Target:
        """The task that the user's tags describe."""
        given = read_tags(y)
        matrix = given.matrix[given.labelled]
        if not matrix.any():
            raise InputError("No row has a tag. Check the label columns.")
        if (matrix == matrix[0]).all():
            raise InputError("Every row has the same tags, so there is nothing to predict.")
        counts, ones = matrix.sum(1), np.ones(len(given.names), np.float32)
        task = cls(
            _tag_shares(matrix),
            given.names,
            given.form,
            given.dtype,
            at_least_one=bool(counts.min() > 0),
            exactly_one=bool((counts == 1).all()),
            slopes=ones,
            shifts=0 * ones,
            thresholds=ones / 2,
        )
        return Target(task, matrix, given.labelled)

    @cached_property
    def classes(self) -> np.ndarray:
        """The tags, in the order of the probabilities' columns."""
        return np.array(self.labels, object if any(isinstance(tag, str) for tag in self.labels) else None)

    @cached_property
    def _prior_odds(self) -> np.ndarray:
        return _log_odds(self.prior)

    def describe(self) -> str:
        return f"{len(self.labels):,} tags"

    def for_rows(self, y: np.ndarray, weights: Weights = None) -> Self:
        return replace(self, prior=_tag_shares(y, weights))

    def for_sample(self, y: np.ndarray) -> tuple[Self, np.ndarray]:
        """Only the commonest tags. That task can score learners, but not give answers."""
        kept = np.argsort(-y.sum(0), kind="stable")[:_SEARCH_TAGS]
        return replace(self, prior=self.prior[kept], labels=self.classes[kept].tolist()), y[:, kept]

    def outcomes(self, y: np.ndarray) -> np.ndarray:
        return y.astype(np.int64)

    def strata(self, y: np.ndarray) -> np.ndarray:
        """Each row's rarest tag, counted from 1, among those that several rows have; 0 for a row with none."""
        counts = y.sum(0)
        rarest_first = np.argsort(counts, kind="stable")
        shared = (y & (counts >= _STRATUM_ROWS))[:, rarest_first]
        return np.where(shared.any(1), shared.argmax(1) + 1, 0)

    def least_squares_targets(self, y: np.ndarray, weights: Weights = None) -> tuple[np.ndarray, np.ndarray]:
        return y - np.average(y.astype(np.float32), 0, weights), np.ones(len(y), np.float32)

    def boosting(self, y: np.ndarray) -> list[Boosting]:
        tags = len(self.labels)
        if tags > _MOST_BOOSTED_TAGS:
            return []
        starts, directions = self._prior_odds[:, None], np.eye(tags)[:, None]
        return [Boosting({"objective": "binary"}, y[:, tag], starts[tag], directions[tag]) for tag in range(tags)]

    def calibrate(self, scores: np.ndarray, y: np.ndarray, weights: Weights = None) -> Calibration:
        """A multiplier for each tag. That of a tag with few rows stays near the one that suits them all."""
        losses = (self._log_losses(multiplier * scores, y) for multiplier in _MULTIPLIERS)
        totals = np.stack([weighted(own, weights).sum(0) for own in losses])
        shared = _MULTIPLIERS[np.argmin(totals.sum(1) + np.log(_MULTIPLIERS / _USUAL_MULTIPLIER) ** 2)]
        pull = _OWN_MULTIPLIER_PULL * np.log(_MULTIPLIERS / shared) ** 2
        multipliers = _MULTIPLIERS[np.argmin(totals + pull[:, None], axis=0)]
        return Calibration(multipliers, self._log_losses(multipliers * scores, y).sum(1))

    def _log_losses(self, scores: np.ndarray, y: np.ndarray) -> np.ndarray:
        log_odds = scores + self._prior_odds
        return softplus(log_odds) - log_odds * y

    def loss(self, scores: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._log_losses(scores, y).sum(1), sigmoid(scores + self._prior_odds) - y

    def evidence(self, scores: np.ndarray, dispersion: float | np.ndarray) -> np.ndarray:
        return np.stack([np.zeros_like(scores), scores], -1)

    def tuned(
        self, probabilities: np.ndarray, moments: np.ndarray | None, y: np.ndarray, weights: Weights = None
    ) -> Self:
        """With each tag's calibration and threshold."""
        slopes, shifts = fit_lines(_log_odds(probabilities) - self._prior_odds, self._prior_odds, y, weights)
        task = replace(self, slopes=slopes, shifts=shifts)
        return replace(task, thresholds=f1_thresholds(task.estimates(probabilities), y, weights))

    def estimates(self, probabilities: np.ndarray, moments: np.ndarray | None = None) -> np.ndarray:
        """Each tag's probability (..., T). A row that has the prior keeps it."""
        evidence = _log_odds(probabilities) - self._prior_odds
        shifts = self.shifts * evidence.any(-1, keepdims=True)
        estimates = sigmoid(self._prior_odds + self.slopes * evidence + shifts)
        return estimates / estimates.sum(-1, keepdims=True) if self.exactly_one else estimates

    def decide(self, estimates: np.ndarray) -> np.ndarray:
        likeliest = np.arange(len(self.labels)) == estimates.argmax(-1)[..., None]
        if self.exactly_one:
            return likeliest
        chosen = estimates >= self.thresholds
        return chosen | (likeliest & self.at_least_one & ~chosen.any(-1, keepdims=True))

    def conformity(self, estimates: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The probability of the least likely true tag, so that a set holds all of a row's tags."""
        return np.where(y, estimates, 1).min(1)

    def in_sets(self, estimates: np.ndarray, thresholds: np.ndarray, least_mass: np.ndarray) -> np.ndarray:
        """Which tags (n, T) are in each row's set. The predicted ones always are."""
        rising = np.sort(estimates, axis=1)
        all_absent = np.cumprod(1 - rising, axis=1)  # the chance that none up to this one is true
        first_needed = np.where(all_absent < least_mass[:, None], rising, np.inf).min(1)
        return (estimates >= np.minimum(thresholds, first_needed)[:, None]) | self.decide(estimates)

    def listed(self, estimates: np.ndarray, inside: np.ndarray) -> list[list[Any]]:
        """Each row's tags for which `inside` (n, T) is true, the likeliest first."""
        ranked = np.argsort(-estimates, axis=1, kind="stable")
        return [self.classes[order[kept[order]]].tolist() for order, kept in zip(ranked, inside)]

    def columns(self, estimates: np.ndarray) -> dict[str, np.ndarray]:
        """The confidence is the probability of the least sure of the row's decisions."""
        chosen = self.decide(estimates)
        confidence = np.where(chosen, estimates, 1 - estimates).min(1)
        return {"prediction": cell_array(self._as_lists(chosen)), "confidence": confidence}

    def shown(self, predictions: np.ndarray, known: np.ndarray) -> np.ndarray:
        return cell_array(tags if has else None for tags, has in zip(self._as_lists(predictions), known))

    def as_given(self, predictions: np.ndarray, index: pd.Index | None = None) -> Any:
        """Predictions (n, T) in the form that the training rows' tags had. `index` is for a frame."""
        if self.form == "lists":
            return self._as_lists(predictions)
        matrix = predictions.astype(self.dtype)
        if self.form == "sparse":
            from scipy.sparse import csr_array

            return csr_array(matrix)
        return pd.DataFrame(matrix, index, self.labels) if self.form == "frame" else matrix

    def _as_lists(self, predictions: np.ndarray) -> list[list[Any]]:
        return [self.classes[row].tolist() for row in predictions]

    def truth(self, y: Any) -> tuple[np.ndarray, np.ndarray]:
        """Other rows' tags, and which rows (n,) are labelled. Tags that the model lacks come after its T columns."""
        if not holds_tags(y) and self.form != "lists":
            raise InputError(
                f"The model predicts tags, so y must have a 0/1 column for each of the {len(self.labels)}."
            )
        given = read_tags(y, lists=self.form == "lists")
        if given.form == "lists" or (given.form == "frame" and self.form in ("lists", "frame")):
            places = self._places(given.names)
            absent = [tag for place, tag in enumerate(self.labels) if place not in places]
            if given.form != "lists" and absent:
                raise InputError(f"y has no column for the tag {absent[0]!r}.")
            matrix = np.zeros((len(given.matrix), max(len(self.labels), places.max(initial=0) + 1)), bool)
            for place, marks in zip(places, given.matrix.T):
                matrix[:, place] |= marks
            return matrix, given.labelled
        if len(given.names) != len(self.labels):
            raise InputError(f"y has {len(given.names)} columns, but the model has {len(self.labels)} tags.")
        return given.matrix, given.labelled

    def unknown(self, tags: list[Any]) -> list[Any]:
        """Those of the tags that the model lacks in any spelling."""
        return [tag for tag, place in zip(tags, self._places(tags)) if place >= len(self.labels)]

    def _places(self, tags: list[Any]) -> np.ndarray:
        """Each tag's column, whatever its letter case. Those that the model lacks get the next free ones."""
        exact = {tag: place for place, tag in enumerate(self.labels)}
        loose = label_codes(cell_array(tags), self.classes)
        places = np.array([exact.get(tag, code) for tag, code in zip(tags, loose)], int)
        return np.where(places < 0, len(self.labels) + np.cumsum(places < 0) - 1, places)

    def score(self, predictions: np.ndarray, y: np.ndarray, weights: Weights = None) -> float:
        """Micro F1."""
        return micro_f1(predictions, y, weights)

    def baseline(self, y: np.ndarray, weights: Weights = None) -> dict[str, float]:
        """The best F1 of giving every row the same few tags."""
        rows_with = np.sort(weighted(y, weights).sum(0))[::-1]
        cases = total_weight(y, weights) * np.arange(1, len(rows_with) + 1) + rows_with.sum()
        return {"commonest": float((2 * rows_with.cumsum() / cases).max())}


def micro_f1(predicted: np.ndarray, truth: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The F1 of all pairs of a row and a tag; 1 if neither has any tag. `truth` may have further columns."""
    hits = np.average((predicted & truth[:, : predicted.shape[1]]).sum(1), weights=weights)
    cases = np.average(predicted.sum(1) + truth.sum(1), weights=weights)
    return float(2 * hits / cases) if cases else 1.0


def _tag_shares(y: np.ndarray, weights: Weights = None) -> np.ndarray:
    """The share (T, 2) of the rows that lack each tag, and that have it."""
    rows_with = weighted(y, weights).sum(0)
    counts = (
        np.stack([total_weight(y, weights) - rows_with, rows_with], 1).astype(np.float32).clip(min=_ABSENT_OUTCOME_ROWS)
    )
    return counts / counts.sum(1, keepdims=True)


def _log_odds(probabilities: np.ndarray) -> np.ndarray:
    """From (..., 2) to (...)."""
    logs = np.log(probabilities.clip(min=_LEAST_PROBABILITY))
    return logs[..., 1] - logs[..., 0]
