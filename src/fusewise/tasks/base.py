"""The Task seam: all that depends on what is being predicted.

Learners give K scores a row, and the task says what those mean. The gate always sees log-probabilities shaped
(n, T, O): n rows, T targets, and O outcomes of each target. A classification has one target, whose outcomes are the
classes. `y` is the task's own array of true values, with one entry for each row. Where `weights` are given, each
row counts for so many rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from fusewise.table.table import cell_array
from fusewise.tasks.weights import Weights, take_weights, total_weight

_JACKKNIFE_BLOCKS = 50


class Target(NamedTuple):
    """What the user gave as `y`, once a task has read it."""

    task: "Task"
    y: np.ndarray  # of the labelled rows
    labelled: np.ndarray  # (n,) false where the target is blank


class Calibration(NamedTuple):
    """How to scale one learner's scores, and how good they then are."""

    multiplier: float | np.ndarray  # one for all the scores, or one (K,) for each
    losses: np.ndarray  # (n,) each row's loss


class Boosting(NamedTuple):
    """One problem for boosted trees, with k outputs a row."""

    parameters: dict[str, Any]  # LightGBM's objective
    labels: np.ndarray  # (n,)
    start: np.ndarray  # (k,) the outputs that stand for the prior
    directions: np.ndarray  # (k, K) what a unit of each output adds to the scores


