"""Encoding on a real Ray cluster, on this machine."""

import os
import pickle
import signal
import zlib
from dataclasses import replace

import numpy as np
import pytest
from miniature_media import column

from fusewise import FusionClassifier, FusionRegressor, ray_cluster
from fusewise.encoders import cluster as ray_module
from fusewise.encoders.base import Custom
from fusewise.encoders.runtime import Runtime
from fusewise.modalities.text.kind import Text
from fusewise.table.objects import as_table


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


def test_a_job_that_always_kills_its_worker_is_given_up_and_an_error_is_raised(cluster):
    runtime = Runtime.choose()
    with pytest.raises(KeyError, match="own mistake"):
        list(runtime.cluster(lambda job, _: {}["the encoder's own mistake"], [[1]], runtime))
    assert list(runtime.cluster(lambda job, _: os.kill(os.getpid(), signal.SIGKILL), [[1]], runtime)) == [([1], None)]


def test_a_source_that_was_given_up_is_unreadable():
    runtime = Runtime(cluster=lambda work, jobs, runtime: ((job, None) for job in jobs))
    encoded = Text("clip", ["clip"], encoder=Custom(len)).encode(column(["poison"]), runtime)
    assert "killed" in encoded.problems[0]


def test_workers_keep_to_the_callers_float32_and_cpu(cluster):
    runtime = replace(Runtime.choose("cpu"), allow_bfloat16=False)
    ((_, workers),) = runtime.cluster(lambda job, own: own, [[1]], runtime)
    assert workers == Runtime(device_name="cpu", allow_bfloat16=False)


def test_deaths_end_in_the_item_at_fault_or_in_an_error(monkeypatch):
    def run_once(work, jobs, runtime):
        yield from ((job, work(job)) for job in map(pickle.loads, jobs) if work(job))
        return [job for job in jobs if not work(pickle.loads(job))]

    monkeypatch.setattr(ray_module, "_run_once", run_once)
    jobs = [list(range(2000)), list(range(2000, 2010))]
    ended = list(ray_module._run_on_cluster(lambda job: not {7, 1999} & set(job), jobs, None))
    assert [job for job, result in ended if result is None] == [[7], [1999]]
    assert sorted(item for job, _ in ended for item in job) == list(range(2010))
    with pytest.raises(ValueError, match="keep dying"):
        list(ray_module._run_on_cluster(lambda job: False, jobs, None))


def test_workers_are_asked_for_the_callers_precision_and_no_other_is_cached(colour_model, monkeypatch):
    def float32_workers(work, jobs, runtime):
        asked.append(runtime.allow_bfloat16)
        return ((job, work(job, Runtime(allow_bfloat16=False))) for job in jobs)

    asked, stored = [], []
    monkeypatch.setattr("fusewise.encoders.cache.VectorCache.put", lambda self, vectors: stored.append(vectors))
    note = next(modality for modality in colour_model.fitted().modalities if modality.kind == "text")
    for caller_has_it, count in ((True, 0), (False, 1)):
        monkeypatch.setattr("fusewise.encoders.runtime._has_bfloat16", lambda device, has=caller_has_it: has)
        runtime = replace(Runtime.choose(), allow_bfloat16=True, cluster=float32_workers)
        note.encode(as_table({"note": ["sent to a worker"]}), runtime)
        assert len(stored) == count and asked[-1] == caller_has_it
