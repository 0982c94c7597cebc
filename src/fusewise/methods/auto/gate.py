"""Decides row by row how far to trust each expert, and their fusion against the joint expert."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from fusewise.fusion import calibrated_co_belief, masked_softmax

SIGNS = 8  # per expert: top probability, margin, entropy, damage, fade, spread, distance and radius
_TOP, _DAMAGE, _FADE, _RADIUS = 0, 3, 4, 7
_HIDDEN = 16


class Opinions(NamedTuple):
    """What E experts say about n rows."""

    log_probabilities: Tensor  # (n, E, C)
    signs: Tensor  # (n, E, SIGNS) of how far each can be trusted

    @classmethod
    def of(cls, outputs: Tensor, nearest: Tensor, radius: Tensor, fade: Tensor, log_prior: Tensor) -> "Opinions":
        """From the experts' outputs (n, E, C + 1), and the inputs' distance, radius and fade (n, E)."""
        evidence, damage = outputs[..., :-1] * fade[..., None], outputs[..., -1]
        log_probabilities = (evidence + log_prior).log_softmax(-1)
        probabilities = log_probabilities.exp()
        top, second = probabilities.topk(2).values.unbind(-1)
        entropy = -(probabilities * log_probabilities).sum(-1)
        sizes = torch.stack([evidence.std(-1), nearest, radius], -1).add(0.02).log()
        return cls(
            log_probabilities, torch.cat([torch.stack([top, top - second, entropy, damage, fade], -1), sizes], -1)
        )

    def familiarity(self, limits: Tensor, present: Tensor) -> Tensor:
        """Near 0 for an input that lies beyond the clean rows and is not like a known damage, else near 1: (n, M).

        The gate cannot learn this, since no such input occurs in training. `limits` (2, M) are of the radius and of the
        damage. It is relative to the most familiar input, so a row that is strange throughout is still answered.
        """
        beyond = ((self.signs[..., _RADIUS] - limits[0].log()) / 0.03).sigmoid()
        unknown = ((limits[1] - self.signs[..., _DAMAGE]) / 0.04).sigmoid()
        familiar = torch.where(present, 1 - 0.98 * beyond * unknown, 0)
        return torch.where(present, familiar / familiar.amax(1, keepdim=True).clamp(min=0.02), 1)

    def split(self, modalities: int) -> tuple["Opinions", "Opinions"]:
        """The modalities' experts, and the joint one."""
        own, joint = (
            Opinions(*(part[:, some] for part in self)) for some in (slice(modalities), slice(modalities, None))
        )
        return own, joint


class Fused(NamedTuple):
    log_probabilities: Tensor  # (n, C)
    parts: Tensor  # (n, M, C) what each modality adds to them
    confidence: Tensor  # (n, M) predicted p_true
    scores: Tensor  # (n, M, C) each modality's log-probabilities

    def weights(self, present: Tensor) -> Tensor:
        """Each modality's share (n, M) of the evidence. One that is trusted but has nothing to say has none."""
        sway = (self.parts.std(-1) + 1e-3) * present
        return sway / sway.sum(1, keepdim=True).clamp(min=1e-3)


class Judge(nn.Module):
    """A network with one hidden layer, shared by `members` that each have input scales and biases of their own.

    Untrained, it gives zeros.
    """

    centre: Tensor
    scale: Tensor

    def __init__(self, members: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(members, inputs))
        self.register_buffer("scale", torch.ones(members, inputs))
        self.first, self.first_bias = (nn.Parameter(torch.zeros(n, _HIDDEN)) for n in (inputs, members))
        self.last, self.last_bias = (nn.Parameter(torch.zeros(n, outputs)) for n in (_HIDDEN, members))

    def forward(self, inputs: Tensor) -> Tensor:
        standard = ((inputs - self.centre) / self.scale).clamp(-6, 6)
        return (standard @ self.first + self.first_bias).tanh() @ self.last + self.last_bias


