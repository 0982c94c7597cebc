"""Quality-aware Multimodal Fusion (Zhang et al., 2023): weights from each modality's energy."""

import torch
from torch import Tensor

from fusewise.fusion.losses import masked_mean


def qmf_weights(logits: Tensor, present: Tensor | None = None) -> Tensor:
    """A tenth of each modality's logsumexp, (n, M). They are not normalised, and may be negative."""
    weights = logits.logsumexp(-1) / 10
    return weights if present is None else torch.where(present.bool(), weights, 0)


def qmf_difficulty(summed_losses: Tensor) -> Tensor:
    """Each training row's losses so far (n, M), scaled to [0, 1] within each modality."""
    low, high = summed_losses.aminmax(dim=0)
    return (summed_losses - low) / (high - low).clamp(min=1e-12)


def qmf_ranking_loss(weights: Tensor, difficulty: Tensor, present: Tensor | None = None) -> Tensor:
    """Pairs each row with the next, and penalises the harder one for outweighing it by more than their gap."""
    gap = difficulty - difficulty.roll(-1, 0)
    excess = (gap.sign() * (weights - weights.roll(-1, 0)) - gap.abs()).relu()
    return masked_mean(excess, None if present is None else present.bool() & present.bool().roll(-1, 0)).sum()
