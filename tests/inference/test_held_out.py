import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from fusewise import FusionClassifier
from fusewise.methods import duplicates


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


def people(rows, rng):
    ranges = {"age": (18, 80), "height": (150, 200)}
    numbers = {name: rng.integers(*ends, rows) for name, ends in ranges.items()}
    return pd.DataFrame({**numbers, "sex": rng.choice(list("mf"), rows), "city": rng.choice(list("abcde"), rows)})


def groups_of(X, y):
    return FusionClassifier().prepare(X, y)[0].groups


@pytest.mark.parametrize("change", ["date", "two numbers", "gaps", "gaps and date", "narrow", "people", "people, date"])
def test_altered_copies_are_linked_to_each_other_alone(change):
    rng = np.random.default_rng(7)
    original = rng.permutation(np.repeat(np.arange(120), 4))
    X = pd.DataFrame(rng.normal(size=(120, 8))[original]).add_prefix("x")
    few_values = people(120, rng).iloc[original].reset_index(drop=True)
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(365, size=480), "D")
    with_gaps = X.mask(rng.random(X.shape) < 0.1)
    altered = {
        "date": X.assign(visit=dates),
        "two numbers": X.assign(weight=rng.normal(size=480), pulse=rng.normal(size=480)),
        "gaps": with_gaps,
        "gaps and date": with_gaps.assign(visit=dates),
        "narrow": X.iloc[:, :3] + 0.01 * rng.normal(size=(480, 3)),
        "people": few_values,
        "people, date": few_values.assign(visit=dates),
    }
    assert adjusted_rand_score(original, groups_of(altered[change], original % 2)) > 0.9


def test_an_oversampled_class_with_random_labels_scores_no_better_than_chance():
    rng = np.random.default_rng(8)
    drawn = np.concatenate([np.arange(500), rng.integers(50, size=400)])
    assert FusionClassifier().fit(people(500, rng).iloc[drawn], drawn < 50).held_out_["fusion"] < 0.65


def test_look_alikes_from_correlated_columns_stay_apart():
    rng = np.random.default_rng(9)
    X = pd.DataFrame((3 * rng.normal(size=(2000, 1)) + 0.7 * rng.normal(size=(2000, 8))).round()).add_prefix("x")
    assert len(np.unique(groups_of(X, X["x0"] > 0))) > 0.9 * 2000


@pytest.mark.parametrize("with_amount", [False, True])
def test_columns_that_describe_a_category_make_no_copies(with_amount):
    rng = np.random.default_rng(10)
    shops = pd.DataFrame({"shop": [f"s{n}" for n in range(40)], "town": rng.choice(list("abcdefgh"), 40)})
    X = shops.assign(trade=rng.choice(list("uvwxyz"), 40), floors=rng.integers(5, size=40))
    X = X.iloc[rng.integers(40, size=600)]
    if with_amount:
        X = X.assign(amount=rng.normal(size=600))
    assert len(np.unique(groups_of(X, X.index % 2))) > 0.9 * 600


def test_one_recipe_at_several_ages_is_no_copy_if_the_label_follows_the_age():
    rng = np.random.default_rng(11)
    X = pd.DataFrame(rng.normal(size=(120, 8)).repeat(4, 0)).add_prefix("x").assign(age=rng.normal(size=480))
    assert len(np.unique(groups_of(X, X["age"] > 0))) > 2 * 120  # rows of nearly one age are near copies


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


def test_copies_do_not_depend_on_the_process_s_hashes(monkeypatch):
    rng = np.random.default_rng(0)
    original = rng.integers(2500, size=4500)
    X = rng.normal(size=(2500, 6))[original] + rng.normal(size=(4500, 6)) * rng.uniform(0, 0.03, (4500, 1))
    before = FusionClassifier().prepare(X, original % 2)[0].groups
    monkeypatch.setattr(duplicates, "hash", lambda value: ~hash(value), raising=False)
    assert np.array_equal(FusionClassifier().prepare(X, original % 2)[0].groups, before)
    assert len(np.unique(before)) < 4000