class Gate(nn.Module):
    """PDF's Calibrated Co-Belief, with a learned sharpness, residual, total strength and floor."""

    def __init__(self, modalities: int) -> None:
        super().__init__()
        self.judge = Judge(modalities, SIGNS + 2, 5)
        self.log_sharpness = nn.Parameter(torch.tensor(-1.5))
        self.overlap = nn.Parameter(torch.tensor(0.25))  # 0 if the experts are independent, 1 if they repeat

    def favour(self, odds: Tensor) -> None:
        """Multiply the modalities' weights by these (M,), through the residual."""
        self.judge.last_bias[:, 1] += odds.log()

    @staticmethod
    def inputs(opinions: Opinions, present: Tensor, log_prior: Tensor) -> Tensor:
        """Each expert's own signs, how well the others together agree with it, and how sure they are."""
        evidence = ((opinions.log_probabilities - log_prior).exp() + 0.05).log() * present[..., None]
        others = (evidence.sum(1, keepdim=True) - evidence + log_prior).softmax(-1)
        agreement = (others * evidence.exp()).sum(-1).log()
        return torch.cat([opinions.signs, torch.stack([agreement, others.amax(-1)], -1)], -1)

    def forward(
        self,
        inputs: Tensor,
        experts: Tensor,
        fallback: Tensor,
        present: Tensor,
        log_prior: Tensor,
        familiar: Tensor | float = 1,
    ) -> Fused:
        """From `inputs`, the experts' log-probabilities and the fallbacks' log-likelihood ratios (n, M, C)."""
        doubt, residual, strength, floor, noisy = self.judge(inputs).unbind(-1)
        noisy = (noisy + 10 - 13.5 * inputs[..., _FADE]).sigmoid()  # the fallback takes over as the expert fades
        logits = torch.lerp(experts, fallback + log_prior, noisy[..., None])
        logits = logits.log_softmax(-1)
        confidence = (inputs[..., _TOP].logit(0.01) + doubt).sigmoid()
        belief = calibrated_co_belief(confidence.detach(), logits.detach(), present)
        weights = masked_softmax(self.log_sharpness.exp() * belief + residual, present)

        count = present.sum(1, keepdim=True).clamp(min=1)
        total = (nn.functional.softplus(strength + _SOFTPLUS_1) * present).sum(1, keepdim=True) / count**self.overlap
        # Each expert's likelihood ratio, mixed with a chance that it is talking nonsense: a liar has no veto.
        floor = (floor - 3).sigmoid().clamp(min=1e-6)[..., None]
        evidence = torch.addcmul(floor, 1 - floor, (logits - log_prior).exp()).log()
        parts = evidence * (weights * total * familiar)[..., None]
        return Fused((parts.sum(1) + log_prior).log_softmax(-1), parts, confidence, logits)


_SOFTPLUS_1 = math.log(math.e - 1)


class Mixer(nn.Module):
    """Adjusts alpha row by row, because the joint expert fails when any modality does."""

    alpha: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("alpha", torch.tensor(0.5))
        self.judge = Judge(1, SIGNS + 5, 1)

    @staticmethod
    def inputs(experts: Opinions, joint: Opinions, fused: Fused, present: Tensor) -> Tensor:
        probabilities = fused.log_probabilities.exp()
        agreement = (experts.log_probabilities.exp() * probabilities[:, None]).sum(-1)
        about = [
            torch.where(present, agreement, 1).amin(1),
            (joint.log_probabilities[:, 0].exp() * probabilities).sum(-1),
            present.float().mean(1),
            probabilities.amax(1),
            torch.where(present, experts.signs[..., _DAMAGE], 0).amax(1),
        ]
        return torch.cat([joint.signs, torch.stack(about, -1)[:, None]], -1)

    def forward(self, inputs: Tensor) -> Tensor:
        return (self.alpha.logit(0.02) + self.judge(inputs)[:, 0, 0]).sigmoid()
