"""Quality-aware Multimodal Fusion (Zhang et al., 2023): weights from each modality's energy."""

import torch
from torch import Tensor

from fusewise.fusion.losses import masked_mean

_ENERGY_SCALE = 10  # as in the authors' code
_MIN_RANGE = 1e-12  # rows with equal losses give 0, and not 0/0


def qmf_weights(logits: Tensor, present: Tensor | None = None) -> Tensor:
    """A tenth of each modality's logsumexp.

    Parameters
    ----------
    logits : Tensor of shape (n, M, C)
        Each modality's own logits.
    present : Tensor of shape (n, M), optional
        False where a modality is missing.

    Returns
    -------
    Tensor of shape (n, M)
        They are not normalised, and may be negative.
    """
    weights = logits.logsumexp(-1) / _ENERGY_SCALE
    return weights if present is None else torch.where(present.bool(), weights, 0)


def qmf_difficulty(summed_losses: Tensor) -> Tensor:
    """How hard each training row has been, scaled to [0, 1] within each modality.

    Parameters
    ----------
    summed_losses : Tensor of shape (n, M)
        Each row's losses, summed over the epochs so far.

    Returns
    -------
    Tensor of shape (n, M)
    """
    low, high = summed_losses.aminmax(dim=0)
    return (summed_losses - low) / (high - low).clamp(min=_MIN_RANGE)


def qmf_ranking_loss(weights: Tensor, difficulty: Tensor, present: Tensor | None = None) -> Tensor:
    """Pair each row with the next, and penalise the harder one for outweighing it by more than their gap.

    Parameters
    ----------
    weights : Tensor of shape (n, M)
        From `qmf_weights`.
    difficulty : Tensor of shape (n, M)
        From `qmf_difficulty`, for the same rows.
    present : Tensor of shape (n, M), optional
        False where a modality is missing.

    Returns
    -------
    Tensor
        A scalar.
    """
    gap = difficulty - difficulty.roll(-1, 0)
    excess = (gap.sign() * (weights - weights.roll(-1, 0)) - gap.abs()).relu()
    both_present = None if present is None else present.bool() & present.bool().roll(-1, 0)
    return masked_mean(excess, both_present).sum()
