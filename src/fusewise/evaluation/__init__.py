"""How far to trust a model: stress tests, comparisons and their reports."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from fusewise.estimators.base import FusionEstimator
from fusewise.evaluation.comparison import compare_methods
from fusewise.evaluation.comparison.options import Methods
from fusewise.evaluation.comparison.own_damage import Damages
from fusewise.evaluation.protocols import listed
from fusewise.evaluation.report import check_destination, check_exports, evaluation_page, export, plot, write
from fusewise.evaluation.stress import stress_test

__all__ = ["compare", "evaluate", "plot"]


def evaluate(
    model: FusionEstimator,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    protocol: str = "stress",
    levels: Sequence[float] | None = None,
    sample: int | str = "auto",
    seed: int = 0,
    report: str | os.PathLike[str] | None = None,
    show_rows: bool = False,
    precision: float | None = None,
) -> pd.DataFrame:
    """Score a fitted model on clean rows, then with each modality missing, mismatched and damaged.

    Parameters
    ----------
    model : FusionClassifier or FusionRegressor
        A fitted or loaded model.
    X : data frame, dict of columns, list of 2-D arrays or one 2-D array
        Rows that the model did not train on.
    y : as for the model's `fit`
        Their labels, numbers or tags. Rows with no label are left out.
    groups : array-like of shape (n_samples,), optional
        Marks rows that are not independent. The intervals resample whole groups.
    protocol : {"stress", "light", "clean", "gaussian", "salt-and-pepper", "time-varying", "sweep"}
        Which conditions to score.
    levels : list of float, optional
        The noise levels of the last four protocols; by default 0, 5 and 10.
    sample : "auto", "all" or int
        Rows per damaged condition. `"auto"` bounds the stress test, and gives other protocols every row.
    seed : int
        Fixes the sample, the damage and the intervals.
    report : path, optional
        Also write an HTML report there. It names its mistakes by row number.
    show_rows : bool
        Let the report show those rows' texts, cells and pictures, and the notes say why a cell was unreadable.
    precision : float, optional
        For classes and tags, find the thresholds that reach this precision; by default 0.9.

    Returns
    -------
    DataFrame
        One row per condition, the clean one first. `attrs["notes"]` says what was sampled or left out.
        `attrs["decisions"]` says what each threshold, and abstaining, would do to the clean rows.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fusewise import FusionClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = FusionClassifier().fit([X[::2, :2], X[::2, 2:]], y[::2])
    >>> evaluate(model, [X[1::2, :2], X[1::2, 2:]], y[1::2], protocol="light")["condition"].tolist()
    ['clean', 'view0 missing', 'view0 noise 5', 'view1 missing', 'view1 noise 5']
    """
    check_destination(report)
    evaluation = stress_test(model, X, y, groups, protocol, levels, sample, seed, show_rows, precision)
    if report is not None:
        write(report, evaluation_page(evaluation))
    evaluation.results.attrs["decisions"] = evaluation.trade_offs.as_json()
    return evaluation.results


def compare(
    X: Any,
    y: Any,
    methods: Methods | None = None,
    *,
    task: str | None = None,
    test: tuple[Any, Any] | None = None,
    groups: Any = None,
    seeds: int | Sequence[int] = 5,
    folds: int = 5,
    sizes: Sequence[int | str] | None = None,
    protocol: str | None = None,
    levels: Sequence[float] | None = None,
    damage: Damages | None = None,
    metric: str | None = None,
    reference: str | None = None,
    n_jobs: int | None = None,
    report: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | None = None,
    **parameters: Any,
) -> pd.DataFrame:
    """Fit several methods over several seeds, and score them all on the same rows and the same damage.

    Parameters
    ----------
    X, y : as for `FusionClassifier.fit`
    methods : list of names or configured methods, or a dict of them, optional
        A dict's keys name them in the results. By default `"auto"` and each modality alone.
    task : {"classification", "regression", "multilabel"}, optional
        By default it is guessed from `y`.
    test : (X, y), optional
        Without it, each seed holds out one of `folds` folds, so the defaults make one 5-fold cross-validation.
    groups : array, optional
        Rows with equal groups stay on one side of every split.
    seeds : int or list of int
        How many seeds, or which.
    folds : int
        How many folds the rows are split into, when there is no test table.
    sizes : list of int or "all", optional
        Training sizes: in groups or dialogues where there are any, and otherwise in rows.
    protocol, levels : as for `evaluate`
        The default protocol is `"light"`, or `"clean"` if there is a `damage`.
    damage : function or dict of functions, optional
        `damage(X, level, rng)` returns the test table damaged, in the same form and with its rows in the same order.
        It gets a copy, once for each seed and each of the `levels` above 0.
    metric : str, optional
        What is tested, tabulated and drawn. By default the task's main metric.
    reference : str, optional
        The name of the method that each other is tested against. By default the first.
    n_jobs : int, optional
        How many processes fit at once; -1 is one a core. Several use one thread each, so sums may round
        differently than in one. Fine-tuning ignores it.
    report : path or list of paths, optional
        Files to write, each ending in .html, .tex, .md, .csv or .svg.
    **parameters
        Those of `FusionClassifier`, such as `modalities`, `encoders`, `preset` and `finetune`.

    Returns
    -------
    DataFrame
        One row per method, size and condition: each metric's mean over the seeds, `_std` and `_worst`.
        `attrs["runs"]` has each seed's scores and `attrs["tests"]` the paired tests, both as lists of records.
        `attrs["settings"]` has the settings and versions, and `attrs["notes"]` says what was left out.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> results = compare({"sepal": X[:, :2], "petal": X[:, 2:]}, y, seeds=1, protocol="clean")
    >>> results["method"].tolist()
    ['auto', 'only:sepal', 'only:petal']
    """
    paths = [] if report is None else list(map(Path, listed(report)))
    check_exports(paths)
    comparison = compare_methods(
        X,
        y,
        methods,
        task=task,
        test=test,
        groups=groups,
        seeds=seeds,
        folds=folds,
        sizes=sizes,
        protocol=protocol,
        levels=levels,
        damage=damage,
        metric=metric,
        reference=reference,
        n_jobs=n_jobs,
        **parameters,
    )
    for path in paths:
        export(path, comparison, comparison.metric)
    return comparison.frame()
