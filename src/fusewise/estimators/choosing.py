"""The estimator for a task that is guessed, or known only by its name."""

from typing import Any

import pandas as pd

from fusewise.errors import InputError, suggest
from fusewise.estimators.classifier import FusionClassifier
from fusewise.estimators.regressor import FusionRegressor
from fusewise.table.labels import target_table
from fusewise.table.tags import holds_tags
from fusewise.tasks.classification import Classification
from fusewise.tasks.guessing import guess_task
from fusewise.tasks.multilabel import MultiLabel
from fusewise.tasks.regression import Regression

TASK_NAMES = (Classification.name, Regression.name, MultiLabel.name)


def task_name(typed: str) -> str:
    """One of `TASK_NAMES`, from a spelling such as "Multi-label"."""
    name = str(typed).strip().lower().replace("-", "").replace("_", "")
    if name not in TASK_NAMES:
        raise InputError(f"Unknown task {typed!r}. {suggest(name, TASK_NAMES)}")
    return name


def task_of(y: Any) -> str:
    """The task that `y` poses. Joined text is one class, and so is each value of a categorical."""
    if holds_tags(y):
        return MultiLabel.name
    is_categorical = isinstance(getattr(y, "dtype", None), pd.CategoricalDtype)
    is_quantity = not is_categorical and guess_task(*target_table(y)).task == Regression.name
    return Regression.name if is_quantity else Classification.name


def estimator_for(task: str, class_weight: Any = None, **parameters: Any) -> FusionClassifier | FusionRegressor:
    """An unfitted estimator for one of `TASK_NAMES`, from `FusionClassifier`'s parameters."""
    if class_weight is not None and task != Classification.name:
        raise InputError(f"--balanced and class_weight weigh classes, but the task is {task}. Leave that option out.")
    if task == Regression.name:
        return FusionRegressor(**parameters)
    return FusionClassifier(class_weight=class_weight, **parameters)
