"""From a training set to a Predictor: the method's own fit, then what all methods share."""

from dataclasses import replace

import numpy as np

from fusewise.inference.conformal import Conformal
from fusewise.inference.outliers import OutlierDetector
from fusewise.inference.predictor import Predictor, Summary
from fusewise.methods.base import Method
from fusewise.methods.training_set import TrainingSet
from fusewise.modalities.base import Status


def fit_predictor(method: Method, data: TrainingSet, seed: int, finetune: bool = False) -> Predictor:
    """Fit the method and the outlier detectors. Its held-out answers give the scores and calibrate the sets."""
    fit = method.fit(data.select(method.uses(data.names)), seed, finetune)
    data, task = fit.data, fit.data.task
    outliers = [OutlierDetector.fit(data, m) for m in range(len(data.modalities))]
    uncalibrated = Conformal(np.zeros(0), np.zeros((0, len(data.modalities)), bool), 0)
    summary = Summary(len(data), history=fit.history)
    predictor = Predictor(task, data.modalities, data.roles, fit.model, outliers, uncalibrated, summary)
    if fit.held_out is None:
        return predictor

    scenarios, output, clean = fit.held_out
    y = data.y[scenarios.rows]
    moments = None if output.moments is None else output.moments[:clean]
    task = task.tuned(output.probabilities[:clean], moments, y[:clean])
    predictor = replace(predictor, task=task)
    answers = predictor.answers_from(output, scenarios.gather(data))
    degraded = answers.status != Status.OK
    # Allowing for faults that go unnoticed costs a set of classes little, but would multiply an interval's width.
    kept = degraded.any(1) | (np.arange(len(y)) < clean) | (not task.continuous)
    conformal = Conformal(task.conformity(answers.estimates, y)[kept], degraded[kept], clean)
    alone = None if answers.alone is None else answers.alone[:clean]
    held_out = task.held_out(answers.estimates[:clean], alone, answers.present[:clean], y[:clean], data.names)
    return replace(predictor, conformal=conformal, summary=replace(summary, held_out=held_out))
