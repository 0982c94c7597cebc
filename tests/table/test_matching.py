"""The same rows give the same answers in any container, and no container lets a model learn from its label."""

import io
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from fastapi.testclient import TestClient
from numpy.testing import assert_allclose
from sklearn.preprocessing import LabelEncoder, MultiLabelBinarizer

from fusewise import FusionClassifier, InputError, evaluate, limits, load
from fusewise.serve.app import create_app
from fusewise.table.matching.columns import for_fitting
from fusewise.table.matching.fields import expand_objects, expand_parents, with_fields
from fusewise.table.matching.leaks import label_columns
from fusewise.table.matching.rows import aligned
from fusewise.table.objects import as_table
from fusewise.table.table import Table

Y = np.arange(40) % 2
RNG = np.random.default_rng(0)
FRAME = pd.DataFrame({"T": 6 * Y + RNG.normal(size=40), "t": RNG.normal(size=40)})
NAMES = np.array(["cat", "dog"])[Y]
DIGITS = pd.Series(RNG.integers(4, size=40))
PETS = DIGITS.map(dict(enumerate(["hen", "cat", "eel", "dog"])))
TAGS = pd.Series(["|".join(RNG.permutation(["tea", "wool", "sale"])[: 1 + n % 2]) for n in range(40)])
PRICES = pd.Series(RNG.uniform(1, 1200, 40).round(2))
CLASSES = {"huggingface": json.dumps({"info": {"features": {"pet": {"_type": "ClassLabel", "names": ["cat", "dog"]}}}})}


def cells(table):
    return {name: column.tolist() for name, column in table.columns.items()}


@pytest.fixture(scope="module")
def model():
    table = pa.Table.from_pandas(FRAME.assign(answer=Y))
    return FusionClassifier().fit(table, table["answer"])


def test_an_arrow_label_is_named_and_left_out(model):
    assert (model.columns_["answer"], model.fitted().summary.label) == ("left out: the label itself", "answer")


@pytest.mark.parametrize(
    ("columns", "y", "found"),
    [
        ({"answer": Y}, Y.tolist(), ["answer"]),
        ({"answer": NAMES, "copy": NAMES}, pd.Series(NAMES, name="other"), ["answer", "copy"]),
        ({"answer": Y}, [None, *Y[1:]], ["answer"]),
        ({"label_text": NAMES, "size": Y + 2 * (FRAME["t"] > 0)}, Y, ["label_text"]),
        ({"a": Y, "b": 1 - Y}, np.column_stack([Y, 1 - Y]), ["a", "b"]),
        ({}, np.exp(FRAME["T"]), ["T"]),
        ({}, np.exp(FRAME[["T"]]), ["T"]),
        ({}, -FRAME["T"], ["T"]),
        ({}, FRAME["T"].clip(upper=5).round(1), ["T"]),
        ({"cost": FRAME["t"].mask(Y == 0)}, FRAME["t"].mask(Y == 0, 0).rename("cost"), ["cost"]),
        ({"cost": [f"${n * 99:,}" for n in range(40)]}, pd.Series(np.arange(40) * 99, name="cost"), ["cost"]),
        ({"pet": [None, *NAMES[1:]]}, pd.Series(NAMES, name="pet"), ["pet"]),
        ({"pet": NAMES}, pd.Series(Y, name="pet"), ["pet"]),
        ({"pet": PETS}, (PETS == "cat").rename("pet"), ["pet"]),
        ({"pet": PETS}, PETS.isin(["cat", "dog"]).rename("pet"), ["pet"]),
        ({"label": PETS}, PETS.isin(["cat", "dog"]).to_numpy(), ["label"]),
        ({"label": DIGITS}, (DIGITS > 1).to_numpy(), ["label"]),
        ({"pet": PETS}, pd.Series(LabelEncoder().fit_transform(PETS), name="pet_code"), ["pet"]),
        ({"pet": PETS}, pd.get_dummies(PETS), ["pet"]),
        ({"tags": TAGS}, TAGS.str.get_dummies(), ["tags"]),
        ({"price": PRICES}, np.log(PRICES).rename("log_price"), ["price"]),
        (dict(pd.get_dummies(DIGITS % 2, prefix="pet").items()), (DIGITS % 2 + 5).rename("pet"), ["pet_0", "pet_1"]),
        ({"stars": DIGITS}, (DIGITS == 3).rename("stars"), []),
        ({"pet": PETS}, PETS.isin(["cat", "dog"]).to_numpy(), []),
        ({"pet": PETS}, DIGITS.rename("cage"), []),
        ({"test": FRAME["t"].mask(DIGITS == 2)}, (DIGITS == 2).to_numpy(), []),
        ({"meows": PETS == "cat"}, PETS, []),
        ({"year": 1980 + np.arange(40)}, PRICES.cumsum().to_numpy(), []),
        ({"size": np.arange(40) % 12 + RNG.random(40)}, np.arange(40) % 12, []),
        ({}, FRAME["T"].shift(-1), []),
        ({}, FRAME["T"] > 3, []),
        ({"nearly": np.append(Y[:-1], 0)}, Y, []),
        ({"y": FRAME["t"]}, FRAME["T"].rename("y"), ["T"]),
    ],
)
@pytest.mark.filterwarnings("error")
def test_columns_that_give_the_label_away(columns, y, found):
    assert label_columns(y, as_table(FRAME.assign(**columns))) == found


