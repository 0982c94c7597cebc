"""`fusewise.monitor`."""

from typing import Any

import pandas as pd

from fusewise.diagnostics.monitor import ROWS_AT_ONCE, monitor_tables
from fusewise.errors import InputError
from fusewise.estimators.base import FusionEstimator
from fusewise.table.objects import as_table


def monitor(model: FusionEstimator, X: Any) -> pd.DataFrame:
    """Say how new, unlabelled rows differ from the training rows, and estimate the model's score on them.

    Parameters
    ----------
    model : FusionClassifier or FusionRegressor
        A fitted or loaded model. It holds the summaries, so the training rows are not needed.
    X : data frame, dict of columns, list of 2-D arrays or one 2-D array
        The new rows.

    Returns
    -------
    DataFrame
        One row for each finding, and none if nothing has changed. The columns that the model relies on most come first.
        It has `column`, `finding`, `share` (of the rows), `alert`, `usual` (the share in training), `reliance` and
        `example`. `attrs["estimate"]` is the estimated accuracy, R² or micro F1, and `attrs["held_out"]` the fit's own.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fusewise import FusionClassifier
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> model = FusionClassifier(random_state=0).fit(X[::2], y[::2])
    >>> len(monitor(model, X[1::2]))
    0
    >>> monitor(model, X[1::2].assign(**{"petal width (cm)": None}))[["column", "finding", "share", "alert"]]
                 column   finding  share  alert
    0  petal width (cm)  is blank    1.0   True
    """
    if not isinstance(model, FusionEstimator):
        raise InputError(
            f"monitor takes a FusionClassifier or a FusionRegressor, not a {type(model).__name__}. "
            "`load` opens a saved one."
        )
    predictor, table = model.fitted(), as_table(X)
    parts = (table.take(slice(start, start + ROWS_AT_ONCE)) for start in range(0, len(table), ROWS_AT_ONCE))
    return monitor_tables(predictor, model.runtime(), parts)
