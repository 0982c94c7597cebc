import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, log_loss

from fusewise import FusionClassifier, InputError, load
from fusewise.methods.auto import pairs
from fusewise.tasks.multilabel import MultiLabel, micro_f1
from fusewise.tasks.thresholds import f1_thresholds, fit_lines

TRAIN, TEST, FEW = slice(700), slice(700, None), slice(80)
NAMES = list("abcdefghijkl")
SEEDS = st.integers(0, 2**16)


def rows(X, some):
    return {name: view[some] for name, view in X.items()}


def as_lists(matrix):
    return [np.array(NAMES)[np.flatnonzero(row)].tolist() for row in matrix]


def both_f1(y, predicted):
    return np.array([f1_score(y, predicted, average=average, zero_division=0) for average in ("micro", "macro")])


@pytest.fixture(scope="module")
def data():
    """Two noisy views of four causes, and twelve tags that 30% down to 2% of the rows have."""
    rng = np.random.default_rng(0)
    causes = rng.normal(size=(2700, 4))
    X = {name: np.tile(causes, 3) + 0.6 * rng.normal(size=(2700, 12)) for name in ("first", "second")}
    scores = causes @ rng.normal(size=(4, 12))
    return X, (pd.DataFrame(scores).rank(pct=True).to_numpy() > 1 - np.geomspace(0.3, 0.02, 12)).astype(int)


@pytest.fixture(scope="module")
def model(data):
    return FusionClassifier().fit(rows(data[0], TRAIN), data[1][TRAIN])


@given(SEEDS)
def test_the_loss_and_the_score_are_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    y, scores, weights = np.vstack([np.eye(3), rng.random((20, 3)) < 0.4]) > 0, rng.normal(size=(23, 3)), rng.random(23)
    task = MultiLabel.read(y).task
    probabilities = expit(scores + logit(y.mean(0)))
    losses, gradient = task.loss(scores, y)
    assert losses.mean() == pytest.approx(3 * log_loss(y.ravel(), probabilities.ravel()), rel=1e-5)
    np.testing.assert_allclose(gradient.sum(1), (task.loss(scores + 1e-6, y)[0] - losses) / 1e-6, atol=1e-4)
    assert micro_f1(scores > 0, y, weights) == pytest.approx(
        f1_score(y, scores > 0, average="micro", sample_weight=weights)
    )


def test_calibration_is_logistic_regression():
    rng, prior_odds = np.random.default_rng(0), np.array([-1.0, -3.0])
    evidence = rng.normal(size=(20_000, 2))
    y = rng.random(evidence.shape) < expit(prior_odds + [2, 0.5] * evidence + [-1, 0.5])
    slopes, shifts = fit_lines(evidence, prior_odds, y)
    for tag in range(2):
        reference = LogisticRegression(C=1e6).fit(evidence[:, [tag]], y[:, tag])
        assert slopes[tag] == pytest.approx(reference.coef_[0, 0], abs=0.02)
        assert shifts[tag] + prior_odds[tag] == pytest.approx(reference.intercept_[0], abs=0.02)


def test_a_rare_tag_learns_from_the_others_that_the_model_is_timid():
    rng, prior_odds = np.random.default_rng(0), np.array([0.0, -1, -1, -7])
    evidence = rng.normal(size=(100, 4)) / 2
    y = rng.random(evidence.shape) < expit(prior_odds + 3 * evidence)
    assert fit_lines(evidence, prior_odds, y)[0] == pytest.approx(3, abs=0.7)


def test_no_grid_of_thresholds_does_much_better():
    rng = np.random.default_rng(0)
    probabilities = expit([3, 1] * rng.normal(size=(5000, 2)) + [0, -3.5])
    y = rng.random(probabilities.shape) < probabilities
    grid = [(first, second) for first in (0.3, 0.4, 0.5) for second in (0.05, 0.1, 0.15, 0.2, 0.3, 0.5)]
    best = max(both_f1(y, probabilities >= thresholds) @ [2, 1] for thresholds in grid)
    assert both_f1(y, probabilities >= f1_thresholds(probabilities, y)) @ [2, 1] > best - 0.015


def test_it_is_about_as_good_as_a_logistic_regression_for_each_tag(data, model):
    X, y = data
    joined = np.hstack(list(X.values()))
    reference = [LogisticRegression().fit(joined[TRAIN], own).predict(joined[TEST]) for own in y[TRAIN].T]
    predicted, probabilities = model.predict(rows(X, TEST)), model.predict_proba(rows(X, TEST))
    assert (both_f1(y[TEST], predicted) > both_f1(y[TEST], np.transpose(reference)) - 0.05).all()
    assert model.score(rows(X, TEST), y[TEST]) == pytest.approx(both_f1(y[TEST], predicted)[0])
    assert model.held_out_["fusion"] == pytest.approx(both_f1(y[TEST], predicted)[0], abs=0.04)
    np.testing.assert_allclose(probabilities.mean(0), y[TEST].mean(0), atol=0.025)
    assert (~predicted.any(1)).mean() == pytest.approx((~y[TEST].any(1)).mean(), abs=0.08)


def test_trees_learn_a_tables_steps_for_each_tag():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(1000, 10))).add_prefix("column ")
    y = np.column_stack([(X["column 0"] > 0.5) & (X["column 1"] < 0), X["column 2"].abs() < 0.1])
    assert (both_f1(y[TEST], FusionClassifier().fit(X[TRAIN], y[TRAIN]).predict(X[TEST])) > 0.92).all()


