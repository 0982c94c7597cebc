"""What every registered method must do."""

import json
import random
from dataclasses import replace

import numpy as np
import pytest
import torch
from miniature import make_views

from fusewise import FusionClassifier, load, methods
from fusewise.modalities.rows import Rows

VARIANTS = ["auto-codes:mix=true", "auto-codes:rounds=3", "pdf:target=loss:hidden=0", "dynmm:hard=false"]


def quick(name, epochs):
    method = methods.resolve("only:view0" if name == "only" else name)
    return method.set_params(epochs=epochs, learning_rate=0.01) if hasattr(method, "epochs") else method


def with_gaps(rows, seed):
    views, y = make_views(rows, signal=1.5, seed=seed)
    views[1][::3], views[2][::4] = np.nan, np.nan
    return views, y


def generators():
    return torch.get_rng_state().tolist(), random.getstate(), repr(np.random.get_state())  # noqa: NPY002


@pytest.fixture(scope="module", params=[*methods.METHODS, *VARIANTS])
def name(request):
    return request.param


@pytest.fixture(scope="module")
def model(name):
    return FusionClassifier(method=quick(name, 3)).fit(*with_gaps(90, 0))


def test_it_learns_and_explains(model):
    views, y = with_gaps(60, 1)
    assert model.score(views, y) > 0.85
    assert np.allclose(model.predict_proba(views).sum(1), 1)
    assert np.mean([label in labels for label, labels in zip(y, model.predict_set(views))]) > 0.8
    weights = model.explain(views).filter(like="weight_").to_numpy()
    if model.method.name in ("concat", "auto-codes", "soft-hgr", "focal", "cross-entropy"):  # these have no weights
        assert np.isnan(weights).all()
    else:
        assert np.allclose(weights.sum(1), 1, atol=1e-5)
        assert (weights >= 0).all()
        assert (weights[::3, 1:2] == 0).all()


def test_a_row_depends_on_nothing_but_its_present_modalities(model):
    views, _ = with_gaps(12, 1)
    rows, predictor = model.encode(views), model.fitted()
    junk = [
        replace(part, vectors=np.where(has[:, None], part.vectors, 50)) for part, has in zip(rows.parts, rows.present.T)
    ]
    np.testing.assert_allclose(predictor.estimate(Rows(junk).take([0])), predictor.estimate(rows)[:1], atol=1e-4)


def test_wild_and_empty_rows_get_probabilities(model):
    views, _ = make_views(2)
    probabilities = model.predict_proba([view * [[1e14], [np.nan]] for view in views])
    assert (probabilities >= 0).all()
    assert np.allclose(probabilities.sum(1), 1)


def test_it_saves_and_loads(model, tmp_path):
    views, _ = with_gaps(12, 1)
    model.save(tmp_path)
    loaded = load(tmp_path)
    assert loaded.explain(views).equals(model.explain(views))
    assert methods.resolve(loaded.method) == methods.resolve(methods.label(model.method)) == model.method
    assert loaded.history_ == json.loads(json.dumps(model.history_, allow_nan=False))


def test_a_seed_gives_one_model_and_disturbs_nothing(name, model):
    (views, y), before = with_gaps(90, 0), generators()
    again = FusionClassifier(method=quick(name, 3)).fit(views, y)
    assert generators() == before
    np.testing.assert_equal(views, with_gaps(90, 0)[0])
    np.testing.assert_equal(again.predict_proba(views), model.predict_proba(views))


@pytest.mark.parametrize(("y", "widths"), [([0, 0, 1, 2], (3, 2)), ([0, 1], (3, 2)), ([0] * 6 + [1] * 5 + [2], (3,))])
def test_tiny_data_and_one_modality(name, y, widths):
    views, _ = make_views(len(y), widths)
    probabilities = FusionClassifier(method=quick(name, 2)).fit(views, y).predict_proba(views)
    assert probabilities.shape == (len(y), max(y) + 1)
    assert np.allclose(probabilities.sum(1), 1)
