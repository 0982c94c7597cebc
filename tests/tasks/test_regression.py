import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import log_softmax
from sklearn import config_context
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import GroupKFold, cross_validate

from fusewise import FusionClassifier, FusionRegressor, InputError, load
from fusewise.methods.auto.pooling import best_blend, mismatch_chances
from fusewise.table.objects import as_table
from fusewise.tasks.regression import Regression
from fusewise.tasks.skew import TargetScale
from fusewise.tasks.strays import stray_rows

TRAIN, TEST = slice(600), slice(600, None)
SEEDS = st.integers(0, 2**16)


def rows(X, some):
    return {name: view[some] for name, view in X.items()}


def coverage(intervals, y):
    return np.mean((intervals[:, 0] <= y) & (y <= intervals[:, 1]))


@pytest.fixture(scope="module")
def data():
    """Two views that each tell half, through eight features."""
    rng = np.random.default_rng(0)
    causes = rng.normal(size=(2, 2600, 1))
    first, second = causes + 0.3 * rng.normal(size=(2, 2600, 8))
    return {"first": first, "second": second}, 50 + 10 * causes.sum(0)[:, 0] + 2 * rng.normal(size=2600)


@pytest.fixture(scope="module")
def model(data):
    X, y = data
    return FusionRegressor().fit(rows(X, TRAIN), y[TRAIN])


@given(SEEDS, st.integers(2, 300), st.sampled_from([0, 1, 6]), st.sampled_from([0, 0.8]))
def test_bins_and_scale_describe_any_target(seed, count, decimals, share_of_zeros):
    rng = np.random.default_rng(seed)
    y = np.append(rng.lognormal(0, 1.5, count).round(decimals) * (rng.random(count) >= share_of_zeros), [0, 1])
    task = Regression.of(y)
    np.testing.assert_allclose(np.bincount(task.outcomes(y)[:, 0]) / len(y), task.prior[0], rtol=1e-6)
    np.testing.assert_allclose(task.scale.restore(task.scale.standardise(y)), y, rtol=1e-9, atol=1e-9)
    assert task.decide(task.estimates(task.prior[None])) == pytest.approx(y.mean(), rel=1e-5)


def test_only_a_skewed_target_of_one_sign_is_compressed():
    rng = np.random.default_rng(0)
    prices = rng.lognormal(10, 1, 2000)
    assert abs(stats.skew(TargetScale.fit(prices).standardise(prices))) <= 0.5
    for y in (rng.normal(100, 10, 2000), prices - prices.mean()):
        np.testing.assert_allclose(TargetScale.fit(y).standardise(y), stats.zscore(y), atol=1e-12)


def test_evidence_is_a_ratio_of_normal_densities():
    task = Regression.of(np.random.default_rng(0).normal(size=500))
    scores = np.array([[-1.2], [0.4]], np.float32)
    expected = stats.norm.logpdf(task.centres, scores, 0.3**0.5) - stats.norm.logpdf(task.centres)
    np.testing.assert_allclose(log_softmax(task.evidence(scores, 0.3)[:, 0], 1), log_softmax(expected, 1), atol=1e-4)


def test_the_blend_is_least_squares_on_means_that_are_sometimes_noise():
    rng, trust = np.random.default_rng(0), np.array([1, 0.7, 0.2, 0])
    truth = rng.normal(size=(100_000, 1))
    sound = truth + rng.normal(size=(100_000, 4))
    seen = np.where(rng.random(sound.shape) < trust, sound, rng.permuted(sound, axis=0))
    reference = LinearRegression(fit_intercept=False).fit(seen, truth[:, 0])
    columns = np.hstack([sound, truth])
    products = np.tile(columns.T @ columns / len(columns), (4, 1, 1))
    coefficients, variances = best_blend(np.eye(4), np.tile(trust, (4, 1)), products).T
    np.testing.assert_allclose(coefficients, reference.coef_, atol=0.01)
    np.testing.assert_allclose(variances, 1 - reference.score(seen, truth[:, 0]), atol=0.01)


@given(SEEDS)
def test_the_chances_of_a_mismatch_follow_bayes_rule(seed):
    rng, products = np.random.default_rng(seed), np.array([[1, 0.8, 0.6], [0.8, 0.9, 0.5], [0.6, 0.5, 0.7]])
    means, likelihoods = rng.normal(size=3), []
    for odd in np.eye(3, dtype=bool):
        apart = np.where(odd[:, None] == odd, products, 0)
        likelihoods.append(0.05 * stats.multivariate_normal.pdf(means, cov=apart))
    total = sum(likelihoods) + stats.multivariate_normal.pdf(means, cov=products)
    chances = mismatch_chances(means[None], np.ones((1, 3)), products[None], odds=0.05)
    np.testing.assert_allclose(chances[0], np.array(likelihoods) / total)