def test_a_ruined_modality_costs_no_more_than_a_missing_one(data, model):
    X, y = rows(data[0], TEST), data[1][TEST]
    ruined = X | {"first": X["first"] + 10 * np.random.default_rng(1).normal(size=X["first"].shape)}
    missing = model.score(X | {"first": np.nan * X["first"]}, y)
    assert missing > model.score(X, y) - 0.1
    assert model.score(ruined, y) > missing - 0.03


def test_a_row_with_nothing_gets_the_tags_shares(data, model):
    nothing = dict.fromkeys(data[0], np.full((1, 12), np.nan))
    np.testing.assert_allclose(model.predict_proba(nothing)[0], data[1][TRAIN].mean(0), rtol=1e-5)
    assert model.explain(nothing)["prediction_first"].tolist() == [None]


def test_a_set_holds_all_the_true_tags(data, model):
    sets = model.predict_set(rows(data[0], TEST), 0.9)
    assert np.mean([set(np.flatnonzero(true)) <= set(own) for true, own in zip(data[1][TEST], sets)]) > 0.87
    assert np.mean([len(own) for own in sets]) < 5


def test_answers_come_in_the_form_of_y_and_survive_saving(data, tmp_path):
    X, y = pd.DataFrame(data[0]["first"][FEW], index=np.arange(80) + 100), data[1][FEW, :4]
    forms = [y.astype(np.int8), pd.DataFrame(y > 0, columns=NAMES[:4]), sparse.csr_array(y), as_lists(y)]
    for place, given_form in enumerate(forms):
        FusionClassifier().fit(X, given_form).save(tmp_path / str(place))
    models = [load(tmp_path / str(place)) for place in range(len(forms))]
    array, frame, compressed, lists = (model.predict(X) for model in models)
    assert array.dtype == np.int8
    pd.testing.assert_frame_equal(frame, pd.DataFrame(array > 0, X.index, NAMES[:4]))
    np.testing.assert_array_equal(compressed.toarray(), array)
    assert lists == as_lists(array) == models[-1].explain(X)["prediction"].tolist()
    assert {model.score(X, own) for model, own in zip(models, forms)} == {micro_f1(array > 0, y > 0)}
    assert models[1].score(X, forms[1].iloc[:, ::-1]) == models[1].score(X, forms[1])
    assert models[-1].score(X, [[*tags, "new"] for tags in forms[-1]]) < models[-1].score(X, forms[-1])


def test_a_one_hot_matrix_gives_one_hot_answers(data):
    X = data[0]["first"]
    one_hot = np.eye(3, dtype=int)[X[:, :3].argmax(1)]
    model = FusionClassifier().fit(X[:200], one_hot[:200])
    assert (model.predict(X).sum(1) == 1).all()
    np.testing.assert_allclose(model.predict_proba(X).sum(1), 1, rtol=1e-5)
    assert (model.predict(X) == one_hot).all(1).mean() > 0.8


def test_tags_that_one_row_every_row_or_no_row_has(data):
    X = data[0]["first"]
    y = np.column_stack([data[1][FEW, 0], np.arange(80) == 3, np.ones(80), np.zeros(80)])
    shares = FusionClassifier().fit(X[FEW], y).predict(X).mean(0)
    assert 0.15 < shares[0] < 0.5
    assert shares[1] < 0.02
    assert shares[2:].tolist() == [1, 0]


@pytest.mark.parametrize("rows_with", [1, 4])
def test_tags_that_cannot_be_learned_are_not_given_to_every_row(data, rows_with):
    X = data[0]["first"]
    y = np.arange(200)[:, None] // rows_with == np.arange(10)
    assert FusionClassifier().fit(X[:200], y).predict(X[200:]).mean(0).max() < 0.05


def test_rows_are_held_out_though_each_has_a_tag_of_its_own(data):
    y = [[*tags, f"row {row}"] for row, tags in enumerate(as_lists(data[1][FEW, :2]))]
    assert FusionClassifier().fit(data[0]["first"][FEW], y).held_out_["rows"] == 80


def test_tag_columns_that_are_still_in_x_are_not_inputs(data):
    table = pd.DataFrame({"size": data[0]["first"][FEW, 0], "a": data[1][FEW, 0], "b": data[1][FEW, 1]})
    assert FusionClassifier().fit(table, table[["a", "b"]]).predictor_.inputs == ["size"]
    joined = table[["size"]].assign(tags=["|".join(tags) for tags in as_lists(data[1][FEW])])
    assert FusionClassifier().fit(joined, joined["tags"].str.split("|")).predictor_.inputs == ["size"]


def test_fusing_in_chunks_changes_nothing(data, monkeypatch):
    X, y = rows(data[0], FEW), data[1][FEW]
    whole = FusionClassifier().fit(X, y).predict_proba(X)
    monkeypatch.setattr(pairs, "_SCORES_AT_ONCE", 500)
    np.testing.assert_allclose(FusionClassifier().fit(X, y).predict_proba(X), whole, atol=1e-5)


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({}, [[], [], []], "No row has a tag"),
        ({}, [["a", "b"]] * 3, "same tags"),
        ({}, np.eye(2), "Inconsistent numbers"),
        ({"class_weight": "balanced"}, np.eye(3), "class_weight does not apply"),
        ({"method": "tmc"}, np.eye(3), "not multilabel"),
    ],
)
def test_what_cannot_be_fitted_is_refused(options, y, message):
    with pytest.raises(InputError, match=message):
        FusionClassifier(**options).fit(np.eye(3), y)
