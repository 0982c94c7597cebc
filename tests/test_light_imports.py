"""A saved model of a plain table answers without the libraries that only fitting needs. Each case is a new process."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from fusewise import FusionClassifier

EXPLAIN = """
import fusewise, pandas
rows = pandas.read_csv("rows.csv")
model = fusewise.load("model")
assert (model.explain(rows)["prediction"] == rows["label"]).all()
assert set(model.reasons(rows, top=1)["part"]) == {"size"}
assert fusewise.evaluate(model, rows, rows["label"], protocol="light", report="report.html")["accuracy"][0] == 1
"""
PREDICT = """
from fusewise.cli import app
app(["predict", "model", "rows.csv", "--coverage", "0.9", "--out", "out.csv"], standalone_mode=False)
assert len(open("out.csv").readlines()) == 61
"""
SERVE = """
import uvicorn
from fastapi.testclient import TestClient
from fusewise.cli import app

def answer_once(served, **options):
    with TestClient(served) as client:
        answer = client.post("/predict", json={"rows": [{"size": 9.5, "shop": "a", "day": "2024-01-02"}]}).json()
    print(answer["predictions"][0]["prediction"], file=open("served.txt", "w"), flush=True)

uvicorn.run = answer_once
app(["serve", "model"], standalone_mode=False)
assert open("served.txt").read() == "large\\n"
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("plain"), np.random.default_rng(0)
    y = np.arange(60) % 2
    days = rng.choice(["2024-01-02", "2024-03-05", "2024-07-09"], 60)
    X = pd.DataFrame({"size": (9 * y + rng.random(60)).round(2), "shop": rng.choice(["a", "b"], 60), "day": days})
    labels = np.array(["small", "large"])[y]
    X.assign(label=labels).to_csv(folder / "rows.csv", index=False)
    FusionClassifier().fit(X, labels).save(folder / "model")
    return folder


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [(EXPLAIN, {"torch"}), (PREDICT, {"torch", "sklearn", "scipy"}), (SERVE, {"torch"})],
    ids=["python", "predict", "serve"],
)
def test_a_plain_table_needs_no_heavy_library(folder, code, unwanted):
    script = code + "import sys; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", script], cwd=folder, text=True).split()
    assert "numpy" in imported and not unwanted & set(imported)
