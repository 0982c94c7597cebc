"""The model's score on rows that have no labels."""

from dataclasses import replace

import numpy as np

from fusewise.fusion.arrays import log_softmax, softmax
from fusewise.inference.baseline import Baseline
from fusewise.inference.baseline.expectation import beliefs, expected_score
from fusewise.inference.predictor import Answers, Predictor
from fusewise.modalities.base import Status
from fusewise.modalities.rows import Rows

_COMMON_GAPS = 0.02  # the share of the training rows from which a model may have learnt what a gap means
_NEW_GAPS = 0.1  # the rise in that share from which gaps no longer mean it


def estimate_score(
    predictor: Predictor, baseline: Baseline, mended: Rows, answers: Answers, distrust: np.ndarray
) -> float:
    """The score that the model's own uncertainty implies, less its optimism on held-out rows; NaN if it had none.

    A model is as sure of a misleading input as of a sound one. So the truth is taken to follow what it says of the
    `mended` rows and, in the share `distrust` (M,) of them, what it says without that modality. Those shares overlap.
    """
    if baseline.optimism is None:
        return float("nan")
    task = predictor.task
    worst_first = [m for m in np.argsort(-distrust, kind="stable") if distrust[m] > 0]
    shares = -np.diff([1, *distrust[worst_first], 0])  # of the rows with no modality dropped, one, two and so on
    believed, parts = shares[0] * beliefs(task, predictor.estimate(mended)), list(mended.parts)
    for m, share in zip(worst_first, shares[1:]):
        parts[m] = parts[m].absent()
        believed += share * beliefs(task, predictor.estimate(replace(mended, parts=parts)))

    usual_gaps = np.array([profile.statuses[Status.MISSING] for profile in baseline.profiles])
    new_gaps = (1 - answers.present.mean(0) - usual_gaps).clip(min=0)
    if predictor.model.reads_absence and answers.scores is not None:
        believed = _without_meaning_of_gaps(predictor, answers, believed, usual_gaps, new_gaps)
    lost = np.maximum(new_gaps, distrust)  # (M,) the share of the rows that can no longer count on each modality
    optimism = baseline.optimism + lost @ baseline.optimism_without
    score = expected_score(task, task.decide(answers.estimates), believed) - optimism
    # A model may be surer without a modality that often disagreed, but it is no better.
    score -= lost.max() * max(0, score - held_out_score(predictor))
    return float(np.clip(score, -np.inf if task.continuous else 0, 1))


def held_out_score(predictor: Predictor) -> float:
    """The fit's own score; NaN if it held out no rows."""
    return (predictor.summary.held_out or {}).get("fusion", float("nan"))


def _without_meaning_of_gaps(
    predictor: Predictor, answers: Answers, believed: np.ndarray, usual_gaps: np.ndarray, new_gaps: np.ndarray
) -> np.ndarray:
    """The model takes a lost modality for a gap that it has learnt from. The others' own answers then count instead."""
    assert answers.scores is not None
    task, present = predictor.task, answers.present
    misleading = (usual_gaps >= _COMMON_GAPS) & (new_gaps >= _NEW_GAPS)
    if not misleading.any():
        return believed
    struck = misleading * new_gaps / (1 - usual_gaps)  # the share of all rows, with those that had a gap anyway
    share_lost = struck / (new_gaps + usual_gaps).clip(min=_NEW_GAPS)  # of the rows that now have a gap
    chance_lost = (~present * share_lost).max(1, keepdims=True)
    evidence = ((log_softmax(answers.scores) - task.log_prior) * present[:, :, None, None]).sum(1)
    overlap = np.sqrt(present.sum(1).clip(min=1))[:, None, None]  # the modalities partly repeat each other
    of_others = beliefs(task, task.estimates(softmax(task.log_prior + evidence / overlap)))
    return believed + chance_lost * (of_others - believed)
