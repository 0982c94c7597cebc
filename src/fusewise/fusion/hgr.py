"""Soft-HGR and auto-CODES (Wang et al.): the model P(y | x) = P(y) (1 + f(x) . g(y)) and its losses."""

import torch
from torch import Tensor

_SOFTMAX_SHARE = 1e-3  # mixed into the probabilities, so that the classes at 0 keep their order


def hgr_scores(features: Tensor, embeddings: Tensor, prior: Tensor) -> Tensor:
    """The inner products f(x) . g(y) of Eq. 12.

    Parameters
    ----------
    features : Tensor of shape (n, d)
        f(x), with d at least C - 1.
    embeddings : Tensor of shape (C, d)
        g(y). They are centred under the prior here.
    prior : Tensor of shape (C,)
        The classes' shares of the training rows.

    Returns
    -------
    Tensor of shape (n, C)
    """
    return features @ (embeddings - prior @ embeddings).T


def soft_hgr_loss(scores: Tensor, labels: Tensor, prior: Tensor) -> Tensor:
    """Eq. 20, negated so that it is a loss, with raw second moments. Its minimum is at P(y | x) / P(y) - 1.

    Parameters
    ----------
    scores : Tensor of shape (n, C)
        From `hgr_scores`.
    labels : Tensor of shape (n,)
        The indices of the true classes.
    prior : Tensor of shape (C,)
        The classes' shares of the training rows.

    Returns
    -------
    Tensor
        A scalar.
    """
    second_moment = scores.square() @ prior
    true_score = scores.gather(1, labels[:, None])[:, 0]
    return (second_moment / 2 - true_score).mean()


def auto_codes_loss(real: Tensor, shuffled: Tensor, labels: Tensor, prior: Tensor, alpha: float) -> Tensor:
    """Eq. 19, negated: Soft-HGR on real rows and, with weight alpha, on shuffled ones.

    Parameters
    ----------
    real : Tensor of shape (n, C)
        The scores of the real rows.
    shuffled : Tensor of shape (n, C)
        The scores of the rows that `shuffle_within_classes` recombined.
    labels : Tensor of shape (n,)
        The indices of the true classes.
    prior : Tensor of shape (C,)
        The classes' shares of the training rows.
    alpha : float
        From 0, the joint model alone, to 1, independent modalities alone.

    Returns
    -------
    Tensor
        A scalar.
    """
    return (1 - alpha) * soft_hgr_loss(real, labels, prior) + alpha * soft_hgr_loss(shuffled, labels, prior)


def hgr_probabilities(scores: Tensor, prior: Tensor) -> Tensor:
    """The valid probabilities nearest to Eq. 12, which can be negative. The largest is still the MAP rule's class.

    Parameters
    ----------
    scores : Tensor of shape (n, C)
        From `hgr_scores`.
    prior : Tensor of shape (C,)
        The classes' shares of the training rows.

    Returns
    -------
    Tensor of shape (n, C)

    Examples
    --------
    >>> import torch
    >>> hgr_probabilities(torch.tensor([[0.6, -0.6]]), prior=torch.tensor([0.5, 0.5])).round(decimals=2)
    tensor([[0.8000, 0.2000]])
    """
    raw = prior * (1 + scores)
    raw = raw - raw.amax(-1, keepdim=True)  # a shift leaves the projection as it is, and keeps it precise
    ranks = torch.arange(1, raw.shape[-1] + 1, device=raw.device)
    top_sums = raw.sort(descending=True).values.cumsum(-1)
    threshold = ((top_sums - 1) / ranks).amax(-1, keepdim=True)
    projected = (raw - threshold).relu()  # onto the simplex
    return projected.lerp(raw.softmax(-1), _SOFTMAX_SHARE)


def shuffle_within_classes(labels: Tensor, modalities: int, generator: torch.Generator | None = None) -> Tensor:
    """Recombine rows so that their modalities are independent given the label.

    Parameters
    ----------
    labels : Tensor of shape (n,)
        The indices of the true classes.
    modalities : int
        M.
    generator : torch.Generator, optional

    Returns
    -------
    Tensor of shape (n, M)
        For each row and modality, the row of the same class to take it from. Each column is a permutation.
    """
    source = labels.new_empty(len(labels), modalities)
    places = labels.argsort(stable=True)
    device = generator.device if generator else None
    for m in range(modalities):
        drawn = torch.randperm(len(labels), generator=generator, device=device).to(labels.device)
        source[places, m] = drawn[labels[drawn].argsort(stable=True)]
    return source
