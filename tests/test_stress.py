"""Hard cases for the default method, on generated data."""

import numpy as np
import pytest
from miniature import make_views
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fusewise import FusionClassifier

HARD = {"widths": (30, 20, 10), "classes": 5, "signal": 0.45}


def accuracy(model, X, y):
    return 100 * model.score(X, y)


@pytest.fixture(scope="module")
def model():
    return FusionClassifier().fit(*make_views(500, **HARD))


@pytest.fixture(scope="module")
def unseen():
    return make_views(3000, seed=1, **HARD)


def test_repeating_every_row_three_times_changes_little(unseen):
    views, y = make_views(100, **HARD)
    once = FusionClassifier().fit(views, y)
    thrice = FusionClassifier().fit([np.tile(view, (3, 1)) for view in views], np.tile(y, 3))
    assert accuracy(thrice, *unseen) > accuracy(once, *unseen) - 2
    assert thrice.held_out_["fusion"] < accuracy(thrice, *unseen) / 100 + 0.1


def test_one_wild_cell_in_each_view(model, unseen):
    views, y = unseen
    rng, wild = np.random.default_rng(0), [view.copy() for view in views]
    for view in wild:
        view[np.arange(len(y)), rng.integers(view.shape[1], size=len(y))] = 100 * view.std()
    # In a view's few key features, a wild cell counts as the most extreme value, which costs about three points.
    assert accuracy(model, wild, y) > accuracy(model, views, y) - 4


def test_confidence_is_honest_when_every_view_is_ruined(model, unseen):
    views, y = unseen
    rng = np.random.default_rng(0)
    ruined = [view + 10 * view.std(0) * rng.standard_normal(view.shape) for view in views]
    assert abs(100 * model.predict_proba(ruined).max(1).mean() - accuracy(model, ruined, y)) < 10


def keeps_up_with_boosted_trees(X, y, rows):
    trees = HistGradientBoostingClassifier(max_iter=40, max_bins=32, max_depth=3).fit(X[:rows], y[:rows])
    ours = FusionClassifier().fit(X[:rows], y[:rows])
    return accuracy(ours, X[rows:], y[rows:]) > accuracy(trees, X[rows:], y[rows:]) - 2


def test_five_useful_features_among_two_thousand():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((2400, 2000)), rng.integers(2, size=2400)
    X[:, :5] += 1.4 * y[:, None]
    assert keeps_up_with_boosted_trees(X, y, 400)


def test_log_normal_features():
    (view,), y = make_views(2600, widths=(20,), signal=0.6)
    assert keeps_up_with_boosted_trees(np.exp(3 * view), y, 600)


def test_a_dead_sensor_counts_as_missing(unseen):
    (first, *rest), y = make_views(300, **HARD)
    model = FusionClassifier().fit([first + 5, *rest], y)
    (first, *rest), y = unseen
    dead, missing = np.zeros_like(first), np.full_like(first, np.nan)
    assert abs(accuracy(model, [dead, *rest], y) - accuracy(model, [missing, *rest], y)) < 2
    assert set(model.explain([dead, *rest])["status_view0"]) == {"missing"}


def test_zero_rows_seen_in_training_are_ordinary():
    (view,), y = make_views(90, widths=(6,))
    view[y == 0] = 0
    assert FusionClassifier().fit(view, y).explain(view[y == 0])["status_view0"].eq("ok").all()


@pytest.mark.parametrize("seed", range(3))
def test_one_row_per_class(seed):
    shape = {"widths": (30, 20, 10), "classes": 10, "signal": 0.8}
    (views, y), (test, truth) = make_views(10, seed=seed, **shape), make_views(2000, seed=9, **shape)
    linear = make_pipeline(StandardScaler(), LogisticRegression())
    linear.fit(np.hstack(views), y)
    assert accuracy(FusionClassifier().fit(views, y), test, truth) > accuracy(linear, np.hstack(test), truth) - 3


RUINS = {
    "shuffled features": lambda view, rng: rng.permuted(view, axis=1),
    "another unit": lambda view, rng: view * 1000 + 50,
    "stuck high": lambda view, rng: np.full_like(view, 3),
    "uniform noise": lambda view, rng: rng.uniform(-4, 4, view.shape),
}