def test_two_views_outvote_a_third_that_is_another_rows():
    rng = np.random.default_rng(0)
    cause = rng.normal(size=(1200, 1))
    X = {name: cause + 0.5 * rng.normal(size=(1200, 12)) for name in "abc"}
    y = cause[:, 0] + 0.4 * rng.normal(size=1200)
    model, test = FusionRegressor().fit(rows(X, TRAIN), y[TRAIN]), rows(X, TEST)
    assert model.score(test | {"a": test["a"][::-1]}, y[TEST]) > model.score(test, y[TEST]) - 0.05


def test_numbers_in_range_but_like_no_training_row_give_way_to_another_modality():
    rng = np.random.default_rng(0)
    cause = rng.normal(size=(1200, 1))
    numbers = cause + 0.1 * rng.normal(size=(1200, 3))
    X = dict(zip("abc", numbers.T)) | {"view": cause + 1.5 * rng.normal(size=(1200, 12))}
    model, test = FusionRegressor().fit(rows(X, TRAIN), cause[TRAIN, 0]), rows(X, TEST)
    scrambled = test | {name: rng.uniform(-3, 3, 600) for name in "abc"}
    assert model.score(scrambled, cause[TEST, 0]) > 0.5


def test_trees_learn_a_tables_steps():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1000, 10))).add_prefix("column ")
    y = (X["column 0"] > 0.5) * (X["column 1"] < 0) * 10 + 0.3 * rng.normal(size=1000)
    assert FusionRegressor().fit(X[TRAIN], y[TRAIN]).score(X[TEST], y[TEST]) > 0.9


def test_the_held_out_score_of_a_few_rows_is_honest(data):
    X, y = data
    assert FusionRegressor().fit(rows(X, slice(80)), y[80:160]).held_out_["fusion"] < 0.05
    prices = np.exp(y / 20)
    model = FusionRegressor().fit(rows(X, slice(150)), prices[:150])
    assert model.held_out_["fusion"] == pytest.approx(model.score(rows(X, TEST), prices[TEST]), abs=0.1)


def test_it_is_about_as_good_as_the_true_linear_model(data, model):
    X, y = data
    joined = np.hstack(list(X.values()))
    best = LinearRegression().fit(joined[TRAIN], y[TRAIN]).score(joined[TEST], y[TEST])
    score = model.score(rows(X, TEST), y[TEST])
    assert score == pytest.approx(r2_score(y[TEST], model.predict(rows(X, TEST))))
    assert score > best - 0.015
    assert model.held_out_["fusion"] == pytest.approx(score, abs=0.02)


