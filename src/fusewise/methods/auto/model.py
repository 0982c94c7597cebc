"""The default model: an expert per modality, a joint expert, and the gate between them."""

from typing import Any

import torch
from torch import Tensor, nn

from fusewise.learners.kernel import Expert
from fusewise.learners.linear import Discriminant
from fusewise.learners.scaling import Scaled, Scaler
from fusewise.methods.auto.gate import Gate, Mixer, Opinions
from fusewise.modalities.rows import Context
from fusewise.models.base import FusionModel, Output


class AutoFusion(FusionModel):
    """`experts` has one more entry than `scalers`, the joint expert, unless there is one modality."""

    name = "auto"
    log_prior: Tensor
    shares: Tensor
    limits: Tensor

    def __init__(
        self, classes: int, scalers: list[dict[str, Any]], experts: list[dict[str, Any]], axes: list[int]
    ) -> None:
        super().__init__()
        self.config = {"classes": classes, "scalers": scalers, "experts": experts, "axes": axes}
        self.register_buffer("log_prior", torch.zeros(classes))
        self.scalers = nn.ModuleList(Scaler(**scaler) for scaler in scalers)
        self.experts = nn.ModuleList(Expert(classes=classes, **expert) for expert in experts)
        self.discriminants = nn.ModuleList(Discriminant(s["width"], classes, count) for s, count in zip(scalers, axes))
        self.gate, self.mixer = Gate(len(scalers)), Mixer()
        self.register_buffer("shares", torch.ones(len(scalers)))  # of each modality in the joint expert
        self.register_buffer("limits", torch.full((2, len(scalers)), 1e9))  # see Opinions.familiarity

    @property
    def alpha(self) -> float:
        return float(self.mixer.alpha) if len(self.scalers) > 1 else 1.0

    def forward(self, vectors: list[Tensor], present: Tensor, context: Context | None = None) -> Output:
        scaled = self.scale(vectors, present)
        answers = [expert(part.points) for expert, part in zip(self.experts, scaled)]
        fallback = torch.stack(
            [discriminant(part.standard) for discriminant, part in zip(self.discriminants, scaled)], 1
        )
        return self.decide(self.opinions(scaled, answers), fallback, present)

    def scale(self, vectors: list[Tensor], present: Tensor) -> list[Scaled]:
        """Each expert's input."""
        scaled = [scaler(x) for scaler, x in zip(self.scalers, vectors)]
        return [*scaled, join(scaled, present, self.shares)] if len(scaled) > 1 else scaled

    def opinions(self, scaled: list[Scaled], answers: list[tuple[Tensor, Tensor]]) -> Opinions:
        (_, _, radius, fade), (outputs, nearest) = zip(*scaled), zip(*answers)
        stacked = [torch.stack(part, 1) for part in (outputs, nearest, radius, fade)]
        return Opinions.of(stacked[0], stacked[1], stacked[2], stacked[3], self.log_prior)

    def decide(self, opinions: Opinions, fallback: Tensor, present: Tensor) -> Output:
        experts, joint = opinions.split(present.shape[1])
        familiar = experts.familiarity(self.limits, present)
        inputs = Gate.inputs(experts, present, self.log_prior)
        fused = self.gate(inputs, experts.log_probabilities, fallback, present, self.log_prior, familiar)
        probabilities, alpha = fused.log_probabilities.exp(), torch.ones(len(present))
        if present.shape[1] > 1:
            # With one modality left, the joint expert has nothing to add to that modality's own.
            joint_share = 1 - self.mixer(Mixer.inputs(experts, joint, fused, present))
            alpha = 1 - joint_share * (present.sum(1) > 1) * familiar.amin(1)
            probabilities = torch.lerp(joint.log_probabilities[:, 0].exp(), probabilities, alpha[:, None])
        return Output(probabilities, fused.scores, fused.weights(present), alpha)


def join(scaled: list[Scaled], present: Tensor, shares: Tensor) -> Scaled:
    """The joint expert's input. A missing modality's block is zero, and a faded one is nearly so."""
    points, _, radius, fade = zip(*scaled)
    factors = (torch.stack(fade, 1) * present * shares).split(1, 1)
    blocks = torch.cat([block * factor for block, factor in zip(points, factors)], 1)
    return Scaled(blocks, blocks, (torch.stack(radius, 1) * present).amax(1), torch.ones(len(present)))
