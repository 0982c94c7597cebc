"""The measures of Predictive Dynamic Fusion, for n rows, M modalities and C classes. They take arrays or tensors."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from fusewise.fusion.losses import masked_mean
from fusewise.fusion.pdf import distribution_uniformity, relative_calibration


class Conflict(NamedTuple):
    """What `conflict_accuracy` gives.

    Attributes
    ----------
    accuracy : float
        NaN where no row is in conflict.
    rows : int
        How many are.
    """

    accuracy: float
    rows: int


def aggregate_covariance(weights: Any, losses: Any) -> float:
    """AC: the sum over m of Cov(w_m, l_m) - (M - 1) Cov(w_m, the other losses).

    Pass only rows in which every modality is present.

    Parameters
    ----------
    weights : array-like of shape (n, M)
    losses : array-like of shape (n, M)
        From `modality_losses`.

    Returns
    -------
    float
        Negative when weight goes to the modalities with low loss, and 0 for constant weights.

    Examples
    --------
    >>> aggregate_covariance([[1.0, 0.0], [0.0, 1.0]], [[0.0, 1.0], [1.0, 0.0]])
    -1.0
    """
    weights, losses = _as_float64(weights), _as_float64(losses)
    weights = weights - weights[:1]  # so that constant weights give exactly 0
    covariance = (weights - weights.mean(0)).T @ (losses - losses.mean(0)) / len(weights)
    own = covariance.trace()
    return float(own - (weights.shape[1] - 1) * (covariance.sum() - own))


def gdp(covariances: Any) -> float:
    """The generalisation bound's decreasing proportion: the share of separately seeded models whose AC is negative.

    Parameters
    ----------
    covariances : array-like of shape (seeds,)
        Each model's `aggregate_covariance`.

    Returns
    -------
    float
    """
    return float(_as_float64(torch.as_tensor(covariances) < 0).mean())


def weight_change(before: Any, after: Any) -> Tensor:
    """Each modality's mean absolute change of weight between two epochs.

    Parameters
    ----------
    before : array-like of shape (n, M)
        The weights at one epoch.
    after : array-like of shape (n, M)
        The same rows' weights at the next.

    Returns
    -------
    Tensor of shape (M,)
    """
    return (torch.as_tensor(after) - torch.as_tensor(before)).abs().mean(0)


def conflict_accuracy(predicted: Any, alone: Any, labels: Any) -> Conflict:
    """Table 5: the accuracy on the rows whose modalities are not unanimous.

    Parameters
    ----------
    predicted : array-like of shape (n,)
        The fused classes.
    alone : array-like of shape (n, M)
        The class that each modality picks, or -1 where it is missing.
    labels : array-like of shape (n,)
        The indices of the true classes.

    Returns
    -------
    Conflict
    """
    predicted, alone, labels = map(torch.as_tensor, (predicted, alone, labels))
    conflict = ((alone >= 0) & (alone != alone.amax(1, keepdim=True))).any(1)
    return Conflict(float(_as_float64((predicted == labels)[conflict]).mean()), int(conflict.sum()))


def mean_relative_calibration(scores: Any, present: Any = None) -> Tensor:
    """Figure 5: each modality's mean RC over the rows that have it.

    Parameters
    ----------
    scores : array-like of shape (n, M, C)
        Each modality's own logits.
    present : array-like of shape (n, M), optional
        False where a modality is missing.

    Returns
    -------
    Tensor of shape (M,)
    """
    present = None if present is None else torch.as_tensor(present)
    certainty = distribution_uniformity(torch.as_tensor(scores))
    return masked_mean(relative_calibration(certainty, present), present)


def _as_float64(values: Any) -> Tensor:
    """On the CPU, since MPS has no float64."""
    return torch.as_tensor(values).cpu().double()
