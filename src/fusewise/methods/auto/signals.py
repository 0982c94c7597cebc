"""What the gate and the mixer see of the experts: a few signals of how far each can be trusted.

Shapes are for n rows, T targets, E experts and O outcomes. `present` is (n, 1, E), and `log_prior` is (T, 1, O), or
(n, 1, 1, O) where each row stands for one target.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fusewise.fusion.arrays import log_softmax, sigmoid, softmax
from fusewise.methods.auto.expert import ExpertOutput

# The signals of one expert, in order. A saved gate has a weight for each.
EXPERT_SIGNALS = ("top", "margin", "entropy", "damage", "fade", "spread", "distance", "radius")
GATE_SIGNALS = (*EXPERT_SIGNALS, "agreement", "others_top")
MIXER_SIGNALS = (*EXPERT_SIGNALS, "least_agreement", "joint_agreement", "share_present", "fused_top", "most_damage")


class Assessed(NamedTuple):
    """The experts' probabilities, with their signals."""

    log_probabilities: np.ndarray  # (n, T, E, O)
    signals: np.ndarray  # (n, T, E, len(EXPERT_SIGNALS))


@dataclass(frozen=True)
class Signals:
    """Computes the signals. Its fields are their constants."""

    size_offset: float = 0.02  # added to a spread, a distance or a radius before its logarithm is taken
    ratio_offset: float = 0.05  # added to each likelihood ratio, so that one expert cannot decide the agreement alone
    radius_softness: float = 0.03  # in log radius: how gradually an input becomes far out
    damage_softness: float = 0.04  # how gradually it becomes a known damage
    least_familiarity: float = 0.02

    def of_experts(self, experts: ExpertOutput, log_prior: np.ndarray) -> Assessed:
        """From stacked outputs."""
        log_probabilities = log_softmax(experts.evidence + log_prior)
        probabilities = np.exp(log_probabilities)
        ranked = np.sort(probabilities, axis=-1)
        named = {
            "top": ranked[..., -1],
            "margin": ranked[..., -1] - ranked[..., -2],
            "entropy": -(probabilities * log_probabilities).sum(-1),
            "damage": experts.damage,
            "fade": experts.fade,
            "spread": self._log_size(experts.evidence.std(-1, ddof=1)),
            "distance": self._log_size(experts.distance),
            "radius": self._log_size(experts.radius),
        }
        return Assessed(log_probabilities, _side_by_side(named, EXPERT_SIGNALS, ranked.shape[:-1]))

    def for_gate(self, experts: Assessed, present: np.ndarray, log_prior: np.ndarray) -> np.ndarray:
        """Each expert's own signals, how well the others together agree with it, and how sure they are."""
        evidence = np.log(np.exp(experts.log_probabilities - log_prior) + self.ratio_offset) * present[..., None]
        others = softmax(evidence.sum(-2, keepdims=True) - evidence + log_prior)
        named = {"agreement": np.log((others * np.exp(evidence)).sum(-1)), "others_top": others.max(-1)}
        added = _side_by_side(named, GATE_SIGNALS[len(EXPERT_SIGNALS) :], evidence.shape[:-1])
        return np.concatenate([experts.signals, added], axis=-1)

    def for_mixer(self, experts: Assessed, joint: Assessed, fused: np.ndarray, present: np.ndarray) -> np.ndarray:
        """The joint expert's own signals, and how the experts stand to their fused probabilities (n, T, 1, O)."""
        agreement = (np.exp(experts.log_probabilities) * fused).sum(-1)
        damage = experts.signals[..., EXPERT_SIGNALS.index("damage")]
        named = {
            "least_agreement": np.where(present, agreement, 1).min(-1, keepdims=True),
            "joint_agreement": (np.exp(joint.log_probabilities) * fused).sum(-1),
            "share_present": present.mean(-1, keepdims=True),
            "fused_top": fused.max(-1),
            "most_damage": np.where(present, damage, 0).max(-1, keepdims=True),
        }
        added = _side_by_side(named, MIXER_SIGNALS[len(EXPERT_SIGNALS) :], fused.shape[:-1])
        return np.concatenate([joint.signals, added], axis=-1)

    def familiarity(
        self, experts: ExpertOutput, radius_limits: np.ndarray, damage_limits: np.ndarray, present: np.ndarray
    ) -> np.ndarray:
        """Near 0 for an input that lies beyond the clean rows and is not like a known damage, else near 1: (n, 1, E).

        The gate cannot learn this, since no such input occurs in training. It is relative to the row's most familiar
        input, so a row that is strange throughout is still answered.
        """
        far_out = sigmoid((self._log_size(experts.radius) - self._log_size(radius_limits)) / self.radius_softness)
        unknown = sigmoid((damage_limits - experts.damage) / self.damage_softness)
        familiar = (1 - (1 - self.least_familiarity) * far_out * unknown) * present
        most_familiar = np.maximum(familiar.max(-1, keepdims=True), self.least_familiarity)
        return np.where(present, familiar / most_familiar, 1)

    def _log_size(self, sizes: np.ndarray) -> np.ndarray:
        return np.log(sizes + self.size_offset)


def _side_by_side(named: dict[str, np.ndarray], order: tuple[str, ...], shape: tuple[int, ...]) -> np.ndarray:
    """The signals along a new last axis, each broadcast to `shape`."""
    signals = np.empty((*shape, len(order)), np.float32)
    for place, name in enumerate(order):
        signals[..., place] = named[name]
    return signals
