"""Scores of probabilities against labels, and their bootstrap intervals.

Every metric is a function of a few sums over rows, so all resamples together cost one matrix product.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.stats import binomtest

METRICS = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "macro_f1": "macro F1",
    "weighted_f1": "weighted F1",
    "log_loss": "log-loss",
    "calibration_error": "calibration error",
}
LOWER_IS_BETTER = {"log_loss", "calibration_error"}
BINS = 10  # of confidence, equally wide
_RESAMPLES, _BLOCKS = 1000, 2000
_LEAST_PROBABILITY = 1e-15


@dataclass(frozen=True)
class Outcomes:
    """What became of each of n rows."""

    truth: np.ndarray  # a class's index; labels that the model lacks come after its classes
    predicted: np.ndarray
    confidence: np.ndarray
    loss: np.ndarray

    @classmethod
    def of(cls, probabilities: np.ndarray, truth: np.ndarray) -> "Outcomes":
        loss = -np.log(at_truth(probabilities, truth).clip(_LEAST_PROBABILITY))
        return cls(truth, probabilities.argmax(1), probabilities.max(1), loss)

    @cached_property
    def right(self) -> np.ndarray:
        return self.predicted == self.truth

    @cached_property
    def bins(self) -> np.ndarray:
        return (self.confidence * BINS).astype(int).clip(max=BINS - 1)

    def scores(self) -> dict[str, float]:
        everything = Resamples(np.zeros(len(self.truth), int), np.ones((1, 1)))
        return {name: float(values[0]) for name, values in self._resampled(everything).items()}

    def intervals(self, resamples: "Resamples") -> dict[str, tuple[float, float]]:
        """95% intervals. That of accuracy also spans Wilson's, which does not vanish when every row is right."""
        scores, drawn = self.scores(), self._resampled(resamples)
        found = {name: interval(scores[name], drawn[name], 0, np.inf if name == "log_loss" else 1) for name in scores}
        wilson = binomtest(int(self.right.sum()), len(self.right)).proportion_ci(method="wilson")
        low, high = found["accuracy"]
        return found | {"accuracy": (min(low, wilson.low), max(high, wilson.high))}

    def _resampled(self, resamples: "Resamples") -> dict[str, np.ndarray]:
        codes, classes = pd.factorize(np.concatenate([self.truth, self.predicted]))
        truth, predicted = np.split(codes, 2)
        ones = np.ones(len(truth))
        hits, actual = resamples.sums(self.right, truth, len(classes)), resamples.sums(ones, truth, len(classes))
        either, rows = actual + resamples.sums(ones, predicted, len(classes)), actual.sum(1)
        f1 = 2 * hits / either.clip(1)
        return {
            "accuracy": hits.sum(1) / rows,
            "balanced_accuracy": (hits / actual.clip(1)).sum(1) / (actual > 0).sum(1),
            "macro_f1": f1.sum(1) / (either > 0).sum(1),
            "weighted_f1": (f1 * actual).sum(1) / rows,
            "log_loss": resamples.mean(self.loss),
            "calibration_error": abs(resamples.sums(self.confidence - self.right, self.bins, BINS)).sum(1) / rows,
        }


@dataclass(frozen=True)
class Resamples:
    blocks: np.ndarray  # (n,) rows that are drawn together share a code
    counts: np.ndarray  # (resamples, blocks) how often each block is drawn

    @classmethod
    def draw(cls, units: np.ndarray, seed: int) -> "Resamples":
        """Whole units are drawn. Very many are first pooled at random, which keeps the variance of a sum."""
        rng, (codes, found) = np.random.default_rng(seed), pd.factorize(units)
        count = min(len(found), _BLOCKS)
        drawn = rng.integers(count, size=(_RESAMPLES, count)) + count * np.arange(_RESAMPLES)[:, None]
        counts = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape)
        return cls(rng.permutation(len(found))[codes] % count, np.asfortranarray(counts, float))

    def sums(self, values: np.ndarray, keys: np.ndarray, width: int) -> np.ndarray:
        """Each resample's sum of the values under each key, (resamples, width)."""
        return self.counts @ csr_array((values.astype(float), (self.blocks, keys)), (self.counts.shape[1], width))

    def mean(self, values: np.ndarray) -> np.ndarray:
        return self.counts @ np.bincount(self.blocks, values) / (self.counts @ np.bincount(self.blocks))


def interval(estimate: float, drawn: np.ndarray, least: float, most: float) -> tuple[float, float]:
    """The middle 95% of the resamples, centred on the estimate: resampling biases F1 and calibration error."""
    low, middle, high = np.quantile(drawn, [0.025, 0.5, 0.975])
    return float(max(least, estimate + (low - middle))), float(min(most, estimate + (high - middle)))


def at_truth(per_class: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Each row's entry for its true class, and 0 where the model lacks that class."""
    last = per_class.shape[1] - 1
    return per_class[np.arange(len(truth)), truth.clip(max=last)] * (truth <= last)
