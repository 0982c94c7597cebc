"""Tags, vectors, measurements and categories as users write them, and what the label says of a column."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from fusewise import FusionClassifier, InputError, load
from fusewise.modalities.detection import recognise
from fusewise.modalities.tabular.infinities import fit_stand_ins
from fusewise.serve import create_app
from fusewise.table.objects import as_table

RNG, N = np.random.default_rng(0), 240
Y = RNG.permutation(N) % 3
NOISE = RNG.standard_normal(N)
TAGS = [
    [["wool", "usb c", "tea"][k], *RNG.permutation(["sale", "new", "eco", "top"])[: n % 4].tolist()]
    for n, k in enumerate(Y)
]
VECTORS = RNG.standard_normal((N, 4)).round(3)
MINUTES = RNG.integers(1, 200, N)


def fitted(cells, name="x", word=None, y=Y):
    """How a column is described, and the modality that reads it."""
    table = as_table({"noise": NOISE, name: cells})
    plan = recognise(table, {name: word} if word else None, strata=y)
    kind = next((kind for kind, columns in plan.modalities.values() if name in columns), None)
    if kind not in ("tabular", "vector"):
        return kind or "left out", None
    modality = plan.fit(list(plan.modalities), table, {}, "fast")[-1]
    return modality.describe(name), modality


def values(modality, cells):
    return modality.values(as_table({"noise": NOISE[: len(cells)], "x": cells}))


@pytest.mark.parametrize(
    "write",
    [tuple, set, np.array, json.dumps, str, lambda tags: str(tuple(tags)), lambda tags: str(np.array(tags))]
    + [separator.join for separator in ("|", "; ", ",", ", ")]
    + [lambda tags: "{" + ",".join(tags) + "}"],
)
def test_tags_read_alike_in_every_form(write):
    lists = [[], *TAGS[1:]]
    cells = pd.Series([write(tags) for tags in lists])
    (about, own), (_, from_lists) = fitted(cells), fitted(lists)
    expected = values(from_lists, lists)
    assert about == "tags of 7" and expected[:, 1:].sum(1).tolist() == list(map(len, lists))
    for modality in (own, from_lists):
        np.testing.assert_array_equal(values(modality, cells), expected)


def test_a_new_tag_leaves_the_absent_ones_unknown_and_a_row_of_blanks_is_missing():
    _, modality = fitted(TAGS)
    read = modality.values(as_table({"x": [["Tea", "unheard of"], ["tea", ""], [], None]}))[:, 1:]
    assert read[0].tolist() == (2 * read[1] - 1).tolist() and read[1:3].sum(1).tolist() == [1, 0]
    assert np.isnan(read[3]).all()


@pytest.mark.parametrize(
    "write",
    [
        lambda row: " ".join(map(str, row)),
        lambda row: ",".join(map(str, row)),
        lambda row: ";".join(map(str, row)).replace(".", ","),
        lambda row: "\t".join(f"{value:+e}" for value in row),
        lambda row: str(tuple(row.tolist())),
        lambda row: str(list(row)),
        lambda row: f"tensor({row.tolist()})",
        str,
        repr,
    ],
)
def test_a_vector_as_text(write):
    cells = ["NA", *map(write, VECTORS[1:])]
    about, modality = fitted(cells)
    assert about == "vector of 4"
    np.testing.assert_allclose(values(modality, cells)[1:], VECTORS[1:], atol=1e-6)


def test_a_vector_that_numpy_cut_short_is_refused():
    with pytest.raises(InputError, match="cut short"):
        fitted([str(np.full(2000, 0.5))] * N)


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("x", [" ".join("#" + tag.replace(" ", "") for tag in tags) for tags in TAGS], "tags of 7"),
        ("x", [tags if n % 4 == 0 else [] for n, tags in enumerate(TAGS)], "tags of 3"),
        ("x", [[f"the parcel {n} is late", "please call me back"] for n in range(N)], "text"),
        ("x", RNG.choice(["Paris, France", "Oslo, Norway"], N), "category of 2"),
        ("x", [f"well, it came {n} days late, I think" for n in range(N)], "text"),
        ("x", [f"555 {100 + n} {4000 + n}" for n in range(N)], "text"),
        ("x", [f"{1 + n} {100 + n},5" for n in range(N)], "number"),
        ("x", [f"{n}.5kg" if n % 3 else f"{n} lbs" for n in range(N)], "number (kg)"),
        ("x", ["80s", "90s", "00s"] * (N // 3), "category of 3"),
        ("x", [[3, 17], [5], [17, 5, 40]] * (N // 3), "tags of 4"),
        ("x", ["[3, 17]", "[5]", "[17, 5, 40]"] * (N // 3), "tags of 4"),
        ("x", RNG.choice(["4G", "5G"], N), "category of 2"),
        ("x", [f"{n // 60}:{n % 60:02}:00" for n in MINUTES], "number (duration)"),
        ("x", [f"{n // 6}:{n % 60:02}:00" for n in MINUTES], "number (duration)"),
        ("x", [f"{n // 4}:{n % 60:02}" for n in MINUTES], "number (duration)"),
        ("x", [f"{n // 10}:{n % 60:02}:00" for n in MINUTES], "date"),
        ("x", [f"{n // 10}:{n % 60:02}" for n in MINUTES], "date"),
        ("x", np.array(["AA", "Aa", "aa"])[Y], "category of 3"),
        ("x", ["Red", "RED", *RNG.choice(["red", "blue"], N - 2)], "category of 2"),
        ("x", RNG.choice(["TRUE", "True", "no"], N), "category of 2"),
        ("x", [f"see this https://example.com/{n}.jpg" for n in range(N)], "text"),
        ("x", [f"rated {n % 5}/5 by {n} people on example.org" for n in range(N)], "text"),
        ("x", [f"it came late and/or broken, see {n}.pdf" for n in range(N)], "text"),
        ("x", [f"https://example.com/page/{n}" for n in range(N)], "left out"),
        ("x", [f"My Documents/report of week {n}.pdf" for n in range(N)], "left out"),
        ("built", 1780 + RNG.permutation(N), "number"),
        ("Subject", [f"Order {n} is late" for n in range(N)], "text"),
        ("subject", [f"{['Refund', 'Late', 'Broken'][k]} {n}" for n, k in enumerate(Y)], "text"),
        ("subject", [f"Patient {n}" for n in range(N)], "left out"),
    ],
)
def test_what_a_column_is(name, cells, expected):
    assert fitted(cells, name)[0] == expected


@pytest.mark.parametrize(
    ("name", "cells", "kept"),
    [
        ("store_id", 3 * RNG.integers(25, size=N) + Y, True),
        ("Product ID", [f"P{3 * n + k}" for n, k in zip(RNG.integers(18, size=N), Y)], True),
        ("rank", np.argsort(np.argsort(Y + 0.3 * NOISE)), True),
        ("index", 100_000 * Y + RNG.permutation(90_000)[:N], True),
        ("Id", np.argsort(np.argsort(Y + 0.3 * NOISE)), False),  # as in a sorted table that was shuffled
        ("Customer ID", 100_000 * Y + RNG.permutation(90_000)[:N], False),
        ("patient_id", 3 * RNG.integers(25, size=N) + Y, False),  # new rows come from new patients
    ],
)
def test_evidence_from_the_label_beats_a_name(name, cells, kept):
    assert (fitted(cells, name)[0] != "left out") == kept
    assert fitted(cells, name, y=np.random.default_rng(1).permutation(Y))[0] == "left out"


def test_an_unseen_spelling_is_the_commonest_one():
    _, modality = fitted(["AA", "AA", "Aa"] * (N // 3))
    assert values(modality, ["AA", " Aa", "aA", "bb"])[:, 1].tolist() == [0, 1, 0, -1]


def test_units_that_do_not_convert_are_a_category_beside_the_amount():
    _, modality = fitted([f"{n}.5 kmpl" if n % 9 else f"{n} km/kg" for n in range(N)])
    assert values(modality, ["20.5 kmpl", "30 km/kg"])[:, 1:].tolist() == [[20.5, 0], [30, 1]]


@pytest.mark.parametrize(
    ("word", "cells", "expected", "first_value"),
    [
        ("category", np.arange(N) % 4, "category of 4", 0),
        ("category", ["2024-01-02"] * N, "category of 1", 0),
        ("number", [f"{n + 7:03}" for n in range(N)], "number", 7),
        ("number", pd.Categorical(["4G", "5G"] * (N // 2)), "number (g)", 4),
        ("date", [19700103.0, None] * (N // 2), "date", 2),
        ("tags", [[3, 17], [3]] * (N // 2), "tags of 2", 1),
        ("tags", [[3, 17], [3, 5]] * (N // 2), "tags of 3", 1),
    ],
)
def test_a_declared_type(word, cells, expected, first_value):
    about, modality = fitted(cells, word=word)
    assert (about, values(modality, cells)[0, 1]) == (expected, first_value)


@pytest.mark.parametrize("word", ["number", "date"])
def test_a_declared_type_that_the_cells_are_not_is_refused(word):
    with pytest.raises(InputError, match=f"row 0: 'red' in column 'x' is not a {word}"):
        fitted(["red"] * N, word=word)


def test_a_type_can_be_declared_within_a_group():
    plan = recognise(as_table({"a": Y, "b": Y, "c": NOISE}), {"place": ["a", "b"], "a": "category"})
    assert (plan.modalities["place"], plan.types) == (("tabular", ["a", "b"]), {"a": "category"})


def test_a_saved_model_reads_a_file_and_a_request_as_it_read_the_frame(tmp_path):
    sent = pd.Timestamp("2024-01-01", tz="Asia/Tokyo") + pd.to_timedelta(RNG.integers(10**5, size=N), unit="min")
    weights = [f"{n} kg" if n % 2 else f"{n} lb" for n in MINUTES]
    X = pd.DataFrame({"tags": TAGS, "weight": weights, "wait": pd.to_timedelta(MINUTES, unit="min"), "sent": sent})
    y = (Y == 0) | (sent.hour < 6) | (MINUTES > 170)
    model = FusionClassifier().fit(X[:200], y[:200])
    assert model.score(X[200:], y[200:]) > 0.9
    model.save(tmp_path / "model")
    loaded, expected = load(tmp_path / "model"), model.predict_proba(X)

    in_utc = X.assign(sent=sent.tz_convert("UTC"))
    np.testing.assert_allclose(loaded.predict_proba(pd.read_csv(io.StringIO(in_utc.to_csv()))), expected, atol=1e-6)
    rows = json.loads(X.to_json(orient="records", date_format="iso"))
    with TestClient(create_app(loaded)) as client:
        answers = client.post("/predict", json={"rows": rows}).json()["predictions"]
    assert [answer["prediction"] for answer in answers] == model.predict(X).tolist()


def test_a_new_tag_is_passed_over_where_training_had_many():
    _, modality = fitted([[*tags, f"item {n}"] if n % 10 == 0 else tags for n, tags in enumerate(TAGS)])
    with_new, without = modality.values(as_table({"x": [["tea", "unheard of"], ["tea"]]}))[:, 1:]
    assert with_new.tolist() == without.tolist()


@pytest.mark.parametrize(
    ("values", "read_as"),
    [
        ([5, 10, 20, 50, 100, 200, 500, 1000], "number"),
        ([1, 2, 4, 8, 16, 32, 64, 128], "number"),
        ([19, 29, 39, 49, 59, 69, 79, 89], "number"),
        ([1, 2, 3, 4, 5, 6, 7, 99], "category"),
        ([10115, 20095, 28195, 45127, 50667, 60311, 70173, 80331], "category"),
        (range(1000, 9000, 200), "category"),
    ],
)
def test_amounts_stay_numbers_though_neighbours_differ(values, read_as):
    places = np.random.default_rng(1).integers(len(values), size=N)
    assert fitted(np.array(values)[places], y=places % 2)[0].startswith(read_as)


@pytest.mark.parametrize("written", ["K{}".format, lambda code: "".join("ABCDEFGHIJ"[int(d)] for d in str(code))])
def test_codes_that_seldom_repeat_are_categories_if_they_tell_of_the_label(written):
    codes = np.random.default_rng(2).permutation(1200) % 400 + 10_000
    table = as_table({"procedure": [written(code) for code in codes]})
    assert recognise(table, strata=codes % 2).modalities == {"tabular": ("tabular", ["procedure"])}
    assert "tabular" not in recognise(table, strata=np.arange(1200) % 2).modalities


@given(arrays(float, (6, 3), elements=st.floats(-1e12, 1e12) | st.sampled_from([np.nan, np.inf, -np.inf])))
def test_stand_ins_for_infinity_are_finite_and_beyond_every_number(values):
    below, above = fit_stand_ins(values)
    assert np.isfinite([below, above]).all() and (below < above).all()
    assert ((below <= values) & (values <= above))[np.isfinite(values)].all()
