"""Trusted Multi-view Classification (Han et al., 2021): Dirichlet opinions, joined by Dempster's rule."""

import math

import torch
from torch import Tensor
from torch.nn.functional import one_hot, softplus

from fusewise.fusion.losses import masked_mean

_LOG_STRONGEST = 25.0  # beyond it, the differences of log-gammas in the loss are rounding error


def dirichlet(logits: Tensor) -> Tensor:
    """The parameters (..., C) of an opinion: its evidence plus 1."""
    return softplus(logits) + 1


def support(logits: Tensor, present: Tensor | None = None) -> Tensor:
    """What each modality adds to each class under Dempster's rule: ln(1 + evidence / C), (n, M, C)."""
    added = (softplus(logits) / logits.shape[-1]).log1p()
    return added if present is None else torch.where(present.bool()[..., None], added, 0)


def dempster(logits: Tensor, present: Tensor | None = None) -> Tensor:
    """The logarithms (n, C) of the fused opinion's parameters. Their softmax is the fused probabilities.

    Folded over the modalities, the rule leaves the evidence C * (prod(1 + evidence / C) - 1), in any order.
    """
    total = support(logits, present).sum(-2)
    return total + (-(logits.shape[-1] - 1) * torch.expm1(-total)).log1p()


def evidential_loss(parameters: Tensor, labels: Tensor, annealing: float = 1.0) -> Tensor:
    """Each opinion's expected cross-entropy, plus `annealing` times the KL of its misleading evidence from none."""
    parameters, classes = parameters.double(), parameters.shape[-1]
    true = one_hot(labels, classes).bool()
    expected = parameters.sum(-1).digamma() - (parameters * true).sum(-1).digamma()
    wrong = torch.where(true, 1, parameters)
    strength = wrong.sum(-1, keepdim=True)
    spread = ((wrong - 1) * (wrong.digamma() - strength.digamma()) - wrong.lgamma()).sum(-1)
    return (expected + annealing * (strength[..., 0].lgamma() - math.lgamma(classes) + spread)).float()


def tmc_loss(logits: Tensor, labels: Tensor, present: Tensor | None = None, annealing: float = 1.0) -> Tensor:
    """The evidential loss of each modality's opinion and of the fused one."""
    fused = dempster(logits, present).clamp(max=_LOG_STRONGEST).exp()
    losses = evidential_loss(torch.cat([fused[:, None], dirichlet(logits)], 1), labels[:, None], annealing)
    return losses[:, 0].mean() + masked_mean(losses[:, 1:], present).sum()
