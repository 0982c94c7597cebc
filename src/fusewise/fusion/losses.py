"""Losses that several methods share. A mask leaves out padding or missing modalities."""

import torch
from torch import Tensor

_MIN_DOUBT = 1e-12  # at 0, the focal loss has no gradient for a gamma below 1


def masked_mean(values: Tensor, mask: Tensor | None = None) -> Tensor:
    """The mean along the first axis of the entries that the mask keeps; 0 where it keeps none."""
    if mask is None:
        return values.mean(0)
    return torch.where(mask.bool(), values, 0).sum(0) / mask.sum(0).clamp(min=1)


def modality_losses(logits: Tensor, labels: Tensor) -> Tensor:
    """Each modality's cross-entropy in each row.

    Parameters
    ----------
    logits : Tensor of shape (n, M, C)
        Each modality's own logits.
    labels : Tensor of shape (n,)
        The indices of the true classes.

    Returns
    -------
    Tensor of shape (n, M)
    """
    return -logits.log_softmax(-1).take_along_dim(labels[:, None, None], -1)[..., 0]


def fusion_loss(fused: Tensor, logits: Tensor, labels: Tensor, present: Tensor | None = None) -> Tensor:
    """The cross-entropy of the fused logits, plus that of each modality's own.

    Parameters
    ----------
    fused : Tensor of shape (n, C)
        The fused logits.
    logits : Tensor of shape (n, M, C)
        Each modality's own logits.
    labels : Tensor of shape (n,)
        The indices of the true classes.
    present : Tensor of shape (n, M), optional
        False where a modality is missing.

    Returns
    -------
    Tensor
        A scalar.
    """
    return masked_cross_entropy(fused, labels) + masked_mean(modality_losses(logits, labels), present).sum()


def focal_loss(logits: Tensor, labels: Tensor, mask: Tensor | None = None, gamma: float = 2.0) -> Tensor:
    """The mean of -(1 - p)^gamma ln p, where p is the true class's probability.

    Parameters
    ----------
    logits : Tensor of shape (..., C)
    labels : Tensor of shape (...)
        The indices of the true classes.
    mask : Tensor of shape (...), optional
        False for padding.
    gamma : float, default=2
        0 gives cross-entropy.

    Returns
    -------
    Tensor
        A scalar.
    """
    if mask is not None:
        logits, labels = logits[mask.bool()], labels[mask.bool()]
    losses = torch.nn.functional.cross_entropy(logits.flatten(0, -2), labels.flatten(), reduction="none")
    doubt = (-torch.expm1(-losses)).clamp(min=_MIN_DOUBT)  # 1 - p
    return (doubt**gamma * losses).sum() / max(1, len(losses))


def masked_cross_entropy(logits: Tensor, labels: Tensor, mask: Tensor | None = None) -> Tensor:
    """Cross-entropy over the positions that are not padding: DialogueRNN's MaskedNLL.

    Parameters
    ----------
    logits : Tensor of shape (..., C)
    labels : Tensor of shape (...)
        The indices of the true classes.
    mask : Tensor of shape (...), optional
        False for padding.

    Returns
    -------
    Tensor
        A scalar.
    """
    return focal_loss(logits, labels, mask, gamma=0)
