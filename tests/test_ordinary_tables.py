"""Right answers on the tables that people have: extremes, drift, gaps, codes and zeros."""

import numpy as np
import pandas as pd
import pytest

from fusewise import FusionClassifier, FusionRegressor, load


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def test_thresholds_and_interactions_are_learned(rng):
    X = pd.DataFrame(rng.normal(size=(2500, 12))).add_prefix("x")
    X["plan"] = rng.choice(["basic", "plus", "pro"], len(X))
    y = np.where(X["plan"] == "pro", X["x0"] > 0.8, (X["x1"] > -0.5) & (X["x2"] < 1))
    assert FusionClassifier().fit(X[:1500], y[:1500]).score(X[1500:], y[1500:]) > 0.98


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.filterwarnings("ignore:The column 'loss'")
def test_a_value_beyond_the_range_counts_as_the_most_extreme_seen(rng, sign):
    X = pd.DataFrame({"loss": sign * rng.lognormal(3, 1, 1200), "age": rng.normal(40, 9, 1200)})
    model = FusionClassifier().fit(X, X["loss"].abs() > 90)
    new = pd.DataFrame({"loss": sign * np.array([1e3, 1e6, 1e30]), "age": 40.0})
    assert (model.predict_proba(new)[:, 1] > 0.9).all()
    assert (model.explain(new)["status_tabular"][1:] == "suspect").all()


@pytest.mark.filterwarnings("ignore:The column")
def test_extremes_that_go_together_are_news_and_unrelated_ones_are_damage(rng):
    X = pd.DataFrame(rng.normal(size=(1200, 2)), columns=["a", "b"]).assign(loss=rng.lognormal(3, 1, 1200))
    X = X.assign(fee=X["loss"] * rng.uniform(0.01, 0.03, 1200), tax=X["loss"] * rng.uniform(0.1, 0.2, 1200))
    model = FusionClassifier().fit(X, X["loss"] > 90)
    large = pd.DataFrame([{"a": 0, "b": 0, "loss": 1e6, "fee": 2e4, "tax": 1e5}])
    assert model.predict_proba(large)[0, 1] > 0.9
    assert model.predict_proba(large.assign(a=40, b=-70, fee=-2e4))[0, 1] < 0.3


@pytest.mark.filterwarnings("ignore:The column")
def test_a_row_that_is_shifted_throughout_is_damage(rng):
    X = pd.DataFrame(rng.lognormal(size=(1000, 20))).add_prefix("x")
    y = np.log(X).iloc[:, :5].sum(axis=1)
    model = FusionRegressor().fit(X[:800], y[:800])
    shifted = X[800:] + 3 * X.std()
    assert (model.explain(shifted)["status_tabular"] == "suspect").all()
    assert model.score(shifted, y[800:]) > -0.2


def test_an_extreme_value_of_a_view_s_key_feature_counts(rng):
    y = rng.random(1000) < 0.1
    payments = rng.normal(size=(1000, 15))
    payments[:, 3] = rng.lognormal(2, 0.4, 1000) * np.where(y, 30, 1)
    model = FusionClassifier().fit([payments, rng.normal(size=(1000, 5))], y)
    new = rng.normal(size=(20, 15))
    new[:, 3] = np.geomspace(1e3, 1e9, 20)
    assert model.predict([new, rng.normal(size=(20, 5))]).all()


