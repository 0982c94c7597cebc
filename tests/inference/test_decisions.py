"""Probabilities, thresholds and abstaining: in `predict`, in the server, and as `evaluate` reports them."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from sklearn import metrics

from fusewise import FusionClassifier, FusionRegressor, evaluate
from fusewise.serve import create_app

TAGS = ["big", "x=1"]


def make_rows(count, seed):
    """Few distinct rows, so that probabilities tie, and a noisy target of each sort."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.integers(6, size=(count, 2)) / 2, columns=["a", "b"])
    a, b = (X + rng.normal(0, 0.6, X.shape)).to_numpy().T
    return X, {
        "two": np.where(a > 1.6, "fraud", "ok"),
        "three": np.digitize(a, [0.8, 1.6]),
        "tags": pd.DataFrame({"big": a > 1.2, "x=1": b > 1.8}).astype(int),
        "number": X["a"] + rng.normal(0, 0.1 + X["b"]),
    }


X, Y = make_rows(200, seed=1)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder, (rows, targets) = tmp_path_factory.mktemp("decisions"), make_rows(150, seed=0)
    X.to_csv(folder / "rows.csv", index=False)
    models = {"folder": folder}
    for name, y in targets.items():
        models[name] = (FusionRegressor() if name == "number" else FusionClassifier()).fit(rows, y)
        models[name].save(folder / name)
    return models


@pytest.fixture
def command(run, models):
    return lambda name, *options: run("predict", models["folder"] / name, models["folder"] / "rows.csv", *options)


@pytest.fixture
def predict(command):
    return lambda name, *options: pd.read_csv(io.StringIO(command(name, *options)[1]))


def decisions(models, name, **options):
    return evaluate(models[name], X, Y[name], protocol="clean", **options).attrs["decisions"]


def as_matrix(lists):
    return np.array([np.isin(TAGS, json.loads(cell)) for cell in lists])


@pytest.mark.parametrize("name", ["three", "tags"])
def test_probabilities(models, predict, name):
    written, model = predict(name, "--probabilities").filter(like="probability_"), models[name]
    assert list(written) == [f"probability_{label}" for label in model.classes_]
    np.testing.assert_allclose(written, model.predict_proba(X), atol=1e-6)


def test_a_bare_threshold_is_for_the_second_class_and_says_so(models, command, predict):
    ok = models["two"].predict_proba(X)[:, 1]
    written = predict("two", "--threshold", 0.8)
    assert ((written["prediction"] == "ok") == (ok >= 0.8)).all() and ((ok > 0.5) & (ok < 0.8)).any()
    np.testing.assert_allclose(written["confidence"], np.where(ok >= 0.8, ok, 1 - ok), atol=1e-6)
    assert "'ok' is predicted where its probability is at least 0.8." in command("two", "--threshold", 0.8)[2]
    pd.testing.assert_frame_equal(predict("two", "--threshold", "FRAUD=0.2"), written)


@pytest.mark.parametrize("name", ["two", "three", "tags"])
def test_a_reported_threshold_gives_exactly_its_precision_and_recall(models, predict, name):
    reported = decisions(models, name, precision=0.8)
    reached = [cut for cut in reported["thresholds"] if cut["threshold"] is not None]
    assert len(reached) >= 2 and all(cut["precision"] >= 0.8 for cut in reached)
    for cut in [*reached, reported["by_threshold"][2]]:
        label = cut["label"]
        given = predict(name, "--threshold", cut["threshold"] if label is None else f"{label}={cut['threshold']}")
        if name == "tags":
            columns = slice(None) if label is None else TAGS.index(label)
            truth, picked = Y[name].to_numpy()[:, columns].ravel(), as_matrix(given["prediction"])[:, columns].ravel()
        else:
            truth, picked = Y[name] == label, given["prediction"] == label
        assert metrics.precision_score(truth, picked) == cut["precision"]
        assert metrics.recall_score(truth, picked) == cut["recall"]


def test_a_tags_own_threshold_overrules_the_common_one(command, predict):
    assert "Each of 2 tags is predicted where" in command("tags", "--threshold", 0.3)[2]
    given = as_matrix(predict("tags", "--threshold", "big=1", "--threshold", 0)["prediction"])
    assert (given == [False, True]).all()


