"""The steps of the default method's fit."""

from dataclasses import dataclass, replace

import numpy as np

from fusewise import progress
from fusewise.errors import InputError, suggest
from fusewise.learners.base import ALWAYS_TRAINED, Examples
from fusewise.learners.ridge import EXACT_ROWS
from fusewise.methods.auto.expert import CrossFitExpert, ExpertOutput
from fusewise.methods.auto.gate import GATE_OUTPUTS, Mixer
from fusewise.methods.auto.joint import CrossFitJoint
from fusewise.methods.auto.model import AutoModel
from fusewise.methods.auto.pairs import draw_pairs, fuse_in_chunks, most_scenarios
from fusewise.methods.auto.pooling import Pooling
from fusewise.methods.auto.signals import GATE_SIGNALS, MIXER_SIGNALS, Signals
from fusewise.methods.base import Fit, Method
from fusewise.methods.folds import assign_folds
from fusewise.methods.scenarios import HeldOut, Scenarios, draw_scenarios, gather_sources
from fusewise.methods.training_set import TrainingSet

_FOLDS, _FOLDS_IF_MANY_ROWS = 20, 5  # up to EXACT_ROWS, every fold's model comes from one factorisation
_MOST_CLEAN = 8192  # scenarios
_FAULTY_PER_ROW, _FEWEST_FAULTY, _MOST_FAULTY = 3, 4096, 12_288  # scenarios
_CLEAN_SHARE = 0.45  # of the gate's training
_NARROW, _WIDE = 8, 128  # the widths between which an untrained gate favours the wider modality


@dataclass
class Auto(Method):
    """The default method: closed-form experts, and a gate trained on their out-of-fold scores. It has no options."""

    name = "auto"
    tasks = ("classification", "regression", "multilabel")

    def fit(self, data: TrainingSet, seed: int, finetune: bool) -> Fit:
        rng, unseen = np.random.default_rng(seed), np.arange(len(data))
        if finetune:
            from fusewise.methods.papers.late import tune_encoders

            data, unseen = tune_encoders(data, seed)
        fold_count = _FOLDS if len(data) <= EXACT_ROWS else _FOLDS_IF_MANY_ROWS
        folds = assign_folds(data.task.strata(data.y), data.groups, fold_count, rng)
        folds[~np.isin(np.arange(len(data)), unseen)] = ALWAYS_TRAINED  # a tuned encoder knows these rows' labels

        with progress.task("Fitting", len(data.modalities) + 2) as advance:
            experts = _Experts.fit(data, folds, rng, advance)
            model = experts.untrained_model()
            scored = np.flatnonzero(folds != ALWAYS_TRAINED)
            if len(scored) == 0:
                return Fit(_favouring_wide(model, data.widths), data)

            most = most_scenarios(data.task)
            clean = rng.permutation(scored)[: min(_MOST_CLEAN, most.clean)]
            copied = np.intersect1d(data.copies.of, scored)
            faulty_count = min(np.clip(_FAULTY_PER_ROW * len(scored), _FEWEST_FAULTY, _MOST_FAULTY), most.faulty)
            scenarios = draw_scenarios(
                data, clean, rng.choice(copied if len(copied) else clean, faulty_count), folds, rng
            )
            own, joint = experts.out_of_fold(scenarios)
            model = _train_gate(model, data, scenarios, own, joint, len(clean), seed)
            if data.task.continuous:
                model = replace(model, pooling=Pooling.fit(model, data, scenarios, own, joint, len(clean)))
            output = fuse_in_chunks(model, own, joint, scenarios.present, data.task)
            advance(1)
        return Fit(model, data, HeldOut(scenarios, output, len(clean)))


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


