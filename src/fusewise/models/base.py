"""The shape that every fitted method has, so that predicting, explaining and saving are written once."""

from typing import Any, ClassVar, NamedTuple

from torch import Tensor, nn

from fusewise.modalities.rows import Context


class Output(NamedTuple):
    """A model's answer for n rows, M modalities and C classes. A method leaves out what it does not have."""

    probabilities: Tensor  # (n, C)
    scores: Tensor | None = None  # (n, M, C) logits of each modality alone
    weights: Tensor | None = None  # (n, M), 0 where missing; they sum to 1 where any is present
    alpha: Tensor | None = None  # (n,)


class FusionModel(nn.Module):
    """A network that `type(model)(**model.config)` rebuilds, ready for its `state_dict`."""

    name: ClassVar[str]  # its key in `registry.MODELS` and in saved models
    config: dict[str, Any]  # plain JSON
    uses_context: bool = False  # if so, a dialogue must reach `forward` whole

    @property
    def alpha(self) -> float:
        """How far the model trusts independence of the modalities over a joint model, where it has a view."""
        return float("nan")

    def forward(self, vectors: list[Tensor], present: Tensor, context: Context | None = None) -> Output:
        """Answer from one finite (n, width) tensor per modality, to be ignored where `present` (n, M) is false."""
        raise NotImplementedError