@pytest.mark.parametrize("name", ["three", "tags", "number"])
def test_a_reported_value_of_abstain_gives_its_share_and_score(models, predict, name):
    listed = decisions(models, name)["by_share_answered"]
    abstain, answered, score = listed[len(listed) // 2].values()
    written = predict(name, "--abstain", abstain)
    kept = ~written["abstained"]
    assert kept.mean() == answered < 1 and listed[0]["abstain"] is None
    assert (written["prediction"].notna() == kept).all() and (written["suggested"].isna() == kept).all()
    given = as_matrix(written["prediction"][kept]) if name == "tags" else written["prediction"][kept]
    scorer = metrics.mean_absolute_error if name == "number" else metrics.accuracy_score
    assert scorer(Y[name][kept], given) == pytest.approx(score)


def test_whole_labels_stay_whole_beside_blanks(command):
    _, out, err = command("three", "--abstain", 0.6)
    written = pd.read_csv(io.StringIO(out), dtype=str, keep_default_na=False)["prediction"]
    assert {"", "0", "2"} <= set(written) and f"Abstained on {(written == '').sum()} of them" in err


def test_reasons_explain_the_answer_that_the_threshold_gave(models, predict):
    written = predict("two", "--reasons", 3, "--threshold", "fraud=0")
    expected = models["two"].reasons(X, top=1, label="fraud").set_index("row")
    assert written["reason_1_part"][expected.index].tolist() == expected["part"].tolist()
    np.testing.assert_allclose(written["reason_1_effect"][expected.index], expected["effect"], atol=1e-6)
    assert written["reason_3_part"].isna().all()  # there are only two columns


def test_the_server_decides_as_the_command_does(models, predict):
    written = predict("two", "--probabilities", "--threshold", "fraud=0.3", "--abstain", 0.7)
    with TestClient(create_app(models["two"])) as client:
        address = "/predict?probabilities&threshold=fraud=0.3&abstain=0.7"
        served = pd.DataFrame(client.post(address, json={"rows": X.to_dict("records")}).json()["predictions"])
    assert served.to_csv(float_format="%.4f") == written.to_csv(float_format="%.4f")


@pytest.mark.parametrize(
    ("name", "query", "message"),
    [
        ("number", "probabilities=true", "predicts a number, so it has no probabilities"),
        ("number", "threshold=0.5", "predicts a number, so it has no threshold"),
        ("number", "abstain=-1", "greatest spread"),
        ("three", "threshold=0.5", "must name its class, as in '0=0.5'"),
        ("two", "threshold=froud=0.5", "Did you mean 'fraud'?"),
        ("two", "threshold=ok=0.5&threshold=fraud=0.5", "only one class"),
        ("two", "threshold=30", "from 0 to 1"),
        ("two", "threshold=nan", "from 0 to 1"),
        ("two", "abstain=80", "from 0 to 1"),
        ("two", "abstain=most", "must be a number"),
        ("two", "probabilities=perhaps", "true or false"),
        ("two", "reasons=11", "from 0 to 10"),
        ("two", "reasons=1", "16 rows at most"),
        ("tags", "threshold=0.2&threshold=0.3", "two thresholds for all the tags"),
    ],
)
def test_an_option_that_misfits_gets_a_reason(models, name, query, message):
    response = TestClient(create_app(models[name])).post(f"/predict?{query}", json={"rows": [{"a": 1}] * 17})
    assert response.status_code == 422 and message in response.json()["detail"]


def test_the_commands_refuse_such_options_too(models, command, run):
    status, out, err = command("number", "--probabilities")
    assert (status, out) == (1, "") and "predicts a number" in err
    X.assign(y=Y["two"]).to_csv("test.csv", index=False)
    scoring = ["evaluate", models["folder"] / "two", "test.csv", "--label", "y", "--protocol", "clean"]
    assert "at most 1" in run(*scoring, "--precision", 90)[2]
    out = run(*scoring, "--precision", 0.8)[1]
    assert "Threshold" in out and "With --threshold fraud=0." in out and "AUC" in out
    with pytest.raises(ValueError, match="has no precision"):
        decisions(models, "number", precision=0.9)
