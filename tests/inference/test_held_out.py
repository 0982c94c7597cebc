import numpy as np
import pandas as pd
import pytest

from fusewise import FusionClassifier


def test_pure_noise_scores_chance_on_average():
    scores = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        views = [rng.normal(size=(60, 40)) for _ in range(3)]
        scores.append(FusionClassifier().fit(views, np.arange(60) % 2).held_out_["fusion"])
    assert np.mean(scores) < 0.55


@pytest.mark.parametrize("jitter", [0, 0.001, 0.05])
def test_copies_with_random_labels_score_chance(jitter):
    rng = np.random.default_rng(1)
    original = rng.permutation(np.repeat(np.arange(200), 4))
    X = rng.normal(size=(200, 30))[original] + jitter * rng.normal(size=(800, 30))
    held_out = FusionClassifier().fit(X, rng.integers(2, size=200)[original]).held_out_
    assert held_out["fusion"] < 0.6
    assert held_out["standard_error"] > 0.025  # that of 200 rows, not of 800


def test_rows_that_are_alike_by_chance_are_no_copies():
    rng = np.random.default_rng(2)
    X = pd.DataFrame({"colour": rng.choice(list("rgb"), 300), "shape": rng.choice(list("xyz"), 300)})
    assert FusionClassifier().fit(X, (X["colour"] == "r") ^ (X["shape"] == "x")).held_out_["fusion"] == 1


@pytest.mark.parametrize("beside", [{}, {"flag": np.arange(150) % 2}])
def test_shared_gaps_make_no_copies(beside):
    rng = np.random.default_rng(2)
    y = np.arange(150) % 3
    scan = rng.normal(size=(3, 200))[y] + 0.02 * rng.normal(size=(150, 200))
    scan[::5] = np.nan
    data, _ = FusionClassifier().prepare({"scan": scan, **beside}, y)
    assert len(np.unique(data.groups)) == 150


def test_a_recurring_value_of_one_modality_makes_no_copies():
    rng = np.random.default_rng(6)
    merchant = rng.integers(100, size=650)
    X = {"name": rng.normal(size=(100, 384))[merchant], "amount": rng.normal(size=(650, 1))}
    data, _ = FusionClassifier().prepare(X, merchant % 2)
    assert len(np.unique(data.groups)) > 0.95 * 650


def test_the_score_and_its_error_are_those_of_new_rows():
    rng = np.random.default_rng(3)
    X = rng.normal(size=(6500, 5))
    y = X[:, 0] + rng.normal(size=6500) > 0
    model = FusionClassifier().fit(X[:1500], y[:1500])
    score, error = model.held_out_["fusion"], model.held_out_["standard_error"]
    assert error == pytest.approx((score * (1 - score) / 1500) ** 0.5, rel=0.3)
    assert abs(score - model.score(X[1500:], y[1500:])) < 3 * error


@pytest.mark.parametrize("leak", ["number", "category", "gap"])
def test_a_column_that_gives_the_label_away_is_pointed_out(leak):
    rng = np.random.default_rng(4)
    X = pd.DataFrame({"age": rng.normal(size=400), "town": rng.choice(list("abc"), 400)})
    y = X["age"] + rng.normal(size=400) > 0
    X["after"] = {
        "number": y * rng.uniform(10, 90, 400),
        "category": np.where(y, rng.choice(["moved", "price"], 400), rng.choice(["happy", "unasked"], 400)),
        "gap": np.where(y, rng.normal(size=400), np.nan),
    }[leak]
    assert FusionClassifier().fit(X, y).giveaways_ == ["after"]


def test_sets_cover_each_class():
    rng = np.random.default_rng(5)
    y = rng.choice(3, 12_000, p=[0.8, 0.16, 0.04])
    X = rng.normal(size=(12_000, 4)) + np.eye(4)[y]
    sets = FusionClassifier().fit(X[:4000], y[:4000]).predict_set(X[4000:], coverage=0.9)
    covered = pd.Series([label in own for label, own in zip(y[4000:], sets)]).groupby(y[4000:]).mean()
    assert covered.min() > 0.86
    assert np.mean([len(own) for own in sets]) < 2.2


@pytest.mark.parametrize("written", [lambda flag: np.where(flag, "yes", "no"), lambda flag: flag * 1])
@pytest.mark.parametrize(("positives", "wrong", "expected"), [(0.3, 0.02, ["flag"]), (0.3, 0.08, []), (0.02, 0.02, [])])
def test_a_giveaway_may_have_a_few_exceptions(written, positives, wrong, expected):
    rng = np.random.default_rng(6)
    y = rng.permutation(600) < positives * 600
    X = pd.DataFrame({"age": rng.normal(size=600), "flag": written(y ^ (rng.permutation(600) < wrong * 600))})
    assert FusionClassifier().fit(X, y).giveaways_ == expected
