"""python scored_fit.py instant|autogluon TRAIN TEST: prints a fit's CPU seconds and its test scores, as JSON.

It is a script by itself, since AutoGluon has an environment of its own. The label is a table's last column.
"""

import json
import os
import sys
import tempfile
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score, roc_auc_score


def instant(is_number: bool, folder: str) -> Callable[[pd.DataFrame], Any]:
    """A function that fits a table."""
    from fusewise import FusionClassifier, FusionRegressor

    model = (FusionRegressor if is_number else FusionClassifier)(preset="instant")
    return lambda train: model.fit(train.iloc[:, :-1], train.iloc[:, -1])


def autogluon(is_number: bool, folder: str) -> Callable[[pd.DataFrame], Any]:
    """The same for AutoGluon's default preset, on one core, without the networks that need fastai."""
    from autogluon.tabular import TabularPredictor

    options = {"problem_type": "regression"} if is_number else {"eval_metric": "log_loss"}

    def fit(train: pd.DataFrame) -> Any:
        model = TabularPredictor(train.columns[-1], path=folder, verbosity=0, **options)
        return model.fit(train, num_cpus=1, num_gpus=0, excluded_model_types=["FASTAI"])

    return fit


def main(name: str, train_file: str, test_file: str) -> None:
    """The clock starts once the library is imported. What its fit imports counts."""
    train, test = pd.read_csv(train_file), pd.read_csv(test_file)
    rows, truth = test.iloc[:, :-1], test.iloc[:, -1]
    is_number = truth.dtype.kind == "f"
    with tempfile.TemporaryDirectory() as folder:
        fit = {"instant": instant, "autogluon": autogluon}[name](is_number, folder)
        start = sum(os.times()[:4])
        model = fit(train)
        found = {"seconds": sum(os.times()[:4]) - start}
        if is_number:
            found["R²"] = r2_score(truth, model.predict(rows))
        elif truth.nunique() == 2:
            found["AUC"] = roc_auc_score(truth, np.asarray(model.predict_proba(rows))[:, 1])
        else:
            found["accuracy"] = np.mean(np.asarray(model.predict(rows)) == truth)
    print(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
