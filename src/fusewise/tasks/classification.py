"""One class for each row. `y` holds each row's index into the classes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from fusewise.errors import InputError
from fusewise.fusion.arrays import log_softmax
from fusewise.table.labels import label_codes, read_labels
from fusewise.tasks.base import Boosting, Calibration, Target, Task
from fusewise.tasks.weights import Weights, total_weight, weighted

ClassWeight = str | Mapping[Any, float] | None

_ABSENT_CLASS_ROWS = 1e-3  # what a class counts for in a subset that lacks it, so that its log prior is finite
_RARE_CLASS_ROWS = 20.0  # added to each class's rows, so that the rarest are not weighted without bound
_MULTIPLIERS = np.logspace(-2, 5.5, 31, base=2, dtype=np.float32)  # the candidates for a score's multiplier
_MOST_BOOSTED_CLASSES = 20  # each has trees of its own
_CELLS_AT_ONCE = 2**18  # of the scores under several multipliers, so that they stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Classification(Task):
    name = "classification"
    score_name = "accuracy"
    baseline_name = "the commonest class"

    labels: list[Any]  # the classes, sorted, in the user's own spelling
    dtype: str  # of the array in which they were given
    class_weights: np.ndarray  # (C,) each multiplies its class's odds in an answer
    balanced: bool = False  # the class weights follow the prior

    @classmethod
    def read(cls, y: Any, class_weight: ClassWeight = None) -> Target:
        """The task that the user's labels describe."""
        given = read_labels(y)
        labelled = given.codes >= 0
        codes = given.codes[labelled]
        weights = _class_weights(class_weight, given.classes)
        prior = class_shares(codes, len(given.classes))[None]
        task = cls(prior, given.classes.tolist(), given.classes.dtype.str, weights, class_weight == "balanced")
        return Target(task.for_rows(codes), codes, labelled)

    @cached_property
    def classes(self) -> np.ndarray:
        return np.array(self.labels, self.dtype)

    def describe(self) -> str:
        return f"{len(self.labels):,} classes"

    def for_rows(self, y: np.ndarray, weights: Weights = None) -> Self:
        prior = class_shares(y, len(self.labels), weights)
        class_weights = 1 / (len(prior) * prior).clip(min=1 / len(y)) if self.balanced else self.class_weights
        return replace(self, prior=prior[None], class_weights=class_weights)

    def for_sample(self, y: np.ndarray) -> tuple[Self, np.ndarray]:
        """Only the classes that the sample holds."""
        kept, codes = np.unique(y, return_inverse=True)
        prior = self.prior[:, kept]
        labels = self.classes[kept].tolist()
        return replace(self, prior=prior / prior.sum(), labels=labels, class_weights=self.class_weights[kept]), codes

    def outcomes(self, y: np.ndarray) -> np.ndarray:
        return y[:, None]

    def least_squares_targets(self, y: np.ndarray, weights: Weights = None) -> tuple[np.ndarray, np.ndarray]:
        """One-hot labels. Rare classes weigh more, or the scores would say little about their odds."""
        balance = (np.bincount(y, weights)[y] + _RARE_CLASS_ROWS) ** -0.5
        balance /= np.average(balance, weights=weights)
        shares = np.bincount(y, weighted(balance, weights), minlength=len(self.labels)) / total_weight(y, weights)
        targets = np.tile(-shares.astype(np.float32), (len(y), 1))
        targets[np.arange(len(y)), y] += 1
        return targets, balance.astype(np.float32)

    def boosting(self, y: np.ndarray) -> list[Boosting]:
        count, log_prior = len(self.labels), self.log_prior[0]
        if count == 2:
            return [Boosting({"objective": "binary"}, y, np.diff(log_prior), np.array([[-0.5, 0.5]]))]
        if count > _MOST_BOOSTED_CLASSES:
            return []
        return [Boosting({"objective": "multiclass", "num_class": count}, y, log_prior, np.eye(count) - 1 / count)]

    def calibrate(self, scores: np.ndarray, y: np.ndarray, weights: Weights = None) -> Calibration:
        """Temperature scaling, with a weak pull toward the multiplier that usually suits so many classes."""
        usual = 3 + math.log2(len(self.labels))
        if len(y) == 0:
            return Calibration(usual, np.zeros(0))
        by_class = np.ascontiguousarray(scores.T)  # sums over a short last axis would be slow
        batches = math.ceil(len(_MULTIPLIERS) / max(1, _CELLS_AT_ONCE // scores.size))
        losses = np.concatenate([self._log_losses(by_class, y, some) for some in np.array_split(_MULTIPLIERS, batches)])
        best = np.argmin(weighted(losses.T, weights).sum(0) + np.log(_MULTIPLIERS / usual) ** 2)
        return Calibration(float(_MULTIPLIERS[best]), losses[best])

    def _log_losses(self, by_class: np.ndarray, y: np.ndarray, multipliers: np.ndarray) -> np.ndarray:
        """Each row's log-loss under each multiplier, (multipliers, n), from scores (C, n)."""
        logits = multipliers[:, None, None] * by_class + self.log_prior.T
        return -log_softmax(logits.swapaxes(1, 2))[:, np.arange(len(y)), y]

    def loss(self, scores: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        log_probabilities = log_softmax(scores + self.log_prior)
        true = np.arange(len(y)), y
        gradient = np.exp(log_probabilities)
        gradient[true] -= 1
        return -log_probabilities[true], gradient

    def evidence(self, scores: np.ndarray, dispersion: float | np.ndarray) -> np.ndarray:
        return scores[:, None]

    def estimates(self, probabilities: np.ndarray, moments: np.ndarray | None = None) -> np.ndarray:
        """The classes' probabilities (n, C), after the class weights."""
        odds = probabilities[..., 0, :] * self.class_weights
        return odds / odds.sum(-1, keepdims=True, dtype=np.float64)

    def decide(self, estimates: np.ndarray) -> np.ndarray:
        return estimates.argmax(-1)

    def conformity(self, estimates: np.ndarray, y: np.ndarray) -> np.ndarray:
        return estimates[np.arange(len(y)), y]

    def set_classes(self, y: np.ndarray) -> np.ndarray:
        return y

    def in_sets(self, estimates: np.ndarray, thresholds: np.ndarray, least_mass: np.ndarray) -> np.ndarray:
        """Which classes (n, C) are in each row's set. The likeliest always is."""
        falling = -np.sort(-estimates, axis=1)
        needed = (falling.cumsum(1)[:, :-1] < least_mass[:, None]).sum(1)
        last_needed = falling[np.arange(len(falling)), needed]
        return estimates >= np.minimum(thresholds.reshape(len(estimates), -1), last_needed[:, None])

    def listed(self, estimates: np.ndarray, inside: np.ndarray) -> list[list[Any]]:
        """Each row's labels for which `inside` (n, C) is true, the likeliest first."""
        ranked = np.argsort(-estimates, axis=1, kind="stable")
        return [self.classes[order[kept[order]]].tolist() for order, kept in zip(ranked, inside)]

    def columns(self, estimates: np.ndarray) -> dict[str, np.ndarray]:
        return {"prediction": self.classes[self.decide(estimates)], "confidence": estimates.max(1)}

    def shown(self, predictions: np.ndarray, known: np.ndarray) -> np.ndarray:
        labels = np.array([*self.labels, None], dtype=object)
        return labels[np.where(known, predictions, -1)]

    def score(self, predictions: np.ndarray, y: np.ndarray, weights: Weights = None) -> float:
        """Accuracy."""
        return float(np.average(predictions == y, weights=weights))

    def baseline(self, y: np.ndarray, weights: Weights = None) -> dict[str, float]:
        return {"commonest": float(np.average(y == self.prior.argmax(), weights=weights))}


def class_shares(y: np.ndarray, classes: int, weights: Weights = None) -> np.ndarray:
    """Each class's share (C,) of the rows."""
    counts = np.bincount(y, weights, minlength=classes).astype(np.float32).clip(min=_ABSENT_CLASS_ROWS)
    return counts / counts.sum()


def _class_weights(class_weight: ClassWeight, classes: np.ndarray) -> np.ndarray:
    weights = np.ones(len(classes), np.float32)
    if isinstance(class_weight, Mapping):
        codes = label_codes(np.array(list(class_weight), dtype=object), classes)
        for code, (label, weight) in zip(codes, class_weight.items()):
            if code < 0 or not 0 < weight < np.inf:
                raise InputError(f"class_weight needs known labels and positive weights, not {label!r}: {weight!r}.")
            weights[code] = weight
    elif class_weight not in (None, "balanced"):
        raise InputError(f"class_weight must be None, 'balanced' or a dict of label to weight, not {class_weight!r}.")
    return weights
