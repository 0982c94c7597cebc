"""Predictive Dynamic Fusion as a layer with its loss, and the variants that its paper tries."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

import torch
from torch import Tensor, nn

from fusewise.errors import InputError, suggest
from fusewise.fusion.certainty import CERTAINTIES
from fusewise.fusion.late import weighted_logits
from fusewise.fusion.losses import fusion_loss, masked_mean, modality_losses
from fusewise.fusion.pdf import holo_confidence, masked_softmax, mono_confidence, relative_calibration

Calibration = Literal["asymmetric", "relative", "absolute", "none"]
Certainty = Literal["du", "mcp", "entropy", "evidence", "energy"]
Target = Literal["p_true", "loss"]
Distance = Literal["mse", "l1"]


class Fused(NamedTuple):
    logits: Tensor  # (n, C)
    weights: Tensor  # (n, M)
    estimates: Tensor  # (n, M) of each modality's p_true, or of its loss
    scores: Tensor  # (n, M, C) each modality's own logits
    present: Tensor | None


class PredictiveFusion(nn.Module):
    """Weights each modality's logits by a confidence that it predicts from that modality's features.

    As in the authors' code, the predictors learn from the confidence loss alone, that loss never reaches
    the features, and calibration applies only in eval mode.

    Parameters
    ----------
    widths : the width of each modality's features.
    mono, holo : which terms make up Co-Belief (Table 2). With neither, calibration alone sets the weights.
    calibration : min(1, RC), RC, the certainty itself (Table 7), or none.
    certainty : the score that calibration compares (Table 4).
    target : what the predictors estimate (Figure 4).
    distance : the confidence loss: "mse" as in Eq. 30, or "l1" as in the authors' code.
    """

    def __init__(
        self,
        widths: Sequence[int],
        mono: bool = True,
        holo: bool = True,
        calibration: Calibration = "asymmetric",
        certainty: Certainty = "du",
        target: Target = "p_true",
        distance: Distance = "mse",
    ) -> None:
        super().__init__()
        for value, kind in (calibration, Calibration), (certainty, Certainty), (target, Target), (distance, Distance):
            if value not in get_args(kind):
                raise InputError(f"PDF has no variant {value!r}. {suggest(str(value), get_args(kind))}")
        self.mono, self.holo, self.calibration = mono, holo, calibration
        self.certainty, self.target, self.distance = certainty, target, distance
        # The authors stack three linear layers with nothing between them, which is one linear layer.
        self.predictors = nn.ModuleList(nn.Linear(width, 1) for width in widths)

    def forward(
        self, features: Sequence[Tensor], logits: Tensor, present: Tensor | None = None, calibrate: bool = True
    ) -> Fused:
        """From each modality's finite features (n, width), their logits (n, M, C) and presence (n, M)."""
        raw = torch.cat([predict(own.detach()) for predict, own in zip(self.predictors, features, strict=True)], 1)
        estimates = raw.float().sigmoid() if self.target == "p_true" else nn.functional.softplus(raw.float())
        with torch.no_grad():
            belief = self._belief(estimates if self.target == "p_true" else (-estimates).exp(), present)
            if calibrate and not self.training:
                belief = belief * self._calibration(logits.float(), present)
            weights = masked_softmax(belief, present)
        return Fused(weighted_logits(logits, weights, present), weights, estimates, logits, present)

    def loss(self, fused: Fused, labels: Tensor) -> Tensor:
        """Eq. 30 and 31: the fused and the unimodal cross-entropies, plus each predictor's error."""
        losses = modality_losses(fused.scores.detach(), labels)
        gap = fused.estimates - ((-losses).exp() if self.target == "p_true" else losses)
        error = masked_mean(gap.square() if self.distance == "mse" else gap.abs(), fused.present).sum()
        return fusion_loss(fused.logits, fused.scores, labels, fused.present) + error

    def _belief(self, confidence: Tensor, present: Tensor | None) -> Tensor:
        if not (self.mono or self.holo):
            return torch.ones_like(confidence)
        return self.mono * mono_confidence(confidence, present) + self.holo * holo_confidence(confidence, present)

    def _calibration(self, logits: Tensor, present: Tensor | None) -> Tensor | float:
        if self.calibration == "none":
            return 1.0
        certainty = CERTAINTIES[self.certainty](logits)
        if self.calibration == "absolute":
            return certainty
        relative = relative_calibration(certainty, present)
        return relative.clamp(max=1) if self.calibration == "asymmetric" else relative
