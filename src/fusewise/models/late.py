"""The networks of Predictive Dynamic Fusion and its baselines, which give each modality a tower of its own."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from fusewise.fusion.evidential import dempster, dirichlet, support
from fusewise.fusion.late import equal_weights, weighted_logits
from fusewise.fusion.pdf import masked_softmax
from fusewise.fusion.predictive import Fused, PredictiveFusion
from fusewise.fusion.quality import qmf_weights
from fusewise.fusion.routing import route
from fusewise.modalities.rows import Context
from fusewise.models.network import Network, Output, concatenate, tower

_GATE_WIDTH = 128  # hidden units of DynMM's gate
_JOINT_BIAS = 3.0  # its initial logit for the joint expert, which it therefore starts with
_SMALLEST_AMOUNT = 1e-12  # keeps the logarithm of a share finite


class Towers(Network):
    """A hidden layer for each modality. `feature_widths` are the widths of their outputs."""

    def __init__(self, widths: Sequence[int], classes: int, hidden: int, dropout: float) -> None:
        super().__init__(widths, classes=classes, hidden=hidden, dropout=dropout)
        self.towers = nn.ModuleList(tower(width, hidden, dropout) for width in widths)
        self.input_dropout = nn.Dropout(dropout / 2 if hidden else 0)
        self.feature_widths = [hidden or width for width in widths]

    def features(self, vectors: list[Tensor], present: Tensor) -> list[Tensor]:
        """Each modality's hidden features, (n, width)."""
        return [layers(self.input_dropout(own)) for layers, own in zip(self.towers, self.standardise(vectors, present))]


class ConcatNetwork(Towers):
    """One linear classifier on all the modalities' features."""

    def __init__(self, **shape: Any) -> None:
        super().__init__(**shape)
        self.head = nn.Linear(sum(self.feature_widths), shape["classes"])

    def forward(self, vectors: list[Tensor], present: Tensor, context: Context | None = None) -> Output:
        logits = self.head(concatenate(self.features(vectors, present), present))
        return Output(logits.softmax(-1), logits=logits)


class LateNetwork(Towers):
    """A linear classifier for each modality, and the mean of their logits."""

    def __init__(self, **shape: Any) -> None:
        super().__init__(**shape)
        self.heads = nn.ModuleList(nn.Linear(width, shape["classes"]) for width in self.feature_widths)

    def classify(self, features: list[Tensor]) -> Tensor:
        """Each modality's logits (n, M, C), from its features."""
        return torch.stack([head(own) for head, own in zip(self.heads, features)], 1)

    def scores(self, vectors: list[Tensor], present: Tensor) -> Tensor:
        """Each modality's logits, (n, M, C)."""
        return self.classify(self.features(vectors, present))

    def forward(self, vectors: list[Tensor], present: Tensor, context: Context | None = None) -> Output:
        scores, weights = self.scores(vectors, present), equal_weights(present)
        logits = weighted_logits(scores, weights)
        return Output(logits.softmax(-1), scores, weights, logits=logits)


class PDFNetwork(LateNetwork):
    """The logits are weighted by `PredictiveFusion`, whose options are `variant`."""

    def __init__(self, variant: dict[str, Any], **shape: Any) -> None:
        super().__init__(**shape)
        self.config["variant"] = variant
        self.fusion = PredictiveFusion(self.feature_widths, **variant)
        self.fusion.checks_inputs = False

    def fuse(self, vectors: list[Tensor], present: Tensor, calibrate: bool = True) -> Fused:
        """All that `PredictiveFusion` gives, as its loss takes it."""
        features = self.features(vectors, present)
        return self.fusion(features, self.classify(features), present, calibrate)

    def forward(
        self, vectors: list[Tensor], present: Tensor, context: Context | None = None, calibrate: bool = True
    ) -> Output:
        fused = self.fuse(vectors, present, calibrate)
        return Output(fused.logits.softmax(-1), fused.scores, fused.weights)

    def validate(self, vectors: list[Tensor], present: Tensor, context: Context | None = None) -> Output:
        """Without calibration, as in the authors' code. So its variants are compared on one trained network."""
        return self(vectors, present, calibrate=False)


class TMCNetwork(LateNetwork):
    """Dempster's rule has no weights: it shows each modality's share of the support."""

    def forward(self, vectors: list[Tensor], present: Tensor, context: Context | None = None) -> Output:
        scores = self.scores(vectors, present)
        shown = _shares(support(scores).sum(-1), present)
        return Output(dempster(scores, present).softmax(-1), dirichlet(scores).log(), shown)


class QMFNetwork(LateNetwork):
    """The logits are weighted by their energy. The weights that it shows are normalised."""

    def forward(self, vectors: list[Tensor], present: Tensor, context: Context | None = None) -> Output:
        scores = self.scores(vectors, present)
        weights = qmf_weights(scores, present)
        return Output(weighted_logits(scores, weights).softmax(-1), scores, _shares(weights, present))


class DynMMNetwork(LateNetwork):
    """One expert for each modality, and a last, costly one for all of them, whose weight they share equally."""

    gate_is_trained = True  # false while the experts train alone

    def __init__(self, **shape: Any) -> None:
        super().__init__(**shape)
        self.joint = nn.Linear(sum(self.feature_widths), shape["classes"])
        choice = nn.Linear(_GATE_WIDTH, len(shape["widths"]) + 1)
        nn.init.constant_(choice.bias[-1:], _JOINT_BIAS)
        self.gate = nn.Sequential(tower(sum(shape["widths"]), _GATE_WIDTH, 0), choice)

    def experts(self, vectors: list[Tensor], present: Tensor) -> tuple[Tensor, Tensor]:
        """Their logits (n, M + 1, C), and which of them a row can use."""
        features = self.features(vectors, present)
        alone = self.classify(features)
        joint = self.joint(concatenate(features, present))
        logits = torch.cat([alone, joint[:, None]], 1)
        return logits, torch.cat([present, present.any(1, keepdim=True)], 1)

    def route(self, vectors: list[Tensor], present: Tensor, available: Tensor, hard: bool) -> Tensor:
        """Each expert's share of each row, (n, M + 1)."""
        return route(self.gate(torch.cat(self.standardise(vectors, present), 1)), available, hard)

    def forward(self, vectors: list[Tensor], present: Tensor, context: Context | None = None) -> Output:
        logits, available = self.experts(vectors, present)
        shares = self.route(vectors, present, available, hard=True)
        weights = shares[:, :-1] + shares[:, -1:] * equal_weights(present)
        return Output(weighted_logits(logits, shares).softmax(-1), logits[:, :-1], weights)

    def validate(self, vectors: list[Tensor], present: Tensor, context: Context | None = None) -> Output:
        """Until the gate is trained, the joint expert's answer."""
        if self.gate_is_trained:
            return self(vectors, present)
        logits, _ = self.experts(vectors, present)
        return Output(logits[:, -1].softmax(-1))


def _shares(amounts: Tensor, present: Tensor) -> Tensor:
    """Normalised for display, with nothing for a negative amount."""
    return masked_softmax(amounts.clamp(min=_SMALLEST_AMOUNT).log(), present)
