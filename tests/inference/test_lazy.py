"""Lazy prediction, with encoders of our own that note what they are given."""

import io
from pathlib import Path

import miniature
import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from sklearn.linear_model import LogisticRegression

import fusewise
from fusewise import FusionClassifier, FusionRegressor
from fusewise.inference.cascade_fitting import _Candidates, _HeldOutRows, _when_to_stop
from fusewise.inference.stages import Stage
from fusewise.serve import create_app
from fusewise.tasks.classification import Classification

FILLERS = np.array("the parcel came on monday and this dress was in a box with my order".split())  # noqa: SIM905
encoded = []


def count_spaces(texts):
    """An encoder that sees what n-grams cannot: the length of a text, in words."""
    encoded.extend(texts)
    words = np.array([[text.count(" ")] for text in texts], float)
    return np.hstack([words, np.sin(words), np.cos(words / 3)])


def orders(rows, seed, share_with_note=0.75):
    """The size tells most, and the note's length the rest. A row with no note has a far higher value."""
    rng = np.random.default_rng(seed)
    size, words, has_note = rng.normal(size=rows), rng.integers(8, 14, rows), rng.random(rows) < share_with_note
    notes = [" ".join(rng.choice(FILLERS, count)) if has else None for count, has in zip(words, has_note)]
    value = 3 * size + np.where(has_note, (words - 10.5) / 4, 2) + rng.normal(0, 0.5, rows)
    return pd.DataFrame({"size": size, "note": notes}), value


def fitted(estimator, X, y, **parameters):
    return estimator(encoders={"text": count_spaces}, **parameters).fit(X, y)


def in_full(model):
    copy = type(model)(**model.get_params() | {"lazy": False})
    copy.predictor_ = model.predictor_
    return copy


TEST, VALUES = orders(2000, 1)
TRUTH = VALUES > 0


@pytest.fixture(scope="module")
def model():
    X, value = orders(700, 0)
    return fitted(FusionClassifier, X, value > 0).set_params(lazy=True)


@pytest.fixture(scope="module")
def told(model):
    return model.explain(TEST)


def test_only_the_rows_that_are_not_skipped_reach_the_encoder(model):
    encoded.clear()
    status = model.explain(TEST)["status_note"]
    assert sorted(encoded) == sorted(set(TEST["note"][status.isin(["ok", "suspect"])]))
    assert ((status == "missing") == TEST["note"].isna()).all()
    assert 0.5 < (status == "skipped").mean() < 0.72


def test_answers_agree_and_those_that_are_not_skipped_are_the_full_ones(model, told):
    full, skipped = in_full(model).explain(TEST), told["status_note"] == "skipped"
    assert (told["prediction"] == full["prediction"]).mean() > 0.98
    pd.testing.assert_frame_equal(told[~skipped], full[~skipped], atol=2e-3)
    np.testing.assert_allclose(told.filter(like="weight_").sum(axis=1), 1, atol=1e-5)
    np.testing.assert_array_equal(model.predict(TEST), told["prediction"])


def test_skipped_is_not_missing_and_probabilities_are_calibrated(model, told):
    skipped = (told["status_note"] == "skipped").to_numpy()
    lazy, as_missing = (model.predict_proba(rows)[skipped, 1] for rows in (TEST, TEST.assign(note=None)))
    assert abs(lazy.mean() - TRUTH[skipped].mean()) < 0.03 < 0.15 < as_missing.mean() - TRUTH[skipped].mean()
    assert told["confidence"][skipped].mean() == pytest.approx((told["prediction"] == TRUTH)[skipped].mean(), abs=0.015)


def test_sets_keep_their_coverage(model):
    assert np.mean([truth in own for truth, own in zip(TRUTH, model.predict_set(TEST, 0.98))]) > 0.97


def test_an_answer_does_not_depend_on_the_other_rows(model, told):
    alone = pd.concat([model.explain(TEST[row : row + 1]) for row in range(25)])
    pd.testing.assert_frame_equal(alone, told[:25], atol=2e-3, check_dtype=False)


@pytest.mark.filterwarnings("ignore:.*size")
@pytest.mark.parametrize("fault", [{"size": 500.0}, {"size": np.nan}, {"note": "qzx vbnkj wpoqi zzkf jjvq"}])
def test_a_row_with_a_suspect_input_or_an_unusual_gap_is_never_cut_short(model, told, fault):
    rows = TEST[told["status_note"] == "skipped"][:3].assign(**fault)
    pd.testing.assert_frame_equal(model.explain(rows), in_full(model).explain(rows))


def test_numbers_agree_and_intervals_keep_their_coverage():
    model = fitted(FusionRegressor, *orders(700, 0), lazy=True)
    skipped = (model.explain(TEST)["status_note"] == "skipped").to_numpy()
    low, high = model.predict_interval(TEST, 0.9).T
    covered = (low <= VALUES) & (high >= VALUES)
    assert skipped.mean() > 0.2
    assert model.score(TEST, in_full(model).predict(TEST)) > 0.985
    assert min(covered.mean(), covered[skipped].mean()) > 0.87


