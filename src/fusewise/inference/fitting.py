"""From a training set to a Predictor: the method's own fit, then what all methods share."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fusewise.inference.cascade_fitting import fit_cascade
from fusewise.inference.conformal import Conformal
from fusewise.inference.giveaways import giveaway_columns
from fusewise.inference.predictor import Answers, Predictor, Summary
from fusewise.inference.summarising import summarise, with_held_out
from fusewise.methods.base import Method
from fusewise.methods.examples import plain_detector
from fusewise.methods.scenarios import HeldOut
from fusewise.methods.training_set import TrainingSet
from fusewise.tasks.base import Task
from fusewise.tasks.weights import take_weights

_SLACK, _MOST_SLACK = 1.5, 0.3  # see `Conformal.slack`; the first is divided by the root of the independent rows


def fit_predictor(method: Method, data: TrainingSet, seed: int, finetune: bool = False) -> Predictor:
    """Fit the method and the detectors of suspect input. Held-out answers give the scores and calibrate the sets."""
    fit = method.fit(data.select(method.uses(data.names)), seed, finetune)
    data, held_out = fit.data, fit.held_out
    detectors = fit.detectors or [plain_detector(data, m) for m in range(len(data.modalities))]
    uncalibrated = Conformal(np.zeros(0), np.zeros((0, len(data.modalities)), bool), 0)
    summary = Summary(len(data), history=fit.history, giveaways=giveaway_columns(data))
    baseline = summarise(data, detectors)
    predictor = Predictor(data.task, data.modalities, data.roles, fit.model, detectors, uncalibrated, summary, baseline)
    if held_out is None:
        return predictor

    y, untouched = data.y[held_out.scenarios.rows], held_out.output.take(slice(held_out.clean))
    weights = take_weights(data.weights, held_out.scenarios.rows[: held_out.clean])
    task = data.task.tuned(untouched.probabilities, untouched.moments, y[: held_out.clean], weights)
    predictor = replace(predictor, task=task)
    of_sources = np.concatenate([predictor.statuses(data.rows), predictor.statuses(data.copies.rows)])
    answers = predictor.answers_from(held_out.output, held_out.scenarios.statuses(of_sources))
    summary = replace(summary, held_out=_scores(predictor, held_out, data, answers.status[: held_out.clean]))
    baseline = with_held_out(baseline, task, data, held_out, answers)
    calibrate = partial(_conformal, held_out=held_out, data=data, task=task)
    cascade = fit_cascade(fit, task, answers, calibrate)
    return replace(predictor, conformal=calibrate(answers), summary=summary, baseline=baseline, cascade=cascade)


def _conformal(answers: Answers, held_out: HeldOut, data: TrainingSet, task: Task) -> Conformal:
    rows, clean, degraded = held_out.scenarios.rows, held_out.clean, answers.degraded
    y, slack = data.y[rows], min(_MOST_SLACK, _SLACK / len(np.unique(data.groups[rows[:clean]])) ** 0.5)
    # Allowing for faults that go unnoticed costs a set of classes little, but would multiply an interval's width.
    kept = degraded.any(1) | (np.arange(len(y)) < clean) | (not task.continuous)
    return Conformal(
        task.conformity(answers.estimates, y)[kept],
        degraded[kept],
        clean,
        classes=task.set_classes(y[kept]),
        slack=slack,
    )


def _scores(predictor: Predictor, held_out: HeldOut, data: TrainingSet, status: np.ndarray) -> dict[str, Any]:
    """`held_out_`. `status` is that of the untouched rows."""
    task, rows = predictor.task, held_out.scenarios.rows[: held_out.clean]
    output = held_out.nested or held_out.output.take(slice(held_out.clean))
    answers, y = predictor.answers_from(output, status), data.y[rows]
    weights = take_weights(data.weights, rows)
    error = task.standard_error(task.decide(answers.estimates), y, data.groups[rows], weights)
    scores = task.held_out(answers.estimates, answers.alone, answers.present, y, data.names, weights)
    return scores | {"standard_error": error}
