"""The networks of Predictive Dynamic Fusion and its baselines, which give each modality a tower of its own."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from fusewise import fusion
from fusewise.fusion.evidential import support
from fusewise.modalities.rows import Context
from fusewise.models.network import Network, Output, concatenate, tower

_GATE_WIDTH = 128


class Towers(Network):
    def __init__(self, widths: Sequence[int], classes: int, hidden: int, dropout: float) -> None:
        super().__init__(widths, classes=classes, hidden=hidden, dropout=dropout)
        self.towers = nn.ModuleList(tower(width, hidden, dropout) for width in widths)
        self.input_dropout = nn.Dropout(dropout / 2 if hidden else 0)
        self.feature_widths = [hidden or width for width in widths]

    def features(self, vectors: list[Tensor], present: Tensor) -> list[Tensor]:
        return [layers(self.input_dropout(own)) for layers, own in zip(self.towers, self.standardise(vectors, present))]


class ConcatNetwork(Towers):
    def __init__(self, **shape: Any) -> None:
        super().__init__(**shape)
        self.head = nn.Linear(sum(self.feature_widths), shape["classes"])

    def logits(self, vectors: list[Tensor], present: Tensor) -> Tensor:
        return self.head(concatenate(self.features(vectors, present), present))

    def forward(self, vectors: list[Tensor], present: Tensor, context: Context | None = None) -> Output:
        return Output(self.logits(vectors, present).softmax(-1))


class LateNetwork(Towers):
    def __init__(self, **shape: Any) -> None:
        super().__init__(**shape)
        self.heads = nn.ModuleList(nn.Linear(width, shape["classes"]) for width in self.feature_widths)

    def classify(self, features: list[Tensor]) -> Tensor:
        return torch.stack([head(own) for head, own in zip(self.heads, features)], 1)

    def scores(self, vectors: list[Tensor], present: Tensor) -> Tensor:
        """Each modality's logits, (n, M, C)."""
        return self.classify(self.features(vectors, present))

    def forward(self, vectors: list[Tensor], present: Tensor, context: Context | None = None) -> Output:
        scores, weights = self.scores(vectors, present), fusion.equal_weights(present)
        return Output(fusion.weighted_logits(scores, weights).softmax(-1), scores, weights)


class PDFNetwork(LateNetwork):
    def __init__(self, variant: dict[str, Any], **shape: Any) -> None:
        super().__init__(**shape)
        self.config["variant"] = variant
        self.fusion = fusion.PredictiveFusion(self.feature_widths, **variant)

    def fuse(self, vectors: list[Tensor], present: Tensor, calibrate: bool = True) -> fusion.Fused:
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
        return Output(fusion.dempster(scores, present).softmax(-1), fusion.dirichlet(scores).log(), shown)


class QMFNetwork(LateNetwork):
    def forward(self, vectors: list[Tensor], present: Tensor, context: Context | None = None) -> Output:
        scores = self.scores(vectors, present)
        weights = fusion.qmf_weights(scores, present)
        return Output(fusion.weighted_logits(scores, weights).softmax(-1), scores, _shares(weights, present))


class DynMMNetwork(LateNetwork):
    """One expert for each modality, and a last, costly one for all of them, whose weight they share equally."""

    def __init__(self, **shape: Any) -> None:
        super().__init__(**shape)
        self.joint = nn.Linear(sum(self.feature_widths), shape["classes"])
        choice = nn.Linear(_GATE_WIDTH, len(shape["widths"]) + 1)
        nn.init.constant_(choice.bias[-1:], 3.0)  # start at the joint expert
        self.gate = nn.Sequential(tower(sum(shape["widths"]), _GATE_WIDTH, 0), choice)

    def experts(self, vectors: list[Tensor], present: Tensor) -> tuple[Tensor, Tensor]:
        """Their logits (n, M + 1, C), and which of them a row can use."""
        features = self.features(vectors, present)
        logits = torch.cat([self.classify(features), self.joint(concatenate(features, present))[:, None]], 1)
        return logits, torch.cat([present, present.any(1, keepdim=True)], 1)

    def route(self, vectors: list[Tensor], present: Tensor, available: Tensor, hard: bool) -> Tensor:
        return fusion.route(self.gate(torch.cat(self.standardise(vectors, present), 1)), available, hard)

    def forward(self, vectors: list[Tensor], present: Tensor, context: Context | None = None) -> Output:
        logits, available = self.experts(vectors, present)
        shares = self.route(vectors, present, available, hard=True)
        weights = shares[:, :-1] + shares[:, -1:] * fusion.equal_weights(present)
        return Output(fusion.weighted_logits(logits, shares).softmax(-1), logits[:, :-1], weights)


def _shares(amounts: Tensor, present: Tensor) -> Tensor:
    """Normalised for display, with nothing for a negative amount."""
    return fusion.masked_softmax(amounts.clamp(min=1e-12).log(), present)