@pytest.mark.parametrize("ruin", RUINS)
def test_a_ruin_that_training_never_saw_is_no_worse_than_dropping_the_view(ruin):
    shape = {"widths": (30, 30, 30), "classes": 5, "signal": 0.6}
    offsets = np.random.default_rng(0).normal(0, 2, 30)
    (views, y), (test, truth) = make_views(400, **shape), make_views(2000, seed=1, **shape)
    model = FusionClassifier().fit([view + offsets for view in views], y)
    first, *rest = (view + offsets for view in test)
    ruined, dropped = RUINS[ruin](first, np.random.default_rng(0)), np.full_like(first, np.nan)
    assert accuracy(model, [ruined, *rest], truth) > accuracy(model, [dropped, *rest], truth) - 3


def test_text_of_a_kind_that_training_never_saw_is_no_worse_than_dropping_it():
    """An encoder puts ruined text only a little outside the rest, here where one class seems very likely."""
    means = 0.3 * np.random.default_rng(0).standard_normal((3, 300))

    def encode(texts):
        vectors = np.array([np.random.default_rng(list(text.encode())).standard_normal(300) for text in texts])
        for vector, text in zip(vectors, texts):
            vector += (
                3 * means[0]
                if text.isdigit()
                else means[int(text[-1])]
                if text.startswith("it is") and text[-1] in "012"
                else 0
            )
        return vectors

    def table(rows, seed):
        (view,), y = make_views(rows, widths=(10,), signal=0.6, seed=seed)
        return {"view": view, "note": [f"it is {seed}-{row} of class {label}" for row, label in enumerate(y)]}, y

    model, (X, y) = FusionClassifier(encoders={"text": encode}).fit(*table(600, 0)), table(1000, 1)
    dropped = accuracy(model, X | {"note": [None] * 1000}, y)
    assert accuracy(model, X, y) > dropped + 5
    assert accuracy(model, X | {"note": [str(n) for n in range(1000)]}, y) > dropped - 3


def xor(rows, useless, seed):
    world, rng = np.random.default_rng(7), np.random.default_rng(seed)
    bits = rng.integers(0, 2, (2, rows))
    views = [rng.standard_normal((rows, 20)) + 0.7 * np.outer(2 * b - 1, world.standard_normal(20)) for b in bits]
    return views + [rng.standard_normal((rows, 20)) for _ in range(useless)], bits[0] ^ bits[1]


@pytest.mark.parametrize("useless", [0, 12])
def test_views_that_only_make_sense_together(useless):
    model = FusionClassifier().fit(*xor(300, useless, seed=0))
    assert accuracy(model, *xor(1000, useless, seed=1)) > 95
    assert model.alpha_ < 0.1


def test_every_view_noisy_keeps_up_with_a_linear_model():
    shape = {"widths": (100, 60, 40), "classes": 5, "signal": 0.8}
    (views, y), (test, truth) = make_views(400, **shape), make_views(2000, seed=1, **shape)
    rng = np.random.default_rng(0)
    noisy = [view + 3 * view.std(0) * rng.standard_normal(view.shape) for view in test]
    linear = make_pipeline(StandardScaler(), LogisticRegression()).fit(np.hstack(views), y)
    assert accuracy(FusionClassifier().fit(views, y), noisy, truth) > accuracy(linear, np.hstack(noisy), truth) - 8


def rare(rows, seed):
    rng = np.random.default_rng(seed)
    y = (np.arange(rows) % 100 == 0).astype(int)
    return [rng.standard_normal((rows, 8)) + 0.7 * y[:, None] for _ in range(2)], y


def test_balanced_class_weights_find_a_rare_class():
    model = FusionClassifier(class_weight="balanced").fit(*rare(2000, seed=0))
    views, y = rare(10_000, seed=1)
    predicted = model.predict(views)
    assert predicted[y == 1].mean() > 0.7
    assert predicted[y == 0].mean() < 0.2


def test_repeats_of_a_few_categories_are_not_taken_for_duplicates():
    rng = np.random.default_rng(0)
    a, b = rng.integers(2, size=(2, 200))
    X = {"a": np.array(["x", "y"])[a], "b": np.array(["p", "q"])[b]}
    model = FusionClassifier().fit(X, a ^ b)
    assert model.held_out_["fusion"] == model.score(X, a ^ b) == 1