def test_predictions_are_continuous_and_pass_the_outer_bins(data, model):
    X, y = data
    predicted = model.predict(rows(X, TEST))
    top_bin = np.sort(y[TRAIN])[-len(y[TRAIN]) // 32 :]
    assert len(np.unique(predicted)) == len(predicted)
    assert predicted.max() > top_bin.mean() + 3


@pytest.mark.parametrize("wanted", [0.5, 0.9])
def test_intervals_cover_what_they_promise(data, model, wanted):
    X, y = data
    assert coverage(model.predict_interval(rows(X, TEST), wanted), y[TEST]) == pytest.approx(wanted, abs=0.05)


@pytest.mark.parametrize(("fault", "status"), [(np.nan, "missing"), (10, "suspect")])
def test_a_bad_modality_is_left_out_and_the_intervals_widen(data, model, fault, status):
    X, y = rows(data[0], TEST), data[1][TEST]
    faulty = X | {"first": X["first"] + fault * np.random.default_rng(1).normal(size=X["first"].shape)}
    told, intervals = model.explain(faulty), model.predict_interval(faulty)
    assert r2_score(y, told["prediction"]) > LinearRegression().fit(X["second"], y).score(X["second"], y) - 0.04
    assert (told["status_first"] == status).mean() > 0.95
    assert told["weight_first"].mean() < 0.2
    assert coverage(intervals, y) > 0.86
    assert np.median(np.diff(intervals)) > 2 * np.median(np.diff(model.predict_interval(X)))


def test_a_row_with_nothing_gets_the_training_mean(data, model):
    nothing = dict.fromkeys(data[0], np.full((1, 8), np.nan))
    assert model.predict(nothing) == pytest.approx(data[1][TRAIN].mean())
    assert coverage(model.predict_interval(nothing), data[1]) > 0.87
    assert model.explain(nothing)["prediction_first"].isna().all()


def test_prices_need_no_logarithm(data):
    X, y = data
    prices = np.exp(y / 14) * np.random.default_rng(1).lognormal(0, 0.4, len(y))
    model = FusionRegressor().fit(rows(X, TRAIN), prices[TRAIN])
    test, truth = rows(X, TEST), prices[TEST]
    predicted, intervals = model.predict(test), model.predict_interval(test)
    cheap = predicted < np.quantile(predicted, 0.2)
    assert model.predict(rows(X, TRAIN)).mean() == pytest.approx(prices[TRAIN].mean(), rel=0.02)
    assert predicted.mean() == pytest.approx(truth.mean(), rel=0.1)
    assert predicted[cheap].mean() == pytest.approx(truth[cheap].mean(), rel=0.1)
    assert model.predict(test | {"first": np.nan * test["first"]}).mean() == pytest.approx(truth.mean(), rel=0.1)
    assert intervals.min() >= 0
    assert coverage(intervals[cheap], truth[cheap]) > 0.83
    assert np.median(np.diff(intervals[~cheap])) > 3 * np.median(np.diff(intervals[cheap]))
    assert model.predict({name: np.nan * view[:1] for name, view in X.items()}) == pytest.approx(prices[TRAIN].mean())


def test_the_targets_unit_changes_nothing(data, model):
    X, y = data
    other = FusionRegressor().fit(rows(X, TRAIN), 1e9 + y[TRAIN] / 1024)
    np.testing.assert_allclose((other.predict(X) - 1e9) * 1024, model.predict(X), atol=0.5)


@pytest.mark.parametrize("count", [2, 3, 8])
def test_a_few_rows_give_answers_but_vouch_for_no_interval(data, count):
    X, y = data
    model = FusionRegressor().fit(rows(X, slice(count)), y[:count])
    assert np.isfinite(model.predict(X)).all()
    assert np.isinf(model.predict_interval(X)).all()


def test_blank_targets_are_left_out_and_counted(data):
    X, y = rows(data[0], slice(60)), data[1][:60].round(2)
    written = [None] * 10 + [f"${value:,.2f}" for value in y[10:]]
    model, without = FusionRegressor().fit(X, written), FusionRegressor().fit(rows(X, slice(10, None)), y[10:])
    assert (model.n_unlabelled_, without.n_unlabelled_) == (10, 0)
    assert model.score(X, written) == pytest.approx(r2_score(y[10:], model.predict(X)[10:]))
    np.testing.assert_array_equal(model.predict(X), without.predict(X))


def test_a_saved_regressor_answers_the_same(data, model, tmp_path):
    model.save(tmp_path)
    loaded, X = load(tmp_path), rows(data[0], slice(50))
    assert loaded.get_params() == model.get_params()
    pd.testing.assert_frame_equal(loaded.explain(X), model.explain(X))
    np.testing.assert_array_equal(loaded.predict_interval(X), model.predict_interval(X))


def test_media_and_text_predict_a_quantity(colours, encoders):
    X, labels = colours
    y = pd.factorize(np.asarray(labels))[0] * 10 + np.random.default_rng(0).normal(size=len(labels))
    model = FusionRegressor(encoders=encoders).fit(X, y)
    assert model.held_out_["fusion"] > 0.85
    assert model.score(X.assign(photo=None), y) > 0.7


def test_a_method_that_cannot_regress_says_so_before_encoding():
    def encoder(batch):
        raise AssertionError

    with pytest.raises(InputError, match="'tmc' does classification, not regression"):
        FusionRegressor(method="tmc", encoders={"x": encoder}).fit({"x": np.eye(3)}, [1.5, 2, 3])


def test_feature_names_are_those_of_a_frame(data, model, tmp_path):
    frame = pd.DataFrame(data[0]["first"][:30, :2], columns=["b", "a"])
    FusionRegressor().fit(frame, data[1][:30]).save(tmp_path)
    assert load(tmp_path).feature_names_in_.tolist() == ["b", "a"]
    assert not hasattr(model, "feature_names_in_")
    assert not hasattr(FusionRegressor(), "feature_names_in_")


def test_routed_groups_keep_the_held_out_score_honest():
    rng, groups = np.random.default_rng(0), np.arange(60).repeat(4)
    X, y = rng.normal(size=(60, 8))[groups] + 0.2 * rng.normal(size=(240, 8)), rng.normal(size=60)[groups]
    with config_context(enable_metadata_routing=True):
        found = cross_validate(
            FusionRegressor(), X, y, cv=GroupKFold(2), params={"groups": groups}, return_estimator=True
        )
    direct = [FusionRegressor().fit(X[own], y[own], groups[own]) for own, _ in GroupKFold(2).split(X, y, groups)]
    assert [model.held_out_ for model in found["estimator"]] == [model.held_out_ for model in direct]
    assert max(model.held_out_["fusion"] for model in direct) < 0.4


def test_repeated_texts_are_not_overshot():
    rng = np.random.default_rng(0)
    words = np.array(["".join(rng.choice(list("abcdefghiklmnoprstu"), 6)) for _ in range(1500)])
    common, rare = rng.integers(30, size=(120, 3)), rng.integers(30, 1500, (120, 5))
    X = {"title": np.repeat([" ".join(row) for row in words[np.hstack([common, rare])]], 3)}
    y = rng.normal(size=30)[common].sum(1).repeat(3)
    encoders = {"title": lambda texts: [[text.count(letter) for letter in "abcdefgh"] for text in texts]}
    model = FusionRegressor({"title": "text"}, encoders=encoders).fit(X, y)
    assert model.score(X, y) > 0.85


def test_a_few_refunds_leave_prices_compressed():
    prices = np.random.default_rng(0).lognormal(3, 1.5, 500)
    prices[:5] *= -1
    task = Regression.of(prices)
    assert abs(stats.skew(task.scale.standardise(prices))) <= 0.5
    np.testing.assert_allclose(task.scale.restore(task.scale.standardise(prices)), prices)
    assert task.decide(task.estimates(task.prior[None])) == pytest.approx(prices.mean(), rel=1e-5)


@pytest.mark.parametrize(
    ("usual", "strays"),
    [
        (np.linspace(30, 70, 300), [99999]),
        (np.linspace(30, 70, 300), [512.3, 4870, -300]),
        (np.linspace(30, 70, 12), [99999]),
        (np.linspace(30, 70, 300), [999] * 60 + [998] * 9 + [5120]),
        (np.linspace(150, 190, 300), [-1] * 30),
        (np.geomspace(5e4, 9e5, 300), [-999] * 30),
        (np.arange(1.0, 6).repeat(40), [99] * 20),
    ],
)
def test_typing_errors_and_codes_for_unknown_count_as_blanks(usual, strays):
    with pytest.warns(UserWarning, match=f"Left out {len(strays)} of .* {max(strays)}"):
        target = Regression.read([*strays, None, *usual])
    assert target.labelled.tolist() == [False] * (len(strays) + 1) + [True] * len(usual)
    assert target.task.mean == pytest.approx(usual.mean())


def test_heavy_tails_and_far_kinds_of_rows_are_kept():
    rng = np.random.default_rng(0)
    claims = rng.lognormal(7, 1.5, (100, 500)) * (rng.random((100, 500)) < 0.05)
    tails = [*rng.lognormal(4, 2, (100, 500)).round(), *rng.pareto(1.1, (100, 500)), *claims]
    assert np.mean([stray_rows(y).any() for y in tails]) <= 0.02
    assert not stray_rows(np.append(rng.normal(50, 10, 300), rng.normal(9000, 900, 12))).any()
    assert not stray_rows(np.repeat([9.0, 19, 29, 999], 30)).any()
    assert not stray_rows(np.append(rng.normal(1000, 20, 300), np.zeros(30))).any()


def test_far_values_that_an_input_explains_are_kept():
    rng = np.random.default_rng(0)
    y, kinds, units = rng.uniform(5, 60, 800), rng.choice(["dent", "glass"], 800).astype(object), rng.random(800)
    y[:2], y[2:4], y[4], y[700:] = [41e3, 38e3], [9e3, 12e3], 5120, 999
    kinds[:2], units[2:4], kinds[700:] = "total loss", [500, 800], "flat rate"
    inputs = as_table({"kind": kinds, "amount": [f"${1000 * one:,.2f}" for one in units]})
    assert stray_rows(y).sum() == 105
    assert stray_rows(y, inputs).nonzero()[0].tolist() == [4]


def test_inputs_explain_errors_only_by_rare_chance():
    rng = np.random.default_rng(0)
    y = np.sort(np.append(rng.normal(50, 10, 300), [5120, 4870, *[999] * 30]))
    telling = {"number": np.arange(332), "name": [f"row {row}" for row in range(332)], "copy": y}
    kept = []
    for _ in range(50):
        inputs = as_table({"view": rng.normal(size=(332, 20)), "town": rng.integers(60, size=332), **telling})
        kept.append(stray_rows(y, inputs).sum() < 32)
    assert np.mean(kept) <= 0.04
    not_asked = np.append(y[:300], [-999] * 32)
    assert stray_rows(not_asked, as_table({"asked": not_asked > 0})).sum() == 32


def test_rare_large_claims_are_learned():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"size": rng.uniform(1, 5, 300), "kind": ["total loss"] * 5 + ["dent"] * 295})
    model = FusionRegressor().fit(X, np.append(rng.normal(40_000, 3000, 5), 300 * X["size"][5:]))
    assert model.n_unlabelled_ == 0
    assert (model.predict(X[:5]) > 10_000).all()


