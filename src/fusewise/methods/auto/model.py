"""The default model: from the experts' outputs to one answer."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fusewise.methods.auto.expert import Expert, ExpertOutput
from fusewise.methods.auto.gate import Gate, GateInputs, Mixer
from fusewise.methods.auto.joint import JointExpert, Seen
from fusewise.methods.auto.pooling import Pooling
from fusewise.methods.auto.signals import Assessed, Signals
from fusewise.modalities.rows import Rows
from fusewise.models.base import Model, ModelOutput
from fusewise.tasks.base import Task


@dataclass(frozen=True, eq=False)
class AutoModel(Model):
    """P(y | x) = alpha * P_fused(y | x) + (1 - alpha) * P_joint(y | x)."""

    experts: list[Expert]  # one for each modality
    joint: JointExpert | None  # None for one modality, unless its absence is evidence
    signals: Signals
    gate: Gate
    mixer: Mixer
    least_contribution: float = 1e-3  # so that modalities that all say nothing share the weight equally
    weight_power: float = 2.0  # a weight is a share of the variance of the evidence, as information is
    fade_power: float = 1.0  # of the fade that multiplies it, since a noisy input's evidence varies by chance too
    pooling: Pooling | None = None  # for a continuous task

    reads_absence = True

    @property
    def alpha(self) -> float:
        return float(self.mixer.alpha) if self.joint else 1.0

    def predict(self, rows: Rows, task: Task) -> ModelOutput:
        scaled = [expert.scale(part.inputs) for expert, part in zip(self.experts, rows.parts)]
        outputs = [expert.predict(own, task) for expert, own in zip(self.experts, scaled)]
        joint = (
            ExpertOutput.stack([self.joint.predict(Seen(scaled, outputs, rows.status), task)]) if self.joint else None
        )
        return self.fuse(ExpertOutput.stack(outputs), joint, rows.present[:, None], task.log_prior[:, None])

    def fuse(
        self, experts: ExpertOutput, joint: ExpertOutput | None, present: np.ndarray, log_prior: np.ndarray
    ) -> ModelOutput:
        """From the stacked outputs of the modalities' experts and of the joint one. `signals` explains the shapes."""
        assessed, inputs = self.gate_inputs(experts, present, log_prior)
        radius_limits, damage_limits = self._limits
        familiarity = self.signals.familiarity(experts, radius_limits, damage_limits, present)
        fused = self.gate(inputs, familiarity)
        probabilities = np.exp(fused.log_probabilities)
        alpha = np.ones(probabilities.shape[:-1], np.float32)
        if joint is not None:
            together = self.signals.of_experts(joint, log_prior)
            joint_share = 1 - self.mixer(self.signals.for_mixer(assessed, together, probabilities, present))
            joint_share *= joint.fade * familiarity.min(-1, keepdims=True)
            probabilities += joint_share[..., None] * (np.exp(together.log_probabilities) - probabilities)
            alpha -= joint_share
        row_alpha = alpha.mean((1, 2))
        weights = self._weights(fused.contributions, experts, row_alpha, present[:, 0])
        output = ModelOutput(probabilities[:, :, 0], fused.alone.swapaxes(1, 2), weights, row_alpha)
        return self.pooling.added_to(output, experts, joint, fused, present) if self.pooling else output

    def gate_inputs(
        self, experts: ExpertOutput, present: np.ndarray, log_prior: np.ndarray
    ) -> tuple[Assessed, GateInputs]:
        """The experts' probabilities and signals, and all that the gate reads."""
        assessed = self.signals.of_experts(experts, log_prior)
        signals = self.signals.for_gate(assessed, present, log_prior)
        return assessed, GateInputs(signals, assessed.log_probabilities, experts.fallback, present, log_prior)

    def _weights(
        self, contributions: np.ndarray, experts: ExpertOutput, alpha: np.ndarray, present: np.ndarray
    ) -> np.ndarray:
        """Each modality's share (n, M) of the evidence. One that is trusted but has nothing to say has none."""
        sizes = contributions.std(-1, ddof=1).mean(1) + self.least_contribution
        unfaded = experts.fade[:, 0].clip(min=self.least_contribution) ** self.fade_power
        weights = _shares(sizes**self.weight_power * unfaded, present)
        if self.joint is None or self.joint.reliance is None:
            return weights
        soundness = experts.fade[:, 0] * np.clip(1 - experts.damage[:, 0], self.least_contribution, 1)
        in_joint = _shares(self.joint.reliance * (soundness + self.least_contribution) ** self.weight_power, present)
        return in_joint + alpha[:, None] * (weights - in_joint)

    @cached_property
    def _limits(self) -> np.ndarray:
        """(2, M) of the radius and of the damage."""
        return np.array([(expert.radius_limit, expert.damage_limit) for expert in self.experts], np.float32).T


def _shares(sizes: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Positive sizes (n, M) as shares among the modalities present."""
    sizes = sizes * present
    total = sizes.sum(1, keepdims=True)
    return sizes / np.where(total > 0, total, 1)
