import base64
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from miniature import make_views

from fusewise import FusionClassifier
from fusewise.inference.predictor import Predictor
from fusewise.serve import create_app


@pytest.fixture(scope="module")
def client(colour_model):
    with TestClient(create_app(colour_model, max_bytes=500_000)) as client:
        yield client


@pytest.fixture(scope="module")
def rows(colours):
    return [
        row | {"photo": base64.b64encode(Path(row["photo"]).read_bytes()).decode()}
        for row in colours[0].to_dict("records")
    ]


def answers(client, rows, **query):
    return client.post("/predict", json={"rows": rows}, params=query).raise_for_status().json()["predictions"]


def test_it_answers_as_explain_does(client, rows, colour_model, colours):
    pd.testing.assert_frame_equal(pd.DataFrame(answers(client, rows)), colour_model.explain(colours[0]), atol=1e-5)
    assert [row["set"] for row in answers(client, rows, coverage=0.9)] == colour_model.predict_set(colours[0])
    assert answers(client, []) == []


def test_multipart(client, rows, colours):
    row = colours[0].iloc[0]
    files, data = {"photo": Path(row["photo"]).read_bytes()}, {"note": row["note"], "size": str(row["size"])}
    assert client.post("/predict", files=files, data=data).json()["predictions"] == answers(client, rows[:1])


def test_a_cell_may_list_several_pictures(client, rows, colour_model, colours):
    sent = [[rows[0]["photo"], f"data:image/png;base64,{rows[1]['photo']}"], [rows[2]["photo"], "lost.png"], []]
    paths = colours[0]["photo"].tolist()
    expected = colour_model.explain(colours[0][:3].assign(photo=[paths[:2], [paths[2], "lost.png"], []]))
    served = pd.DataFrame(answers(client, [row | {"photo": photos} for row, photos in zip(rows, sent)]))
    pd.testing.assert_frame_equal(served, expected, atol=1e-5)
    assert answers(client, [{"photo": paths[:2]}])[0]["status_photo"] == "unreadable"
    assert "or a list of them" in client.post("/predict", json={"rows": [{"photo": [1, 2]}]}).json()["detail"]


def test_absent_columns_are_missing(client):
    (answer,) = answers(client, [{" NOTE": "it looks like sea sky ice", "other": 1}])
    assert (answer["prediction"], answer["status_photo"], answer["weight_note"]) == ("blue", "missing", 1)
    assert answer["prediction_photo"] is None


def test_an_unknown_field_is_named_with_the_nearest_known_one(client):
    sent = {"note": "sea", "sise": "1", "xyz": "2"}
    in_json = client.post("/predict", json={"rows": [{"note": "sky"}, sent]}).json()
    in_form = client.post("/predict", files={name: (None, value) for name, value in sent.items()}).json()
    expected = [
        "The model has no column 'sise', so it was ignored. Did you mean 'size'?",
        "The model has no column 'xyz', so it was ignored.",
    ]
    assert in_json["warnings"][:2] == in_form["warnings"][:2] == expected
    assert in_form["warnings"][2:] == ["The column 'size' is blank in 1 of 1 rows. Was it lost on the way?"]
    assert client.post("/predict", json={"rows": [{" NOTE": "sea", "size": 1}]}).json()["warnings"] == []
    assert "Did you mean 'note'" in client.post("/predict", files={"notes": (None, "sea")}).json()["detail"]


def test_a_misplaced_or_mistyped_option_is_named(client):
    answer = client.post("/predict?coverge=0.9", json={"rows": [{"size": 1}], "coverage": 0.9}).json()
    in_body, in_query = answer["warnings"]
    assert "not 'coverage'" in in_body and "'coverge'" in in_query and "Did you mean 'coverage'" in in_query


def test_warnings_are_few_and_short(client):
    row = {f"{n}\ud800" + "x" * 500: 1 for n in range(500)} | {"size": 1}
    warnings = client.post("/predict", content=json.dumps({"rows": [row]})).json()["warnings"]
    assert len(warnings) == 11 and max(map(len, warnings)) < 200 and warnings[-1].startswith("490 more")


def test_a_path_or_url_is_never_opened(client, colours):
    path = colours[0]["photo"][0]
    sent = [path, f"file://{path}", base64.b64encode(path.encode()).decode()]
    assert {answer["status_photo"] for answer in answers(client, [{"photo": value} for value in sent])} == {
        "unreadable"
    }


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"\xff{",
        b"[" * 100_000,
        b'{"rows": 1}',
        b'{"rows": [1]}',
        b'{"rows": [{"notes": "sea"}]}',
        b'{"rows": [{"size": "large"}]}',
        b'{"rows": [{"size": "\\ud800"}]}',
        b'{"rows": [{"size": [1]}]}',
        b'{"rows": [{"size": 1' + b"0" * 400 + b"}]}",
        b'{"rows": [{"photo": {"path": "a.png"}}]}',
        b'{"rows": [' + b"{}," * 10_000 + b"{}]}",
    ],
    ids=lambda body: repr(body[:30]),
)
def test_a_bad_request_gets_a_reason(client, body):
    response = client.post("/predict", content=body)
    assert response.status_code == 422 and response.json()["detail"]


