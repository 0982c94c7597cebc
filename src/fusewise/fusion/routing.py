"""Dynamic Multimodal Fusion (Xue and Marculescu, 2023): a gate sends each row to one of E experts."""

from torch import Tensor
from torch.nn.functional import one_hot

from fusewise.fusion.pdf import masked_softmax


def route(gate: Tensor, available: Tensor | None = None, hard: bool = True) -> Tensor:
    """Each expert's share (n, E) from the gate's logits. A hard choice passes on the soft one's gradient."""
    soft = masked_softmax(gate, available)
    if not hard:
        return soft
    return one_hot(soft.argmax(-1), gate.shape[-1]) * (soft > 0) + (soft - soft.detach())


def routing_cost(shares: Tensor, costs: Tensor) -> Tensor:
    """The mean cost of a row, from the shares (n, E) and each expert's cost (E,)."""
    return (shares * costs).sum(-1).mean()
