"""A saved model holds no training row, unless `keep_rows` asks for that."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

import fusewise
from fusewise import FusionClassifier
from fusewise.learners.anchors import Clusters, drawn_anchors
from fusewise.learners.base import Examples
from fusewise.learners.distance import smoothed_quantiles
from fusewise.learners.kernel import Kernel
from fusewise.learners.scaling import POINTS, STANDARD
from fusewise.modalities.base import VECTORS
from fusewise.tasks.classification import Classification
from fusewise.tasks.skew import TargetScale


def saved_expert(X, y, folder, **parameters):
    """The first modality's expert as it loads, and the training rows as that expert scales them."""
    FusionClassifier(**parameters).fit(X, y).save(folder)
    model = fusewise.load(folder)
    expert = model.predictor_.model.experts[0]
    return expert, expert.scale(model.encode(X).parts[0].inputs).inputs


def share_among(points, stored):
    """The share of the points that are stored, to within a twentieth of the usual gap between two of them."""
    usual_gap = np.median(KDTree(points).query(points, k=2)[0][:, 1])
    return (KDTree(stored).query(points)[0] < usual_gap / 20).mean()


@pytest.mark.parametrize("kind", ["table", "vector", "image"])
@pytest.mark.parametrize("keep_rows", [False, True])
def test_anchors_are_rows_only_when_asked(kind, keep_rows, colours, encoders, tmp_path):
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(300, 40))
    y = np.square(numbers[:, :3]).sum(1) > 2.4
    X, y = {
        "table": (pd.DataFrame(numbers[:, :3]).add_prefix("x"), y),
        "vector": ({"view": numbers, "other": numbers[:, :3]}, y),
        "image": (colours[0][["photo"]], colours[1]),
    }[kind]
    expert, inputs = saved_expert(X, y, tmp_path, keep_rows=keep_rows, encoders={"image": encoders["image"]})
    (kernel,) = [learner for learner in expert.blend.learners if isinstance(learner, Kernel)]
    found = share_among(inputs[POINTS], kernel.anchors)
    assert found > 0.99 if keep_rows else found < 0.02


def test_the_order_of_the_anchors_says_nothing_of_the_rows(tmp_path):
    view = np.random.default_rng(0).normal(size=(400, 200))
    expert, inputs = saved_expert(view, view[:, :50].sum(1) > 0, tmp_path)
    nearest_rows = KDTree(inputs[POINTS]).query(expert.blend.learners[0].anchors)[1]
    assert abs(np.corrcoef(nearest_rows, np.arange(len(nearest_rows)))[0, 1]) < 0.15


