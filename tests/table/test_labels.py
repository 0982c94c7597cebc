import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import DataConversionWarning

from fusewise.errors import InputError
from fusewise.limits import MAX_CLASSES
from fusewise.table.labels import file_labels, label_codes, read_labels
from fusewise.table.objects import as_table


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (["NA", "", "007"], ["007", "NA"]),
        ([2, None, 1], [1, 2]),
        ([True, None, False], [False, True]),
        (np.array([2, np.nan, 1]), [1.0, 2.0]),
        (pd.array([2, None, 1], dtype="Int64"), [1, 2]),
        (pd.Series([2, None, 1], dtype=pd.CategoricalDtype([2, 1])), [1, 2]),
    ],
)
def test_labels_keep_their_type(y, classes):
    labels = read_labels(y)
    assert repr(labels.classes.tolist()) == repr(classes)
    assert (labels.codes.tolist(), labels.unlabelled) == ([1, -1, 0], 1)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "requires y to be passed"),
        (["a", "a"], "one class"),
        ([0.5, 1], "continuous"),
        ([np.inf, 1], "continuous"),
        ([None, None], "No row has a label"),
        (["a", 1], r"int \(1\) and str"),
        (np.eye(3), "1d array"),
        (np.arange(MAX_CLASSES + 1), "limit"),
    ],
)
def test_bad_labels_are_named(y, message):
    with pytest.raises(InputError, match=message):
        read_labels(y)


def test_a_column_vector_warns():
    with pytest.warns(DataConversionWarning):
        assert read_labels([[1], [0]]).codes.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("cells", "expected", "notes"),
    [
        (["cat", "Cat ", "cat", "None"], ["cat", "cat", "cat", "None"], ["Read the label 'Cat ' as 'cat'."]),
        (["007", "7"], ["007", "7"], []),
        (["1.0", "2.000e+00", "-1", None], [1, 2, -1, None], []),
        (["1,5", "2"], [1.5, 2.0], []),
    ],
)
def test_file_labels(cells, expected, notes):
    labels, said = file_labels(as_table({"y": cells}), "y")
    assert (repr(labels.tolist()), said) == (repr(expected), notes)


def test_label_codes_prefer_an_exact_match():
    classes = np.array(["1", "A", "a", "b"], dtype=object)
    assert label_codes(["A", "a", " B", 1.0, None, "z"], classes).tolist() == [1, 2, 3, 0, -1, -2]