@dataclass(frozen=True)
class _Experts:
    """All the experts of one fit, with their fold models."""

    data: TrainingSet
    folds: np.ndarray
    own: list[CrossFitExpert]  # one for each modality
    joint: CrossFitJoint | None

    @classmethod
    def fit(
        cls, data: TrainingSet, folds: np.ndarray, rng: np.random.Generator, advance: progress.Advance
    ) -> "_Experts":
        own = []
        for m in range(len(data.modalities)):
            own.append(CrossFitExpert.fit(_examples(data, m, folds), rng))
            advance(1)
        joint = None
        if len(own) > 1:
            examples = Examples(data.task, {}, data.y, folds, folds.max() + 1, np.zeros(len(data), bool))
            joint = CrossFitJoint.fit(examples, data.rows, [fitted.expert.scaler for fitted in own], rng)
        advance(1)
        return cls(data, folds, own, joint)

    def untrained_model(self) -> AutoModel:
        from fusewise.methods.auto.gate_training import untrained_gate, untrained_network

        gate = untrained_gate(len(self.own), len(GATE_SIGNALS))
        mixer = Mixer(untrained_network(1, len(MIXER_SIGNALS), 1), np.array(0.5, np.float32))
        return AutoModel(
            [fitted.expert for fitted in self.own], self.joint.expert if self.joint else None, Signals(), gate, mixer
        )

    def out_of_fold(self, scenarios: Scenarios) -> tuple[ExpertOutput, ExpertOutput | None]:
        """The stacked outputs of the modalities' experts, and of the joint one."""
        data, folds = self.data, self.folds[scenarios.rows]
        scaled, outputs = [], []
        for m, fitted in enumerate(self.own):
            # Scenarios share inputs, so each distinct one is scored once.
            sources, first, again = np.unique(scenarios.source[:, m], return_index=True, return_inverse=True)
            distinct = fitted.expert.scaler(gather_sources(data, m, sources).inputs)
            outputs.append(fitted.out_of_fold(distinct, folds[first], data.task).take(again))
            scaled.append(distinct.take(again))
        if self.joint is None:
            return ExpertOutput.stack(outputs), None
        joint = self.joint.out_of_fold(scaled, scenarios.present, folds, data.task)
        return ExpertOutput.stack(outputs), ExpertOutput.stack([joint])


def _examples(data: TrainingSet, m: int, folds: np.ndarray) -> Examples:
    """The rows that have a modality. Media adds its damaged copies, since an encoder maps those to ordinary places."""
    rows = np.flatnonzero(data.rows.present[:, m])
    if len(rows) == 0:  # a subset can lack a modality; an expert on one zero vector says nothing
        rows = np.zeros(1, int)
    sources = rows
    if data.modalities[m].is_media:
        copies = np.flatnonzero(data.copies.rows.present[:, m])
        sources = np.concatenate([rows, len(data) + copies])
        rows = np.concatenate([rows, data.copies.of[copies]])
    inputs = gather_sources(data, m, sources).inputs
    return Examples(data.task, inputs, data.y[rows], folds[rows], folds.max() + 1, sources >= len(data))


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
    frequencies = np.where(is_clean, _CLEAN_SHARE / is_clean.sum(), (1 - _CLEAN_SHARE) / (~is_clean).sum())
    independent_rows = len(np.unique(data.groups[scenarios.rows[:clean]]))
    trainer = GateTrainer(outcomes, frequencies.astype(np.float32), independent_rows, seed)

    assessed, inputs = model.gate_inputs(own.at(scenario, target), present, log_prior)
    model = replace(model, gate=trainer.train_gate(model.gate, inputs))
    if joint is None:
        return model

    fused = np.exp(model.gate(inputs).log_probabilities)
    together = model.signals.of_experts(joint.at(scenario, target), log_prior)
    signals = model.signals.for_mixer(assessed, together, fused, present)
    joint_flat, fused_flat = np.exp(together.log_probabilities)[:, 0, 0], fused[:, 0, 0]
    mixer = replace(model.mixer, alpha=trainer.best_alpha(joint_flat, fused_flat, prior, is_clean))
    mixed = model.joint_takes_part(present).ravel()
    return replace(model, mixer=trainer.train_mixer(mixer, signals, joint_flat, fused_flat, mixed))
