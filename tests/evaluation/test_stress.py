import numpy as np
import pandas as pd
import pytest

from fusewise import InputError, evaluate
from fusewise.evaluation import stress


def test_figures_agree_with_the_estimator(view_model, views):
    X, y = views
    results = evaluate(view_model, X, y).set_index("condition")
    clean, sets = results.loc["clean"], view_model.predict_set(X, 0.9)
    assert clean["accuracy"] == view_model.score(X, y)
    assert clean["weight_view0"] == pytest.approx(view_model.explain(X)["weight_view0"].mean())
    assert clean["set_coverage"] == np.mean([label in labels for label, labels in zip(y, sets)])
    without = view_model.score([X[0] * np.nan, X[1]], y)
    assert results.loc["view0 missing", ["accuracy", "weight_view0"]].tolist() == [without, 0]
    ruined = results.loc["view0 noise 10"]
    assert ruined["missing_accuracy"] == without and ruined["suspect_view0"] > 0.9
    assert ruined["change"] == pytest.approx(ruined["accuracy"] - clean["accuracy"])
    assert ruined["rc_view0"] < clean["rc_view0"]
    assert results.attrs["notes"] == []


def test_the_seed_fixes_the_result(view_model, views):
    first, again, other = (evaluate(view_model, *views, protocol="gaussian", seed=seed) for seed in (3, 3, 4))
    pd.testing.assert_frame_equal(first, again)
    assert first["condition"].tolist() == ["clean", "gaussian 5", "gaussian 10"]
    assert first["log_loss"][1] != other["log_loss"][1]


def test_unlabelled_rows_are_left_out_and_unseen_labels_are_wrong(view_model, views):
    X, y = views
    with pytest.warns(UserWarning, match="'7', in 5 of 140 rows"):
        results = evaluate(view_model, X, [None] * 10 + [7] * 5 + y[15:].tolist(), protocol="clean")
    assert results["accuracy"][0] == (view_model.predict(X) == y)[15:].sum() / 140
    assert np.isfinite(results["log_loss"][0]) and "10 of 150" in results.attrs["notes"][0]


def test_the_default_run_samples_damaged_media_and_says_so(colour_model, colours, monkeypatch):
    monkeypatch.setattr("fusewise.modalities.image.kind.Image.stress_rows", 8)
    results = evaluate(colour_model, *colours)
    rows = results.set_index("condition")["rows"]
    assert rows[["clean", "photo missing", "photo noise 50", "note blanked words 1"]].tolist() == [60, 60, 8, 60]
    assert "8 for photo" in results.attrs["notes"][0]


def test_a_sample_keeps_dialogues_whole():
    dialogues = np.random.default_rng(0).integers(20, size=200)
    at = stress._sample(dialogues, 50, 0)
    assert 50 <= len(at) < 70 and at.tolist() == np.flatnonzero(np.isin(dialogues, dialogues[at])).tolist()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": [0, 1]}, "150 rows, but there are 2"),
        ({"y": [None] * 150}, "No row"),
        ({"y": ["cat"] * 150}, "not the model's classes"),
        ({"sample": 0}, "sample must be"),
        ({"seed": -1}, "seed must be"),
        ({"groups": [1]}, "groups has"),
        ({"model": "folder"}, "opens a saved one"),
    ],
)
def test_bad_input_is_named(view_model, views, change, message):
    with pytest.raises(InputError, match=message):
        evaluate(**{"model": view_model, "X": views[0], "y": views[1]} | change)
