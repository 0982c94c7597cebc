"""Nested cross-validation, which keeps the choice of settings out of the held-out score.

The settings and the gate are chosen on the out-of-fold scores, which therefore flatter the model by up to twice their
standard error. Where that is large, the rows are few, and fitting the experts again costs little.
"""

from dataclasses import replace

import numpy as np

from fusewise.methods.auto.ensemble import Ensemble
from fusewise.methods.auto.pooling import Pooling
from fusewise.methods.folds import assign_folds
from fusewise.methods.scenarios import HeldOut
from fusewise.methods.training_set import TrainingSet
from fusewise.modalities.text.kind import HashedText
from fusewise.models.base import ModelOutput
from fusewise.tasks.weights import take_weights

_OUTER_FOLDS, _INNER_FOLDS = 5, 5
_LARGE_ERROR = 0.015  # the standard error of the score, above which its bias matters
_MOST_ROWS = 1200  # with more, the choices are too few to flatter so many rows by much


def with_nested_answers(
    held_out: HeldOut, data: TrainingSet, folds: np.ndarray, rng: np.random.Generator, pooling: Pooling | None
) -> HeldOut:
    """Add the nested answers, if the plain score is uncertain enough to need them."""
    is_instant = any(isinstance(modality, HashedText) for modality in data.modalities)  # it would take thrice as long
    if len(data) > _MOST_ROWS or is_instant:
        return held_out
    task, rows, output = data.task, held_out.scenarios.rows[: held_out.clean], held_out.output
    predictions = task.decide(task.estimates(output.probabilities, output.moments))[: len(rows)]
    if (
        task.standard_error(predictions, data.y[rows], data.groups[rows], take_weights(data.weights, rows))
        <= _LARGE_ERROR
    ):
        return held_out

    outer = folds[rows] % _OUTER_FOLDS
    outputs = [_answers_without(rows[outer == fold], data, pooling, rng) for fold in np.unique(outer)]
    back_in_order = np.argsort(np.argsort(outer, kind="stable"))
    return held_out._replace(nested=ModelOutput.concat(outputs).take(back_in_order))


def _answers_without(
    unseen: np.ndarray, data: TrainingSet, pooling: Pooling | None, rng: np.random.Generator
) -> ModelOutput:
    """For some rows, from experts that are fitted to the others, settings and all."""
    inner = replace(data.take(np.setdiff1d(np.arange(len(data)), unseen)), task=data.task, keep_rows=True)
    folds = assign_folds(data.task.strata(inner.y), inner.groups, _INNER_FOLDS, rng)
    model = Ensemble.fit(inner, folds, rng, with_copies=False).untrained_model()
    return replace(model, pooling=pooling and pooling.without_gate()).predict(data.rows.take(unseen), data.task)