def test_a_few_far_rows_are_not_overshot():
    y = np.append(np.full(8, 40_000.0), np.random.default_rng(0).normal(50, 5, 300))
    task = Regression.of(y)
    too_far = np.array([[1.5 * task.scale.standardise(y).max(), 0.5]])
    assert 40_000 <= task.decide(task.estimates(task.prior[None], too_far))[0] <= 44_000


def test_a_stray_target_costs_only_its_row(data):
    X, y = rows(data[0], slice(60)), np.append(99999, data[1][1:60])
    with pytest.warns(UserWarning, match="is 99999"):
        model = FusionRegressor().fit(X, y)
    without = FusionRegressor().fit(rows(X, slice(1, None)), y[1:])
    np.testing.assert_array_equal(model.predict(X), without.predict(X))


def test_a_wrong_price_inside_a_heavy_tail_does_not_raise_the_others():
    rng = np.random.default_rng(0)
    cause = rng.normal(size=400)
    prices = 50 * np.exp(cause + 0.3 * rng.normal(size=400))
    y = np.append(10 * prices.max(), prices[1:])
    task = Regression.of(y)
    moments = np.column_stack([task.scale.standardise(50 * np.exp(cause)), np.full(400, 0.08)])
    probabilities = np.tile(task.prior, (400, 1, 1))
    predicted = task.decide(task.tuned(probabilities, moments, y).estimates(probabilities, moments))
    assert predicted.mean() == pytest.approx(prices.mean(), rel=0.03)


