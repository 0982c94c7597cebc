"""The values that a column of a table gives, for cells that hold more than one plain number or word."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from fusewise import FusionClassifier, InputError, load
from fusewise.modalities.detection import recognise
from fusewise.modalities.tabular.fields import fit_field
from fusewise.table.objects import as_table
from fusewise.table.quantities import are_amounts
from fusewise.tasks.amounts import read_amounts

RNG, N = np.random.default_rng(0), 120
PAIRS = RNG.integers([100, 50], [180, 100], (N, 2))
PRESSURES = [f"{high}/{low}" for high, low in PAIRS]


def fit(cells):
    return fit_field(as_table({"x": cells}), "x")


def read(field, cells):
    return field.read(as_table({"x": cells}), "x")[0]


def reading(cells, name="x"):
    plan = recognise(as_table({name: cells, "other": RNG.normal(size=N)}))
    kinds = (kind for kind, columns in plan.modalities.values() if name in columns)
    return plan.left_out.get(name) or plan.types.get(name) or next(kinds)


@pytest.mark.parametrize("form", ["{}/{}", "{} / {} mmHg", "{}x{}", "{} × {}cm", "{}cmx{}cm", "{},0*{},0"])
def test_joined_numbers_are_read_one_by_one(form):
    cells = [form.format(*pair) for pair in PAIRS]
    assert reading(cells) == "tabular"
    np.testing.assert_array_equal(read(fit(cells), [*cells, "n/a", None]), [*PAIRS, [np.nan] * 2, [np.nan] * 2])


def test_joined_numbers_convert_their_units_and_must_be_joined():
    boxes = fit([f"{high} x {low} x 5 cm" for high, low in PAIRS])
    assert (boxes.describe(), read(boxes, ["2m x 30 x 50 mm"]).tolist()) == ("3 numbers (cm)", [[200, 3, 5]])
    with pytest.raises(InputError, match="row 1: '120' in column 'x' is not 2 numbers"):
        read(fit(PRESSURES), ["120/80", "120"])


@pytest.mark.parametrize(
    ("odd", "expected"), [("not taken", [np.nan] * 2), ("2008/09", [2008, 9]), ("1/2/3", [1, 2, 3])]
)
def test_a_few_odd_cells_among_joined_numbers_do_not_stop_a_fit(odd, expected):
    values = read(fit([*PRESSURES, odd]), [odd, "120/80"])
    np.testing.assert_array_equal(values, [expected, [120, 80, np.nan][: len(expected)]])


@pytest.mark.parametrize(
    "cells",
    [["<30 days", ">30 days"], ["<30 min", "1 hour", "2 hours", ">2 hours"], ["<5", "<10", "<20", "<50", "<99", ">99"]],
)
def test_bands_that_share_a_number_are_categories(cells):
    assert fit(cells * 9).describe() == f"category of {len(cells)}"


@pytest.mark.parametrize("prefix", ["rs", "RS", "TL-", "CAD-"])
def test_codes_that_start_as_a_currency_are_no_amounts(prefix):
    cells = np.array([f"{prefix}{100 + 7 * n}" for n in range(N)], object)
    assert reading(cells) == "an identifier"
    assert not are_amounts(cells)


def test_not_all_joined_numbers_are_amounts():
    assert reading([f"{n + 1}/2024" for n in range(N)]) == "a row number"
    assert fit([f"{n % 12 + 1:02}/{20 + n % 7}" for n in range(N)]).type == "category"
    assert fit(["4x4", "4x2"] * 20).type == "category"


@pytest.mark.parametrize("cell", ["Rs. 8371", "Rs.8,371.00", "₹8371/-", "Rp 8371", "8371 Kč", "8371円", "BRL 8371"])
def test_currencies(cell):
    assert read(fit([cell]), [cell, "12"]).tolist() == [[8371], [12]]


@pytest.mark.parametrize("unit", ["", "/mo"])
def test_mixed_currencies_are_kept_apart(unit):
    cells = [amount + unit for amount in ["$1", "USD 2", "$3", "€4", "5 EUR", "£6"]]
    assert read(fit(cells), cells).tolist() == [[1, 0], [2, 0], [3, 0], [4, 1], [5, 1], [6, 2]]
    with pytest.raises(InputError, match="row 0: 'x' is in ¥"):
        read(fit(cells), [f"¥5{unit}"])


def test_a_target_has_one_currency():
    with pytest.raises(InputError, match=r"mixes the currencies \$ and €"):
        read_amounts(as_table({"x": ["$1k", "€2k"]}), "x")


def test_durations_do_not_stand_for_numbers_of_an_unknown_unit():
    field, waits = fit([90_000, 1500]), pd.to_timedelta([90], unit="s")
    assert read(replace(field, literal=True), waits).tolist() == [[90]]
    with pytest.raises(InputError, match="holds durations"):
        read(field, waits)


def test_stray_punctuation_makes_no_new_category():
    field = fit(["AA"] * 9 + ["AA."] + ["Aa"] * 8 + ["U.S.A."] * 3 + ["A+"] * 2 + ["A-"])
    assert field.describe() == "category of 5"
    assert read(field, ["AA.", "Aa;", "'AA'", "USA", "A+,", "A-", "A"]).ravel().tolist() == [0, 1, 0, 2, 3, 4, -1]
    assert read(replace(field, literal=True), ["AA."]).tolist() == [[-1]]


IDS = RNG.choice(90_000, 40, replace=False)


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("x", [RNG.choice(IDS, 4, replace=False).tolist() for _ in range(N)], "tags"),
        ("x", [str(RNG.choice(40, 4, replace=False).tolist()) for _ in range(N)], "tags"),
        ("x", [RNG.choice(200, 8 + n % 9, replace=False).tolist() for n in range(N)], "tags"),
        ("x", [RNG.choice(IDS, 8 + n % 9).tolist() for n in range(N)], "tags"),
        ("item_ids", RNG.integers(90_000, size=(N, 3)).tolist(), "tags"),
        ("x", RNG.integers(256, size=(N, 3)).tolist(), "vector"),
        ("x", RNG.poisson(3, (N, 10)).tolist(), "vector"),
        ("x", RNG.integers([20, 150, 60], [30, 160, 70], (N, 3)).tolist(), "vector"),
        ("x", [sorted(RNG.choice(200, 8 + n % 9, replace=False).tolist()) for n in range(N)], "tags"),
        ("x", [sorted(RNG.choice(20, 4, replace=False).tolist()) for _ in range(N)], "vector"),
        ("x", [RNG.choice(10, 2, replace=False).tolist() for _ in range(N)], "vector"),
        ("x", [RNG.integers(60, 100, 30 + n % 9).cumsum().tolist() for n in range(N)], "series"),
        ("x", [RNG.permutation(6).tolist() for _ in range(N)], "vector"),
        ("x", [(16 * RNG.integers(60, size=20 + n % 9)).tolist() for n in range(N)], "series"),
    ],
)
def test_lists_of_ids_are_told_from_lists_of_readings(name, cells, expected):
    assert reading(cells, name) == expected


def test_a_saved_model_learns_from_pieces_and_currencies(tmp_path):
    in_euros = RNG.random(N) < 0.5
    X = pd.DataFrame({"pressure": PRESSURES, "fee": np.where(in_euros, "€5", "$5")})
    y = (PAIRS[:, 1] > 75) + 2 * in_euros
    FusionClassifier().fit(X[:90], y[:90]).save(tmp_path / "model")
    model = load(tmp_path / "model")
    assert model.columns_ == {"pressure": "2 numbers, in tabular", "fee": "number (€, $), in tabular"}
    assert model.score(X[90:], y[90:]) > 0.85
