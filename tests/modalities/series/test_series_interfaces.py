"""Series in each task and through each interface."""

import base64
import subprocess
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from safetensors.numpy import load_file

from fusewise import FusionClassifier, FusionRegressor, evaluate, load
from fusewise.cli import app
from fusewise.io.readers import read_file
from fusewise.modalities.series import recordings
from fusewise.serve import create_app
from fusewise.table.table import Table


def make_waves(rows, seed):
    """Two sensors of unequal length and random phase, with gaps; and each row's frequency and amplitude."""
    rng = np.random.default_rng(seed)
    frequency, amplitude = rng.choice([0.3, 0.9], rows), rng.uniform(1, 3, rows)

    def wave(row, channels):
        steps = np.arange(rng.integers(30, 45))
        values = amplitude[row] * np.sin(frequency[row] * steps + rng.uniform(0, 7, (channels, 1)))
        values += 0.2 * rng.standard_normal(values.shape)
        return np.where(rng.random(values.shape) < 0.03, np.nan, values)

    X = {name: [wave(row, channels) for row in range(rows)] for name, channels in (("wrist", 3), ("ankle", 1))}
    return X, np.where(frequency > 0.5, "run", "walk"), amplitude


(X, Y, AMPLITUDE), (NEW, NEW_Y, NEW_AMPLITUDE) = make_waves(40, 0), make_waves(20, 1)


@pytest.fixture(scope="module")
def model():
    return FusionClassifier().fit(X, Y)


def as_csv(series):
    return pd.DataFrame(series.T).add_prefix("axis").to_csv()


def command(*arguments):
    app(list(map(str, arguments)), standalone_mode=False)


def test_it_classifies_and_outlasts_a_ruined_sensor(model):
    assert model.modalities_ == {"wrist": "series", "ankle": "series"}
    assert model.score(NEW, NEW_Y) == 1
    rng = np.random.default_rng(0)
    ruined = model.explain(NEW | {"wrist": [rng.normal(0, 15, series.shape) for series in NEW["wrist"]]})
    assert (ruined["status_wrist"] == "suspect").all() and ruined["weight_wrist"].mean() < 0.2
    assert (ruined["prediction"] == NEW_Y).mean() >= 0.95


def test_it_predicts_numbers_and_tags():
    wrist, new_wrist = {"wrist": X["wrist"]}, {"wrist": NEW["wrist"]}
    assert FusionRegressor().fit(wrist, AMPLITUDE).score(new_wrist, NEW_AMPLITUDE) > 0.85
    tagger = FusionClassifier().fit(wrist, np.column_stack([Y == "run", AMPLITUDE > 2]).astype(int))
    assert (tagger.predict(new_wrist) == np.column_stack([NEW_Y == "run", NEW_AMPLITUDE > 2])).mean() >= 0.9


def test_whole_numbers_between_spaces_are_not_taken_for_base64(model):
    readings = [1, 2, 1, 0] * 8
    rows = [{"ankle": readings}, {"ankle": " ".join(map(str, readings))}]
    with TestClient(create_app(model)) as client:
        listed, written = client.post("/predict", json={"rows": rows}).json()["predictions"]
    assert written == pytest.approx(listed) and written["status_ankle"] != "unreadable"


def test_reading_files_in_several_threads_leaves_the_filters_of_warnings_alone(monkeypatch):
    def read_slowly(*arguments, **options):
        time.sleep(0.02)  # so that the threads overlap
        yield from read_file(*arguments, **options)

    monkeypatch.setattr(recordings, "read_file", read_slowly)
    with warnings.catch_warnings(action="error"), ThreadPoolExecutor(4) as threads:
        before = list(warnings.filters)
        read = list(threads.map(recordings.load, 4 * [b"x,y\n1,2\n3,4\n,\n5,6\n"], 4 * [Table({})]))
        assert warnings.filters == before
    assert [recording.values.shape for recording in read] == 4 * [(2, 4)]


def test_the_stress_test_applies_its_damages(model, tmp_path):
    results = evaluate(model, NEW, NEW_Y, report=tmp_path / "report.html")
    assert {"noise", "dropped channels", "stuck channels", "drift", "lost stretches"} <= set(results["damage"])


def test_a_saved_model_answers_alike_and_holds_no_training_row(model, tmp_path):
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(load(tmp_path / "model").predict_proba(NEW), model.predict_proba(NEW))

    (weights,) = (tmp_path / "model").glob("*.safetensors")
    arrays = load_file(weights).values()
    values = np.concatenate([series.ravel() for series in X["wrist"]])
    assert not any(np.isin(array, values).any() for array in arrays if array.dtype == np.float64)
    expert, encoded = model.fitted().model.experts[0], model.encode(X).parts[0]
    for rows in (encoded.vectors, expert.scale(encoded.inputs).inputs["points"]):
        for array in arrays:
            if array.shape[1:] == rows.shape[1:]:
                assert not any(np.isclose(array, row, atol=1e-5).all(1).any() for row in rows)


def test_the_server_takes_lists_and_files_but_no_path(model, tmp_path):
    wrist = NEW["wrist"][0]
    listed = np.where(np.isnan(wrist), None, wrist).tolist()
    content = pd.DataFrame(wrist.T).to_csv(index=False).encode()
    (tmp_path / "wrist.csv").write_bytes(content)
    cells = [listed, base64.b64encode(content).decode(), str(tmp_path / "wrist.csv"), [["a", "b"]]]
    with TestClient(create_app(model)) as client:
        answers = client.post("/predict", json={"rows": [{"wrist": cell} for cell in cells]}).json()["predictions"]
        uploaded = client.post("/predict", files={"wrist": ("wrist.csv", content)}).json()["predictions"]
        refused = client.post("/predict", json={"rows": [{"wrist": listed[:2]}]})
    expected = model.predict_proba({"wrist": [wrist], "ankle": [None]}).max()
    assert [row["confidence"] for row in answers[:2] + uploaded] == pytest.approx([expected] * 3, abs=1e-5)
    assert [row["status_wrist"] for row in answers] == ["ok", "ok", "unreadable", "unreadable"]
    assert refused.status_code == 422 and "2 channel" in refused.text


def test_the_commands_read_a_file_for_each_row_and_predict_without_pytorch(tmp_path):
    for name, cells, labels in (("train", X["wrist"], Y), ("new", NEW["wrist"], NEW_Y)):
        files = [f"{name}{row}.csv" for row in range(len(cells))]
        for file, series in zip(files, cells):
            (tmp_path / file).write_text(as_csv(series))
        pd.DataFrame({"wrist": files, "label": labels}).to_csv(tmp_path / f"{name}.csv", index=False)
    command("fit", tmp_path / "train.csv", "--label", "label", "--out", tmp_path / "model")
    script = """
import sys
from fusewise.cli import app
app(["predict", "model", "new.csv", "--out", "out.csv"], standalone_mode=False)
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert pd.read_csv(tmp_path / "out.csv")["prediction"].tolist() == NEW_Y.tolist()


def test_the_commands_read_an_array_of_series(tmp_path):
    train, test = (np.stack([series[:, :30] for series in rows["wrist"]]) for rows in (X, NEW))
    np.savez(tmp_path / "waves.npz", wrist_train=train, y_train=Y, wrist_test=test, y_test=NEW_Y)
    command("fit", tmp_path / "waves.npz", "--out", tmp_path / "model")
    assert load(tmp_path / "model").score({"wrist": test}, NEW_Y) == 1
