"""Chooses an expert's scaling, kernel width, ridge and temperature by leave-fold-out log-loss."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from fusewise.learners.kernel import kernel, squared_distances
from fusewise.learners.ridge import held_out_residuals, precision, regularised_inverse

SEARCH_ROWS = 640
_RIDGES = (1e-4, 1e-3, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0)
_GAMMAS = (0.125, 0.5, 2.0, 8.0)
_TEMPERATURES = torch.logspace(-2, 5.5, 31, base=2)
_CLEAR_WIN = {"relevant": 1.5}  # in standard errors: such a scaling makes out-of-fold scores a little optimistic


class Setting(NamedTuple):
    scaling: str
    gamma: float = 0.5
    ridge: float = 0.1


def balanced_targets(labels: Tensor, classes: int) -> tuple[Tensor, Tensor]:
    """Centred one-hot labels, and row weights with a mean of 1 that give a rare class more say.

    Unweighted, the scores would follow the probabilities, which near 0 say little about the odds.
    """
    weights = (torch.bincount(labels)[labels] + 20.0).rsqrt()
    weights /= weights.mean()
    one_hot = nn.functional.one_hot(labels, classes)
    return one_hot - (one_hot * weights[:, None]).mean(0), weights


def calibrate(scores: Tensor, labels: Tensor, prior: Tensor) -> tuple[float, Tensor]:
    """The multiplier that turns held-out scores into log-likelihood ratios, and each row's log-loss with it."""
    usual = 3 + math.log2(len(prior))
    if len(labels) == 0:
        return usual, torch.zeros(0)
    evidence, log_prior, at_once = scores.T.contiguous(), prior.log()[:, None], max(1, 2**18 // scores.numel())
    losses = torch.cat(
        [
            -(some[:, None, None] * evidence + log_prior).log_softmax(1)[:, labels, torch.arange(len(labels))]
            for some in _TEMPERATURES.split(at_once)
        ]
    )
    best = (losses.sum(1) + (_TEMPERATURES / usual).log().square()).argmin()
    return float(_TEMPERATURES[best]), losses[best]


def search(candidates: Mapping[str, Sequence[Tensor]], labels: Tensor, folds: Tensor, prior: Tensor) -> Setting:
    """Walk from the default, one setting at a time, for as long as the loss falls.

    A scaling that is fitted to the labels comes in k versions. Version i is blind to the folds that are i modulo k.
    """
    best, scored = Setting(next(iter(candidates))), folds >= 0
    if scored.sum() < 4:
        return best
    targets, weights = balanced_targets(labels, len(prior))

    @cache
    def distances(scaling: str, dtype: torch.dtype) -> list[Tensor]:
        return [squared_distances(points.to(dtype), points.to(dtype)) for points in candidates[scaling]]

    @cache
    def losses(setting: Setting) -> Tensor:
        scores, versions = targets.clone(), distances(setting.scaling, precision(setting.ridge / weights))
        for index, squared in enumerate(versions):
            inverse = regularised_inverse(kernel(squared.clone(), setting.gamma), setting.ridge / weights)
            own = torch.where(folds % len(versions) == index, folds, -1)
            scores -= held_out_residuals(inverse, inverse @ targets.to(inverse.dtype), own).float()
        return calibrate(scores[scored], labels[scored], prior)[1]

    def gain(setting: Setting) -> float:
        change = losses(best) - losses(setting)
        caution = _CLEAR_WIN.get(setting.scaling, 0.25) * (setting.scaling != best.scaling)
        return float(change.mean() - caution * change.std() / len(change) ** 0.5)

    def walk(name: str, values: tuple[Any, ...]) -> None:
        nonlocal best
        start = values.index(getattr(best, name))
        for direction in (values[start + 1 :], values[:start][::-1]):
            for value in direction:
                if gain(step := best._replace(**{name: value})) <= 0:
                    break
                best = step
            if getattr(best, name) != values[start]:
                return

    walk("ridge", _RIDGES)
    challenger = max((best._replace(scaling=name) for name in candidates), key=gain)
    best = challenger if gain(challenger) > 0 else best
    walk("gamma", _GAMMAS)
    walk("ridge", _RIDGES)
    return best
