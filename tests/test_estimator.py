"""The scikit-learn contract, and what a fit promises."""

import copy
import pickle
import random

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from miniature import make_views
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from fusewise import FusionClassifier, FusionRegressor, InputError
from fusewise.learners import anchors, ridge


def expected_failures(estimator):
    if isinstance(estimator, FusionRegressor):  # these checks give it noise, and it answers with the weighted mean
        return {}
    reason = "It wants a weight to equal repeated rows to 7 digits, but those get other random folds and anchors."
    return {
        "check_sample_weight_equivalence_on_dense_data": reason,
        "check_sample_weight_equivalence_on_sparse_data": reason,
    }


@parametrize_with_checks([FusionClassifier(), FusionRegressor()], expected_failed_checks=expected_failures)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def views():
    return make_views(120)


@pytest.fixture(scope="module")
def model(views):
    return FusionClassifier().fit(*views)


def test_pipeline_and_model_selection(colours, encoders, views):
    assert cross_val_score(FusionClassifier(encoders=encoders), *colours, cv=2).min() > 0.9
    (first, *_), y = views
    assert make_pipeline(StandardScaler(), FusionClassifier()).fit(first, y).score(first, y) > 0.8
    search = GridSearchCV(FusionClassifier(encoders=encoders), {"method": ["only:tabular", "auto"]}, cv=2)
    assert search.fit(*colours).best_params_ == {"method": "auto"}


def test_the_seed_decides_the_model(model, views):
    again, other = clone(model).fit(*views), clone(model).set_params(random_state=1).fit(*views)
    np.testing.assert_array_equal(again.predict_proba(views[0]), model.predict_proba(views[0]))
    assert not np.array_equal(other.predict_proba(views[0]), model.predict_proba(views[0]))


def test_fitting_leaves_random_state_and_data_alone(colours, encoders):
    X, y = colours
    X = {**X.to_dict("series"), "extra": np.where(np.eye(len(y), 5) > 0, np.inf, 1.5)}
    before = copy.deepcopy(X)
    states = random.getstate(), pickle.dumps(np.random.get_state()), torch.get_rng_state()  # noqa: NPY002
    FusionClassifier(encoders=encoders, cache=False).fit(X, y).explain(X)
    assert (random.getstate(), pickle.dumps(np.random.get_state())) == states[:2]  # noqa: NPY002
    assert torch.equal(torch.get_rng_state(), states[2])
    for name in X:
        np.testing.assert_array_equal(X[name], before[name])


def test_a_row_is_answered_the_same_alone(colour_model, colours):
    model = copy.copy(colour_model).set_params(cache=False)
    alone = [model.predict_proba(colours[0].iloc[[row]]) for row in range(8)]
    np.testing.assert_allclose(np.concatenate(alone), model.predict_proba(colours[0])[:8], atol=1e-4)


def test_a_row_with_nothing_usable_gets_the_prior():
    views, y = make_views(120)
    y[:40] = 0
    model = FusionClassifier().fit(views, y)
    nothing = [np.full((1, view.shape[1]), np.nan) for view in views]
    np.testing.assert_allclose(model.predict_proba(nothing)[0], np.bincount(y) / len(y), atol=1e-6)
    assert model.explain(nothing).filter(like="weight_").sum().sum() == 0


def test_modalities_may_be_missing_in_training():
    views, y = make_views(240)
    for m, view in enumerate(views):
        view[m::3] = np.nan
    assert FusionClassifier().fit(views, y).score(*make_views(300, seed=1)) > 0.93


def test_groups_keep_related_rows_in_one_fold():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(60), 5)
    X, y = rng.standard_normal((60, 40))[groups] + rng.normal(0, 0.6, (300, 40)), rng.integers(2, size=60)[groups]
    assert FusionClassifier().fit(X, y).held_out_["fusion"] > 0.85  # the labels are noise, so this is a leak
    assert FusionClassifier().fit(X, y, groups=groups).held_out_["fusion"] < 0.7


def test_repeated_rows_of_a_narrow_table_stay_in_one_fold():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((150, 3)).round(1), rng.integers(2, size=150)
    assert FusionClassifier().fit(X.repeat(3, 0), y.repeat(3)).held_out_["fusion"] < 0.65


