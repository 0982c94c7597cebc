"""The default method: closed-form experts, and a gate trained on their out-of-fold scores."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from fusewise import progress
from fusewise.errors import InputError, suggest
from fusewise.learners.ridge import EXACT_ROWS
from fusewise.methods.auto.expert_training import ExpertFitter
from fusewise.methods.auto.gate import Opinions
from fusewise.methods.auto.gate_training import train_gate
from fusewise.methods.auto.model import AutoFusion
from fusewise.methods.base import Fit, Method
from fusewise.methods.folds import ALWAYS_TRAINED, assign_folds
from fusewise.methods.papers.late import tune_encoders
from fusewise.methods.scenarios import HeldOut, Scenarios, draw_scenarios
from fusewise.methods.training_set import TrainingSet

_CLEAN = 8192  # scenarios at most
_CLEAN_SHARE = 0.45  # of the gate's training

_OutOfFold = Callable[[Scenarios], tuple[Opinions, Tensor]]


@dataclass
class Auto(Method):
    name = "auto"

    def fit(self, data: TrainingSet, seed: int, finetune: bool) -> Fit:
        rng, unseen = np.random.default_rng(seed), np.arange(len(data))
        if finetune:
            data, unseen = tune_encoders(data, seed)
        folds = assign_folds(data.labels.numpy(), data.units, 20 if len(data) <= EXACT_ROWS else 5, rng)
        folds[~np.isin(np.arange(len(data)), unseen)] = ALWAYS_TRAINED  # a tuned encoder knows these rows' labels
        scored = np.flatnonzero(folds >= 0)
        with torch.no_grad(), progress.task("Fitting", len(data.modalities) + 2) as advance:
            model, out_of_fold = _assemble(ExpertFitter(data, torch.from_numpy(folds), rng), advance)
            if len(scored) == 0:  # nothing to validate on, so the best guess is that a wider modality tells more
                model.gate.favour(torch.tensor(data.widths).clamp(8, 128) ** 0.5)
                return Fit(model, data, None)

            clean = rng.permutation(scored)[:_CLEAN]
            copied = np.intersect1d(data.copies.of, scored)
            troubled = rng.choice(copied if len(copied) else clean, np.clip(3 * len(scored), 4096, 12_288))
            scenarios = draw_scenarios(data, clean, troubled, folds, rng)
            opinions, fallback = out_of_fold(scenarios)
            draws = torch.full((len(scenarios.rows),), (1 - _CLEAN_SHARE) / len(troubled))
            draws[: len(clean)] = _CLEAN_SHARE / len(clean)
            labels, size = data.labels[scenarios.rows], len(np.unique(data.units[clean]))
            train_gate(model, opinions, fallback, scenarios.present, labels, len(clean), draws, size, seed)
            advance(1)
            return Fit(model, data, HeldOut(scenarios, model.decide(opinions, fallback, scenarios.present), len(clean)))


@dataclass
class Only(Auto):
    """The default method on one modality."""

    name = "only"
    modality: str = ""

    def uses(self, modalities: list[str]) -> list[str]:
        if self.modality not in modalities:
            raise InputError(f"There is no modality {self.modality!r}. {suggest(self.modality, modalities)}")
        return [self.modality]


def _assemble(fitter: ExpertFitter, advance: progress.Advance) -> tuple[AutoFusion, _OutOfFold]:
    """The model with its experts fitted, and the function that runs their fold models."""
    data, parts = fitter.data, []
    for m in range(len(data.modalities)):
        parts.append(fitter.modality(m))
        advance(1)
    scalers, experts, fallbacks = map(list, zip(*parts))
    shares = torch.ones(1)
    if len(scalers) > 1:
        shares, joint = fitter.joint(scalers)
        experts.append(joint)
    advance(1)

    settings = [{"width": width, "transform": scaler.transform} for width, scaler in zip(data.widths, scalers)]
    axes = [len(fitted.discriminant.variances) for fitted in fallbacks]
    model = AutoFusion(len(data.classes), settings, [expert.config for expert in experts], axes).eval()
    model.scalers = nn.ModuleList(scalers)
    model.experts = nn.ModuleList(fitted.expert for fitted in experts)
    model.discriminants = nn.ModuleList(fitted.discriminant for fitted in fallbacks)
    model.log_prior, model.shares = data.prior.log(), shares
    for m in (m for m, modality in enumerate(data.modalities) if modality.is_media):
        model.limits[:, m] = fitter.limits(m, scalers[m], experts[m].expert)

    def out_of_fold(scenarios: Scenarios) -> tuple[Opinions, Tensor]:
        scaled, folds = model.scale(scenarios.gather(data), scenarios.present), fitter.folds[scenarios.rows]
        answers, fallback = [], []
        for expert, linear, part, sources in zip(experts, fallbacks, scaled, scenarios.source.T.numpy()):
            _, first, again = np.unique(sources, return_index=True, return_inverse=True)  # scenarios share inputs
            outputs, nearest = expert.out_of_fold(part.points[first], folds[first])
            answers.append((outputs[again], nearest[again]))
            fallback.append(linear.out_of_fold(part.standard[first], folds[first])[again])
        if len(scalers) > 1:
            answers.append(experts[-1].out_of_fold(scaled[-1].points, folds))
        return model.opinions(scaled, answers), torch.stack(fallback, 1)

    return model, out_of_fold
