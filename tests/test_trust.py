"""Prediction sets, calibration and the `suspect` status."""

import numpy as np
import pytest
from miniature import make_views

from fusewise import FusionClassifier, InputError
from fusewise.inference.conformal import Conformal

SHAPE = {"widths": (20, 20, 20), "classes": 6, "signal": 0.3}


@pytest.fixture(scope="module")
def model():
    return FusionClassifier().fit(*make_views(900, **SHAPE))


@pytest.fixture(scope="module")
def conditions():
    (first, *rest), y = make_views(3000, seed=1, **SHAPE)
    noise = np.random.default_rng(0).standard_normal(first.shape)
    versions = {"clean": first, "missing": first * np.nan, "noisy": first + 10 * noise}
    return {name: [view, *rest] for name, view in versions.items()}, y


def test_sets_cover_and_widen_under_damage(model, conditions):
    sizes = {}
    for name, X in conditions[0].items():
        sets = model.predict_set(X, 0.9)
        assert 0.87 < np.mean([label in labels for label, labels in zip(conditions[1], sets)]) < 0.95
        assert [labels[0] for labels in sets] == model.predict(X).tolist()
        sizes[name] = np.mean([len(labels) for labels in sets])
    assert sizes["clean"] + 0.2 < min(sizes["missing"], sizes["noisy"])


def test_confidence_matches_accuracy(model, conditions):
    for X in conditions[0].values():
        assert model.predict_proba(X).max(1).mean() == pytest.approx(model.score(X, conditions[1]), abs=0.05)


def test_suspect_marks_noise_and_spares_clean_input(model, conditions):
    clean, noisy = (model.explain(conditions[0][name]) for name in ("clean", "noisy"))
    assert clean["status_view0"].eq("suspect").mean() < 0.02
    assert noisy["status_view0"].eq("suspect").mean() > 0.9
    assert noisy["weight_view0"].mean() < clean["weight_view0"].mean() / 2


def test_a_row_with_nothing_usable_gets_a_set_that_covers_by_the_prior():
    views, y = make_views(300, signal=3)
    nothing = [np.full((1, view.shape[1]), np.nan) for view in views]
    assert sorted(FusionClassifier().fit(views, y).predict_set(nothing)[0]) == [0, 1, 2]


def test_the_threshold_is_the_split_conformal_order_statistic():
    """With 19 scores, 90% coverage may miss 2 of the 20 ranks, so the threshold is the second smallest."""
    conformal = Conformal(np.arange(1, 20) / 100, np.zeros((19, 1), bool), clean=19)
    assert conformal.thresholds(np.zeros((1, 1), bool), 0.9).tolist() == [0.02]


def test_too_few_rows_to_promise_the_coverage_give_every_class():
    views, y = make_views(6)
    assert {len(labels) for labels in FusionClassifier().fit(views, y).predict_set(views, 0.9)} == {3}


@pytest.mark.parametrize("coverage", [0, 1, 90, "0.9", float("nan")])
def test_a_bad_coverage_is_refused(model, conditions, coverage):
    with pytest.raises(InputError, match="between 0 and 1"):
        model.predict_set(conditions[0]["clean"], coverage)
