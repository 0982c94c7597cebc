"""A modality's absence as evidence: a blank product field, or a test that only the sick are given."""

from dataclasses import replace

import numpy as np

from fusewise.tasks.base import Task
from fusewise.tasks.weights import Weights, total_weight

_FEWEST_GAPS, _GAP_SIGNIFICANCE = 4, 0.01  # for a modality's absence to be taken as evidence
_PRIOR_ROWS = 2  # of the overall prior, added to that of the rows that have a modality


def telling_gaps(present: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """The modalities (M,) whose absence depends on the target, by Pearson's test."""
    from scipy.special import chdtrc

    _, codes, sizes = np.unique(strata, return_inverse=True, return_counts=True)
    telling = np.zeros(present.shape[1], bool)
    for m, has in enumerate(present.T):
        if min(has.sum(), (~has).sum()) >= _FEWEST_GAPS and len(sizes) > 1:
            expected = sizes * has.mean()
            statistic = (np.square(np.bincount(codes, has) - expected) / (expected * (1 - has.mean()))).sum()
            telling[m] = chdtrc(len(sizes) - 1, statistic) < _GAP_SIGNIFICANCE
    return telling


def given_presence(task: Task, y: np.ndarray, weights: Weights = None) -> Task:
    """The task with the prior of the rows that have a modality, whose true values these are."""
    if task.continuous:  # its scores are on the scale of all the rows
        return task
    rows = total_weight(y, weights)
    own_share = rows / (rows + _PRIOR_ROWS)
    return replace(task, prior=task.prior + own_share * (task.for_rows(y, weights).prior - task.prior))
