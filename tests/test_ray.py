"""Encoding on a real Ray cluster, on this machine."""

import os
import signal
import zlib

import numpy as np
import pytest

from fusewise import FusionClassifier, FusionRegressor, ray_cluster


@pytest.fixture(scope="module")
def cluster():
    with ray_cluster("local"):
        yield


def test_predictions_equal_the_local_ones(colour_model, colours, tmp_path, request, monkeypatch):
    X = colours[0].assign(photo=["gone.png", *colours[0]["photo"][1:]])
    local = colour_model.predict_proba(X)
    request.getfixturevalue("cluster")
    monkeypatch.setenv("FUSEWISE_CACHE_MB", "0")
    monkeypatch.setattr("fusewise.encoders.base.Encoder.run", None)  # this process cannot encode
    np.testing.assert_allclose(colour_model.predict_proba(X), local, atol=1e-5)


@pytest.mark.parametrize("task", ["regression", "multilabel"])
def test_numbers_and_tags_are_fitted_on_the_cluster(cluster, task):
    driver, vectors = os.getpid(), np.random.default_rng(0).normal(size=(120, 4))

    def encode(texts):
        return [[*vectors[zlib.crc32(text.encode()) % len(vectors)], os.getpid() == driver] for text in texts]

    X = {"note": [f"note {n}" for n in range(120)]}
    causes = np.array(encode(X["note"]))[:, :2]
    estimator, y = (FusionRegressor, causes.sum(1)) if task == "regression" else (FusionClassifier, causes > 0)
    model = estimator({"note": "text"}, encoders={"note": encode}).fit(X, y)
    assert model.held_out_["fusion"] > 0.8 and not model.encode(X).vectors[0][:, -1].any()


def test_a_worker_that_is_killed_midway_loses_nothing(cluster, tmp_path):
    armed, driver = tmp_path / "armed", os.getpid()

    def encode(texts):
        if os.getpid() != driver and "note 700" in texts and armed.exists():
            armed.unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        return [[sum(map(ord, text)) % 97, len(text)] for text in texts]

    X = {"note": [f"note {n}" for n in range(1000)]}
    model = FusionClassifier({"note": "text"}, encoders={"note": encode}).fit(
        {"note": X["note"][:200]}, np.arange(200) % 2
    )
    armed.touch()
    vectors = model.encode(X).vectors[0]
    assert not armed.exists()
    assert vectors.tolist() == encode(X["note"])
