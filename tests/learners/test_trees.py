import lightgbm
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fusewise.learners.tables.boosting import _ForestBuilder
from fusewise.learners.tables.forest import Forest


def table(rng, rows):
    """Two numbers, one of them with gaps, and two columns of categories."""
    columns = np.column_stack([rng.normal(size=(rows, 2)), rng.integers(5, size=rows), rng.integers(40, size=rows)])
    columns[rng.random(rows) < 0.2, 1] = np.nan
    columns[rng.random(rows) < 0.1, 2] = np.nan
    return columns.astype(np.float32)


def boosted(seed, classes, rounds):
    """LightGBM's model, and our copy of it."""
    rng = np.random.default_rng(seed)
    columns = table(rng, 500)
    y = (np.nan_to_num(columns, nan=3).round().sum(1) + (rng.random(500) < 0.1)) % classes
    parameters = {"objective": "multiclass", "num_class": classes, "verbosity": -1, "num_threads": 1}
    parameters |= {"num_leaves": 32, "min_data_in_leaf": 3, "min_data_per_group": 3}
    booster = lightgbm.train(parameters, lightgbm.Dataset(columns, y, categorical_feature=[2, 3]), rounds)
    builder = _ForestBuilder(np.zeros(4))
    for place, tree in enumerate(booster.dump_model()["tree_info"]):
        builder.add(tree["tree_structure"], np.eye(classes)[place % classes])
    return booster, builder.forest(classes)


def new_rows(seed):
    """With gaps where training had none, categories that it never saw, and numbers far outside its range."""
    rows = table(np.random.default_rng(seed + 1), 700)
    rows[:20, 0], rows[20:40, 3], rows[40:60, 3], rows[60:70, 0] = np.nan, 77, -1, 1e30
    return rows


@given(st.integers(0, 2**16), st.integers(2, 4))
def test_a_forest_scores_as_lightgbm_does(seed, classes):
    booster, forest = boosted(seed, classes, rounds=4)
    rows = new_rows(seed)
    assert forest.scores(rows) == pytest.approx(booster.predict(rows, raw_score=True), abs=1e-5)


def test_an_average_of_many_trees_is_the_mean_of_the_scores():
    boosters, forests = zip(*(boosted(seed, 3, rounds=50) for seed in range(2)))
    rows = new_rows(0)
    expected = np.mean([booster.predict(rows, raw_score=True) for booster in boosters], axis=0)
    assert Forest.average(forests).scores(rows) == pytest.approx(expected, abs=1e-4)
