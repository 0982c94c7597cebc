"""A network's outputs for a quantity or for tags. They are K scores a row, as a learner's are: see `Task`."""

from typing import NamedTuple

import numpy as np

from fusewise.fusion.arrays import softmax
from fusewise.models.base import ModelOutput
from fusewise.tasks.base import Task
from fusewise.tasks.classification import Classification


class QuantityCalibration(NamedTuple):
    """How to read a quantity's score in a row with 0, 1, ... or all M modalities. The fields' names are saved."""

    multipliers: np.ndarray  # (M + 1,)
    dispersions: np.ndarray  # (M + 1,) the variance that the multiplied score leaves
    limits: np.ndarray  # (2,) of the multiplied score; on a skewed target a wild input would otherwise overflow


def has_classes(task: Task) -> bool:
    """Whether a network's outputs are the classes' logits, and not scores."""
    return isinstance(task, Classification)


def output_width(task: Task) -> int:
    """How many outputs a network needs: one for each class, one for each tag, or one for a quantity."""
    targets, outcomes = task.prior.shape
    return outcomes if has_classes(task) else targets


def output_from_scores(
    task: Task, fused: np.ndarray, own: np.ndarray | None, present: np.ndarray, calibration: QuantityCalibration | None
) -> ModelOutput:
    """The answer that the fused scores (n, K) amount to, and each modality's own (n, M, K) if there are any."""
    logits, moments = _logits_and_moments(task, fused, present.sum(1), calibration)
    output = ModelOutput(softmax(logits), moments=moments)
    if own is None:
        return output
    logits, moments = _logits_and_moments(task, own.reshape(-1, own.shape[-1]), present.ravel(), calibration)
    own_moments = None if moments is None else moments.reshape(*present.shape, 2)
    return output._replace(scores=logits.reshape(*present.shape, *task.prior.shape), own_moments=own_moments)


def _logits_and_moments(
    task: Task, scores: np.ndarray, counts: np.ndarray, calibration: QuantityCalibration | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """Logits (n, T, O) and a quantity's moments (n, 2), from scores (n, K) that rest on `counts` (n,) modalities."""
    if calibration is None:
        return task.log_prior + task.evidence(scores, 1.0), None
    counts = counts.astype(int)
    means = (scores * calibration.multipliers[counts, None]).clip(*calibration.limits)
    evidence = np.zeros((len(scores), *task.prior.shape), np.float32)
    for count, dispersion in enumerate(calibration.dispersions):
        evidence[counts == count] = task.evidence(means[counts == count], dispersion)
    return task.log_prior + evidence, np.column_stack([means, calibration.dispersions[counts]])