@dataclass(frozen=True, eq=False)
class Task:
    """A prediction problem. Its fields describe the training rows' target, and are saved with the model."""

    name: ClassVar[str]
    score_name: ClassVar[str]  # of `score`, in prose
    baseline_name: ClassVar[str]  # what the model of `baseline` guesses
    continuous: ClassVar[bool] = False  # if so, a model gives the moments of the one score too: see `ModelOutput`

    prior: np.ndarray  # (T, O) each outcome's share of the training rows

    @cached_property
    def log_prior(self) -> np.ndarray:
        return np.log(self.prior)

    def describe(self) -> str:
        """What is predicted, in a few words such as "3 classes"."""
        raise NotImplementedError

    # Training rows

    def for_rows(self, y: np.ndarray, weights: Weights = None) -> Self:
        """This task with the prior of a subset of the training rows."""
        raise NotImplementedError

    def for_sample(self, y: np.ndarray) -> tuple[Self, np.ndarray]:
        """The smallest task that describes a sample on which settings are searched, and the sample's `y` in it."""
        return self, y

    def outcomes(self, y: np.ndarray) -> np.ndarray:
        """The true outcome (n, T) of each target."""
        raise NotImplementedError

    def strata(self, y: np.ndarray) -> np.ndarray:
        """A code (n,) for each row. Folds keep these in proportion."""
        return self.outcomes(y)[:, 0]

    # Learners' scores

    def least_squares_targets(self, y: np.ndarray, weights: Weights = None) -> tuple[np.ndarray, np.ndarray]:
        """Centred targets (n, K) for a ridge regression, and factors (n,) on the rows' weights, with a mean of 1."""
        raise NotImplementedError

    def boosting(self, y: np.ndarray) -> list[Boosting]:
        """The problems whose trees together give the scores; none where trees would cost too much."""
        return []

    def calibrate(self, scores: np.ndarray, y: np.ndarray, weights: Weights = None) -> Calibration:
        """The multiplier that gives a ridge regression's held-out scores (n, K) the least loss."""
        raise NotImplementedError

    def loss(self, scores: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's loss (n,) under calibrated scores (n, K), and its gradient (n, K). Zeros mean the prior."""
        raise NotImplementedError

    def dispersion(self, scores: np.ndarray, y: np.ndarray, weights: Weights = None) -> float:
        """The variance that held-out scores leave unexplained. It is 1 where the scores are log-odds."""
        return 1.0

    def evidence(self, scores: np.ndarray, dispersion: float | np.ndarray) -> np.ndarray:
        """Calibrated scores (n, K) as log-likelihood ratios (n, T, O): what they add to the log prior."""
        raise NotImplementedError

    # Answers

    def tuned(
        self, probabilities: np.ndarray, moments: np.ndarray | None, y: np.ndarray, weights: Weights = None
    ) -> Self:
        """This task with the settings of its answers, such as thresholds, chosen on a model's held-out output."""
        return self

    def estimates(self, probabilities: np.ndarray, moments: np.ndarray | None = None) -> np.ndarray:
        """What the user is told of each row, from a model's probabilities (..., T, O) and moments (..., 2)."""
        raise NotImplementedError

    def decide(self, estimates: np.ndarray) -> np.ndarray:
        """The predictions, in the form of `y`."""
        raise NotImplementedError

    def conformity(self, estimates: np.ndarray, y: np.ndarray) -> np.ndarray:
        """How well each row's true value fits its estimate, (n,). Prediction sets are calibrated on this."""
        raise NotImplementedError

    def set_classes(self, y: np.ndarray) -> np.ndarray | None:
        """Each row's class (n,), if the prediction sets must cover each class as well as all the rows together."""
        return None

    def in_sets(self, estimates: np.ndarray, thresholds: np.ndarray, least_mass: np.ndarray) -> np.ndarray:
        """The values whose conformity reaches each row's threshold, widened to hold `least_mass` (n,).

        The thresholds are (n,), or (n, C) for a task that has `set_classes`.
        """
        raise NotImplementedError

    def listed(self, estimates: np.ndarray, inside: np.ndarray) -> list[list[Any]]:
        """What `in_sets` gave, as a list for each row."""
        raise NotImplementedError

    def set_columns(self, estimates: np.ndarray, inside: np.ndarray) -> dict[str, np.ndarray]:
        """What `in_sets` gave, as further columns beside those of `explain`."""
        return {"set": cell_array(self.listed(estimates, inside))}

    def columns(self, estimates: np.ndarray) -> dict[str, np.ndarray]:
        """The first columns of `explain`: the prediction, and how sure it is."""
        raise NotImplementedError

    def shown(self, predictions: np.ndarray, known: np.ndarray) -> np.ndarray:
        """Predictions (n,) as the user wrote them, with a blank where `known` (n,) is false."""
        raise NotImplementedError

    def score(self, predictions: np.ndarray, y: np.ndarray, weights: Weights = None) -> float:
        """The one figure by which predictions are judged. Higher is better."""
        raise NotImplementedError

    def standard_error(
        self, predictions: np.ndarray, y: np.ndarray, groups: np.ndarray, weights: Weights = None
    ) -> float:
        """Of `score`, by the jackknife over blocks of whole groups. It is never under one row's worth."""
        distinct, codes = np.unique(groups, return_inverse=True)
        count = min(len(distinct), _JACKKNIFE_BLOCKS)
        if count < 2:
            return 1.0
        blocks = np.random.default_rng(0).permutation(len(distinct))[codes] % count
        others = [blocks != block for block in range(count)]
        scores = [self.score(predictions[rows], y[rows], take_weights(weights, rows)) for rows in others]
        mean_weight = total_weight(y, weights) / len(y)
        return max(float(np.std(scores) * (count - 1) ** 0.5), min(1.0, 1 / (mean_weight * len(distinct))))

    def baseline(self, y: np.ndarray, weights: Weights = None) -> dict[str, float]:
        """The score of a model that ignores its input, under the name that `held_out_` gives it."""
        raise NotImplementedError

    def held_out(
        self,
        estimates: np.ndarray,
        alone: np.ndarray | None,
        present: np.ndarray,
        y: np.ndarray,
        names: Sequence[str],
        weights: Weights = None,
    ) -> dict[str, Any]:
        """`held_out_`: the score of the fusion, and of each modality's own predictions on the rows that have it."""
        own_scores = {}
        for m, name in enumerate(names):
            has = present[:, m]
            if alone is not None and has.any():
                own_scores[name] = self.score(alone[has, m], y[has], take_weights(weights, has))
        fusion = self.score(self.decide(estimates), y, weights)
        return {"rows": len(y), "fusion": fusion, "alone": own_scores, **self.baseline(y, weights)}
