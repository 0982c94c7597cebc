"""Trusted Multi-view Classification (Han et al., 2021): Dirichlet opinions, joined by Dempster's rule."""

import math

import torch
from torch import Tensor
from torch.nn.functional import one_hot, softplus

from fusewise.fusion.losses import masked_mean

_LOG_STRONGEST = 25.0  # beyond it, the differences of log-gammas in the loss are rounding error


def dirichlet(logits: Tensor) -> Tensor:
    """The parameters of an opinion: its evidence, softplus(logits), plus 1.

    Parameters
    ----------
    logits : Tensor of shape (..., C)

    Returns
    -------
    Tensor of shape (..., C)
    """
    return softplus(logits) + 1


def support(logits: Tensor, present: Tensor | None = None) -> Tensor:
    """What each modality adds to each class under Dempster's rule: ln(1 + evidence / C), (n, M, C)."""
    added = (softplus(logits) / logits.shape[-1]).log1p()
    return added if present is None else torch.where(present.bool()[..., None], added, 0)


def dempster(logits: Tensor, present: Tensor | None = None) -> Tensor:
    """Join the modalities' opinions by Dempster's rule.

    Folded over the modalities, the rule leaves the evidence C * (prod(1 + evidence / C) - 1), in any order.

    Parameters
    ----------
    logits : Tensor of shape (n, M, C)
        Each modality's own logits.
    present : Tensor of shape (n, M), optional
        False where a modality is missing.

    Returns
    -------
    Tensor of shape (n, C)
        The logarithms of the fused opinion's parameters. Their softmax is the fused probabilities.

    Examples
    --------
    >>> import torch
    >>> dempster(torch.tensor([[[4.0, 0.0], [0.0, 1.0]]])).softmax(-1).round(decimals=2)
    tensor([[0.6700, 0.3300]])
    """
    total = support(logits, present).sum(-2)
    return total + (-(logits.shape[-1] - 1) * torch.expm1(-total)).log1p()


def evidential_loss(parameters: Tensor, labels: Tensor, annealing: float = 1.0) -> Tensor:
    """Each opinion's expected cross-entropy, plus the KL divergence of its misleading evidence from none.

    Parameters
    ----------
    parameters : Tensor of shape (..., C)
        From `dirichlet`.
    labels : Tensor of shape (...)
        The indices of the true classes.
    annealing : float, default=1
        The weight of the penalty on misleading evidence.

    Returns
    -------
    Tensor of shape (...)
    """
    device, classes = parameters.device, parameters.shape[-1]
    if device.type == "mps":  # it has no float64, which the differences of large log-gammas need
        parameters, labels = parameters.cpu(), labels.cpu()
    parameters = parameters.double()
    true = one_hot(labels, classes).bool()
    expected = parameters.sum(-1).digamma() - (parameters * true).sum(-1).digamma()
    wrong = torch.where(true, 1, parameters)
    strength = wrong.sum(-1, keepdim=True)
    spread = ((wrong - 1) * (wrong.digamma() - strength.digamma()) - wrong.lgamma()).sum(-1)
    divergence = strength[..., 0].lgamma() - math.lgamma(classes) + spread
    return (expected + annealing * divergence).float().to(device)


def tmc_loss(logits: Tensor, labels: Tensor, present: Tensor | None = None, annealing: float = 1.0) -> Tensor:
    """The evidential loss of each modality's opinion and of the fused one.

    Parameters
    ----------
    logits : Tensor of shape (n, M, C)
        Each modality's own logits.
    labels : Tensor of shape (n,)
        The indices of the true classes.
    present : Tensor of shape (n, M), optional
        False where a modality is missing.
    annealing : float, default=1
        The weight of the penalty on misleading evidence.

    Returns
    -------
    Tensor
        A scalar.
    """
    fused = dempster(logits, present).clamp(max=_LOG_STRONGEST).exp()
    opinions = torch.cat([fused[:, None], dirichlet(logits)], 1)
    losses = evidential_loss(opinions, labels[:, None], annealing)
    return losses[:, 0].mean() + masked_mean(losses[:, 1:], present).sum()
