"""Fusing the logits (n, M, C) of modalities that were each classified alone."""

import torch
from torch import Tensor

from fusewise.fusion.pdf import masked_softmax


def weighted_logits(logits: Tensor, weights: Tensor, present: Tensor | None = None) -> Tensor:
    """The weighted sum of the modalities' logits. Given `present`, a missing modality's logits may hold anything.

    Parameters
    ----------
    logits : Tensor of shape (n, M, C)
        Each modality's own logits.
    weights : Tensor of shape (n, M)
    present : Tensor of shape (n, M), optional
        False where a modality is missing.

    Returns
    -------
    Tensor of shape (n, C)

    Examples
    --------
    >>> import torch
    >>> weighted_logits(torch.tensor([[[2.0, 0.0], [0.0, 1.0]]]), torch.tensor([[0.75, 0.25]]))
    tensor([[1.5000, 0.2500]])
    """
    if present is not None:
        logits = torch.where(present.bool()[..., None], logits, 0)
    return (weights[..., None] * logits).sum(-2)


def equal_weights(present: Tensor) -> Tensor:
    """Late fusion's weights: equal among the modalities present.

    Parameters
    ----------
    present : Tensor of shape (n, M)
        False where a modality is missing.

    Returns
    -------
    Tensor of shape (n, M)
    """
    return masked_softmax(torch.zeros(present.shape, device=present.device), present)