def test_the_size_is_capped_declared_or_not(client):
    assert client.post("/predict", content=b" " * 600_000).status_code == 413
    assert client.post("/predict", content=iter([b" " * 300_000] * 2)).status_code == 413


def test_concurrent_requests_are_batched_and_a_bad_one_fails_alone(client, rows, colours, monkeypatch):
    sizes, answer = [], Predictor.answer
    monkeypatch.setattr(Predictor, "answer", lambda self, rows: sizes.append(len(rows)) or answer(self, rows))
    sent = [row | {"size": "large"} if n % 10 == 0 else row for n, row in enumerate(rows)]
    with ThreadPoolExecutor(16) as pool:
        responses = list(pool.map(lambda row: client.post("/predict", json={"rows": [row]}), sent))
    for n, (response, label) in enumerate(zip(responses, colours[1])):
        assert response.status_code == 422 if n % 10 == 0 else response.json()["predictions"][0]["prediction"] == label
    assert max(sizes) > 1


def test_health_and_the_openapi_page(client):
    assert client.get("/health").json()["classes"] == ["blue", "green", "red"]
    assert client.get("/docs").status_code == 200
    body = client.get("/openapi.json").json()["paths"]["/predict"]["post"]["requestBody"]["content"]
    assert list(body["application/json"]["schema"]["properties"]["rows"]["items"]["properties"]) == [
        "photo",
        "note",
        "size",
    ]


def test_vectors():
    views, y = make_views(60)
    model = FusionClassifier().fit(views, y)
    with TestClient(create_app(model)) as client:
        (answer,) = answers(client, [{f"view{m}": view[0].tolist() for m, view in enumerate(views)}])
        np.testing.assert_allclose(answer["confidence"], model.predict_proba(views)[0].max(), atol=1e-5)
        assert "2 features" in client.post("/predict", json={"rows": [{"view0": [1, 2]}]}).json()["detail"]


def test_reasons_are_the_models_with_their_places(client, rows, colour_model, colours):
    served = pd.DataFrame(answers(client, rows[:1], reasons=3)[0]["reasons"])
    expected = colour_model.reasons(colours[0][:1], top=3).drop(columns="row")
    pd.testing.assert_frame_equal(served.drop(columns="place"), expected, atol=1e-5)
    (alone,) = answers(client, [{"note": "a frog"}], reasons=2)
    assert {"spans": [[2, 6]]} in [reason["place"] for reason in alone["reasons"]]


def test_each_request_of_a_batch_keeps_its_own_options(client, rows):
    queries = [{}, {"probabilities": True}, {"threshold": "red=0"}, {"abstain": 1}] * 4

    def ask(place):
        return pd.DataFrame(answers(client, rows[2 * place : 2 * place + 2], **queries[place]))

    with ThreadPoolExecutor(16) as pool:
        for place, together in enumerate(list(pool.map(ask, range(16)))):
            pd.testing.assert_frame_equal(together, ask(place), atol=1e-4)


def test_requests_in_different_queues_share_the_encoders_and_keep_their_answers(client, rows):
    batches = [rows[:1], rows[1:20], rows * 2] * 3
    with ThreadPoolExecutor(9) as pool:
        together = list(pool.map(lambda batch: pd.DataFrame(answers(client, batch)), batches))
    for batch, found in zip(batches[:3], together):
        pd.testing.assert_frame_equal(found, pd.DataFrame(answers(client, batch)), atol=1e-4)


def test_an_answer_holds_only_so_many_probabilities(client, monkeypatch):
    monkeypatch.setattr("fusewise.limits.MAX_REQUEST_PROBABILITIES", 6)
    assert "2 rows at most" in client.post("/predict?probabilities", json={"rows": [{"size": 1}] * 3}).json()["detail"]


def test_the_form_offers_only_known_choices_and_only_if_given_some():
    X = pd.DataFrame({"shop": ["north", "South"] * 20, "sells": ["tea|jam", "jam", "tea", "tea"] * 10})
    model = FusionClassifier(modalities={"sells": "tags"}).fit(X, np.arange(40) % 3)
    choices = {"shop": ["south", "South", "South", "west", None], "sells": ["jam|ham", "tea", None, None, None]}

    def offered(choices):
        (table,) = TestClient(create_app(model, choices=choices)).get("/form").json()["modalities"]
        return {column["input"]: column["choices"] for column in table["columns"]}

    assert offered(choices) == {"category": ["South"], "tags": ["jam", "tea"]}
    assert offered(None) == {"category": [], "tags": []}
    with pytest.raises(ValueError, match="none of the model's columns"):
        offered({"other": ["north"]})
