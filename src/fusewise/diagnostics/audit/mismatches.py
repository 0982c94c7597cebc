"""Finds a modality that belongs to another row, as after a bad join.

Two things give it away: it speaks for another answer than the label and the other modalities do, and its vector is
not the one that theirs foretell. Rows that are mismatched on purpose show how much each sign is worth.
"""

import numpy as np
from scipy.special import expit, logit, logsumexp
from sklearn.linear_model import LogisticRegression
from sklearn.utils.extmath import randomized_svd

from fusewise.diagnostics.audit.labels import is_outcome
from fusewise.fusion.arrays import log_softmax
from fusewise.methods.training_set import TrainingSet
from fusewise.sampling import sample_rows

_FEWEST_ROWS = 40  # that have a modality and another, for it to be judged
_LABEL_NOISE = 0.05  # the chance that a label says nothing about its row
_LEAST_RATIO = 0.05  # of an outcome's probability to its prior; how firmly a modality rules it out says little more
_MOST_COMPONENTS, _ROWS_PER_COMPONENT = 24, 20  # principal components of a modality's vectors
_COMPONENT_ROWS = 4096  # from which they are found
_LARGEST_SCORE = 4.0  # a feature's standard score is clipped here
_RIDGE = 10.0  # in rows
_LEAST_VARIANCE = 0.01  # of a component's error
_FREEDOM = 6.0  # of the Student distributions, whose heavy tails forgive a row that is merely unusual
_FIRST_SHARE, _LARGEST_SHARE = 0.1, 0.25  # of the rows that are mismatched: the first guess, and the limit
_ROUNDS = 16
_CALIBRATION_ROWS = 8192


def mismatch_chances(data: TrainingSet, scores: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The probability (n, M) that each modality is another row's. `scores` (n, M, T, O) are its out-of-fold logits."""
    present = data.rows.present
    chances = np.zeros(present.shape)
    judged = present & (present.sum(1, keepdims=True) > 1)
    enough = np.flatnonzero(judged.sum(0) >= _FEWEST_ROWS)
    if len(enough) == 0:
        return chances
    ratios = np.exp(log_softmax(scores) - data.task.log_prior)
    evidence = np.log(_LEAST_RATIO + (1 - _LEAST_RATIO) * ratios) * present[:, :, None, None]
    components = [_components(vectors, has) for vectors, has in zip(data.rows.vectors, present.T)]
    for m in enough.tolist():
        rows = np.flatnonzero(judged[:, m])
        shuffled = rng.permutation(len(rows))
        expected = _expected_outcomes(data, evidence, m)[rows]
        by_answer = [logsumexp(expected + evidence[own, m], axis=-1).sum(1) for own in (rows, rows[shuffled])]
        others = np.hstack([*components[:m], *components[m + 1 :], present])[rows]
        by_vector = _vector_agreement(components[m][rows], others, shuffled)
        given, mismatched = np.stack([by_answer, by_vector], -1)
        chances[rows, m] = _posterior(given, mismatched)
    return chances


def _expected_outcomes(data: TrainingSet, evidence: np.ndarray, m: int) -> np.ndarray:
    """The log-probabilities (n, T, O) of the outcomes, given the label and all the modalities but one."""
    others = np.maximum(data.rows.present.sum(1) - 1, 1)[:, None, None]
    pooled = (evidence.sum(1) - evidence[:, m]) / np.sqrt(others)  # they partly repeat each other
    from_label = (1 - _LABEL_NOISE) * is_outcome(data.task, data.y) + _LABEL_NOISE * data.task.prior
    return log_softmax(pooled + np.log(from_label))


def _components(vectors: np.ndarray, present: np.ndarray) -> np.ndarray:
    """The leading principal components (n, k), each with a variance of 1. They are 0 where the modality is absent."""
    sample = vectors[np.flatnonzero(present)[sample_rows(present.sum(), _COMPONENT_ROWS)]]
    centre, spread = sample.mean(0), sample.std(0)

    def standardised(some: np.ndarray) -> np.ndarray:
        return ((some - centre) / np.where(spread > 0, spread, np.inf)).clip(-_LARGEST_SCORE, _LARGEST_SCORE)

    count = np.clip(len(sample) // _ROWS_PER_COMPONENT, 1, _MOST_COMPONENTS)
    _, sizes, axes = randomized_svd(standardised(sample), count, random_state=0)
    deviations = np.sqrt(np.square(sizes) / len(sample) + _LEAST_VARIANCE)
    return (standardised(vectors) @ axes.T / deviations).astype(float) * present[:, None]


def _vector_agreement(own: np.ndarray, others: np.ndarray, shuffled: np.ndarray) -> list[np.ndarray]:
    """The log-likelihood ratios (n,) that `others` foretell the `own` components, and those of the `shuffled` rows.

    They do so by a ridge regression. It leaves the row out, and so does the covariance of its errors.
    """
    rows, width = own.shape
    solved = np.linalg.solve(others.T @ others + _RIDGE * np.eye(others.shape[1]), others.T)
    leverage = np.einsum("ij,ji->i", others, solved)[:, None]
    errors = (own - others @ (solved @ own)) / (1 - leverage)
    precision = np.linalg.inv(errors.T @ errors / rows + _LEAST_VARIANCE * np.eye(width))

    def squared_distances(some: np.ndarray) -> np.ndarray:
        return (some @ precision * some).sum(1)

    def log_density(squared: np.ndarray) -> np.ndarray:
        return -(_FREEDOM + width) / 2 * np.log1p(squared / _FREEDOM)

    given = squared_distances(errors)
    given /= 1 - given / rows  # by Sherman and Morrison's formula, as if the row had been left out
    mismatched = squared_distances(own[shuffled] - (own - errors))
    unforetold = log_density(np.square(own).sum(1))
    return [log_density(given) - unforetold, log_density(mismatched) - unforetold[shuffled]]


def _posterior(given: np.ndarray, mismatched: np.ndarray) -> np.ndarray:
    """The chance (n,) that a given row is mismatched, from its signs (n, 2) and those of rows that surely are.

    An unknown share of the given rows is mismatched too. So that share, and a logistic regression on the rest, are
    fitted in turn: expectation-maximisation for positive and unlabelled rows.
    """
    sample = sample_rows(len(given), _CALIBRATION_ROWS)
    signs = np.concatenate([given[sample], mismatched[sample]])
    is_mismatched = np.repeat([False, True], len(sample))
    regression = LogisticRegression(solver="newton-cholesky")
    # It starts from a guess at which rows they are. From none, they would hold the regression to themselves.
    suspicion = regression.fit(signs, is_mismatched).decision_function(given)
    chances, share = 1.0 * (suspicion > np.quantile(suspicion, 1 - _FIRST_SHARE)), _FIRST_SHARE
    for _ in range(_ROUNDS):
        soundness = 1 - chances[sample]
        regression.fit(signs, is_mismatched, np.concatenate([soundness / soundness.mean(), np.ones(len(sample))]))
        chances = expit(regression.decision_function(given) + logit(share))
        share = min(chances.mean(), _LARGEST_SHARE)
    return chances
