import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.preprocessing import MultiLabelBinarizer

from fusewise.errors import InputError
from fusewise.table.objects import as_table
from fusewise.table.tags import file_tags, holds_tags, read_tags

ROWS = st.lists(st.lists(st.sampled_from(["joy", "fear", "sci fi", "it's", "é"]), unique=True), min_size=1, max_size=9)


@given(ROWS)
def test_lists_give_scikit_learns_matrix(rows):
    reference = MultiLabelBinarizer()
    tags = read_tags(rows)
    np.testing.assert_array_equal(tags.matrix, reference.fit_transform(rows))
    assert tags.names == reference.classes_.tolist()


@given(ROWS, st.sampled_from(["|".join, "; ".join, ", ".join, repr, json.dumps]))
def test_joined_tags_read_back(rows, join):
    assert file_tags(as_table({"tags": [join(row) for row in rows]}), "tags")[0].tolist() == rows


def test_a_files_tags_merge_spellings_and_may_hold_a_lesser_separator():
    tags, notes = file_tags(as_table({"tags": ["Bed, bath|toys", "Toys", "toys|", None]}), "tags")
    assert tags.tolist() == [["Bed, bath", "toys"], ["toys"], ["toys"], []]
    assert notes == ["Read a blank 'tags' as no tags, in 1 of 4 rows.", "Read the label 'Toys' as 'toys'."]


@pytest.mark.parametrize(
    ("y", "expected"),
    [
        (["a|b", "c"], False),
        ([["a"], ["b"]], False),
        (np.ones((3, 1)), False),
        (pd.DataFrame({"y": [0, 1]}), False),
        ([["a"], []], True),
        ([{"a"}, {"b"}], True),
        (pd.Series([["a"], ["b"]]), True),
        (np.eye(2), True),
    ],
)
def test_what_holds_tags(y, expected):
    assert holds_tags(y) is expected


@pytest.mark.parametrize(
    ("y", "matrix", "labelled"),
    [
        ([["a"], None, [], ["b", "", "b"]], [[1, 0], [0, 0], [0, 0], [0, 1]], [1, 0, 1, 1]),
        ([[0, 1], [1, 1]], [[0, 1], [1, 1]], [1, 1]),
        ([[3, 7], [7, 9]], [[1, 1, 0], [0, 1, 1]], [1, 1]),
        (np.array([[0, 1], [np.nan, np.nan]]), [[0, 1], [0, 0]], [1, 0]),
        (pd.DataFrame({"a": ["Yes", "no"], "b": [False, True]}), [[1, 0], [0, 1]], [1, 1]),
        (pd.DataFrame({"a": [1, None, None], "b": [1, 1, None]}), [[1, 1], [0, 1], [0, 0]], [1, 1, 1]),
    ],
)
def test_a_blank_row_is_not_a_row_without_tags(y, matrix, labelled):
    tags = read_tags(y)
    assert (tags.matrix.tolist(), tags.labelled.tolist()) == (matrix, labelled)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.array([[0, 1], [2, 0]]), "row 1, column 0 is 2"),
        ([[0, 2], [1, 1]], "row 0, column 1 is 2"),
        (pd.DataFrame({"a": [0, 1], "b": [0.3, 1]}), "row 0, column 'b' is 0.3"),
        (pd.DataFrame({"a": [0, 1], "b": [1, None]}), "row 1, column 'b' is blank"),
        ([["a"], "b"], "Row 1 of y is 'b'"),
        ([["a"], [1, 2]], "int .* and str"),
    ],
)
def test_bad_tags_are_named_with_their_row(y, message):
    with pytest.raises(InputError, match=message):
        read_tags(y)
