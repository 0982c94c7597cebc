"""Soft-HGR and auto-CODES (Wang et al.): the model P(y | x) = P(y) (1 + f(x) . g(y)) and its losses."""

import torch
from torch import Tensor


def hgr_scores(features: Tensor, embeddings: Tensor, prior: Tensor) -> Tensor:
    """f(x) . g(y), (n, C), from features (n, d) and label embeddings (C, d), which it centres under the prior."""
    return features @ (embeddings - prior @ embeddings).T


def soft_hgr_loss(scores: Tensor, labels: Tensor, prior: Tensor) -> Tensor:
    """Eq. 20, negated so that it is a loss, with raw second moments. Its minimum is at P(y | x) / P(y) - 1."""
    return (scores.square() @ prior / 2 - scores.gather(1, labels[:, None])[:, 0]).mean()


def auto_codes_loss(real: Tensor, shuffled: Tensor, labels: Tensor, prior: Tensor, alpha: float) -> Tensor:
    """Eq. 19, from the scores of real rows and of rows that `shuffle_within_classes` recombined."""
    return (1 - alpha) * soft_hgr_loss(real, labels, prior) + alpha * soft_hgr_loss(shuffled, labels, prior)


def hgr_probabilities(scores: Tensor, prior: Tensor) -> Tensor:
    """The valid probabilities nearest to Eq. 12, which can be negative. The largest is still the MAP rule's class."""
    raw = prior * (1 + scores)
    raw = raw - raw.amax(-1, keepdim=True)  # a shift leaves the projection as it is, and keeps it precise
    ranks = torch.arange(1, raw.shape[-1] + 1, device=raw.device)
    threshold = ((raw.sort(descending=True).values.cumsum(-1) - 1) / ranks).amax(-1, keepdim=True)
    return (raw - threshold).relu().lerp(raw.softmax(-1), 1e-3)  # the trace of softmax keeps the rest in order


def shuffle_within_classes(labels: Tensor, modalities: int, generator: torch.Generator | None = None) -> Tensor:
    """For each row and modality, the row of the same class to take it from, (n, M). Each column is a permutation.

    Rows recombined in this way have modalities that are independent given the label.
    """
    source = labels.new_empty(len(labels), modalities)
    places = labels.argsort(stable=True)
    for m in range(modalities):
        drawn = torch.randperm(len(labels), generator=generator, device=generator.device if generator else None).to(
            labels.device
        )
        source[places, m] = drawn[labels[drawn].argsort(stable=True)]
    return source
