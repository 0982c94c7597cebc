"""The server's budget of work, and what a large request may do to the others."""

import asyncio
import base64
import io
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Event

import httpx
import numpy as np
import pandas as pd
import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient
from hypothesis import given, settings
from hypothesis import strategies as st
from miniature_media import column, ramp, tone, write_sound, write_video
from PIL import Image
from starlette.datastructures import QueryParams

from fusewise import FusionClassifier
from fusewise.errors import InputError
from fusewise.inference.predictor import Predictor
from fusewise.modalities.registry import KINDS
from fusewise.modalities.video import frames
from fusewise.serve import budget, create_app, parsing, scheduling
from fusewise.serve.requests import RequestReader

LONG_TEXT = "sea " * 30_000


@pytest.fixture(scope="module")
def numbers():
    y = np.arange(40) % 2
    return FusionClassifier().fit(pd.DataFrame({"a": y + np.linspace(0, 1, 40), "b": np.cos(np.arange(40))}), y)


def png(side):
    Image.new("1", (side, side)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def encoded(content):
    return base64.b64encode(content).decode()


# The budget


def spent(numbers, kind, cells, reasons=False):
    modality = KINDS[kind].fit("clip", ["clip"], column(cells), None if kind == "series" else len, "default")
    counted = budget.Budget()
    counted.spend_on_cells(replace(numbers.fitted(), modalities=[modality]), column(cells), reasons)
    return counted.spent


@pytest.mark.parametrize("suffix", ["wav", "flac", "mp3", "ogg", "m4a"])
def test_sound_is_counted_in_seconds(numbers, tmp_path, suffix):
    content = write_sound(tmp_path / f"a.{suffix}", tone(seconds=3)).read_bytes()
    assert spent(numbers, "audio", [content, None, b"no sound", content])[budget.SOUND] == pytest.approx(6, abs=0.3)


def test_a_sound_whose_header_understates_its_length_is_counted_whole(numbers, tmp_path):
    content = bytearray(write_sound(tmp_path / "a.flac", tone(seconds=3)).read_bytes())
    content[22:26] = (16).to_bytes(4)  # the count of samples in STREAMINFO
    assert spent(numbers, "audio", [bytes(content)])[budget.SOUND] > 2.5


@pytest.mark.parametrize(("suffix", "key_frame_every"), [("mp4", 5), ("mp4", 500), ("webm", 12), ("avi", 5)])
def test_video_is_counted_by_the_frames_that_must_be_decoded(numbers, tmp_path, monkeypatch, suffix, key_frame_every):
    path = write_video(tmp_path / f"a.{suffix}", ramp(1).repeat(200, 0), options={"g": str(key_frame_every)})
    counted = spent(numbers, "video", [path.read_bytes()])
    decoded, decode = [], frames.containers.Decoder.__call__
    monkeypatch.setattr(frames.containers.Decoder, "__call__", lambda *given: decoded.append(1) or decode(*given))
    frames.load(path, 8)
    assert len(decoded) / 2 <= counted[budget.VIDEO_PIXELS] / (32 * 48) <= min(200, 8 * key_frame_every)
    assert counted[budget.PICTURES] == 8


def test_each_picture_of_a_cell_is_counted_and_reasons_count_several_times(numbers):
    cells = [png(100), json.dumps([encoded(png(20)), encoded(png(30))])]
    assert spent(numbers, "image", cells) == {budget.FILES: 3, budget.PICTURES: 3, budget.PIXELS: 11_300}
    assert spent(numbers, "image", cells, True) == {budget.FILES: 6, budget.PICTURES: 30, budget.PIXELS: 22_600}


def test_a_series_is_counted_in_values_in_every_form(numbers):
    grid = np.random.default_rng(0).normal(size=(2, 50))
    pd.DataFrame(grid.T).to_csv(file := io.BytesIO(), index=False, header=False)
    assert spent(numbers, "series", [grid.tolist(), str(grid.tolist()), file.getvalue()])[budget.VALUES] == 300


@pytest.mark.parametrize(
    ("rows", "query", "unit"),
    [
        ([{"note": "sea " * 3000}] * 2, {}, "4,000 tokens"),
        ([{"note": "海" * 4001}], {}, "4,000 tokens"),
        ([{"note": "sea " * 500}], {"reasons": 1}, "reasons counts 10 times"),
        ([{"photo": encoded(png(2001))}], {}, "4,000,000 pixels"),
        ([{"photo": encoded(png(2))}] * 21, {}, "20 pictures"),
        ([{"size": [[]] * 2000}], {}, "2,000 lists"),
        ([{"size": [0] * 20_000}], {}, "20,000 values"),
    ],
)
def test_too_much_work_is_refused_before_any_is_done(colour_model, monkeypatch, rows, query, unit):
    monkeypatch.setattr(Predictor, "encode", None)
    answer = TestClient(create_app(colour_model, budget=0.001)).post("/predict", json={"rows": rows}, params=query)
    assert answer.status_code == 413 and unit in answer.json()["detail"]


def test_long_cells_of_a_table_are_no_short_work_and_endless_ones_are_refused(numbers):
    reader = RequestReader(numbers.fitted(), 1)

    def read(length):
        return reader.read(json.dumps({"rows": [{"a": "1" * length}]}).encode(), "", QueryParams())

    assert read(10).seconds < scheduling._QUEUE_SECONDS[0] < read(10**6).seconds
    with pytest.raises(InputError, match="1,000,000 characters"):
        read(10**6 + 1)


def test_empty_rows_cost_their_width(numbers):
    with pytest.raises(budget.OverBudget):
        budget.Budget(scale=1e-6).spend_on_rows(numbers.fitted(), rows=6, reasons=False)  # of 2 columns and 2 classes


@pytest.mark.parametrize("scale", [0, -1, float("nan")])
def test_a_budget_must_be_positive(numbers, scale):
    with pytest.raises(InputError, match="positive"):
        create_app(numbers, budget=scale)


# Parsing

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text('a"\\[]{},: é\n'),
    lambda inner: st.lists(inner) | st.lists(st.integers(-9, 99), min_size=4) | st.dictionaries(st.text('k"]'), inner),
    max_leaves=12,
)


