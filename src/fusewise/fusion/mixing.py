"""How far to trust conditional independence against a joint model (auto-CODES, Eq. 13 and 16)."""

from torch import Tensor, nn

_MIN_CURVATURE = 1e-30  # two models that agree give 0, and not 0/0


def out_of_fold_alpha(
    joint: Tensor, independent: Tensor, labels: Tensor, prior: Tensor, *, weights: Tensor | None = None
) -> Tensor:
    """The alpha in [0, 1] for which (1 - alpha) * joint + alpha * independent has the least testing loss.

    That loss is the Brier score with each class divided by its prior, so the minimum has a closed form.

    Parameters
    ----------
    joint : Tensor of shape (n, C)
        The joint model's probabilities, for rows that it did not train on.
    independent : Tensor of shape (n, C)
        The same, of the model that assumes independent modalities.
    labels : Tensor of shape (n,)
        The indices of the true classes.
    prior : Tensor of shape (C,)
        The classes' shares of the training rows.
    weights : Tensor of shape (n,), optional
        How much each row counts.

    Returns
    -------
    Tensor
        A scalar; 0 if the two models agree.
    """
    gap = independent - joint
    error = nn.functional.one_hot(labels, joint.shape[-1]) - joint
    counted = gap if weights is None else gap * weights[:, None]
    slope = (error * counted / prior).sum()
    curvature = (gap * counted / prior).sum().clamp(min=_MIN_CURVATURE)
    return (slope / curvature).clamp(0, 1)
