"""Row weights, against repeated rows, dropped rows and scikit-learn's weighted scores."""

import numpy as np
import pandas as pd
import pytest
from miniature import make_views
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, f1_score, log_loss, r2_score
from typer.testing import CliRunner

from fusewise import FusionClassifier, FusionRegressor, InputError, load
from fusewise.cli import app
from fusewise.learners.base import Examples
from fusewise.learners.kernel import Kernel
from fusewise.learners.scaling import POINTS
from fusewise.learners.tables.trees import Trees
from fusewise.learners.terms import NGrams
from fusewise.modalities.base import COLUMNS, TEXTS
from fusewise.tasks.classification import Classification
from fusewise.tasks.multilabel import MultiLabel
from fusewise.tasks.regression import Regression

TASKS = {
    "classes": (FusionClassifier, lambda X: (X.a > 0).to_numpy(int), accuracy_score),
    "tags": (FusionClassifier, lambda X: (X > 0).to_numpy(int), lambda *both: f1_score(*both, average="micro")),
    "quantity": (FusionRegressor, lambda X: (X.a + X.b).to_numpy(), r2_score),
}


def table(rows, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, 2)), columns=["a", "b"])


def test_weighting_a_class_gives_the_probabilities_of_a_logistic_regression_on_repeated_rows():
    views, y = make_views(200, (4, 3), classes=2, signal=0.5)
    new, truth = make_views(2000, (4, 3), classes=2, signal=0.5, seed=1)
    weights = np.where(y == 1, 5, 1)
    again = np.arange(200).repeat(weights)
    expected = LogisticRegression().fit(np.hstack(views)[again], y[again]).predict_proba(np.hstack(new))
    model = FusionClassifier().fit(views, y, sample_weight=weights)
    found = model.predict_proba(new)
    assert found[:, 1].mean() == pytest.approx(expected[:, 1].mean(), abs=0.04)  # 0.67, and 0.5 without weights
    losses = [log_loss(truth, own, sample_weight=1 + 4 * truth) for own in (found, expected)]
    assert losses[0] == pytest.approx(losses[1], abs=0.03)
    assert model.fitted().task.prior[0] == pytest.approx([1 / 6, 5 / 6])
    assert model.held_out_["commonest"] == pytest.approx(5 / 6)


@pytest.mark.parametrize("task", ["tags", "quantity"])
def test_weighted_rows_move_the_answers_as_repeated_rows_do(task):
    estimator, truth, _ = TASKS[task]
    X, new = table(200), table(500, seed=1)[["b"]]
    y, weights = truth(X), np.where(X.a > 0, 5, 1)  # the model does not see the column that sets the weights

    def answers(X, y, weights=None):
        model = estimator().fit(X[["b"]], y, sample_weight=weights)
        return getattr(model, "predict_proba", model.predict)(new).mean(0)

    again = np.arange(200).repeat(weights)
    repeated = answers(X.iloc[again], y[again])
    assert np.abs(answers(X, y, weights) - repeated).max() < np.abs(answers(X, y) - repeated).max() / 5


@pytest.mark.parametrize("task", TASKS)
def test_wrong_targets_with_tiny_weights_do_no_harm(task):
    estimator, truth, score = TASKS[task]
    X, new, wrong = table(240), table(300, seed=1), np.arange(240) >= 120
    y = truth(X).copy()
    y[wrong] = truth(-3 * X[wrong])

    def apart(X):
        return {"table": X[["a"]].to_numpy(), "b": X.b.to_numpy()}

    sound = estimator().fit(apart(X[~wrong]), y[~wrong])
    model = estimator().fit(apart(X), y, sample_weight=np.where(wrong, 1e-6, 1))
    assert score(truth(new), model.predict(apart(new))) > score(truth(new), sound.predict(apart(new))) - 0.03
    assert model.held_out_["fusion"] > 0.9


@pytest.mark.parametrize("learner", [Kernel, Trees, NGrams])
def test_each_learner_follows_the_heavier_of_two_rows_that_disagree(learner):
    side, heavy = np.arange(200) % 2, np.arange(200) < 100
    points = side.astype(np.float32)[:, None]
    inputs = {POINTS: points, COLUMNS: points, TEXTS: np.array(["left", "right"], object)[side]}
    y, weights = np.where(heavy, side, 1 - side), np.where(heavy, 1, 0.25).astype(np.float32)
    task, folds = Classification.read(y).task, np.arange(200) // 2 % 5
    examples = Examples(task, inputs, y, folds, 5, np.zeros(200, bool), weights=weights)
    scores = learner.fit(examples, np.random.default_rng(0)).learner.predict(inputs).scores
    likelihood = np.exp(-task.loss(scores, side)[0])
    assert likelihood.mean() == pytest.approx(0.8, abs=0.06)


