"""The steps of the default method's fit."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fusewise import progress
from fusewise.errors import InputError, suggest
from fusewise.learners.base import ALWAYS_TRAINED
from fusewise.methods.auto.ensemble import Ensemble, draw_folds
from fusewise.methods.auto.expert import ExpertOutput
from fusewise.methods.auto.gate import GATE_OUTPUTS
from fusewise.methods.auto.model import AutoModel
from fusewise.methods.auto.nested import with_nested_answers
from fusewise.methods.auto.pairs import draw_pairs, fuse_in_chunks, most_scenarios
from fusewise.methods.auto.pooling import Pooling
from fusewise.methods.base import Fit, Method
from fusewise.methods.scenarios import HeldOut, Scenarios, draw_scenarios
from fusewise.methods.training_set import TrainingSet
from fusewise.models.base import ModelOutput
from fusewise.tasks.weights import take_weights, total_weight, weighted

_MOST_CLEAN = 8192  # scenarios
_FAULTY_PER_ROW, _FEWEST_FAULTY, _MOST_FAULTY = 3, 4096, 12_288  # scenarios
_CLEAN_SHARE = 0.45  # of the gate's training
_NARROW, _WIDE = 8, 128  # the widths between which an untrained gate favours the wider modality


@dataclass
class Auto(Method):
    """The default method: closed-form experts, and a gate trained on their out-of-fold scores. It has no options."""

    name = "auto"
    tasks = ("classification", "regression", "multilabel")
    takes_weights = True

    def fit(self, data: TrainingSet, seed: int, finetune: bool) -> Fit:
        rng, unseen = np.random.default_rng(seed), np.arange(len(data))
        if finetune:
            from fusewise.methods.papers.late import tune_encoders

            data, unseen = tune_encoders(data, seed)
        folds = draw_folds(data, rng)
        folds[~np.isin(np.arange(len(data)), unseen)] = ALWAYS_TRAINED  # a tuned encoder knows these rows' labels

        with progress.task("Fitting", len(data.modalities) + 3) as advance:
            ensemble = Ensemble.fit(data, folds, rng, advance)
            detectors = [fitted.detector for fitted in ensemble.experts]
            if (folds == ALWAYS_TRAINED).all():
                return Fit(_favouring_wide(ensemble.untrained_model(), data.widths), data, detectors=detectors)

            model = ensemble.with_reliance(rng).untrained_model()
            scenarios, clean = _draw_scenarios(data, folds, rng)
            scenarios = ensemble.without_hidden_damage(scenarios)
            own, joint = ensemble.out_of_fold(scenarios)
            model = _train_gate(model, data, scenarios, own, joint, clean, seed)
            if data.task.continuous:
                model = replace(model, pooling=_fit_pooling(model, data, scenarios.take(slice(clean)), own, joint))
            advance(1)

            held_out = HeldOut(scenarios, fuse_in_chunks(model, own, joint, scenarios.present, data.task), clean)
            held_out = with_nested_answers(held_out, data, folds, rng, model.pooling)
            advance(1)

        def out_of_fold(some: Scenarios) -> ModelOutput:
            return fuse_in_chunks(model, *ensemble.out_of_fold(some), some.present, data.task)

        may_skip = any(modality.has_costly_encoder for modality in data.modalities)
        unfused = ensemble.unfused(scenarios.rows[:clean], own.take(slice(clean))) if may_skip else None
        return Fit(model, data, held_out, detectors=detectors, out_of_fold=out_of_fold, unfused=unfused)


@dataclass
class Only(Auto):
    """The default method on one modality.

    Parameters
    ----------
    modality : str
        Its name.
    """

    name = "only"
    modality: str = ""

    def uses(self, modalities: list[str]) -> list[str]:
        if self.modality not in modalities:
            raise InputError(f"There is no modality {self.modality!r}. {suggest(self.modality, modalities)}")
        return [self.modality]


def _draw_scenarios(data: TrainingSet, folds: np.ndarray, rng: np.random.Generator) -> tuple[Scenarios, int]:
    """The scenarios that the gate trains on, and how many of them, at the start, are untouched rows."""
    scored, most = np.flatnonzero(folds != ALWAYS_TRAINED), most_scenarios(data.task)
    clean = rng.permutation(scored)[: min(_MOST_CLEAN, most.clean)]
    copied = np.intersect1d(data.copies.of, scored)
    count = min(np.clip(_FAULTY_PER_ROW * len(scored), _FEWEST_FAULTY, _MOST_FAULTY), most.faulty)
    faulty = rng.choice(copied if len(copied) else clean, count)
    return draw_scenarios(data, clean, faulty, folds, rng), len(clean)


def _fit_pooling(
    model: AutoModel, data: TrainingSet, clean: Scenarios, own: ExpertOutput, joint: ExpertOutput | None
) -> Pooling:
    """`own` and `joint` start with the outputs for these untouched rows."""
    rows = slice(len(clean.rows))
    _, inputs = model.gate_inputs(own.take(rows), clean.present[:, None], data.task.log_prior[:, None])
    truth = data.task.least_squares_targets(data.y[clean.rows])[0]
    weights = take_weights(data.weights, clean.rows)
    return Pooling.fit(own.take(rows), joint and joint.take(rows), model.gate(inputs), clean.present, truth, weights)


def _favouring_wide(model: AutoModel, widths: list[int]) -> AutoModel:
    """With nothing to validate on, the best guess is that a wider modality tells more."""
    bias = model.gate.network.output_bias.copy()
    bias[:, GATE_OUTPUTS.index("weight")] += np.log(np.clip(widths, _NARROW, _WIDE)) / 2
    return replace(model, gate=replace(model.gate, network=replace(model.gate.network, output_bias=bias)))


def _train_gate(
    model: AutoModel,
    data: TrainingSet,
    scenarios: Scenarios,
    own: ExpertOutput,
    joint: ExpertOutput | None,
    clean: int,
    seed: int,
) -> AutoModel:
    """Train the gate, then the mixer, on pairs of a scenario and a target. The first `clean` are untouched rows."""
    from fusewise.methods.auto.gate_training import GateTrainer

    scenario, target = draw_pairs(own, scenarios.present, data.task, seed)
    outcomes = data.task.outcomes(data.y)[scenarios.rows[scenario], target]
    present, prior = scenarios.present[scenario, None], data.task.prior[target]
    log_prior = np.log(prior)[:, None, None]
    is_clean = scenario < clean
    weights = take_weights(data.weights, scenarios.rows[scenario])
    clean_total, faulty_total = weighted(is_clean, weights).sum(), weighted(~is_clean, weights).sum()
    frequencies = weighted(np.where(is_clean, _CLEAN_SHARE / clean_total, (1 - _CLEAN_SHARE) / faulty_total), weights)
    mean_weight = total_weight(data.y, data.weights) / len(data)
    independent_rows = math.ceil(mean_weight * len(np.unique(data.groups[scenarios.rows[:clean]])))
    trainer = GateTrainer(outcomes, frequencies.astype(np.float32), independent_rows, seed)

    assessed, inputs = model.gate_inputs(own.at(scenario, target), present, log_prior)
    model = replace(model, gate=trainer.train_gate(model.gate, inputs))
    if joint is None:
        return model

    fused = np.exp(model.gate(inputs).log_probabilities)
    together = model.signals.of_experts(joint.at(scenario, target), log_prior)
    signals = model.signals.for_mixer(assessed, together, fused, present)
    joint_flat, fused_flat = np.exp(together.log_probabilities)[:, 0, 0], fused[:, 0, 0]
    mixed = joint.fade[scenario, 0, 0] > 0
    mixer = replace(model.mixer, alpha=trainer.best_alpha(joint_flat, fused_flat, prior, is_clean & mixed, weights))
    return replace(model, mixer=trainer.train_mixer(mixer, signals, joint_flat, fused_flat, mixed))
