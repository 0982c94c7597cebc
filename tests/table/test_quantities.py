import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fusewise.errors import InputError
from fusewise.io.files import read_table
from fusewise.table.labels import read_labels, target_table
from fusewise.table.quantities import read_quantity

RNG = np.random.default_rng(0)
SALARIES = RNG.lognormal(11, 0.4, 2000).round(-3).astype(int)
QUANTITIES = {
    "whole prices": RNG.integers(5_000, 900_000, 300),
    "whole prices as floats": RNG.integers(5_000, 900_000, 300).astype(float),
    "rounded salaries": SALARIES,
    "amounts": [f"${salary:,}" for salary in SALARIES],
    "a few ages": RNG.integers(18, 90, 60),
    "decimals": RNG.normal(size=50),
}
CLASSES = {
    "ratings": RNG.integers(1, 6, 300),
    "68 people": np.arange(1, 69).repeat(10),
    "one row a class": np.arange(200),
    "one row a class, numbered from 1001": np.arange(1001, 1051),
    "a long tail of codes": np.unique(RNG.zipf(1.3, 500), return_inverse=True)[1],
    "scattered ids that recur": RNG.choice(10**6, 100).repeat(4),
    "status codes": RNG.choice([200, 301, 404, 500], 100),
    "price tiers": RNG.choice(["$5", "$10", "$20"], 100),
    "ids as text": RNG.choice(10**6, 100).astype(str),
    "ids as a category": pd.Series(RNG.choice(10**6, 100), dtype="category"),
}


@pytest.mark.parametrize("name", QUANTITIES)
def test_a_quantity_is_refused_as_classes(name):
    with pytest.raises(InputError, match="FusionRegressor"):
        read_labels(QUANTITIES[name])


@pytest.mark.parametrize("name", CLASSES)
def test_codes_stay_classes(name):
    assert len(read_labels(CLASSES[name]).classes) == len(set(CLASSES[name]))


@pytest.mark.parametrize(
    ("y", "expected"),
    [
        (["$1,200", "$950.50", " ", None, "N/A"], [1200, 950.5, np.nan, np.nan, np.nan]),
        (["1.200,50 €", "3 €"], [1200.5, 3]),
        (["12%", "(5)", 3], [0.12, -5, 3]),
        (pd.array([1, None, 3], dtype="Int64"), [1, np.nan, 3]),
        (pd.Series([2, 1], dtype="category"), [2, 1]),
        (pd.Series(pd.to_timedelta(["1min", "2s"])), [60, 2]),
        ([True, False], [1, 0]),
    ],
)
def test_a_quantity_is_read_as_people_write_it(y, expected):
    np.testing.assert_array_equal(read_quantity(*target_table(y)), expected)


@given(st.lists(st.integers(-(10**11), 10**11), min_size=2, max_size=20, unique=True))
def test_any_amount_reads_back(cents):
    texts = [f"${amount / 100:,.2f}" for amount in cents]
    np.testing.assert_array_equal(read_quantity(*target_table(texts)), np.array(cents) / 100)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1, 2, np.inf], "row 2.*infinity"),
        (["1", "-inf", "3"], "row 1.*infinity"),
        ([1, 1e200], "row 1.*too large"),
        ([None, 5, 5, 5], "constant: it is 5 in every row from row 1 to row 3"),
        (["10", "on request", "30"], "row 1: 'on request'.*not a number"),
        (pd.Series([10, 20, "free"], name="price"), "row 2: 'free' in column 'price'"),
        ([None, np.nan], "No row has a value"),
        (pd.to_datetime(["2024-01-01", "2024-02-01"]), "dates"),
        (pd.Series([[1, 2], [3, 4]]), "vectors"),
        (np.ones((3, 2)), "1d array"),
    ],
)
def test_a_bad_quantity_is_named_with_its_row(y, message):
    with pytest.raises(InputError, match=message):
        read_quantity(*target_table(y))


def test_a_files_bad_quantity_is_named_with_its_line(tmp_path):
    (tmp_path / "homes.csv").write_text("area,price\n50,100\n60,sold\n70,300\n")
    with pytest.raises(InputError, match=r"homes\.csv line 3: 'sold'"):
        read_quantity(read_table([tmp_path / "homes.csv"]), "price")