def test_tags_agree_and_their_sets_keep_their_coverage():
    (X, value), edges = orders(700, 0), np.array([-2, 1])
    model, truth = fitted(FusionClassifier, X, value[:, None] > edges, lazy=True), VALUES[:, None] > edges
    assert (model.explain(TEST)["status_note"] == "skipped").mean() > 0.3
    assert model.score(TEST, in_full(model).predict(TEST)) > 0.98
    lazy, full = model.predict_proba(TEST), in_full(model).predict_proba(TEST)
    np.testing.assert_allclose(lazy.mean(0), full.mean(0), atol=0.015)
    sets = model.predict_set(TEST, 0.95)
    assert np.mean([set(np.flatnonzero(tags)) <= set(own) for tags, own in zip(truth, sets)]) > 0.94


@pytest.mark.parametrize("chance", [0.9, 0.3])
def test_a_rare_class_is_not_given_up_even_if_it_is_never_the_likeliest(chance):
    y = (np.arange(1000) < 5).astype(int)
    full, blind = np.array([[0.999, 0.001], [1 - chance, chance]])[y], np.tile([0.999, 0.001], (1000, 1))
    held_out = _HeldOutRows(Classification.read(y).task, y, None, np.zeros((1000, 1), bool), full)
    assert held_out.agree(full)
    assert not held_out.agree(blind)


@pytest.mark.parametrize(("changed", "usual_gaps"), [(1, [[False], [True]]), (8, [[False]])])
def test_the_rows_with_a_gap_do_not_bear_all_the_changed_answers(changed, usual_gaps):
    y, missing = np.arange(1000) % 2, np.arange(1000)[:, None] < 50
    full = np.eye(2)[y]
    early = np.where(np.arange(1000)[:, None] < changed, 1 - full, full)  # under 1% of all the rows
    candidates = _Candidates(np.stack([early, full]), doubts=np.ones((1, 1000)))
    kept, most_doubt = _when_to_stop(candidates, _HeldOutRows(Classification.read(y).task, y, None, missing, full))
    assert (kept.tolist(), most_doubt) == (usual_gaps, 1)


def test_a_saved_model_stays_lazy_and_so_does_its_server(model, told, tmp_path):
    model.save(tmp_path)
    loaded = fusewise.load(tmp_path, encoders={"text": count_spaces})
    pd.testing.assert_frame_equal(loaded.explain(TEST), told)
    rows = TEST.dropna()[:10]
    with TestClient(create_app(loaded)) as client:
        served = client.post("/predict?reasons=2", json={"rows": rows.to_dict("records")}).json()["predictions"]
    assert [row["status_note"] for row in served] == told["status_note"][rows.index].tolist()
    effects = [reason["effect"] for row in served for reason in row["reasons"]]
    np.testing.assert_allclose(effects, in_full(model).reasons(rows, top=2)["effect"], atol=1e-4)


def test_the_command_runs_the_cheaper_encoder_first_and_reports_a_lost_file(encoders, run, tmp_path):
    X, y = miniature.make_table(tmp_path, 150)
    colour_model = FusionClassifier(encoders=encoders).fit(X, y)
    X = X[:20].copy()
    X.loc[3, "photo"] = "lost.png"
    X.to_csv("rows.csv", index=False)
    colour_model.save("model")
    status, out, err = run("predict", "model", "rows.csv", "--lazy")
    lazy, predictor = pd.read_csv(io.StringIO(out)), colour_model.fitted()
    assert status == 0
    assert [predictor.names[m] for m in predictor.cascade.order] == ["note", "photo"]
    assert (lazy["status_photo"] == "skipped").sum() > 10
    assert lazy.loc[3, ["status_photo", "status_note"]].tolist() == ["unreadable", "ok"]
    assert "skipped" in err
    assert "lost.png" in err
    assert "skipped" not in run("predict", "model", "rows.csv")[1]


def test_a_model_that_cannot_skip_answers_in_full_and_says_why():
    X, value = orders(60, 0)
    for method, why in [("auto", "rows were too few"), ("late:epochs=1", "only the default method")]:
        model = fitted(FusionClassifier, X, value > 0, method=method, lazy=True)
        with pytest.warns(UserWarning, match=why):
            np.testing.assert_array_equal(model.predict_proba(X), in_full(model).predict_proba(X))
    released = fusewise.load(Path(__file__).parents[1] / "saved/0.1.0/models/video-fast")
    with pytest.warns(UserWarning, match="format of an earlier fusewise"):
        assert released.set_params(lazy=True).answering() is released.fitted()


def test_a_stage_is_a_logistic_regression():
    rng = np.random.default_rng(0)
    log_odds, missing = rng.normal(size=(3000, 2)), rng.random((3000, 2)) < [0.3, 0]
    log_odds *= ~missing
    y = (log_odds @ [2, 0.5] + missing[:, 0] > rng.logistic(size=3000)).astype(int)
    scores, features = log_odds[..., None] * [-0.5, 0.5], np.column_stack([log_odds, missing])
    stage = Stage.fit(Classification.read(y).task, scores, missing, y, None)
    expected = LogisticRegression(C=100).fit(features, y).predict_proba(features)
    np.testing.assert_allclose(stage.estimates(scores, missing), expected, atol=0.01)
