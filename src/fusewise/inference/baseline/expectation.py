"""The score that a model's predictions are expected to get, with no labels, if its own uncertainty is right."""

import numpy as np

from fusewise.tasks.base import Task
from fusewise.tasks.multilabel import MultiLabel


def beliefs(task: Task, estimates: np.ndarray) -> np.ndarray:
    """Estimates in a form that can be averaged: probabilities, or a number's mean and mean square (n, 2)."""
    if not task.continuous:
        return estimates
    told = task.columns(estimates)
    return np.stack([told["prediction"], np.square(told["prediction"]) + np.square(told["spread"])], 1)


def expected_score(task: Task, predictions: np.ndarray, believed: np.ndarray) -> float:
    """What `task.score` gives these predictions if the truth follows these `beliefs`."""
    if task.continuous:
        means, squares = believed.T
        error = np.mean(squares - 2 * means * predictions + np.square(predictions))
        variance = squares.mean() - means.mean() ** 2
        return float(1 - error / variance) if variance > 0 else 0.0
    if isinstance(task, MultiLabel):
        return float(2 * believed[predictions].sum() / (predictions.sum() + believed.sum()))
    return float(believed[np.arange(len(predictions)), predictions].mean())
