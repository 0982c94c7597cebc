"""Dynamic Multimodal Fusion (Xue and Marculescu, 2023): a gate sends each row to one of E experts."""

from torch import Tensor
from torch.nn.functional import one_hot

from fusewise.fusion.pdf import masked_softmax


def route(gate: Tensor, available: Tensor | None = None, hard: bool = True) -> Tensor:
    """Each expert's share of each row.

    Parameters
    ----------
    gate : Tensor of shape (n, E)
        The gate's logits.
    available : Tensor of shape (n, E), optional
        False where a row cannot use an expert.
    hard : bool, default=True
        Give the whole row to one expert, and pass on the soft choice's gradient.

    Returns
    -------
    Tensor of shape (n, E)
    """
    soft = masked_softmax(gate, available)
    if not hard:
        return soft
    choice = one_hot(soft.argmax(-1), gate.shape[-1]) * (soft > 0)  # nothing where no expert is available
    return choice + (soft - soft.detach())


def routing_cost(shares: Tensor, costs: Tensor) -> Tensor:
    """The mean cost of a row.

    Parameters
    ----------
    shares : Tensor of shape (n, E)
        From `route`.
    costs : Tensor of shape (E,)
        Each expert's cost.

    Returns
    -------
    Tensor
        A scalar.
    """
    return (shares * costs).sum(-1).mean()
