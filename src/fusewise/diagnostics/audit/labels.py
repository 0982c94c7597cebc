"""How doubtful each row's label is, given the answer of the models that never saw that row."""

from typing import NamedTuple

import numpy as np

from fusewise.methods.training_set import TrainingSet
from fusewise.models.base import ModelOutput
from fusewise.tasks.base import Task

_LEAST_PROBABILITY = 1e-12
_BENEFIT_OF_DOUBT = 9.0  # the odds against a label that make it as likely wrong as right, since most labels are right


class LabelDoubts(NamedTuple):
    """Of n rows."""

    suggested: np.ndarray  # in the form of the task's `y`
    scores: np.ndarray  # (n,) from 0 to 1


def doubt_labels(task: Task, output: ModelOutput, y: np.ndarray) -> LabelDoubts:
    """A score rises with the odds against the label, and is 0.5 at nine to one.

    For a class, or for the worst of a row's tags, those are the odds of the likeliest other outcome against the given
    one. For a number they are its squared error in units of the row's spread, so three spreads make 0.5.
    """
    estimates = task.estimates(output.probabilities, output.moments)
    if task.continuous:
        odds = np.square(task.conformity(estimates, y))
    else:
        is_given = is_outcome(task, y)
        probabilities = output.probabilities.astype(float).clip(min=_LEAST_PROBABILITY)
        given = np.where(is_given, probabilities, 0).max(-1)
        best_other = np.where(is_given, 0, probabilities).max(-1)
        odds = (best_other / given).max(1)
    return LabelDoubts(task.decide(estimates), odds / (odds + _BENEFIT_OF_DOUBT))


def doubt_lone_classes(data: TrainingSet, output: ModelOutput, doubts: LabelDoubts) -> tuple[LabelDoubts, np.ndarray]:
    """The doubts with new ones for each class that only one row has, as a mistyped class does; and those rows (n,).

    No fold can hold such a row out. Its score is the probability of the likeliest class among the others.
    """
    lone = np.bincount(data.y)[data.y] == 1
    probabilities = output.probabilities[:, 0].astype(float).clip(min=_LEAST_PROBABILITY)
    others = np.where(is_outcome(data.task, data.y)[:, 0], 0, probabilities)
    suggested = np.where(lone, others.argmax(1), doubts.suggested)
    scores = np.where(lone, others.max(1) / others.sum(1), doubts.scores)
    return LabelDoubts(suggested, scores), lone


def is_outcome(task: Task, y: np.ndarray) -> np.ndarray:
    """A mask (n, T, O) of each target's given outcome."""
    return task.outcomes(y)[..., None] == np.arange(task.prior.shape[1])