@settings(max_examples=100)
@given(VALUES, st.sampled_from([None, 1]), st.integers(0, 30), st.integers(0, 60), st.sampled_from('[]{},:" 1'))
def test_json_in_steps_is_read_or_refused_as_the_standard_parser_does(value, indent, step, place, typo):
    whole = json.dumps(value, indent=indent, ensure_ascii=False)
    for text in (whole, whole[:place], whole[:place] + typo + whole[place:], whole[:place] + whole[place + 1 :]):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(parsing, "_STEP", step)
            try:
                expected = json.loads(text)
            except ValueError:
                with pytest.raises(InputError, match="not JSON"):
                    parsing.parse_json(text.encode(), "It", budget.Budget())
            else:
                assert parsing.parse_json(text.encode(), "It", budget.Budget()) == expected


@pytest.mark.parametrize(
    ("body", "reason"),
    [(b'{"rows": [' + b'{"a": 1},' * 100_000 + b"never read", "10,000 rows"), (b'{"a":' * 200_000, "not JSON")],
    ids=["rows", "depth"],
)
def test_a_large_body_is_refused_before_its_end(numbers, body, reason):
    answer = TestClient(create_app(numbers)).post("/predict", content=body)
    assert answer.status_code == 422 and reason in answer.json()["detail"]


@pytest.mark.parametrize("file_name", [None, "a.txt"])
def test_a_form_takes_as_many_rows_as_json(numbers, monkeypatch, file_name):
    monkeypatch.setattr("fusewise.limits.MAX_REQUEST_ROWS", 1001)
    client, row = TestClient(create_app(numbers)), [("a", (file_name, "0.5"))]
    assert (
        client.post("/predict", files=row * 1001).json()
        == client.post("/predict", json={"rows": [{"a": 0.5}] * 1001}).json()
    )
    assert "1,001 rows" in client.post("/predict", files=row * 1002).json()["detail"]


