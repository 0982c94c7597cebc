"""The Learner seam: one way to fit one representation of a modality."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from fusewise.modalities.base import Column, Inputs, take_inputs
from fusewise.tasks.base import Task
from fusewise.tasks.weights import Weights, take_weights

ALWAYS_TRAINED = -1  # the fold of rows that are never held out
MODEL_FOLDS = 5  # a learner that must train anew for each fold takes the folds modulo this


@dataclass(frozen=True)
class Examples:
    """What a learner trains on: clean rows first, then any damaged copies of them."""

    task: Task
    inputs: Inputs
    y: np.ndarray
    folds: np.ndarray  # (n,) from 0 to `fold_count` - 1, or ALWAYS_TRAINED. A copy has its original's fold
    fold_count: int
    damaged: np.ndarray  # (n,) true for a damaged copy
    columns: Sequence[Column] = ()  # of the representation COLUMNS
    keep_rows: bool = False  # a learner may store the rows themselves
    weights: Weights = None  # how many rows each counts for
    groups: np.ndarray | None = None  # (n,) a code that copies and the rows of a group share; None if no rows do

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: np.ndarray) -> Self:
        inputs, weights = take_inputs(self.inputs, rows), take_weights(self.weights, rows)
        y, folds, damaged = self.y[rows], self.folds[rows], self.damaged[rows]
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, inputs=inputs, y=y, folds=folds, damaged=damaged, weights=weights, groups=groups)

    def clean(self) -> Self:
        """Without the damaged copies."""
        return self.take(np.flatnonzero(~self.damaged)) if self.damaged.any() else self

    def in_model_fold(self, fold: int) -> np.ndarray:
        """Which rows (n,) one of the MODEL_FOLDS holds out."""
        return (self.folds != ALWAYS_TRAINED) & (self.folds % MODEL_FOLDS == fold)

    def scored_sample(self, most: int, rng: np.random.Generator) -> Self:
        """A random sample of the clean rows that some fold holds out."""
        scored = np.flatnonzero((self.folds != ALWAYS_TRAINED) & ~self.damaged)
        return self.take(scored[rng.permutation(len(scored))[:most]])


class Prediction(NamedTuple):
    """A learner's output for n rows. One that cannot tell the damage or the distance leaves them out."""

    scores: np.ndarray  # (n, K) calibrated for the task; 0 means the prior
    damage: np.ndarray | None = None  # (n,) higher for an input that is like the damaged copies
    distance: np.ndarray | None = None  # (n,) squared, to the nearest clean training row


@dataclass(frozen=True, eq=False)
class Learner:
    """A fitted learner. Its fields are arrays and plain values, and are saved with the model."""

    reads: ClassVar[str]  # the name of its representation

    @classmethod
    def suits(cls, examples: Examples) -> bool:
        """Whether it is worth fitting to these examples."""
        return True

    @classmethod
    def fit(cls, examples: Examples, rng: np.random.Generator) -> "CrossFit":
        """Learn from all the examples, and again without each fold."""
        raise NotImplementedError

    def predict(self, inputs: Inputs) -> Prediction:
        raise NotImplementedError


class CrossFit(NamedTuple):
    """A learner, with the fold models that exist only during a fit."""

    learner: Learner
    # From inputs, damaged ones too, and their folds (n,): each is scored by the model that never saw its fold.
    out_of_fold: Callable[[Inputs, np.ndarray], Prediction]


def by_fold(fold_models: Sequence[Learner]) -> Callable[[Inputs, np.ndarray], Prediction]:
    """`CrossFit.out_of_fold`, from one model for each of the MODEL_FOLDS."""

    def out_of_fold(inputs: Inputs, folds: np.ndarray) -> Prediction:
        rows = [np.flatnonzero(folds % MODEL_FOLDS == fold) for fold in range(MODEL_FOLDS)]
        scores = [model.predict(take_inputs(inputs, own)).scores for model, own in zip(fold_models, rows)]
        return Prediction(np.concatenate(scores)[np.argsort(np.concatenate(rows))])

    return out_of_fold
