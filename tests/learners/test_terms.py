from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import random_array
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize

from fusewise.learners.base import Examples
from fusewise.learners.terms import NGrams, _solve
from fusewise.modalities.base import TEXTS
from fusewise.tasks.classification import Classification

WORDS = ["river", "bank", "money", "flows", "rates", "rise", "the", "sea", "naïve", "fall"]


def examples(texts, y):
    target = Classification.read(y)
    folds = np.arange(len(y)) % 5
    return Examples(target.task, {TEXTS: np.array(texts, object)}, target.y, folds, 5, np.zeros(len(y), bool))


def sentences(rng, rows):
    return [" ".join(rng.choice(WORDS, rng.integers(2, 9))) for _ in range(rows)]


def test_the_features_are_those_of_scikit_learn():
    rng = np.random.default_rng(0)
    texts = sentences(rng, 150)
    fitted = NGrams.fit(examples(texts, rng.integers(2, size=150)), rng).learner
    ours = fitted._features({TEXTS: np.array(texts, object)}).toarray()
    families = [
        TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), min_df=2, sublinear_tf=True),
    ]
    theirs = np.hstack([normalize(family.fit_transform(texts)).toarray() for family in families])
    assert ours.shape == theirs.shape
    assert ours @ ours.T == pytest.approx(theirs @ theirs.T, abs=1e-4)


def test_the_solver_finds_the_ridge_solution():
    rng = np.random.default_rng(0)
    features = normalize(random_array((200, 500), density=0.05, rng=rng).tocsr())
    targets, weights = rng.normal(size=(200, 3)), rng.uniform(0.5, 1.5, 200)
    expected = Ridge(1.0, fit_intercept=False).fit(features.toarray(), targets, weights).coef_.T
    assert np.linalg.norm(_solve(features, targets, weights) - expected) < 0.03 * np.linalg.norm(expected)


def test_a_word_of_one_row_leaves_no_trace():
    rng = np.random.default_rng(0)
    texts, y = sentences(rng, 150), rng.integers(2, size=150)
    fitted = NGrams.fit(examples([f"{texts[0]} zqxjz", *texts[1:]], y), rng).learner
    assert not np.isin(fitted.terms(np.array(["zqxjz"], object)).keys, fitted.keys).any()


@pytest.mark.parametrize(("group_of_second", "known"), [(0, False), (5, True)])
def test_a_word_is_known_only_if_two_groups_have_it(group_of_second, known):
    rng = np.random.default_rng(0)
    texts, groups = sentences(rng, 150), np.arange(150)
    texts[0] = texts[5] = f"{texts[0]} zqxjz"
    groups[5] = group_of_second
    fitted = NGrams.fit(replace(examples(texts, rng.integers(2, size=150)), groups=groups), rng).learner
    assert np.isin(fitted.terms(np.array(["zqxjz"], object)).keys, fitted.keys).any() == known