@pytest.mark.parametrize(
    ("boundary", "body"),
    [
        ("", b"a"),
        ("b", b"a"),
        ("b", b'--b\r\nContent-Disposition: form-data; name="a"\r\n\r\n1'),
        ("b", b"--b\r\n\r\n1\r\n--b--"),
    ],
)
def test_a_broken_form_gets_a_reason(numbers, boundary, body):
    headers = {"Content-Type": "multipart/form-data" + (boundary and f"; boundary={boundary}")}
    assert TestClient(create_app(numbers)).post("/predict", content=body, headers=headers).status_code == 422


# Beside a large request


@pytest.fixture
def hold(monkeypatch):
    """Makes a method wait for `release` whenever its first argument is large, and then sets `reached`."""
    reached, release, calls = Event(), Event(), []

    def hold(cls, name, is_large):
        method = getattr(cls, name)

        def waiting(self, first, *others):
            if is_large(first):
                calls.append(first)
                reached.set()
                assert release.wait(60)
            return method(self, first, *others)

        monkeypatch.setattr(cls, name, waiting)
        return reached, release, calls

    yield hold
    release.set()


def has_long_text(tables):
    return any(len(note or "") > 100_000 for table in tables for note in table.column("note"))


@pytest.mark.parametrize(
    "step",
    [(RequestReader, "read", lambda body: len(body) > 100_000), (Predictor, "encode", has_long_text)],
    ids=["reading", "encoding"],
)
def test_smaller_requests_pass_a_large_one(colour_model, hold, step):
    reached, release, _ = hold(*step)
    with TestClient(create_app(colour_model)) as client, ThreadPoolExecutor(1) as pool:
        large = pool.submit(client.post, "/predict", json={"rows": [{"note": LONG_TEXT}]})
        assert reached.wait(60) and client.get("/health").is_success
        for note, query in (("sea", {}), ("sea " * 2000, {}), ("sea sky", {"reasons": 1})):
            assert client.post("/predict", json={"rows": [{"note": note}]}, params=query).is_success
        assert not large.done()
        release.set()
        assert large.result().json()["predictions"][0]["prediction"] == "blue"


def test_large_requests_are_refused_while_too_many_are_held(colour_model, hold, monkeypatch):
    monkeypatch.setattr("fusewise.limits.MAX_HELD_REQUESTS", 1)
    reached, release, _ = hold(RequestReader, "read", lambda body: len(body) > 100_000)
    small = b'{"rows": [{"size": 1}]}'
    large = small + b" " * 2**21
    with TestClient(create_app(colour_model, max_bytes=3 * 2**20)) as client, ThreadPoolExecutor(1) as pool:
        first = pool.submit(client.post, "/predict", content=large)
        assert reached.wait(60) and client.post("/predict", content=large).status_code == 503
        assert client.post("/predict", content=small).is_success
        release.set()
        assert first.result().is_success and client.post("/predict", content=large).is_success


def test_the_work_of_a_client_that_left_is_dropped(colour_model, hold, monkeypatch):
    monkeypatch.setattr("fusewise.serve.scheduling._QUEUE_SECONDS", (0, 0))
    reached, release, calls = hold(Predictor, "encode", lambda tables: True)
    app, body = create_app(colour_model), b'{"rows": [{"size": 1}]}'
    messages = [{"type": "http.disconnect"}, {"type": "http.request", "body": body}]

    async def receive():
        return messages.pop()

    async def ask():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://test") as client:
            first = asyncio.create_task(client.post("/predict", content=body))
            assert await asyncio.to_thread(reached.wait, 60)
            scope = {"type": "http", "method": "POST", "path": "/predict", "headers": [], "query_string": b""}
            await app(scope, receive, lambda message: asyncio.sleep(0))
            await asyncio.sleep(0)  # the cancellation reaches the queue
            release.set()
            assert (await first).is_success and (await client.post("/predict", content=body)).is_success

    asyncio.run(ask())
    assert sum(map(len, calls)) == 2


def test_a_mounted_app_answers_on_any_event_loop(numbers):
    site = FastAPI()
    site.mount("/model", create_app(numbers))
    client = TestClient(site)  # outside `with`, each request has a loop of its own
    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(lambda a: client.post("/model/predict", json={"rows": [{"a": a}]}).json(), [0, 2] * 4)
    assert [answer["predictions"][0]["prediction"] for answer in answers] == [0, 1] * 4
