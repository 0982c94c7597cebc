"""Makes a fit's `Baseline`, from its training rows and its held-out answers."""

from dataclasses import replace

import numpy as np

from fusewise.inference.baseline import Baseline, Profile
from fusewise.inference.baseline.expectation import beliefs, expected_score
from fusewise.inference.baseline.relations import agreements
from fusewise.inference.predictor import Answers
from fusewise.methods.examples import Detector
from fusewise.methods.scenarios import HeldOut
from fusewise.methods.training_set import TrainingSet
from fusewise.tasks.base import Task

_FEWEST_ROWS = 30  # held out without a modality, for the optimism then to be measured
_CLEAR_OPTIMISM = 1.5  # over the root of those rows: three standard errors of an accuracy, at most


def summarise(data: TrainingSet, detectors: list[Detector]) -> Baseline:
    """All that needs no held-out rows. The modalities count alike."""
    profiles = [Profile.fit(part, detector) for part, detector in zip(data.rows.parts, detectors)]
    count = len(profiles)
    return Baseline(profiles, len(np.unique(data.groups)), np.full(count, 1 / count), None, None, np.zeros(count))


def with_held_out(baseline: Baseline, task: Task, data: TrainingSet, held_out: HeldOut, answers: Answers) -> Baseline:
    """The baseline, with what the answers for the held-out scenarios show."""
    scenarios, clean = held_out.scenarios, slice(held_out.clean)
    if not np.isnan(answers.weights).any():
        baseline = replace(baseline, reliance=answers.weights[clean].mean(0))
    if answers.scores is not None:
        baseline = replace(baseline, agreement=agreements(answers.scores[clean], answers.present[clean], task.prior))

    y, predictions = data.y[scenarios.rows], task.decide(answers.estimates)

    def expected(some: np.ndarray | slice) -> float:
        return expected_score(task, predictions[some], beliefs(task, answers.estimates[some]))

    nested = held_out.nested
    honest = task.decide(task.estimates(nested.probabilities, nested.moments)) if nested else predictions[clean]
    optimism = expected(clean) - task.score(honest, y[clean])

    lost = data.rows.present[scenarios.rows] & ~scenarios.present
    is_sound = (scenarios.source == scenarios.rows[:, None]).all(1)
    without = np.zeros(len(data.modalities))
    for m in range(len(without)):
        some = np.flatnonzero(is_sound & lost[:, m] & (lost.sum(1) == 1))
        rows = len(np.unique(scenarios.rows[some]))
        if rows >= _FEWEST_ROWS:
            further = expected(some) - task.score(predictions[some], y[some]) - optimism
            without[m] = further * (abs(further) > _CLEAR_OPTIMISM / rows**0.5)
    return replace(baseline, optimism=optimism, optimism_without=without)