def test_groups_never_split_a_dialogue():
    X = {"x": make_views(60)[0][0], "scene": np.arange(60) // 6}
    data, _ = FusionClassifier({"scene": "dialogue"}).prepare(X, np.arange(60) % 2, groups=np.arange(60) // 4)
    assert pd.factorize(data.groups)[0].tolist() == (np.arange(60) // 12).tolist()


@pytest.mark.parametrize("method", ["auto", "pdf:epochs=3"])
def test_the_callers_pytorch_defaults_change_nothing(views, method):
    expected = FusionClassifier(method=method).fit(*views).predict_proba(views[0])
    torch.set_default_dtype(torch.float64)
    try:
        with torch.inference_mode():
            answers = FusionClassifier(method=method).fit(*views).predict_proba(views[0])
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)
    np.testing.assert_array_equal(answers, expected)


def test_fine_tuning_with_nothing_to_tune_gives_the_same_model(model, views):
    with pytest.warns(UserWarning, match="changes nothing"):
        tuned = FusionClassifier(finetune=True).fit(*views)
    np.testing.assert_array_equal(tuned.predict_proba(views[0]), model.predict_proba(views[0]))


def test_weighting_features_by_relevance_does_not_flatter_noise():
    rng = np.random.default_rng(0)
    model = FusionClassifier().fit(rng.standard_normal((40, 1000)), np.arange(40) % 10)
    assert model.held_out_["fusion"] < 0.35


def test_the_anchors_stop_growing_with_the_rows(monkeypatch):
    monkeypatch.setattr(ridge, "EXACT_ROWS", 200)
    monkeypatch.setattr(anchors, "_MOST_ANCHORS", 100)
    monkeypatch.setattr(anchors, "_ANCHORS_OF_FEW_ROWS", ())
    model = FusionClassifier().fit(*make_views(600))
    assert {len(expert.blend.learners[0].anchors) for expert in model.fitted().model.experts} == {100}
    assert model.score(*make_views(300, seed=1)) > 0.95


def test_explain(colour_model, colours):
    X = colours[0].iloc[10:16].copy()
    X.loc[10, "note"], X.loc[11, "photo"], X.loc[12, "size"] = " ", "gone.png", 1e6
    frame = colour_model.explain(X)
    per_modality = [
        f"{field}_{m}" for m in ("photo", "note", "tabular") for field in ("weight", "prediction", "status")
    ]
    assert list(frame) == ["prediction", "confidence", "alpha", *per_modality]
    assert frame.index.equals(X.index)
    assert frame["prediction"].tolist() == colour_model.predict(X).tolist() == colours[1][10:16].tolist()
    np.testing.assert_allclose(frame.filter(like="weight_").sum(axis=1), 1, atol=1e-6)
    assert frame.loc[10, ["status_note", "weight_note"]].tolist() == ["missing", 0]
    assert frame.loc[11, ["status_photo", "weight_photo"]].tolist() == ["unreadable", 0]
    assert frame.loc[12, "status_tabular"] == "suspect"


def test_frames_and_dicts_agree(colour_model, colours):
    X, expected = colours[0], colour_model.predict_proba(colours[0])
    renamed = X[["size", "note", "photo"]].rename(columns=lambda name: f" {name.upper()}").assign(other=1)
    for same in (pl.from_pandas(X), X.convert_dtypes(), X.to_dict("list"), X.to_dict("records"), renamed):
        np.testing.assert_allclose(colour_model.predict_proba(same), expected, atol=1e-6)


def test_an_absent_column_is_named_and_counts_as_missing(colour_model, colours):
    with pytest.warns(UserWarning, match=r"no column 'note'.*Did you mean 'notes'"):
        frame = colour_model.explain(colours[0].rename(columns={"note": "notes"}))
    assert set(frame["status_note"]) == {"missing"}
    with pytest.raises(InputError, match="none of the model's columns"):
        colour_model.predict(pd.DataFrame({"other": [1]}))


def test_a_column_that_is_mostly_unreadable_stops_with_the_path_tried(colour_model, colours, encoders):
    X = colours[0].assign(photo=[f"elsewhere/{row}.png" for row in range(60)])
    for call in (lambda: colour_model.predict(X), lambda: FusionClassifier(encoders=encoders).fit(X, colours[1])):
        with pytest.raises(InputError, match=r"60 of 60 .* no file at /.*elsewhere/0\.png"):
            call()


@pytest.mark.parametrize("labels", [["007", "None", "NA"], [-1, 0, 7], [True, False, True], [1.0, 2.0, 5.0]])
def test_labels_come_back_as_given(views, labels):
    y = [labels[code] for code in views[1]]
    model = FusionClassifier().fit(views[0], y)
    for answers in (model.predict(views[0]).tolist(), [first for first, *_ in model.predict_set(views[0])]):
        assert {(type(label), label) for label in answers} == {(type(label), label) for label in labels}


def test_unlabelled_rows_are_left_out_and_a_class_of_one_row_is_kept(views):
    y = np.array(["a", "b", "c"], dtype=object)[views[1]]
    y[:10], y[10] = None, "lone"
    model = FusionClassifier().fit(views[0], y)
    assert model.classes_.tolist() == ["a", "b", "c", "lone"]
    assert model.fitted().summary.rows == 110


def test_the_column_that_y_came_from_is_left_out(views):
    frame = pd.DataFrame({"x": views[0][0][:, 0], "y": views[1]})
    assert FusionClassifier().fit(frame, frame["y"]).columns_["y"] == "left out: the label itself"


def test_four_rows_fit():
    X = pd.DataFrame({"length": [1.0, 1.2, 5.1, 5.3], "colour": ["red", "red", "blue", "blue"]})
    assert FusionClassifier().fit(X, list("aabb")).predict(X).tolist() == list("aabb")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "atuo"}, "Did you mean 'auto'"),
        ({"method": "only:view9"}, "no modality 'view9'"),
        ({"preset": "fats"}, "Did you mean 'fast'"),
        ({"modalities": {"view0": "vectr"}}, "Did you mean 'vector'"),
        ({"modalities": {"veiw0": "vector"}}, "Did you mean 'view0'"),
        ({"encoders": {"txet": "name"}}, "Did you mean 'text'"),
        ({"class_weight": {9: 2}}, "known labels"),
        ({"encoders": "bert"}, "must be a dict"),
        ({"modalities": {"view0": None}}, "must be a kind"),
        ({"device": "abacus"}, "Unknown device"),
    ],
)
def test_a_bad_option_is_named(views, options, message):
    with pytest.raises(InputError, match=message):
        FusionClassifier(**options).fit(*views)


def test_the_default_method_can_fine_tune_first(colours, encoders):
    model = FusionClassifier(encoders=encoders, finetune=True).fit(*colours)
    assert all(modality.encoder.weights for modality in model.fitted().modalities[:2])
    assert model.held_out_["rows"] < 30  # only rows that the encoders never trained on are scored
    assert model.score(*colours) > 0.9
