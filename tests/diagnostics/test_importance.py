import numpy as np
import pandas as pd
import pytest
from sklearn.inspection import permutation_importance

from fusewise import FusionClassifier, FusionRegressor, InputError, importance


def sums(rows, seed):
    """A target whose variance is 9 from `large`, 1 from `small` and 1 from `plan`."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["noise", "small", "large"])
    X["plan"] = rng.choice(["basic", "plus"], rows)
    return X, 3 * X["large"] + X["small"] + 2 * (X["plan"] == "plus")


@pytest.fixture(scope="module")
def model():
    return FusionRegressor(random_state=0).fit(*sums(200, 0))


def test_it_agrees_with_scikit_learn(model):
    X, y = sums(200, 1)
    found = importance(model, X, y)
    assert found.columns.tolist() == ["column", "importance", "low", "high"]
    assert found["column"].iloc[[0, -1]].tolist() == ["large", "noise"]
    assert found.attrs == {"metric": "r2", "score": pytest.approx(model.score(X, y))}
    expected = permutation_importance(model, X, y, n_repeats=8, random_state=0).importances_mean
    np.testing.assert_allclose(found.set_index("column")["importance"][X.columns], expected, rtol=0.1, atol=0.01)


def test_an_interval_is_as_wide_as_other_test_rows_differ(model):
    runs = pd.concat([importance(model, *sums(60, seed)) for seed in range(1, 13)]).query("column == 'small'")
    half_width = (runs["high"] - runs["low"]).mean() / 2
    assert 0.6 < half_width / (1.96 * runs["importance"].std()) < 1.7


def test_copies_of_a_row_in_one_group_do_not_narrow_the_interval(model):
    X, y = sums(30, 1)
    copies = np.arange(30).repeat(9)
    X, y = X.iloc[copies].reset_index(drop=True), y.to_numpy()[copies]
    alone, grouped = (importance(model, X, y, groups=groups, metric="mae").iloc[0] for groups in (None, copies))
    assert grouped["low"] > 0 and grouped["high"] - grouped["low"] > 2 * (alone["high"] - alone["low"])


def test_each_text_is_encoded_once_and_a_table_is_measured_whole_and_by_column():
    encoded = []

    def counting(texts):
        encoded.extend(texts)
        return np.array([["late" in text, len(text)] for text in texts], float)

    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(160, 2)), columns=["size", "noise"])
    X["note"] = [f"parcel number {row} came {rng.choice(['late', 'soon'])}" for row in X.index]
    y = pd.DataFrame({"late": X["note"].str.endswith("late"), "large": X["size"] > 0})
    model = FusionClassifier(encoders={"note": counting}, cache=False, random_state=0).fit(X[:100], y[:100])
    encoded.clear()
    found = importance(model, X[100:], y[100:]).set_index("column")
    assert sorted(encoded) == sorted(X["note"][100:])
    assert set(found.index[found["low"] > 0.1]) == {"note", "tabular", "size"}
    assert abs(found["importance"]["noise"]) < 0.03


def test_an_array_is_measured_by_feature_and_blank_labels_are_left_out():
    X = np.random.default_rng(0).normal(size=(100, 3))
    y = np.where(X[:, 1] > 0, "up", "down").astype(object)
    model = FusionClassifier(random_state=0).fit(X[:50], y[:50])
    y[50:55] = None
    found = importance(model, X[50:], y[50:], metric="log_loss")
    pd.testing.assert_frame_equal(found, importance(model, X[55:], y[55:], metric="log_loss"))
    assert len(found) == 3 and found["column"][0].endswith("[1]") and found["low"][0] > 0
    by_auc = importance(model, X[55:], y[55:], metric="auc").iloc[0]
    assert by_auc["low"] < 0.5 < by_auc["high"] < by_auc["low"] + 0.25  # from a perfect ranking to chance


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [(1, {}, "two labelled rows"), (5, {"metric": "accuracy"}, "r2"), (5, {"groups": [1, 2]}, "groups")],
)
def test_bad_input_is_refused(model, rows, options, message):
    with pytest.raises(InputError, match=message):
        importance(model, *sums(rows, 1), **options)
