"""The formulas of Predictive Dynamic Fusion (Cao et al., 2024), for n rows, M modalities and C classes.

`present` (n, M) leaves missing modalities out of every sum, whatever their entries hold.
"""

import torch
from torch import Tensor

_TIE = 1e-12  # added where a ratio could be 0/0, so that a tie is shared equally


def mono_confidence(confidence: Tensor, present: Tensor | None = None) -> Tensor:
    """Eq. 4: each modality's predicted probability of the true class, (n, M)."""
    return _masked(_wide(confidence), present).clamp(0, 1)


def holo_confidence(confidence: Tensor, present: Tensor | None = None) -> Tensor:
    """Eq. 5: the share of the total loss, -ln(confidence), that falls on the other modalities, (n, M)."""
    mono = mono_confidence(confidence, present)
    loss = _masked(_TIE - mono.clamp(min=torch.finfo(mono.dtype).tiny).log(), present)
    return _masked(1 - loss / loss.sum(-1, keepdim=True).clamp(min=_TIE), present)


def co_belief(confidence: Tensor, present: Tensor | None = None) -> Tensor:
    """Eq. 6: Mono-Confidence plus Holo-Confidence, (n, M)."""
    return mono_confidence(confidence, present) + holo_confidence(confidence, present)


def distribution_uniformity(logits: Tensor) -> Tensor:
    """Eq. 7: the mean gap between the probabilities and 1/C, (n, M). Despite its name it rises with certainty."""
    return (_wide(logits).nan_to_num().softmax(-1) - 1 / logits.shape[-1]).abs().mean(-1)


def relative_calibration(certainty: Tensor, present: Tensor | None = None) -> Tensor:
    """Eq. 8 and 26: each modality's certainty over the mean of the others', (n, M). A lone one gets 1."""
    certainty = _masked(_wide(certainty) + _TIE, present)
    others = 1 - torch.eye(certainty.shape[-1], dtype=certainty.dtype, device=certainty.device)
    count = (certainty > 0).sum(-1, keepdim=True) - 1
    rest = (certainty[..., None, :] * others).sum(-1)  # not the total less its own, which would cancel
    return torch.where(count > 0, certainty * count / rest.clamp(min=_TIE), 1)


def calibrated_co_belief(confidence: Tensor, logits: Tensor, present: Tensor | None = None) -> Tensor:
    """Eq. 9 and 10: Co-Belief, lowered for each modality that is less certain than the others, (n, M)."""
    calibration = relative_calibration(distribution_uniformity(logits), present).clamp(max=1)
    return co_belief(confidence, present) * calibration


def masked_softmax(scores: Tensor, present: Tensor | None = None) -> Tensor:
    """Softmax over the modalities present, (n, M). A row with none gets zeros."""
    if present is None:
        return scores.softmax(-1)
    return _masked(_masked(scores, present, torch.finfo(scores.dtype).min).softmax(-1), present)


def pdf_weights(confidence: Tensor, logits: Tensor, present: Tensor | None = None) -> Tensor:
    """Eq. 11: the weights (n, M), from predicted p_true (n, M), logits (n, M, C) and presence (n, M).

    >>> pdf_weights(torch.tensor([[0.9, 0.4]]), torch.tensor([[[2.0, 0.0], [0.0, 0.5]]])).round(decimals=2)
    tensor([[0.8400, 0.1600]])
    """
    return masked_softmax(calibrated_co_belief(confidence, logits, present), present)


def _masked(values: Tensor, present: Tensor | None, fill: float = 0) -> Tensor:
    return values if present is None else torch.where(present.bool(), values, fill)


def _wide(values: Tensor) -> Tensor:
    """Half precision cannot hold the tie-breaker."""
    return values if values.dtype in (torch.float32, torch.float64) else values.float()
