"""How much is left, in new rows, of the relations between a table's columns and between the modalities."""

from typing import NamedTuple

import numpy as np

from fusewise.inference.baseline import Baseline, Profile
from fusewise.inference.baseline.relations import rank_correlations

_CLEAR_RELATION = 3.0  # standard errors, from which a relation in training counts
_CLEAR_LOSS = 3.0  # standard errors, from which a loss is believed
_LEAST_LOSS = 0.1  # relations vary this much from one population to the next


class Loss(NamedTuple):
    """Of some relations."""

    share: float = 0.0  # from 0 if they are as in training, to 1 if nothing is left
    errors: float = 0.0  # that share, in standard errors


def loss_within(profile: Profile, values: np.ndarray, importance: np.ndarray, training_rows: int) -> Loss:
    """Of the correlations of a table's important columns with the others. `values` (n, k) are as `measure` gives."""
    own, importance = values[:, profile.related], importance[profile.related]
    weights = np.triu(importance[:, None] + importance, 1)
    return _loss(profile.correlations, rank_correlations(own), weights, _pair_rows(~np.isnan(own)), training_rows)


def losses_between(baseline: Baseline, agreement: np.ndarray, present: np.ndarray, faulty: np.ndarray) -> list[Loss]:
    """Of each modality's agreement with the others, given that of the new rows (M, M).

    One stray modality lowers every other's agreement too, so they are blamed in turn, and then set aside. Those that
    are known to be `faulty` (M,) go first. Of two that are left, either may be the stray: the lesser one is blamed.
    """
    assert baseline.agreement is not None
    rows, losses = _pair_rows(present), [Loss()] * len(faulty)
    sound = list(np.argsort(baseline.reliance, kind="stable"))
    while len(sound) > 1:
        found = {}
        for m in sound:
            weights = np.zeros_like(agreement)
            weights[m, [other for other in sound if other != m]] = 1
            loss = _loss(baseline.agreement, agreement, weights, rows, baseline.independent_rows)
            if loss.share > 0:
                found[m] = loss
        if not found:
            break
        stray = max(found, key=lambda m: (faulty[m], round(found[m].errors, 6)))
        losses[stray] = found[stray]
        sound.remove(stray)
    return losses


def _pair_rows(filled: np.ndarray) -> np.ndarray:
    """How many rows (k, k) have both of each pair."""
    return filled.T.astype(float) @ filled


def _loss(before: np.ndarray, now: np.ndarray, weights: np.ndarray, rows: np.ndarray, training_rows: int) -> Loss:
    """One minus the slope of the relations now against those before; nothing if chance explains that."""
    counted = (weights > 0) & (np.abs(before) * training_rows**0.5 > _CLEAR_RELATION) & ~np.isnan(now)
    if not counted.any():
        return Loss()
    before, now = np.nan_to_num(before), np.nan_to_num(now)
    factors = counted * weights * before
    factors /= (factors * before).sum()
    share = 1 - (factors * now).sum()

    # The slope is the mean of a quadratic form of each row. For normal rows, its variance is 2 tr((form @ before)²).
    scaled = factors * np.sqrt(1 / rows.clip(min=1) + 1 / training_rows)
    product = (scaled + scaled.T) / 2 @ before
    errors = share / np.sqrt(2 * abs(np.trace(product @ product)))
    return Loss(min(float(share), 1.0), float(errors)) if share > _LEAST_LOSS and errors > _CLEAR_LOSS else Loss()