@pytest.mark.parametrize("width", [4, 160])
@pytest.mark.parametrize("repeats", [1, 15])
def test_anchors_are_over_half_as_far_from_training_rows_as_from_strangers(width, repeats):
    members, strangers = np.random.default_rng(0).normal(size=(2, 400 // repeats + 30, width))
    X = {"view": members.repeat(repeats, 0), "other": np.ones((len(members) * repeats, 2))}
    expert = FusionClassifier().fit(X, X["view"].sum(1) > 0).predictor_.model.experts[0]
    anchors = KDTree(expert.blend.learners[0].anchors)
    to_members, to_strangers = (
        np.median(anchors.query(expert.scale({VECTORS: rows.astype("f")}).inputs[POINTS])[0])
        for rows in (members, strangers)
    )
    assert to_members > 0.5 * to_strangers


@given(st.integers(1, 80), st.integers(0, 99))
def test_a_cluster_has_twelve_distinct_rows_and_its_mean_can_leave_out_a_fold(rows, seed):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(rows, 3))
    clusters = Clusters.of_near_rows(points.repeat(2, 0), rng.integers(3, size=rows).repeat(2), 12)
    assert len(clusters.codes) == rows
    assert np.bincount(clusters.codes).min() >= min(rows, 12)
    others = clusters.folds != 0
    expected = pd.DataFrame(clusters.points[others]).groupby(clusters.codes[others]).mean()
    np.testing.assert_allclose(clusters.means(without_fold=0), expected)


def anchors_of(points):
    """As a fit with the seed 0 draws them: each cluster's mean, then each cluster's further points."""
    y, folds = np.arange(len(points)) % 2, np.arange(len(points)) % 5
    examples = Examples(Classification.read(y).task, {POINTS: points}, y, folds, 5, np.zeros(len(y), bool))
    return drawn_anchors(examples, 1.0, np.random.default_rng(0)).points


def test_repeating_the_seed_s_random_numbers_does_not_solve_for_the_rows():
    """Each anchor of one cluster is a weighted sum of its rows. Known rows show the weights that the seed gives."""
    known, hidden = np.random.default_rng(0).normal(size=(2, 11, 10))
    weights = np.linalg.lstsq(np.c_[known, np.ones(11)].T, np.c_[anchors_of(known), np.ones(88)].T)[0].T
    assert share_among(hidden, np.linalg.lstsq(weights, anchors_of(hidden))[0]) == 0
    np.testing.assert_array_equal(anchors_of(hidden), anchors_of(hidden))


def test_wide_rows_do_not_lie_in_the_span_of_their_anchors():
    rows = np.random.default_rng(0).integers(2, size=(12, 160)) - 0.5
    anchors = anchors_of(rows)
    nearest_in_span = rows @ np.linalg.pinv(anchors, rcond=1e-5) @ anchors
    assert np.mean(np.sign(nearest_in_span) != np.sign(rows)) > 0.05


def test_knowing_a_row_s_other_columns_does_not_give_its_salary(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(23, 40))).add_prefix("x").assign(salary=rng.lognormal(11, 0.4, 23))
    expert, inputs = saved_expert(X, X["x0"] > 0, tmp_path)
    rows, anchors = inputs[POINTS], expert.blend.learners[0].anchors
    solved = rows[:, :-1] @ np.linalg.lstsq(anchors[:, :-1], anchors[:, -1], rcond=1e-5)[0]
    assert np.median(np.abs(solved - rows[:, -1])) > 0.05 * rows[:, -1].std()


def test_a_ceiling_is_no_one_row_s_target():
    salaries = (100_000 - np.random.default_rng(0).lognormal(8, 1, 400)).round(2)
    assert salaries.max() < TargetScale.fit(salaries).origin <= 100_000
    assert TargetScale.fit(np.append(salaries, [99_999.5] * 3)).origin == 99_999.5


def test_a_saved_quantile_cannot_be_solved_for_its_values():
    salaries, middle = np.array([41_203.0, 41_876.0, 42_511.0]), np.array([0.5])
    found = {smoothed_quantiles(salaries + np.array([0, change, 0]), middle)[0] for change in range(-100, 100)}
    assert len(found) <= 2
    assert all(41_203 < one < 42_511 for one in found)


def test_a_class_of_one_row_does_not_store_that_row(tmp_path):
    rng = np.random.default_rng(0)
    expert, inputs = saved_expert(
        {"view": rng.normal(size=(41, 80)), "other": np.ones((41, 2))}, [0, 1] * 20 + [2], tmp_path
    )
    assert share_among(inputs[STANDARD], expert.fallback.means.T) == 0


def test_no_salary_name_or_text_is_in_the_files(encoders, tmp_path):
    rng = np.random.default_rng(0)
    salaries = rng.lognormal(11, 0.4, 400).round(2)
    names = [f"Surname{row}" for row in range(400)]
    X = pd.DataFrame({"salary": salaries, "name": names, "note": [f"{name} asked for a new desk" for name in names]})
    model = FusionClassifier(modalities={"name": "tabular"}, encoders={"text": encoders["text"]})
    model.fit(X, salaries > 60_000).save(tmp_path)
    saved = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    spellings = [(np.float32(one).tobytes(), np.float64(one).tobytes(), str(one).encode()) for one in salaries]
    assert np.mean([any(spelling in saved for spelling in own) for own in spellings]) < 0.02
    assert b"surname" not in saved.lower()