@pytest.mark.parametrize(
    ("kind", "name"), [(Classification, "classes"), (MultiLabel, "tags"), (Regression, "quantity")]
)
def test_a_task_counts_a_whole_weight_as_so_many_rows(kind, name):
    rng = np.random.default_rng(0)
    task, y, _ = kind.read(TASKS[name][1](table(90)))
    weights = rng.integers(1, 6, 90)
    again, weights = np.arange(90).repeat(weights), weights.astype(np.float32)
    task, repeated = task.for_rows(y, weights), task.for_rows(y[again])
    assert task.prior == pytest.approx(repeated.prior)
    targets = task.least_squares_targets(y, weights)[0]
    assert targets[again] == pytest.approx(repeated.least_squares_targets(y[again])[0], abs=1e-5)
    scores, guesses = (targets + rng.normal(size=targets.shape)).astype(np.float32), np.roll(y, 1, axis=0)
    expected = repeated.calibrate(scores[again], y[again]).multiplier
    assert task.calibrate(scores, y, weights).multiplier == pytest.approx(expected)
    assert task.score(guesses, y, weights) == pytest.approx(TASKS[name][2](y[again], guesses[again]))
    assert task.baseline(y, weights) == pytest.approx(repeated.baseline(y[again]), abs=1e-6)


def test_weights_follow_the_index_have_no_unit_and_leave_out_rows_of_zero():
    X = table(40).set_axis([f"id{row}" for row in range(40)])
    y = pd.Series(np.where(X.a > 0, "up", "down"), X.index, dtype=object)
    weights = pd.Series(1.0 + np.arange(40) % 3, X.index)
    y[:4], weights[:4] = "gone", 0
    y["id4"], weights["id4"] = None, np.nan
    model = FusionClassifier().fit(X, y, sample_weight=1024 * weights[::-1])
    without = FusionClassifier().fit(X[5:], y[5:], sample_weight=weights[5:].tolist())
    assert np.array_equal(model.predict_proba(X), without.predict_proba(X))
    assert (model.classes_.tolist(), model.n_unlabelled_) == (["down", "up"], 1)


@pytest.mark.parametrize(
    ("parameters", "weights", "message"),
    [
        ({}, [1, 1, -2, 1], "row 2.*is -2"),
        ({}, [1, np.nan, 1, 1], "row 1.*blank or NaN"),
        ({}, [1, 1, 1, np.inf], "row 3.*infinity"),
        ({}, [1, "heavy", 1, 1], "row 1.*heavy"),
        ({}, [0, 0, 0, 0], "zero in every"),
        ({}, [1, 1], "X has 4 rows"),
        ({"method": "late"}, [1, 2, 1, 1], "'late' cannot weigh rows"),
        ({"finetune": True}, [1, 2, 1, 1], "fine-tuned on weighted rows"),
    ],
)
def test_refusals_come_before_any_encoding(monkeypatch, parameters, weights, message):
    monkeypatch.setattr("fusewise.methods.training_set.TrainingSet.encode", None)
    with pytest.raises(InputError, match=message):
        FusionClassifier(**parameters).fit(table(4), [0, 1, 0, 1], sample_weight=weights)


def test_the_command_takes_a_column_of_weights(tmp_path):
    rows = table(30).assign(price=lambda X: 3 * X.a + 10.5, count=np.arange(30) % 4)
    path, out = tmp_path / "train.csv", tmp_path / "model"
    command = ["fit", str(path), "--label", "price", "--weight", "count", "--out", str(out)]
    rows.to_csv(path, index=False)
    assert "Left out 8 of 30 rows, whose weight is 0" in CliRunner().invoke(app, command).output
    model = load(out)
    assert list(model.columns_) == ["a", "b"]
    assert model.fitted().task.mean == pytest.approx(np.average(rows.price, weights=rows["count"]))

    rows.loc[5, "count"] = -1
    rows.to_csv(path, index=False)
    refusal = CliRunner().invoke(app, command)
    assert "train.csv line 7: the weight 'count' is -1" in refusal.output + str(refusal.exception)
