"""The default method's closed forms, against scikit-learn and brute force."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from scipy.stats import multivariate_normal
from sklearn.gaussian_process.kernels import Matern
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel

from fusewise.fusion import out_of_fold_alpha
from fusewise.learners import ridge
from fusewise.learners.linear import LinearFallback
from fusewise.learners.similarity import Similarity
from fusewise.methods.folds import ALWAYS_TRAINED, assign_folds

RNG = np.random.default_rng(0)
X, Y, NEW = RNG.standard_normal((90, 4)), RNG.standard_normal((90, 3)), RNG.standard_normal((7, 4))
WEIGHTS = RNG.uniform(0.5, 2, 90)
FOLDS = np.arange(90) % 5 - 1  # some rows are in no fold


def problem():
    return ridge.Problem(Similarity("rbf", 0.5), X, Y, 0.1 / WEIGHTS, FOLDS, 4)


def fold_models(fit, anchors):
    kernel = rbf_kernel(NEW, anchors, gamma=0.5)
    rows = [np.ones(90, bool), *(fold != FOLDS for fold in range(4))]
    return zip(rows, (kernel @ c for c in (fit.coefficients, *fit.without_fold)))


def test_fold_models_equal_refits():
    for rows, predicted in fold_models(problem().solve(), X):
        refit = KernelRidge(alpha=0.1, kernel="rbf", gamma=0.5).fit(X[rows], Y[rows], WEIGHTS[rows])
        np.testing.assert_allclose(predicted, refit.predict(NEW), atol=1e-5)


@pytest.mark.parametrize("exact_rows", [90, 89], ids=["by updates", "by sums"])
@pytest.mark.parametrize("count", [30, 120])
def test_fold_models_on_other_anchors_equal_refits(exact_rows, count, monkeypatch):
    monkeypatch.setattr(ridge, "EXACT_ROWS", exact_rows)
    monkeypatch.setattr(ridge, "_CHUNK", 8)
    anchors = np.random.default_rng(1).standard_normal((count, 4))
    features = Nystroem(gamma=0.5, n_components=count).fit(anchors).transform
    for rows, predicted in fold_models(problem().solve_on(ridge.Basis.of(Similarity(), anchors)), anchors):
        refit = Ridge(alpha=0.1, fit_intercept=False).fit(features(X[rows]), Y[rows], WEIGHTS[rows])
        np.testing.assert_allclose(predicted, refit.predict(features(NEW)), atol=1e-4)


def test_anchors_that_crowd_together_far_out_can_be_solved_for():
    anchors = (30 + 1e-3 * np.random.default_rng(0).standard_normal((200, 2))).astype(np.float32)
    basis = ridge.Basis.of(Similarity("laplace", 5), anchors)
    assert np.linalg.eigvalsh(basis.gram).min() > 0


def test_the_unexplained_share_is_what_nystroms_features_lack():
    features = Nystroem(gamma=0.5, n_components=30).fit(X[:30]).transform(NEW)
    assert ridge.Basis.of(Similarity(), X[:30]).unexplained(NEW) == pytest.approx(1 - np.square(features).sum(1).mean())


def test_the_laplace_kernel_is_materns_of_order_one_half():
    np.testing.assert_allclose(Similarity("laplace", 0.7, 0)(NEW, X), Matern(1 / 0.7, nu=0.5)(NEW, X))


def test_the_fallback_gives_gaussian_likelihood_ratios():
    axes, rows, means = np.linalg.qr(X[:4, :2]).Q, 3 * NEW, X[4:7]
    fallback = LinearFallback(means.T, axes, np.array([5.0, 2.0]), 0.7)
    covariance = axes @ np.diag([5, 2]) @ axes.T + 0.7 * (np.eye(4) - axes @ axes.T)
    for row, evidence in zip(rows, fallback.predict(rows)):
        noisy = covariance + max(0, np.mean(row**2) - 1) * np.eye(4)
        origin, *classes = (multivariate_normal(mean, noisy).logpdf(row) for mean in (np.zeros(4), *means))
        np.testing.assert_allclose(evidence, np.array(classes) - origin, atol=1e-8)


@given(st.integers(0, 1000))
def test_alpha_minimises_the_prior_weighted_brier_score(seed):
    rng = np.random.default_rng(seed)
    (joint, independent), prior = rng.dirichlet(np.ones(3), (2, 20)), rng.dirichlet(np.full(3, 5))
    labels = rng.integers(3, size=20)

    def loss(alpha):
        return (((1 - alpha) * joint + alpha * independent - np.eye(3)[labels]) ** 2 / prior).sum()

    alpha = out_of_fold_alpha(*map(torch.tensor, (joint, independent, labels, prior)))
    assert float(alpha) == pytest.approx(minimize_scalar(loss, bounds=(0, 1)).x, abs=1e-4)


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 30)), min_size=1, max_size=80))
def test_folds_never_split_a_unit_nor_score_a_class_of_one_unit(rows):
    labels, units = np.array(rows).T
    folds = assign_folds(labels, units, 5, np.random.default_rng(0))
    for unit in set(units):
        assert len(set(folds[units == unit])) == 1
    for label in set(labels):
        assert len(set(units[labels == label])) > 1 or (folds[labels == label] == ALWAYS_TRAINED).all()


def test_folds_are_stratified():
    labels = np.repeat([0, 1, 2], [50, 20, 10])
    folds = assign_folds(labels, np.arange(80), 5, np.random.default_rng(0))
    assert {tuple(np.bincount(labels[folds == fold])) for fold in range(5)} == {(10, 4, 2)}
