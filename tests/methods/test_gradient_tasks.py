"""`late` and `concat` predict quantities and tags. The other gradient methods refuse them."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import r2_score
from torch.nn import functional

from fusewise import FusionClassifier, FusionRegressor, compare, load, methods, models
from fusewise.errors import InputError
from fusewise.methods import Late
from fusewise.methods.papers.batches import Batch
from fusewise.methods.papers.scores import score_loss
from fusewise.tasks.multilabel import MultiLabel
from fusewise.tasks.regression import Regression

BOTH = ["late", "concat"]
QUICK = ":epochs=15:hidden=16:dropout=0:batch_size=64:learning_rate=0.01:validation=0.25"


def make_rows(count, seed):
    """Two views that each tell half of a quantity, and a tag for each view and for their sum."""
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, count, 3))
    total = a[:, 0] + b[:, 0]
    tags = np.column_stack([a[:, 0] > 0, b[:, 0] > 1, total > 0])
    return {"a": a, "b": b}, 50 + 10 * total + rng.normal(0, 2, count), tags.astype(int)


X, AMOUNTS, TAGS = make_rows(400, 0)
NEW, NEW_AMOUNTS, NEW_TAGS = make_rows(400, 1)
BLANK = np.full((400, 3), np.nan)


@pytest.fixture(scope="module", params=BOTH)
def regressor(request):
    return FusionRegressor(method=request.param + QUICK).fit(X, AMOUNTS)


@pytest.fixture(scope="module", params=BOTH)
def tagger(request):
    return FusionClassifier(method=request.param + QUICK).fit(X, TAGS)


@pytest.mark.parametrize("tags", [False, True])
def test_the_loss_and_its_gradient_match_pytorch(tags):
    task, y, _ = MultiLabel.read(TAGS[:20]) if tags else Regression.read(AMOUNTS[:20])
    generator = torch.Generator().manual_seed(0)
    own = torch.randn(20, 2, len(task.prior), generator=generator, requires_grad=True)
    present = torch.rand(20, 2, generator=generator) < 0.7
    truth = torch.from_numpy(y).float()

    def reference(scores):
        if tags:
            return functional.binary_cross_entropy_with_logits(scores + truth.mean(0).logit(), truth, reduction="none")
        return (scores - (truth[:, None] - truth.mean()) / truth.std(correction=0)) ** 2 / 2

    expected = reference(own.mean(1)).sum(1).mean()
    expected = expected + sum(reference(own[:, m]).sum(1)[present[:, m]].mean() for m in range(2))
    batch = Batch(torch.arange(20), [], present, None, torch.from_numpy(y), task)
    loss = score_loss(models.Output(own.mean(1), own, logits=own.mean(1)), batch)
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(torch.autograd.grad(loss, own), torch.autograd.grad(expected, own))


def test_a_quantity_is_predicted_from_both_views_from_one_or_from_none(regressor):
    assert regressor.score(NEW, NEW_AMOUNTS) > 0.93  # the noise allows 0.98
    assert regressor.score(NEW | {"b": BLANK}, NEW_AMOUNTS) > 0.4  # one view allows 0.49
    np.testing.assert_allclose(regressor.predict({"a": BLANK, "b": BLANK}), AMOUNTS.mean())
    assert regressor.history_["best_epoch"] == np.argmin(regressor.history_["validation_loss"]) + 1


def test_intervals_cover_and_widen_where_a_view_is_missing_or_ruined(regressor):
    widths = []
    for rows in (NEW, NEW | {"b": BLANK}, NEW | {"b": 20 * X["b"]}):
        low, high = regressor.predict_interval(rows, coverage=0.9).T
        assert np.mean((low <= NEW_AMOUNTS) & (high >= NEW_AMOUNTS)) > 0.85
        widths.append(np.mean(high - low))
    whole, missing, ruined = widths
    assert 2 * whole < missing < ruined
    assert missing < 50  # the other view's share and the noise need 34


def test_explain_shows_the_spread_and_each_views_own_quantity(regressor):
    whole, partial = regressor.explain(NEW), regressor.explain(NEW | {"b": BLANK})
    assert partial["spread"].mean() > 2 * whole["spread"].mean()
    assert partial["prediction_b"].isna().all()
    if regressor.method.startswith("late"):
        assert r2_score(NEW_AMOUNTS, whole["prediction_a"]) > 0.4
        np.testing.assert_allclose(whole["prediction_a"], partial["prediction"], rtol=1e-5)
        assert (partial["weight_a"] == 1).all()


@pytest.mark.parametrize("name", BOTH)
def test_a_skewed_quantity_stays_finite_under_wild_input(name):
    prices = np.exp(AMOUNTS / 15)
    model = FusionRegressor(method=name + QUICK).fit(X, prices)
    assert model.score(NEW, np.exp(NEW_AMOUNTS / 15)) > 0.8
    wild = model.predict({view: 1e4 * values for view, values in NEW.items()})
    assert 0 <= wild.min() <= wild.max() < 10 * prices.max()


def test_tags_are_predicted_and_their_sets_cover(tagger):
    assert tagger.score(NEW, NEW_TAGS) > 0.88
    covered = [set(np.flatnonzero(row)) <= set(found) for row, found in zip(NEW_TAGS, tagger.predict_set(NEW, 0.9))]
    assert np.mean(covered) > 0.87
    np.testing.assert_allclose(tagger.predict_proba({"a": BLANK, "b": BLANK})[0], TAGS.mean(0), rtol=1e-4)
    if tagger.method.startswith("late"):
        has_first = [0 in own for own in tagger.explain(NEW)["prediction_a"]]
        assert np.mean(has_first == NEW_TAGS[:, 0]) > 0.9


def test_a_saved_regressor_answers_the_same(regressor, tmp_path):
    regressor.save(tmp_path)
    loaded = load(tmp_path)
    pd.testing.assert_frame_equal(loaded.explain(NEW), regressor.explain(NEW), check_exact=True)
    np.testing.assert_array_equal(loaded.predict_interval(NEW), regressor.predict_interval(NEW))


def test_a_saved_tagger_answers_the_same(tagger, tmp_path):
    tagger.save(tmp_path)
    loaded = load(tmp_path)
    pd.testing.assert_frame_equal(loaded.explain(NEW), tagger.explain(NEW), check_exact=True)
    assert loaded.predict_set(NEW) == tagger.predict_set(NEW)


@pytest.mark.parametrize(("y", "metric"), [(AMOUNTS, "r2"), (TAGS, "micro_f1")])
def test_compare_scores_both_methods(y, metric):
    results = compare(X, y, [name + QUICK for name in BOTH], seeds=1)
    clean = results[results["condition"] == "clean"]
    assert len(clean) == 2
    assert (clean[metric] > 0.8).all()


@pytest.mark.parametrize("validation", [0, 0.1])
@pytest.mark.parametrize(("estimator", "y"), [(FusionRegressor, AMOUNTS), (FusionClassifier, TAGS)])
def test_a_dozen_rows_with_gaps_are_enough(estimator, y, validation):
    few = {"a": X["a"][:12], "b": np.concatenate([X["b"][:6], BLANK[:6]])}
    model = estimator(method=Late(epochs=2, validation=validation)).fit(few, y[:12])
    assert np.isfinite(model.predict(NEW)).all()


class Inherited(Late):
    name = "inherited"


def never_called(vectors):
    raise AssertionError("The rows were encoded.")


OTHERS = [name for name in methods.METHODS.built_in if name not in ("auto", "only", *BOTH)]


@pytest.mark.parametrize("method", [*OTHERS, Inherited()])
@pytest.mark.parametrize(("estimator", "y"), [(FusionRegressor, AMOUNTS), (FusionClassifier, TAGS)])
def test_other_methods_refuse_before_encoding(method, estimator, y):
    with pytest.raises(InputError, match="does classification, not"):
        estimator(method=method, encoders={"a": never_called}).fit(X, y)


def test_a_subclass_can_opt_in_if_its_network_gives_logits():
    class Ours(Late):
        tasks = ("regression",)

    class WithoutLogits(Late):
        tasks = ("regression",)
        model = models.QMFNetwork

    ours, late = (FusionRegressor(method=method(epochs=1)).fit(X, AMOUNTS) for method in (Ours, Late))
    np.testing.assert_array_equal(ours.predict(NEW), late.predict(NEW))
    with pytest.raises(InputError, match="must return Output"):
        FusionRegressor(method=WithoutLogits(epochs=1)).fit(X, AMOUNTS)
