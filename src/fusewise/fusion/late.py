"""Fusing the logits (n, M, C) of modalities that were each classified alone."""

import torch
from torch import Tensor

from fusewise.fusion.pdf import masked_softmax


def weighted_logits(logits: Tensor, weights: Tensor, present: Tensor | None = None) -> Tensor:
    """The sum (n, C) of the logits under weights (n, M). A missing modality's entries may hold anything."""
    if present is not None:
        logits = torch.where(present.bool()[..., None], logits, 0)
    return (weights[..., None] * logits).sum(-2)


def equal_weights(present: Tensor) -> Tensor:
    """Late fusion's weights (n, M): equal among the modalities present."""
    return masked_softmax(torch.zeros(present.shape, device=present.device), present)
