from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from fusewise.errors import InputError
from fusewise.table.objects import as_table
from fusewise.table.table import Table


def test_frames_keep_their_values_whatever_the_dtype():
    frame = pd.DataFrame(
        {
            "nullable": pd.array([1, None], dtype="Int64"),
            "arrow": pd.array(["a", None], dtype="string[pyarrow]"),
            "flag": pd.array([True, None], dtype="boolean"),
            "kind": pd.Categorical([3, 4]),
            7: [0.5, 1.5],
        }
    )
    table = as_table(frame)
    np.testing.assert_array_equal(table.column("nullable"), [1, np.nan])
    assert [table.column(name).tolist() for name in ("arrow", "flag", "kind", "7")] == [
        ["a", None],
        [True, None],
        [3, 4],
        [0.5, 1.5],
    ]
    assert table.categorical == {"kind"}
    assert list(as_table(pd.DataFrame([[1, 2]], columns=["a", "a"])).columns) == ["a", "a.1"]


def test_polars_frames_and_row_dicts():
    polars = pytest.importorskip("polars")
    for X in (polars.DataFrame({"t": ["a", None], "n": [1, 2]}), [{"t": "a", "n": 1}, {"n": 2}]):
        assert {k: v.tolist() for k, v in as_table(X).columns.items()} == {"t": ["a", None], "n": [1, 2]}


def test_views_are_neither_copied_nor_made_dense():
    dense = np.ones((3, 2))
    table = as_table([dense, sparse.coo_matrix(np.eye(3))])
    assert table.column("view0") is dense
    assert isinstance(table.take(np.array([2, 0])).column("view1"), sparse.csr_array)


def test_one_matrix_is_a_view_unless_it_holds_words():
    np.testing.assert_array_equal(as_table([[1, None], [3, 4]]).column("view0"), [[1, np.nan], [3, 4]])
    assert as_table([[1, "a"], [2, "b"]]).column("x1").tolist() == ["a", "b"]


@pytest.mark.parametrize(
    "cells",
    [np.zeros((2, 4, 4, 3)), [np.zeros(3), None], [(np.zeros(9), 8000)] * 2, [b"a", Path("b")]],
)
def test_media_and_vectors_with_gaps_are_cells(cells):
    column = as_table({"m": cells}).column("m")
    assert (column.shape, column.dtype) == ((2,), object)
    assert type(column[0]) is type(cells[0])


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.ones(3), "Reshape your data"),
        (np.ones((3, 2), dtype=complex), "Complex data not supported"),
        (np.ones((3, 0)), r"0 feature\(s\) \(shape=\(3, 0\)\) while a minimum of 1 is required."),
        (np.ones((0, 3)), "0 sample"),
        ({"a": [1, 2], "b": [1]}, "'a' has 2 rows and 'b' has 1"),
        ({"a": "text"}, "put it in a list"),
        ("train.csv", "must be a data frame"),
    ],
)
def test_bad_input_is_named(X, message):
    with pytest.raises(InputError, match=message):
        as_table(X)


def test_columns_are_found_by_name():
    table = as_table({"Price ": [1], "price": [2], "Photo": [3]})
    assert [table.find(name) for name in ("price", " PHOTO", "x")] == ["price", "Photo", None]
    with pytest.raises(InputError, match="Did you mean 'Photo'"):
        table.column("foto")


def test_named_features_of_a_view_come_in_the_order_asked():
    table = as_table({"face": pd.DataFrame({"b": [2], "a": [1], "extra": [9]})})
    assert table.column("face", ["a", "B"]).tolist() == [[1, 2]]


def test_places_survive_take_and_concat():
    a, b = (Table({"x": np.arange(2)}, lines=np.array([2, 5]), place=f"{name} line") for name in "ab")
    table = Table.concat([a, b]).take(np.array([3, 0])).take(slice(0, 1))
    assert (table.where(0), table.column("x").tolist()) == ("b line 5", [1])
