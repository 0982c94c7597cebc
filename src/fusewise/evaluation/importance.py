"""`fusewise.importance`."""

from typing import Any

import pandas as pd

from fusewise.diagnostics.importance import measure_importance
from fusewise.errors import InputError
from fusewise.estimators.base import FusionEstimator
from fusewise.evaluation.evaluation_set import check_count, read_test_rows


def importance(
    model: FusionEstimator, X: Any, y: Any, *, groups: Any = None, metric: str | None = None, seed: int = 0
) -> pd.DataFrame:
    """Measure how far the model's score falls when each column, and each modality, is shuffled among the rows.

    Parameters
    ----------
    model : FusionClassifier or FusionRegressor
        A fitted or loaded model.
    X : data frame, dict of columns, list of 2-D arrays or one 2-D array
        Rows that the model did not train on. Each is encoded once.
    y : as for the model's `fit`
        Their labels, numbers or tags. Rows with no label are left out.
    groups : array-like of shape (n_samples,), optional
        Marks rows that are not independent. The intervals resample whole groups.
    metric : str, optional
        By default accuracy, R² or micro F1, as in `score`. Others have the names that `evaluate` gives them. For a rare
        class, `"auc"` or `"log_loss"` tells more.
    seed : int
        Fixes the shuffles and the intervals.

    Returns
    -------
    DataFrame
        `column`, `importance`, and the ends `low` and `high` of its 95% interval, with the most important first. A
        positive importance means that shuffling hurt the metric. `attrs` holds the `metric` and its clean `score`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fusewise import FusionClassifier
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> model = FusionClassifier(random_state=0).fit(X[::2], y[::2])
    >>> sorted(importance(model, X[1::2], y[1::2])["column"][:2])
    ['petal length (cm)', 'petal width (cm)']
    """
    if not isinstance(model, FusionEstimator):
        raise InputError(
            f"importance takes a FusionClassifier or a FusionRegressor, not a {type(model).__name__}. "
            "`load` opens a saved one."
        )
    predictor = model.fitted()
    check_count("seed", seed, 0)
    test, groups = read_test_rows(predictor, X, y, groups)
    if len(test.kept) < 2:
        raise InputError("Importance needs at least two labelled rows, since rows exchange their cells.")
    rows = model.encode(test.table)
    return measure_importance(
        predictor, test.table, rows, test.truth, model.runtime(), metric=metric, groups=groups, seed=seed
    )
