import warnings

import numpy as np
import pandas as pd
import pytest

from fusewise import FusionClassifier


def customers(seed, rows):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"plan": rng.choice(["basic", "plus", "pro"], rows), "height": rng.normal(170, 9, rows)})
    X["noise"] = rng.normal(size=rows)
    return X, (X["height"] - 170) / 9 + 2 * (X["plan"] == "pro") > 0.5


@pytest.fixture(scope="module")
def model():
    return FusionClassifier().fit(*customers(0, 1000))


def explained(model, X):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        return model.explain(X)["status_tabular"], [str(warning.message) for warning in caught]


@pytest.mark.parametrize(
    ("column", "broken"),
    [
        ("plan", lambda cells: cells + " tier"),
        ("plan", lambda cells: None),
        ("height", lambda cells: np.nan),
        ("height", lambda cells: cells / 2.54),
        ("height", lambda cells: cells * 10),
        ("height", lambda cells: 0),
    ],
)
def test_a_broken_column_is_named_once_and_its_rows_are_suspect(model, column, broken):
    X, _ = customers(1, 200)
    statuses, messages = explained(model, X.assign(**{column: broken(X[column])}))
    assert (statuses == "suspect").all()
    assert [repr(column) in message for message in messages] == [True]


@pytest.mark.parametrize("training", ["shuffled", "sorted", "with a few gaps"])
@pytest.mark.parametrize("factor", [1000, 0.001, 0, np.nan])
def test_a_skewed_column_that_breaks_in_some_rows_is_named(training, factor):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"income": rng.lognormal(10, 0.7, 900), "age": rng.normal(40, 9, 900)})
    train, new = X[:600].copy(), X[600:].copy()
    if training == "sorted":
        train = train.sort_values("income")
    y = (train["income"] > 22_000).to_numpy()
    if training == "with a few gaps":
        train.loc[::40, "income"] = np.nan
    new.iloc[:120, 0] *= factor
    statuses, messages = explained(FusionClassifier().fit(train, y), new)
    assert (statuses[:120] == "suspect").mean() > 0.95
    assert (statuses[120:] == "ok").mean() > 0.95
    assert ["'income'" in message for message in messages] == [True]


def test_a_chosen_few_raise_no_alarm(model):
    tallest = customers(3, 1000)[0].nlargest(40, "height")[5:]
    statuses, messages = explained(model, tallest)
    assert (statuses == "ok").all()
    assert messages == []


def test_one_respelt_category_marks_only_its_rows(model):
    X, _ = customers(1, 300)
    statuses, messages = explained(model, X.replace("pro", "professional"))
    assert ((statuses == "suspect") == (X["plan"] == "pro")).mean() > 0.99
    assert len(messages) == 1


@pytest.mark.parametrize("change", [{}, {"noise": np.nan}, {"noise": 1e6}])
def test_sound_rows_and_columns_that_do_not_matter_raise_no_alarm(model, change):
    statuses, messages = explained(model, customers(2, 2000)[0].assign(**change))
    assert (statuses == "ok").mean() > 0.99
    assert messages == []


def test_a_respelt_tag_marks_its_rows_and_names_its_column():
    present = np.random.default_rng(3).random((700, 5)) < 0.4

    def tickets(first_tag):
        names = np.array([first_tag, "bug", "ui", "db", "docs"])
        return pd.DataFrame({"topics": [names[row].tolist() for row in present], "age": np.cos(np.arange(700))})

    model = FusionClassifier().fit(tickets("urgent")[:500], present[:500, 0])
    assert explained(model, tickets("urgent")[500:])[1] == []
    statuses, messages = explained(model, tickets("P0")[500:])
    assert ((statuses == "suspect") == present[500:, 0]).all()
    assert ["'topics'" in message for message in messages] == [True]
