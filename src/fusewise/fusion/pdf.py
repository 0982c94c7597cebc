"""The formulas of Predictive Dynamic Fusion (Cao et al., 2024), for n rows, M modalities and C classes.

They take PyTorch tensors or NumPy arrays. `present` (n, M) leaves missing modalities out of every sum, whatever their
entries hold.
"""

from collections.abc import Callable
from typing import Any, Literal

from fusewise.fusion.arrays import Array, namespace, softmax

Calibration = Literal["asymmetric", "relative", "absolute", "none"]

_TIE = 1e-12  # added where a ratio could be 0/0, so that a tie is shared equally


def mono_confidence(confidence: Array, present: Array | None = None) -> Array:
    """Eq. 4: each modality's confidence in itself, kept within [0, 1].

    Parameters
    ----------
    confidence : array of shape (n, M)
        Each modality's predicted probability of the true class.
    present : array of shape (n, M), optional
        False where a modality is missing.

    Returns
    -------
    array of shape (n, M)
    """
    return namespace(confidence).clip(_masked(_wide(confidence), present), 0, 1)


def holo_confidence(confidence: Array, present: Array | None = None) -> Array:
    """Eq. 5: the share of the total loss, -ln(confidence), that falls on the other modalities.

    Parameters
    ----------
    confidence : array of shape (n, M)
        Each modality's predicted probability of the true class.
    present : array of shape (n, M), optional
        False where a modality is missing.

    Returns
    -------
    array of shape (n, M)
    """
    xp = namespace(confidence)
    mono = mono_confidence(confidence, present)
    positive = xp.clip(mono, min=xp.finfo(mono.dtype).smallest_normal)
    loss = _masked(_TIE - xp.log(positive), present)
    total = xp.clip(xp.sum(loss, axis=-1, keepdims=True), min=_TIE)
    return _masked(1 - loss / total, present)


def co_belief(confidence: Array, present: Array | None = None, *, mono: bool = True, holo: bool = True) -> Array:
    """Eq. 6: Mono-Confidence plus Holo-Confidence.

    Parameters
    ----------
    confidence : array of shape (n, M)
        Each modality's predicted probability of the true class.
    present : array of shape (n, M), optional
        False where a modality is missing.
    mono : bool, default=True
        Whether Mono-Confidence counts (Table 2).
    holo : bool, default=True
        Whether Holo-Confidence counts. With neither, every belief is 1.

    Returns
    -------
    array of shape (n, M)

    Examples
    --------
    >>> import numpy as np
    >>> co_belief(np.array([[0.9, 0.4]])).round(2)
    array([[1.8, 0.5]])
    """
    if not (mono or holo):
        return namespace(confidence).ones_like(_wide(confidence))
    return mono * mono_confidence(confidence, present) + holo * holo_confidence(confidence, present)


def distribution_uniformity(logits: Array) -> Array:
    """Eq. 7: the mean gap between the probabilities and 1/C. Despite its name it rises with certainty.

    Parameters
    ----------
    logits : array of shape (n, M, C)
        Each modality's own logits.

    Returns
    -------
    array of shape (n, M)
    """
    xp = namespace(logits)
    probabilities = softmax(xp.nan_to_num(_wide(logits)))
    return xp.mean(xp.abs(probabilities - 1 / logits.shape[-1]), axis=-1)


def relative_calibration(certainty: Array, present: Array | None = None) -> Array:
    """Eq. 8 and 26: each modality's certainty over the mean of the others'. A lone one gets 1.

    Parameters
    ----------
    certainty : array of shape (n, M)
        Never negative, such as `distribution_uniformity`.
    present : array of shape (n, M), optional
        False where a modality is missing.

    Returns
    -------
    array of shape (n, M)
    """
    xp = namespace(certainty)
    certainty = _masked(_wide(certainty) + _TIE, present)
    others = 1 - xp.eye(certainty.shape[-1], dtype=certainty.dtype, device=certainty.device)
    count = xp.sum(xp.sign(certainty), axis=-1, keepdims=True) - 1
    rest = xp.sum(certainty[..., None, :] * others, axis=-1)  # not the total less its own, which would cancel
    return xp.where(count > 0, certainty * count / xp.clip(rest, min=_TIE), 1)


def calibrated_co_belief(
    confidence: Array,
    logits: Array,
    present: Array | None = None,
    *,
    mono: bool = True,
    holo: bool = True,
    calibration: Calibration = "asymmetric",
    certainty: Callable[[Array], Array] = distribution_uniformity,
) -> Array:
    """Eq. 9 and 10: Co-Belief, lowered for each modality that is less certain than the others.

    Parameters
    ----------
    confidence : array of shape (n, M)
        Each modality's predicted probability of the true class.
    logits : array of shape (n, M, C)
        Each modality's own logits.
    present : array of shape (n, M), optional
        False where a modality is missing.
    mono : bool, default=True
        Whether Mono-Confidence counts (Table 2).
    holo : bool, default=True
        Whether Holo-Confidence counts. With neither, every belief is 1.
    calibration : {"asymmetric", "relative", "absolute", "none"}
        Co-Belief is multiplied by min(1, RC), by RC, by the certainty itself (Table 7), or by nothing.
    certainty : callable, default=distribution_uniformity
        From logits to each modality's certainty. `CERTAINTIES` has those of Table 4.

    Returns
    -------
    array of shape (n, M)
    """
    belief = co_belief(confidence, present, mono=mono, holo=holo)
    if calibration == "none":
        return belief
    certainties = certainty(logits)
    if calibration == "absolute":
        return belief * certainties
    relative = relative_calibration(certainties, present)
    if calibration == "relative":
        return belief * relative
    return belief * namespace(logits).clip(relative, max=1)


def masked_softmax(scores: Array, present: Array | None = None) -> Array:
    """Softmax over the modalities present.

    Parameters
    ----------
    scores : array of shape (n, M)
    present : array of shape (n, M), optional
        False where a modality is missing.

    Returns
    -------
    array of shape (n, M)
        A row with none present gets zeros.
    """
    lowest = namespace(scores).finfo(scores.dtype).min
    return _masked(softmax(_masked(scores, present, lowest)), present)


def pdf_weights(confidence: Array, logits: Array, present: Array | None = None, **variant: Any) -> Array:
    """Eq. 11: the modalities' weights, as the softmax of their calibrated Co-Belief.

    Parameters
    ----------
    confidence : array of shape (n, M)
        Each modality's predicted probability of the true class.
    logits : array of shape (n, M, C)
        Each modality's own logits.
    present : array of shape (n, M), optional
        False where a modality is missing.
    **variant
        The keyword options of `calibrated_co_belief`.

    Returns
    -------
    array of shape (n, M)
        0 for a missing modality.

    Examples
    --------
    >>> import torch
    >>> pdf_weights(torch.tensor([[0.9, 0.4]]), torch.tensor([[[2.0, 0.0], [0.0, 0.5]]])).round(decimals=2)
    tensor([[0.8400, 0.1600]])
    """
    return masked_softmax(calibrated_co_belief(confidence, logits, present, **variant), present)


def _masked(values: Array, present: Array | None, fill: float = 0) -> Array:
    if present is None:
        return values
    xp = namespace(values)
    return xp.where(xp.astype(present, xp.bool, copy=False), values, fill)


def _wide(values: Array) -> Array:
    """Half precision cannot hold the tie-breaker."""
    xp = namespace(values)
    return values if values.dtype in (xp.float32, xp.float64) else xp.astype(values, xp.float32)