@pytest.mark.parametrize(
    ("columns", "y"),
    [
        ({"pet": PETS}, pd.factorize(PETS)[0]),
        ({"pet": PETS}, LabelEncoder().fit_transform(PETS)),
        ({"pet": PETS.mask(Y == 0)}, PETS.mask(Y == 0).astype("category").cat.codes),
        ({"pet": PETS}, pd.get_dummies(PETS, drop_first=True).to_numpy()),
        ({"pet": PETS}, (PETS == "cat").to_numpy()),
        ({"digit": DIGITS}, np.eye(4)[DIGITS]),
        ({"digit": DIGITS}, (DIGITS == 2).to_numpy()),
        ({"tags": TAGS.str.split("|")}, MultiLabelBinarizer().fit_transform(TAGS.str.split("|"))),
        (dict(pd.get_dummies(PETS, drop_first=True, dtype=int).items()), pd.factorize(PETS)[0]),
        ({"price": PRICES}, np.log(PRICES.to_numpy())),
        ({"price": PRICES}, (1 / PRICES).tolist()),
        ({"price": PRICES.map("${:,.2f}".format)}, np.log1p(PRICES.to_numpy(np.float32))),
        ({"price": PRICES.mask(PRICES > 900, np.inf)}, PRICES.clip(upper=900).to_numpy()),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_column_that_only_its_values_link_to_y_is_named_and_kept(columns, y):
    table = as_table(FRAME.assign(**columns))
    with pytest.warns(UserWarning, match=f"y is {next(iter(columns))!r}.*in another form.*'ignore'"):
        assert label_columns(y, table) == []
    assert label_columns(y, table, declared=columns) == []


def test_class_labels_of_an_arrow_table_have_names_and_are_known_by_their_codes():
    table = as_table(pa.table({"size": FRAME["T"], "pet": Y}, metadata=CLASSES))
    assert (table.column("pet").tolist(), label_columns(Y, table)) == (NAMES.tolist(), ["pet"])


def test_a_hugging_face_data_set():
    datasets = pytest.importorskip("datasets")
    features = datasets.Features({"photo": datasets.Image(), "pet": datasets.ClassLabel(names=["cat", "dog"])})
    photos = [{"bytes": bytes([n]), "path": None} for n in range(5)]
    data = datasets.Dataset.from_dict({"photo": photos, "pet": [0, 1, -1, 0, 1]}, features).select([4, 3, 2, 1, 0])
    table, y = as_table(data), aligned(data, data["pet"], "y")
    assert cells(table) == {"photo": [b"\4", b"\3", b"\2", b"\1", b"\0"], "pet": ["dog", "cat", None, "dog", "cat"]}
    assert (y.tolist(), label_columns(y, table)) == ([1, 0, None, 1, 0], ["pet"])
    with pytest.raises(InputError, match="Choose one"):
        as_table(datasets.DatasetDict(train=data, test=data))


def test_values_follow_the_index_of_the_rows(model):
    ids = [f"p{n}" for n in range(40)]
    X, y = FRAME.set_axis(ids), pd.Series(Y, ids)[::-1]
    assert aligned(X, y, "y").tolist() == Y.tolist()
    assert model.score(X, y) == model.score(X, Y) > 0.9
    assert cells(as_table({"T": X["T"], "y": y}))["y"] == Y.tolist()
    assert aligned(FRAME, y, "y") is y  # an unrelated index leaves the position


@pytest.mark.parametrize("index", [range(40), np.arange(40) // 2], ids=["reset", "repeated"])
def test_an_index_that_cannot_pair_the_rows_is_refused(index):
    X = FRAME.set_axis(index)
    with pytest.raises(InputError, match="groups has the index of X in another order"):
        FusionClassifier().fit(X, Y, groups=X["t"][::-1])


def test_an_array_stands_for_the_fitted_frame(model, tmp_path):
    model.save(tmp_path / "m")
    for array in (FRAME.to_numpy(), FRAME.assign(answer=Y).to_numpy(), FRAME.to_numpy().astype(str).tolist()):
        assert_allclose(load(tmp_path / "m").predict_proba(array), model.predict_proba(FRAME), atol=1e-6)
    assert evaluate(model, FRAME.to_numpy(), Y, protocol="light")["accuracy"][0] == model.score(FRAME, Y)
    with pytest.raises(InputError, match="X has 1 features"):
        model.predict(FRAME[["T"]].to_numpy())


def test_a_frame_stands_for_the_fitted_array():
    model = FusionClassifier().fit(FRAME.to_numpy(), Y)
    assert_allclose(model.predict_proba(FRAME), model.predict_proba(FRAME.to_numpy()))
    with pytest.raises(InputError, match="none of the model's columns"):
        model.predict(FRAME[["T"]])


def test_a_frame_with_vectors_and_its_array():
    frame = FRAME.assign(embedding=list(np.random.default_rng(1).normal(size=(40, 3))))
    for fitted_on in (frame, frame.to_numpy()):
        model = FusionClassifier().fit(fitted_on, Y)
        assert_allclose(model.predict_proba(frame), model.predict_proba(frame.to_numpy()))


def test_an_array_keeps_its_names_in_a_batch_without_words():
    rows = FRAME.assign(code=np.array(["007", "A7", None, "7"])[np.arange(40) % 4]).to_numpy()
    model = FusionClassifier().fit(rows, Y)
    one_by_one = [model.predict_proba(rows[row : row + 1])[0] for row in range(4)]
    assert_allclose(one_by_one, model.predict_proba(rows)[:4], atol=1e-5)
    assert cells(for_fitting(as_table([["1", "2"]]), {})) == {"view0": [[1, 2]]}


def test_a_view_gives_the_columns_that_it_was_made_from(model):
    view = Table({"lab": FRAME.to_numpy()}, headers={"lab": ["T", "t"]})
    assert_allclose(model.predict_proba(view), model.predict_proba(FRAME))


def test_a_column_is_never_filled_from_its_namesake(model):
    with pytest.warns(UserWarning, match="no column 'T'"):
        assert_allclose(model.predict_proba(FRAME[["t"]]), model.predict_proba(FRAME.assign(T=np.nan)))
    with pytest.raises(InputError, match="no column 'T'"):
        Table.concat([as_table(FRAME), as_table(FRAME[["t"]])])
    with pytest.raises(InputError, match="no column 'T'"):
        as_table({"view": FRAME[["t"]]}).column("view", ["T", "t"])


def test_objects_become_columns_however_they_are_written():
    objects = [{"a": 1, "b": {"c": "x", "photo": {"bytes": b"p", "path": None}}}, None, {"a": 2, "b": None}]
    frame = pd.DataFrame({"m": objects, "n": 0})
    expected = {"m.a": [1, None, 2], "m.b.c": ["x", None, None], "m.b.photo": [b"p", None, None], "n": [0] * 3}
    for X in (frame, pa.Table.from_pandas(frame), pd.read_csv(io.StringIO(frame.to_csv(index=False)))):
        assert cells(expand_objects(as_table(X))) == expected
    assert cells(expand_parents(as_table({"m": ['{"a": true}']}), ["m.a"])) == {"m.a": [True]}
    assert list(expand_objects(as_table(frame), kept=["m"]).columns) == ["m", "n"]
    assert cells(with_fields(as_table({"m": [np.nan]}), ["m.a"]))["m.a"] == [None]


def test_objects_with_too_many_keys_or_a_taken_name_are_refused():
    with pytest.raises(InputError, match="different keys"):
        expand_objects(as_table({"m": [dict.fromkeys(range(limits.MAX_FIELDS + 1), 1)]}))
    with pytest.raises(InputError, match="both as a column and in an object"):
        expand_objects(as_table({"m": [{"a": 1}], "m.a": [2]}))


@pytest.mark.filterwarnings("ignore:The column .meta.t. is blank")
@pytest.mark.filterwarnings("error")
def test_a_model_of_objects_answers_frames_and_requests_alike():
    rows = [{"meta": fields} for fields in FRAME.to_dict("records")]
    model = FusionClassifier().fit(rows, Y)
    asked = [rows[0], rows[1], {"meta": {"T": 6.0}}, {"meta": None}]
    expected = [model.explain([row])["confidence"][0] for row in asked]
    assert model.predict(asked[:3]).tolist() == [0, 1, 1]
    with TestClient(create_app(model)) as client:
        answer = client.post("/predict", json={"rows": asked}).json()
    assert_allclose([row["confidence"] for row in answer["predictions"]], expected, atol=1e-5)
    assert not any("no column" in warning for warning in answer["warnings"])
