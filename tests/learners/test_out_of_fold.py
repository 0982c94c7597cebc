"""A row's out-of-fold score comes from a model that never saw its fold."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import log_loss

from fusewise.learners.base import CrossFit, Examples, Prediction
from fusewise.learners.blend import CrossFitBlend
from fusewise.learners.kernel import Kernel, KernelSettings
from fusewise.learners.linear import fit_fallback
from fusewise.learners.scaling import POINTS, STANDARD
from fusewise.tasks.classification import Classification

RNG = np.random.default_rng(0)
Y, FOLDS = np.arange(120) % 3, np.arange(120) % 4
X = (RNG.standard_normal((3, 5))[Y] + RNG.standard_normal((120, 5))).astype(np.float32) / 2
CLEAN = Examples(Classification.read(Y).task, {POINTS: X, STANDARD: X}, Y, FOLDS, 4, np.zeros(120, bool), (), True)


def fit_kernel(examples):
    return Kernel.fit(examples, np.random.default_rng(0), KernelSettings(gamma=0.5, ridge=0.1))


def refitted_without_each_fold(targets):
    scores = np.zeros(targets.shape)
    for fold in range(4):
        own = fold == FOLDS
        scores[own] = KernelRidge(alpha=0.1, kernel="rbf", gamma=0.5).fit(X[~own], targets[~own]).predict(X[own])
    return scores


def test_the_kernel_scores_a_fold_as_a_refit_without_it_would_at_the_best_temperature():
    fit = fit_kernel(CLEAN)
    targets = np.eye(3)[Y] - 1 / 3
    scores, expected = fit.out_of_fold(CLEAN.inputs, FOLDS).scores, refitted_without_each_fold(targets)
    multiplier = np.linalg.norm(scores) / np.linalg.norm(expected)
    np.testing.assert_allclose(scores, multiplier * expected, atol=2e-3)

    from_all_rows = KernelRidge(alpha=0.1, kernel="rbf", gamma=0.5).fit(X, targets).predict(X)
    np.testing.assert_allclose(fit.learner.predict(CLEAN.inputs).scores, multiplier * from_all_rows, atol=2e-3)
    halved, chosen, doubled = (log_loss(Y, softmax(factor * scores, 1)) for factor in (0.5, 1, 2))
    assert chosen < min(halved, doubled)


def test_mixtures_of_rows_give_nearly_the_scores_of_the_rows():
    kept, hidden = (
        fit_kernel(replace(CLEAN, keep_rows=keep)).out_of_fold(CLEAN.inputs, FOLDS) for keep in (True, False)
    )
    assert np.abs(hidden.scores - kept.scores).mean() < 0.01 * kept.scores.std()


@pytest.mark.parametrize("keep_rows", [True, False])
def test_the_kernel_scores_a_fold_without_its_labels(keep_rows):
    own, examples = FOLDS == 0, replace(CLEAN, keep_rows=keep_rows)
    relabelled = replace(examples, y=np.where(own, (Y + 1) % 3, Y))
    before, after = (fit_kernel(one).out_of_fold(CLEAN.inputs, FOLDS).scores for one in (examples, relabelled))
    assert np.corrcoef(before[own].ravel(), after[own].ravel())[0, 1] > 0.9999  # they differ only in temperature
    assert np.corrcoef(before[~own].ravel(), after[~own].ravel())[0, 1] < 0.9


def test_the_kernel_measures_distance_to_clean_rows_of_other_folds():
    damaged = np.arange(120) >= 90
    told = fit_kernel(replace(CLEAN, damaged=damaged)).out_of_fold(CLEAN.inputs, FOLDS)
    allowed = (FOLDS[:, None] != FOLDS) & ~damaged
    np.testing.assert_allclose(told.distance, np.where(allowed, cdist(X, X, "sqeuclidean"), np.inf).min(1), atol=1e-4)


@pytest.mark.parametrize("fold", [0, 1])
def test_the_fallback_scores_a_fold_without_its_labels(fold):
    own = fold == FOLDS
    relabelled = replace(CLEAN, y=np.where(own, (Y + 1) % 3, Y))
    before, after = (fit_fallback(examples).out_of_fold(X, FOLDS) for examples in (CLEAN, relabelled))
    np.testing.assert_allclose(after[own], before[own], atol=1e-4)
    assert np.abs(after[~own] - before[~own]).max() > 0.1


def test_a_blend_has_the_non_negative_weights_of_least_held_out_loss():
    noise = np.random.default_rng(1).standard_normal((3, 120, 3))
    strong, weak, misleading = noise + np.multiply.outer([1.2, 0.6, -1], np.eye(3)[Y])
    rows = {"row": np.arange(120)}
    members = [
        CrossFit(None, lambda inputs, folds, own=own: Prediction(own[inputs["row"]]))
        for own in (strong, weak, misleading)
    ]
    blend = CrossFitBlend.fit(members, replace(CLEAN, inputs=rows), RNG)
    assert blend.members == members[:2]

    def loss(scores):
        return -np.log(softmax(scores, 1)[np.arange(120), Y]).mean()

    grid = np.linspace(0, 2, 41)
    least = min(loss(first * strong + second * weak) for first in grid for second in grid)
    assert loss(blend.out_of_fold(rows, FOLDS).scores) == pytest.approx(least, abs=0.01)
