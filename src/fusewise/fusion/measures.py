"""The measures of Predictive Dynamic Fusion, for n rows, M modalities and C classes. They take arrays or tensors."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from fusewise.fusion.losses import masked_mean
from fusewise.fusion.pdf import distribution_uniformity, relative_calibration


class Conflict(NamedTuple):
    accuracy: float  # NaN where no row is in conflict
    rows: int


def aggregate_covariance(weights: Any, losses: Any) -> float:
    """AC: the sum over m of Cov(w_m, l_m) - (M - 1) Cov(w_m, the other losses), from two (n, M) arrays.

    It is negative when weight goes to the modalities with low loss, and 0 for constant weights.
    Pass only rows in which every modality is present; `modality_losses` gives the losses.
    """
    weights, losses = torch.as_tensor(weights).double(), torch.as_tensor(losses).double()
    weights = weights - weights[:1]  # so that constant weights give exactly 0
    covariance = (weights - weights.mean(0)).T @ (losses - losses.mean(0)) / len(weights)
    own = covariance.trace()
    return float(own - (weights.shape[1] - 1) * (covariance.sum() - own))


def gdp(covariances: Any) -> float:
    """The generalisation bound's decreasing proportion: the share of separately seeded models whose AC is negative."""
    return float((torch.as_tensor(covariances) < 0).double().mean())


def weight_change(before: Any, after: Any) -> Tensor:
    """Each modality's mean absolute change of weight (M,) between two epochs, from the same rows' weights (n, M)."""
    return (torch.as_tensor(after) - torch.as_tensor(before)).abs().mean(0)


def conflict_accuracy(predicted: Any, alone: Any, labels: Any) -> Conflict:
    """Table 5: the accuracy of the fused classes (n,) on the rows whose modalities are not unanimous, and their count.

    `alone` (n, M) is the class that each modality picks, or -1 where it is missing.
    """
    predicted, alone, labels = map(torch.as_tensor, (predicted, alone, labels))
    conflict = ((alone >= 0) & (alone != alone.amax(1, keepdim=True))).any(1)
    return Conflict(float((predicted == labels)[conflict].double().mean()), int(conflict.sum()))


def mean_relative_calibration(scores: Any, present: Any = None) -> Tensor:
    """Figure 5: each modality's mean RC (M,) over the rows that have it, from its own logits (n, M, C)."""
    present = None if present is None else torch.as_tensor(present)
    return masked_mean(relative_calibration(distribution_uniformity(torch.as_tensor(scores)), present), present)
