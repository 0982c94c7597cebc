"""Scores of probabilities against labels, and their bootstrap intervals.

Every metric is a function of a few sums over rows, so all resamples together cost one matrix product.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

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
_RESAMPLES = 1000
_MAX_BLOCKS = 2000  # more rows or groups than this are pooled, which bounds the time and memory
_LEAST_PROBABILITY = 1e-15  # so that the log-loss is finite


@dataclass(frozen=True)
class Outcomes:
    """The predictions for n rows of a classification, beside their true classes."""

    main_metric: ClassVar[str] = "accuracy"  # the mean of `row_scores`; a stress test follows its change

    truth: np.ndarray  # a class's index; labels that the model lacks come after its classes
    predicted: np.ndarray
    confidence: np.ndarray
    loss: np.ndarray

    @classmethod
    def of(cls, probabilities: np.ndarray, truth: np.ndarray) -> "Outcomes":
        """From probabilities (n, C) and the true classes (n,)."""
        loss = -np.log(at_truth(probabilities, truth).clip(_LEAST_PROBABILITY))
        return cls(truth, probabilities.argmax(1), probabilities.max(1), loss)

    @cached_property
    def right(self) -> np.ndarray:
        """(n,) true where the prediction is the true class."""
        return self.predicted == self.truth

    @property
    def row_scores(self) -> np.ndarray:
        """Each row's term (n,) in the main metric."""
        return self.right.astype(float)

    @cached_property
    def bins(self) -> np.ndarray:
        """Each row's bin (n,) of confidence."""
        return (self.confidence * BINS).astype(int).clip(max=BINS - 1)

    def scores(self) -> dict[str, float]:
        """Each of `METRICS`, by name."""
        everything = Resamples(np.zeros(len(self.truth), int), np.ones((1, 1)))
        return {name: float(values[0]) for name, values in self._resampled(everything).items()}

    def intervals(self, resamples: "Resamples") -> dict[str, tuple[float, float]]:
        """95% intervals. That of accuracy also spans Wilson's, which does not vanish when every row is right."""
        drawn = self._resampled(resamples)
        found = {}
        for name, score in self.scores().items():
            found[name] = interval(score, drawn[name], least=0, most=np.inf if name == "log_loss" else 1)
        wilson = binomtest(int(self.right.sum()), len(self.right)).proportion_ci(method="wilson")
        low, high = found["accuracy"]
        return found | {"accuracy": (min(low, wilson.low), max(high, wilson.high))}

    def _resampled(self, resamples: "Resamples") -> dict[str, np.ndarray]:
        codes, classes = pd.factorize(np.concatenate([self.truth, self.predicted]))
        truth, predicted = np.split(codes, 2)
        ones = np.ones(len(truth))
        # Counts of rows, each (resamples, classes).
        correct = resamples.sums(self.right, truth, len(classes))
        actual = resamples.sums(ones, truth, len(classes))
        actual_plus_predicted = actual + resamples.sums(ones, predicted, len(classes))

        rows = actual.sum(1)
        recall = correct / actual.clip(1)
        f1 = 2 * correct / actual_plus_predicted.clip(1)
        overconfidence = resamples.sums(self.confidence - self.right, self.bins, BINS)
        return {
            "accuracy": correct.sum(1) / rows,
            "balanced_accuracy": recall.sum(1) / (actual > 0).sum(1),
            "macro_f1": f1.sum(1) / (actual_plus_predicted > 0).sum(1),
            "weighted_f1": (f1 * actual).sum(1) / rows,
            "log_loss": resamples.mean(self.loss),
            "calibration_error": abs(overconfidence).sum(1) / rows,
        }


@dataclass(frozen=True)
class Resamples:
    """Bootstrap resamples of n rows."""

    blocks: np.ndarray  # (n,) rows that are drawn together share a code
    counts: np.ndarray  # (resamples, blocks) how often each block is drawn

    @classmethod
    def draw(cls, units: np.ndarray, seed: int) -> "Resamples":
        """Whole units are drawn. Very many are first pooled at random, which keeps the variance of a sum."""
        rng = np.random.default_rng(seed)
        codes, distinct = pd.factorize(units)
        block_count = min(len(distinct), _MAX_BLOCKS)
        drawn = rng.integers(block_count, size=(_RESAMPLES, block_count))
        offsets = block_count * np.arange(_RESAMPLES)[:, None]  # so that one bincount serves every resample
        counts = np.bincount((drawn + offsets).ravel(), minlength=drawn.size).reshape(drawn.shape)
        blocks = rng.permutation(len(distinct))[codes] % block_count
        return cls(blocks, np.asfortranarray(counts, float))

    def sums(self, values: np.ndarray, keys: np.ndarray, width: int) -> np.ndarray:
        """Each resample's sum of the values under each key, (resamples, width)."""
        return self.counts @ csr_array((values.astype(float), (self.blocks, keys)), (self.counts.shape[1], width))

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Each resample's mean of the rows' values (n,)."""
        return self.counts @ np.bincount(self.blocks, values) / (self.counts @ np.bincount(self.blocks))


def interval(estimate: float, drawn: np.ndarray, least: float, most: float) -> tuple[float, float]:
    """The middle 95% of the resamples, centred on the estimate: resampling biases F1 and calibration error."""
    low, middle, high = np.quantile(drawn, [0.025, 0.5, 0.975])
    return float(max(least, estimate + (low - middle))), float(min(most, estimate + (high - middle)))


def at_truth(per_class: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Each row's entry for its true class, and 0 where the model lacks that class."""
    last = per_class.shape[1] - 1
    return per_class[np.arange(len(truth)), truth.clip(max=last)] * (truth <= last)
