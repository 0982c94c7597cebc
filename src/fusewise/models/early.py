"""The networks of auto-CODES and its baselines, which concatenate the modalities first."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from fusewise.fusion.hgr import hgr_probabilities, hgr_scores
from fusewise.modalities.rows import Context
from fusewise.models.dialogue import DialogueRNN
from fusewise.models.network import Network, Output, tower

_MAX_DIALOGUE_DROPOUT = 0.1
_HGR_WIDTH = 32  # of the features f and the embeddings g, as in the paper


class EarlyNetwork(Network):
    """A hidden layer, then DialogueRNN if `context`, then a softmax."""

    def __init__(self, widths: Sequence[int], classes: int, hidden: int, dropout: float, context: bool) -> None:
        super().__init__(widths, classes=classes, hidden=hidden, dropout=dropout, context=context)
        self.uses_context = context
        self.tower = tower(sum(widths), hidden, dropout)
        width = hidden or sum(widths)
        self.dialogue = DialogueRNN(width, dropout=min(dropout, _MAX_DIALOGUE_DROPOUT)) if context else None
        self.head = nn.Linear(self.dialogue.width if self.dialogue else width, self.outputs(classes))

    @staticmethod
    def outputs(classes: int) -> int:
        """The width of the head."""
        return classes

    def scores(self, vectors: list[Tensor], present: Tensor, context: Context | None) -> Tensor:
        """Each class's score, (n, C). Without a context, each row is a dialogue of its own."""
        features = self.tower(torch.cat(self.standardise(vectors, present), 1))
        if self.dialogue:
            alone = torch.arange(len(features))
            features = self.dialogue(features, *(context or (alone, alone)))
        return self.head(features)

    def forward(self, vectors: list[Tensor], present: Tensor, context: Context | None = None) -> Output:
        logits = self.scores(vectors, present, context)
        return Output(logits.softmax(-1), logits=logits)


class HGRNetwork(EarlyNetwork):
    """Eq. 12: the head gives features f, and each label has an embedding g. `alpha` is the one it trained with."""

    prior: Tensor

    def __init__(self, alpha: float | None = None, **shape: Any) -> None:
        super().__init__(**shape)
        self.config["alpha"] = alpha
        classes = shape["classes"]
        self.embeddings = nn.Parameter(nn.init.orthogonal_(torch.empty(classes, self.outputs(classes)), classes**0.5))
        self.register_buffer("prior", torch.full((classes,), 1 / classes))

    @staticmethod
    def outputs(classes: int) -> int:
        return max(_HGR_WIDTH, classes)  # enough to tell every class apart

    @property
    def alpha(self) -> float:
        return super().alpha if self.config["alpha"] is None else self.config["alpha"]

    def scores(self, vectors: list[Tensor], present: Tensor, context: Context | None) -> Tensor:
        return hgr_scores(super().scores(vectors, present, context), self.embeddings, self.prior)

    def forward(self, vectors: list[Tensor], present: Tensor, context: Context | None = None) -> Output:
        probabilities = hgr_probabilities(self.scores(vectors, present, context), self.prior)
        return Output(probabilities, alpha=torch.full_like(probabilities[:, 0], self.alpha))


class MixedNetwork(Network):
    """Eq. 13: a mix of one network trained on real rows and one trained on shuffled rows."""

    def __init__(self, alpha: float, shape: dict[str, Any]) -> None:
        super().__init__([])
        self.config = {"alpha": alpha, "shape": shape}
        self.joint, self.independent = HGRNetwork(0.0, **shape), HGRNetwork(1.0, **shape)
        self.uses_context = self.joint.uses_context

    @property
    def alpha(self) -> float:
        return self.config["alpha"]

    def forward(self, vectors: list[Tensor], present: Tensor, context: Context | None = None) -> Output:
        joint = self.joint(vectors, present, context).probabilities
        independent = self.independent(vectors, present, context).probabilities
        return Output(joint.lerp(independent, self.alpha), alpha=torch.full_like(joint[:, 0], self.alpha))
