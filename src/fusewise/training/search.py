"""Chooses an expert's scaling, kernel width, ridge and temperature by leave-fold-out log-loss."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor, nn

from fusewise.models.expert import kernel, squared_distances
from fusewise.training.ridge import fold_residuals, regularised_inverse

SEARCH_ROWS = 800
_RIDGES = (1e-4, 1e-3, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0)
_GAMMAS = (0.125, 0.5, 2.0, 8.0)
_TEMPERATURES = torch.logspace(-2, 5.5, 31, base=2)
_CLEAR_WIN = {"relevant": 1.5}  # in standard errors: such a scaling makes out-of-fold scores a little optimistic


class Setting(NamedTuple):
    scaling: str
    gamma: float = 0.5
    ridge: float = 0.1


def centred_one_hot(labels: Tensor, prior: Tensor) -> Tensor:
    return nn.functional.one_hot(labels, len(prior)) - prior


def calibrate(scores: Tensor, labels: Tensor, prior: Tensor) -> tuple[float, Tensor]:
    """The multiplier that turns held-out scores into log-likelihood ratios, and each row's log-loss with it."""
    usual = 3 + math.log2(len(prior))
    if len(labels) == 0:
        return usual, torch.zeros(0)
    losses = torch.stack(
        [nn.functional.cross_entropy(t * scores + prior.log(), labels, reduction="none") for t in _TEMPERATURES]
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
    targets = centred_one_hot(labels, prior).double()

    @cache
    def distances(scaling: str) -> list[Tensor]:
        return [squared_distances(points, points).double() for points in candidates[scaling]]

    @cache
    def losses(setting: Setting) -> Tensor:
        scores, versions = targets.clone(), distances(setting.scaling)
        for index, squared in enumerate(versions):
            inverse = regularised_inverse(kernel(squared.clone(), setting.gamma), setting.ridge)
            own = torch.where(folds % len(versions) == index, folds, -1)
            for _, rows, residuals in fold_residuals(inverse, inverse @ targets, own):
                scores[rows] -= residuals
        return calibrate(scores[scored].float(), labels[scored], prior)[1]

    def gain(setting: Setting) -> float:
        change = losses(best) - losses(setting)
        caution = _CLEAR_WIN.get(setting.scaling, 0.25) * (setting.scaling != best.scaling)
        return float(change.mean() - caution * change.std() / len(change) ** 0.5)

    def walk(name: str, values: tuple[float, ...]) -> None:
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
