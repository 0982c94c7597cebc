"""How far to trust conditional independence against a joint model (auto-CODES, Eq. 13 and 16)."""

from torch import Tensor, nn


def out_of_fold_alpha(joint: Tensor, independent: Tensor, labels: Tensor, prior: Tensor) -> Tensor:
    """The alpha in [0, 1] for which (1 - alpha) * joint + alpha * independent has the least testing loss.

    That loss is the Brier score with each class divided by its prior (C,), so the minimum has a closed form.
    Both models' probabilities (n, C) must be for rows that they did not train on. If they agree, alpha is 0.
    """
    gap = independent - joint
    error = nn.functional.one_hot(labels, joint.shape[-1]) - joint
    return ((error * gap / prior).sum() / (gap.square() / prior).sum().clamp(min=1e-30)).clamp(0, 1)
