"""Calibrates each tag's held-out log-odds, and chooses the probability from which the tag is predicted."""

import numpy as np

from fusewise.fusion.arrays import sigmoid, softplus
from fusewise.tasks.weights import Weights, total_weight, weighted

_NEWTON_STEPS, _LARGEST_STEP = 8, 1.0
_SLOPE_PULL, _SHIFT_PULL = 8.0, 1.0  # the precisions of Gaussian priors at the shared slope and a shift of 0
_SHARED_SLOPES = np.logspace(-1, 2, 13, base=2, dtype=np.float32)  # the candidates
_LEAST_SLOPE = 0.05
_ROUNDS = 12
_MICRO_WEIGHT = 2.0  # against 1 for macro F1, which is the noisier: it rests on the rarest tags as much as on any
_POOLED_COUNT = 10.0  # a tag's F1 is pulled toward that of all the tags, as if by so many cases
_LEAST_LIFT, _ENOUGH = (
    5.0,
    0.1,
)  # a tag is predicted from so many times its share of the rows, or this probability


def fit_lines(
    evidence: np.ndarray, prior_odds: np.ndarray, y: np.ndarray, weights: Weights = None
) -> tuple[np.ndarray, np.ndarray]:
    """Platt scaling: each tag's slope and shift (T,) for the log-odds `prior_odds + slope * evidence + shift`."""
    shared = _shared_slope(evidence, prior_odds, y, weights)
    slopes, shifts = np.full_like(prior_odds, shared), np.zeros_like(prior_odds)
    for _ in range(_NEWTON_STEPS):
        probabilities = sigmoid(prior_odds + slopes * evidence + shifts)
        errors = weighted(probabilities - y, weights)
        curvature = weighted(probabilities * (1 - probabilities), weights)
        gradient = [(errors * evidence).sum(0) + _SLOPE_PULL * (slopes - shared), errors.sum(0) + _SHIFT_PULL * shifts]
        mixed = curvature * evidence
        hessian = [
            [(mixed * evidence).sum(0) + _SLOPE_PULL, mixed.sum(0)],
            [mixed.sum(0), curvature.sum(0) + _SHIFT_PULL],
        ]
        step = np.linalg.solve(np.transpose(hessian), np.transpose(gradient)[..., None])[..., 0]
        step /= np.maximum(np.abs(step).max(1, keepdims=True) / _LARGEST_STEP, 1)
        slopes, shifts = np.maximum(slopes - step[:, 0], _LEAST_SLOPE), shifts - step[:, 1]
    return slopes, shifts


def _shared_slope(evidence: np.ndarray, prior_odds: np.ndarray, y: np.ndarray, weights: Weights) -> float:
    """The one slope that suits all the tags. A rare tag has too few rows to show that a model is timid throughout."""

    def loss(slope: float) -> float:
        log_odds = prior_odds + slope * evidence
        return float(weighted(softplus(log_odds) - log_odds * y, weights).sum() + np.log(slope) ** 2)

    return float(min(_SHARED_SLOPES, key=loss))


def f1_thresholds(probabilities: np.ndarray, y: np.ndarray, weights: Weights = None) -> np.ndarray:
    """The thresholds (T,) that give calibrated probabilities (n, T) the best weighted sum of micro and macro F1.

    One more prediction raises an F1 exactly if its probability is above half that F1. So a tag's threshold lies
    between half its own F1 and half the micro F1, each weighted by how far one prediction moves it. That takes one
    figure from each tag's rows, where a search over thresholds would fit their noise.

    Where nothing was learned, F1 is best if every row gets every tag. So a rare tag also needs evidence in the row.
    """
    tags, positives = y.shape[1], weighted(y, weights).sum(0)
    thresholds = np.full(tags, 0.25)
    for _ in range(_ROUNDS):
        predicted = probabilities >= thresholds
        hits = 2 * weighted(predicted & y, weights).sum(0)
        cases = weighted(predicted, weights).sum(0) + positives
        all_cases = max(cases.sum(), 1)
        micro = hits.sum() / all_cases
        own = (hits + _POOLED_COUNT * micro) / (cases + _POOLED_COUNT)
        own_share = all_cases / (all_cases + _MICRO_WEIGHT * tags * (cases + _POOLED_COUNT))
        wanted = (micro + own_share * (own - micro)) / 2
        thresholds = (thresholds + wanted) / 2  # half a step, so that it settles
    shares = positives.clip(min=1) / total_weight(y, weights)
    return np.maximum(thresholds, np.minimum(_LEAST_LIFT * shares, _ENOUGH))