@pytest.mark.parametrize("ceiling", [0, 100])
def test_a_long_tail_downward_is_compressed_too(ceiling):
    y = ceiling - np.random.default_rng(0).lognormal(0, 1.2, 1000)
    task = Regression.of(y)
    assert abs(stats.skew(task.scale.standardise(y))) <= 0.5
    np.testing.assert_allclose(task.scale.restore(task.scale.standardise(y)), y)
    assert task.scale.restore(np.array([50.0])) <= ceiling
    assert task.decide(task.estimates(task.prior[None])) == pytest.approx(y.mean(), rel=1e-5)


def test_losses_are_predicted_as_the_same_gains_are(data):
    X, gains = rows(data[0], slice(120)), np.exp(data[1][:120] / 12)
    up, down = FusionRegressor().fit(X, gains), FusionRegressor().fit(X, -gains)
    np.testing.assert_allclose(-down.predict(X), up.predict(X), rtol=0.15, atol=0.01 * gains.mean())


def test_noise_at_the_top_is_no_ceiling():
    rng = np.random.default_rng(0)
    assert TargetScale.fit(100 - rng.lognormal(0, 1.3, 500) + rng.normal(0, 2, 500)).knee == 0


@pytest.mark.parametrize(
    ("cells", "values", "unit"),
    [
        (["72 kg", "80.5 kg", "500 g", "N/A"], [72, 80.5, 0.5], "kg"),
        (["$107k", "$95k", "$1.2M", "$900"], [107e3, 95e3, 1.2e6, 900], ""),
        (["5:48", "0:15", "1:00:01"], [348, 15, 3601], "s"),
    ],
)
def test_a_target_may_be_written_with_units(cells, values, unit):
    task, y, _ = Regression.read(cells)
    assert (y.tolist(), task.unit) == (pytest.approx(values), unit)


def test_the_classifier_takes_measurements_for_a_quantity():
    with pytest.raises(InputError, match="Use FusionRegressor"):
        FusionClassifier().fit(np.eye(30), [f"{weight} kg" for weight in range(60, 90)])


def test_other_rows_are_scored_in_the_unit_at_fit():
    task = Regression.read(["72 kg", "80 kg"]).task
    assert task.truth(["500 g", "2000 g"]).tolist() == task.truth([0.5, 2]).tolist() == [0.5, 2]
    with pytest.raises(InputError, match="is in 'cm', but the model predicts in 'kg'"):
        task.truth(["5 cm", "7 cm"])
    with pytest.raises(InputError, match="row 2: '3 litres'"):
        Regression.read(["72 kg", "80 kg", "3 litres"])