@pytest.mark.parametrize("clock", ["dates", "epoch", "counter"])
def test_a_column_that_runs_on_does_not_spoil_later_rows(rng, clock):
    seconds = 1.7e9 + np.cumsum(rng.exponential(40_000, 2400))
    drifting = {"dates": pd.to_datetime(seconds, unit="s"), "epoch": seconds, "counter": (seconds - 1.7e9) // 9e4}
    X = pd.DataFrame({"a": rng.normal(size=2400), "b": rng.normal(size=2400), "when": drifting[clock]})
    y = X["a"] > X["b"]
    told = FusionClassifier().fit(X[:600], y[:600]).explain(X[1800:])
    assert (told["prediction"] == y[1800:]).mean() > 0.95
    assert (told["status_tabular"] == "ok").mean() > 0.95


@pytest.mark.parametrize("beside", ["nothing", "a column", "a vector"])
def test_a_gap_that_tells_the_label_is_evidence(rng, beside):
    y = rng.random(900) < 0.4
    X = {"test": np.where(y, rng.normal(size=900), np.nan)}
    X |= {"a column": {"age": rng.normal(size=900)}, "a vector": {"scan": rng.normal(size=(900, 40))}}.get(beside, {})
    model = FusionClassifier().fit({name: cells[:600] for name, cells in X.items()}, y[:600])
    assert model.score({name: cells[600:] for name, cells in X.items()}, y[600:]) > 0.97


def test_a_missing_vector_that_tells_the_label_is_evidence(rng):
    y = rng.random(900) < 0.4
    scan, blood = np.where(y[:, None], rng.normal(size=(900, 40)), np.nan), rng.normal(size=(900, 40))
    model = FusionClassifier().fit([scan[:600], blood[:600]], y[:600])
    assert model.score([scan[600:], blood[600:]], y[600:]) > 0.97


@pytest.mark.parametrize("written", [int, "S{}".format])
def test_each_of_many_codes_has_its_own_effect(rng, written):
    codes, effects = rng.choice(90_000, 250, replace=False) + 10_000, rng.random(250) < 0.5
    shop = rng.integers(250, size=4000)
    X = pd.DataFrame({"shop": [written(code) for code in codes[shop]], "size": rng.normal(size=4000)})
    assert FusionClassifier().fit(X[:3000], effects[shop[:3000]]).score(X[3000:], effects[shop[3000:]]) > 0.97


def test_whole_measurements_stay_numbers(rng):
    X = pd.DataFrame({"age": 2 * rng.integers(10, 40, 1000), "size": rng.normal(size=1000)})
    model = FusionClassifier().fit(X, X["age"] > 50)
    assert model.predict(pd.DataFrame({"age": [25, 75], "size": 0.0})).tolist() == [False, True]


@pytest.mark.parametrize("given", [pd.DataFrame, np.asarray])
@pytest.mark.parametrize("infinite_share", [0, 0.05])
def test_an_infinity_is_the_most_extreme_value_on_its_side(rng, tmp_path, given, infinite_share):
    X = rng.normal(size=(400, 3))
    X[rng.random(400) < infinite_share, 0] *= np.inf
    FusionClassifier().fit(given(X), np.digitize(X[:, 0], [-1, 1])).save(tmp_path / "model")
    rows = np.array([[-np.inf, 0, 0], [-1.5, 0, 0], [0, 0, 0], [1.5, 0, 0], [np.inf, 0, 0]])
    assert load(tmp_path / "model").predict(given(rows)).tolist() == [0, 0, 1, 2, 2]


def test_an_amount_between_or_beyond_its_price_points_is_a_number(rng):
    amount = rng.choice([5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000], 500)
    model = FusionClassifier().fit({"amount": amount}, np.isin(amount, [10, 100]) | (amount >= 2000))
    assert (model.predict_proba({"amount": [2000, 2500, 4000, 5000, 5001]})[:, 1] > 0.9).all()


def test_a_few_whole_values_with_large_steps_stay_numbers(rng):
    days = rng.choice([1, 2, 7, 21, 22, 63, 64, 66], 800, p=[0.02, 0.3, 0.3, 0.3, 0.02, 0.02, 0.02, 0.02])
    X, y = pd.DataFrame({"days": days}), np.log(days) + rng.normal(0, 0.2, 800)
    assert FusionRegressor().fit(X, y).predict(pd.DataFrame({"days": [65]}))[0] > 3.5


@pytest.mark.parametrize("period", [2, 3, 8])
def test_a_periodic_table_is_sampled_whole(rng, period):
    phase = np.arange(16_384) % period
    X = pd.DataFrame({"shift": np.where(phase == 1, "night", "day"), "load": rng.normal(size=len(phase))})
    assert FusionClassifier().fit(X, phase == 1).score(X[:500], phase[:500] == 1) == 1


def test_zeros_are_values(rng):
    y = rng.random(400) < 0.5
    counts = rng.poisson(1, (400, 40)) * y[:, None]
    told = FusionClassifier().fit({"counts": counts}, y).explain({"counts": np.zeros((1, 40))})
    assert told[["prediction", "status_counts"]].to_numpy().tolist() == [[False, "ok"]]
    assert told["confidence"][0] > 0.9


def test_a_record_number_in_a_sorted_table_is_left_out(rng):
    y = np.repeat(["a", "b", "c"], 100)
    X = pd.DataFrame({"entry": np.cumsum(rng.integers(1, 9, 300))[::-1], "size": rng.normal(size=300)})
    model = FusionClassifier().fit(X, y)
    assert model.columns_["entry"].startswith("left out")
    assert model.held_out_["fusion"] < 0.45


@pytest.mark.filterwarnings("ignore:The column")
def test_noise_in_a_lone_table_is_not_believed_and_an_extreme_widens_the_interval(rng):
    X = pd.DataFrame(rng.normal(size=(1500, 8))).add_prefix("x")
    y = X.sum(axis=1) + 0.3 * rng.normal(size=len(X))
    model, new, truth = FusionRegressor().fit(X[:1300], y[:1300]), X[1300:], y[1300:]
    noisy = new + 4 * rng.normal(size=new.shape)
    low, high = model.predict_interval(noisy).T
    assert model.score(noisy, truth) > -0.15
    assert ((low <= truth) & (truth <= high)).mean() > 0.8
    at_the_edge, beyond = (np.ptp(model.predict_interval(new.assign(x0=x0)), axis=1).mean() for x0 in (2.5, 9))
    assert beyond > 1.2 * at_the_edge


@pytest.mark.filterwarnings("error")
def test_next_year_is_no_fault(rng):
    X = pd.DataFrame({"year": rng.integers(2012, 2026, 300), "size": rng.normal(size=300)})
    model = FusionRegressor().fit(X, X["year"] / 4 + X["size"] + 0.1 * rng.normal(size=300))
    assert (model.explain(X[:50].assign(year=2027))["status_tabular"] == "ok").all()


def test_the_spread_has_the_size_of_the_errors_beside_a_weak_modality(rng):
    strong, weak = rng.normal(size=(2, 1100, 4))
    y = 3 * strong[:, 0] + 0.3 * weak[:, 0] + 0.5 * rng.normal(size=1100)
    model = FusionRegressor().fit([strong[:600], weak[:600]], y[:600])
    told = model.explain([strong[600:], weak[600:]])
    assert np.sqrt(np.square(told["spread"]).mean()) == pytest.approx(np.std(told["prediction"] - y[600:]), rel=0.2)


def test_a_quantity_follows_steps_and_categories(rng):
    X = pd.DataFrame(rng.normal(size=(2000, 8))).add_prefix("x").assign(town=rng.choice(list("abcdef"), 2000))
    y = 3 * (X["x0"] > 0.5) + 2 * (X["town"] == "c") * (X["x1"] > 0) + rng.normal(0, 0.1, 2000)
    assert FusionRegressor().fit(X[:1500], y[:1500]).score(X[1500:], y[1500:]) > 0.97


@pytest.mark.filterwarnings("ignore:The column")
def test_a_blatant_case_of_a_rare_class_is_not_taken_for_noise(rng):
    y, signs = np.arange(800) % 40 == 0, np.array([1, -1, 1, 1])
    X = pd.DataFrame(rng.normal(size=(800, 4)) + 2.5 * y[:, None] * signs).add_prefix("x")
    model = FusionClassifier().fit(X, y)
    blatant = pd.DataFrame(rng.normal(size=(50, 4)) + 6 * signs, columns=X.columns)
    assert model.predict(blatant).mean() > 0.95
    assert model.predict(blatant * [1, 1, 1, -1]).mean() < 0.1


@pytest.mark.filterwarnings("error")
def test_the_only_three_values_of_a_column_are_within_its_range():
    X = pd.DataFrame({"size": [1.5, 4.0, 2.2]})
    assert (FusionRegressor().fit(X, [3.0, 9.0, 4.0]).explain(X)["status_tabular"] == "ok").all()
