"""The default method: closed-form experts, and a gate trained on their out-of-fold scores."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fusewise import progress
from fusewise.errors import InputError, suggest
from fusewise.models.auto import AutoFusion
from fusewise.models.gate import Opinions
from fusewise.training.dataset import TrainingSet
from fusewise.training.experts import CrossFitted, ExpertFitter
from fusewise.training.folds import assign_folds
from fusewise.training.gating import train_gate
from fusewise.training.method import Fit, Method
from fusewise.training.ridge import EXACT_ROWS
from fusewise.training.scenarios import HeldOut, Scenarios, draw_scenarios

_CLEAN, _TROUBLED = 8192, 4096  # scenarios at most
_CLEAN_SHARE = 0.4  # of the gate's training


@dataclass
class Auto(Method):
    name = "auto"

    def fit(self, data: TrainingSet, seed: int, finetune: bool) -> Fit:
        rng = np.random.default_rng(seed)
        folds = assign_folds(data.labels.numpy(), data.units, 20 if len(data) <= EXACT_ROWS else 5, rng)
        scored = np.flatnonzero(folds >= 0)
        copied = np.intersect1d(data.copies.of, scored)
        with torch.no_grad(), progress.task("Fitting", len(data.modalities) + 2) as advance:
            model, experts = _fit_experts(ExpertFitter(data, torch.from_numpy(folds), rng), advance)
            if len(scored) == 0:
                return Fit(model, data, None)

            clean = rng.permutation(scored)[:_CLEAN]
            troubled = rng.choice(np.intersect1d(copied, clean) if len(copied) > 8 else clean, _TROUBLED)
            scenarios = draw_scenarios(data, clean, troubled, folds, rng)
            opinions = _out_of_fold(model, experts, data, scenarios, torch.from_numpy(folds)[scenarios.rows])
            draws = torch.full((len(scenarios.rows),), (1 - _CLEAN_SHARE) / len(troubled))
            draws[: len(clean)] = _CLEAN_SHARE / len(clean)
            labels, size = data.labels[scenarios.rows], len(np.unique(data.units[clean]))
            train_gate(model, opinions, scenarios.present, labels, len(clean), draws, size, seed)
            advance(1)
            return Fit(model, data, HeldOut(scenarios, model.decide(opinions, scenarios.present), len(clean)))


@dataclass
class Only(Auto):
    """The default method on one modality."""

    name = "only"
    modality: str = ""

    def uses(self, modalities: list[str]) -> list[str]:
        if self.modality not in modalities:
            raise InputError(f"There is no modality {self.modality!r}. {suggest(self.modality, modalities)}")
        return [self.modality]


def _fit_experts(fitter: ExpertFitter, advance: progress.Advance) -> tuple[AutoFusion, list[CrossFitted]]:
    data, scalers, experts, shares = fitter.data, [], [], torch.ones(1)
    for m in range(len(data.modalities)):
        scaler, expert = fitter.modality(m)
        scalers.append(scaler)
        experts.append(expert)
        advance(1)
    if len(scalers) > 1:
        shares, expert = fitter.joint(scalers)
        experts.append(expert)
    advance(1)
    settings = [{"width": width, "transform": scaler.transform} for width, scaler in zip(data.widths, scalers)]
    model = AutoFusion(len(data.classes), settings, [expert.config for expert in experts])
    model.scalers = torch.nn.ModuleList(scalers)
    model.experts = torch.nn.ModuleList(fitted.expert for fitted in experts)
    model.log_prior, model.shares = data.prior.log(), shares
    return model.eval(), experts


def _out_of_fold(
    model: AutoFusion, experts: list[CrossFitted], data: TrainingSet, scenarios: Scenarios, folds: Tensor
) -> Opinions:
    scaled = model.scale(scenarios.gather(data), scenarios.present)
    return model.opinions(scaled, [fitted.out_of_fold(part.points, folds) for fitted, part in zip(experts, scaled)])
