import multiprocessing
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from fusewise import FusionClassifier
from fusewise.encoders.base import Encoder
from fusewise.encoders.cache import VectorCache


def entries(start, stop):
    return {str(n).encode(): np.full(256, n, np.float32) for n in range(start, stop)}


@pytest.fixture
def encoded(monkeypatch, tmp_path):
    """The sizes of the batches that reach an encoder."""
    monkeypatch.setenv("FUSEWISE_CACHE_DIR", str(tmp_path / "cache"))
    sizes, run = [], Encoder.run
    monkeypatch.setattr(
        Encoder, "run", lambda self, inputs, runtime: sizes.append(len(inputs)) or run(self, inputs, runtime)
    )
    return sizes


def test_a_second_fit_encodes_nothing(colours, encoders, encoded):
    first = FusionClassifier(encoders=encoders).fit(*colours)
    assert max(encoded) < 61 < sum(encoded)
    encoded.clear()
    FusionClassifier(encoders=encoders, random_state=1).fit(*colours)
    again = FusionClassifier(encoders=encoders).fit(*colours)
    np.testing.assert_array_equal(again.predict_proba(colours[0]), first.predict_proba(colours[0]))
    assert encoded == []


def test_the_key_is_the_content_not_the_path(colour_model, colours, encoded, tmp_path):
    file, answers = tmp_path / "same-name.png", []
    for label in ("red", "blue", "red"):
        with open(colours[0]["photo"][colours[1] == label].iloc[0], "rb") as source:  # noqa: PTH123
            file.write_bytes(source.read())
        answers += colour_model.predict({"photo": [file], "note": [None], "size": [None]}).tolist()
    assert answers == ["red", "blue", "red"]
    assert encoded == [1, 1]


def test_it_can_be_switched_off(colours, encoders, encoded, tmp_path, monkeypatch):
    FusionClassifier(encoders=encoders, cache=False).fit(*colours)
    monkeypatch.setenv("FUSEWISE_CACHE_MB", "0")
    FusionClassifier(encoders=encoders).fit(*colours)
    assert not (tmp_path / "cache").exists()


def test_the_oldest_entries_go_at_the_cap(tmp_path):
    cache = VectorCache(tmp_path, 200_000)
    for start in range(0, 1000, 20):
        cache.put(entries(start, start + 20))
    assert (tmp_path / "vectors.sqlite").stat().st_size < 250_000
    assert list(cache.get([b"0", b"999"])) == [b"999"]


def test_a_damaged_entry_or_file_is_a_miss(tmp_path):
    cache = VectorCache(tmp_path, 10**7)
    cache.put(entries(1, 3))
    with closing(sqlite3.connect(tmp_path / "vectors.sqlite")) as db, db:
        db.execute("UPDATE vectors SET vector = zeroblob(1024) WHERE key = ?", (b"1",))
    assert list(cache.get([b"1", b"2"])) == [b"2"]
    (tmp_path / "vectors.sqlite").write_bytes(b"rubbish" * 1000)
    assert cache.get([b"2"]) == {}
    cache.put(entries(1, 3))
    assert cache.get([b"1"])[b"1"][0] == 1


def test_a_folder_that_cannot_be_written_costs_nothing_but_time(tmp_path):
    (tmp_path / "file").touch()
    cache = VectorCache(tmp_path / "file" / "below", 10**7)
    cache.put(entries(0, 1))
    assert cache.get([b"0"]) == {}


@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_two_processes_share_it(tmp_path):
    cache = VectorCache(tmp_path, 10**7)

    def fill(start):
        for n in range(start, start + 100):
            cache.put(entries(n, n + 1))

    workers = [multiprocessing.get_context("fork").Process(target=fill, args=(start,)) for start in (0, 50)]
    for step in ("start", "join"):
        for worker in workers:
            getattr(worker, step)()
    assert [vector[0] for vector in cache.get(list(entries(0, 150))).values()] == list(range(150))
