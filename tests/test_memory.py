"""Memory follows the data: wide rows and many classes are worked on a few rows at a time."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from fusewise import FusionClassifier, sampling
from fusewise.learners import distance
from fusewise.methods.auto.ensemble import Ensemble, draw_folds
from fusewise.methods.auto.pairs import most_scenarios
from fusewise.methods.scenarios import draw_scenarios
from fusewise.tasks.classification import Classification


@given(st.integers(0, 50), st.integers(1, 20))
def test_chunks_hold_each_row_once(rows, step):
    parts = [np.arange(rows)[some] for some in sampling.chunks(rows, step)]
    assert np.concatenate(parts).tolist() == list(range(rows))
    assert max(map(len, parts)) <= step


def test_mutual_distances_add_up_over_the_features(monkeypatch):
    monkeypatch.setattr(distance, "_FEATURES_AT_ONCE", 7)
    points = np.random.default_rng(0).normal(1000, 1, (9, 30)).astype(np.float32)
    np.testing.assert_allclose(distance.mutual_squared_distances(points), cdist(points, points) ** 2, atol=1e-6)


@pytest.mark.parametrize("classes", [2, 2000, 10_000])
def test_the_scenarios_scores_stay_bounded_however_many_classes(classes):
    counts = most_scenarios(Classification.read(np.arange(2 * classes) % classes).task)
    assert min(counts) > 400
    assert sum(counts) * classes < 2**24


def test_wide_rows_get_fewer_copies_and_the_same_scores_in_chunks(monkeypatch):
    rng, y = np.random.default_rng(0), np.arange(90) % 3
    views = [rng.normal(size=(90, 12)) + y[:, None] for _ in range(2)]
    data = FusionClassifier().prepare(views, y)[0]
    folds, rows = draw_folds(data, rng), np.arange(90)
    ensemble, scenarios = Ensemble.fit(data, folds, rng), draw_scenarios(data, rows, rows.repeat(4), folds, rng)
    at_once = ensemble.out_of_fold(scenarios)

    monkeypatch.setattr(sampling, "_CELLS_AT_ONCE", 1)
    for chunked, whole in zip(ensemble.out_of_fold(scenarios), at_once):
        np.testing.assert_allclose(chunked.evidence, whole.evidence, atol=1e-3)
    assert len(data.take(rows).copies.of) == 128 < len(data.copies.of)
