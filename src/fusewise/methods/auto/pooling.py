"""A regression's answer: the best linear blend of the experts' continuous means, given the gate's trust in each.

The mean of the gate's bins would not do. It is capped by the outermost bins, and since the gate trains mostly on
faulty rows, it pulls every sound row toward the prior. Shapes are for n rows, M modalities and E = M + 1 experts, of
which the joint one is last.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fusewise.methods.auto.expert import ExpertOutput
from fusewise.methods.auto.gate import Fused
from fusewise.models.base import ModelOutput

_PATTERN_ROWS = 30  # that must have the same modalities, for a blend of their own
_DOUBTED_SHARE = 0.01  # of the clean rows, in which an expert is not trusted in full
_RIDGE_ROWS = 1.0  # added to each expert's sum of squares, so that one that says next to nothing is not magnified


@dataclass(frozen=True, eq=False)
class Pooling:
    """Least squares in which each expert's mean is sound with some probability, and otherwise unrelated noise."""

    patterns: np.ndarray  # (P, M) usual sets of present modalities, the smallest first; the last has them all
    products: np.ndarray  # (P, E + 1, E + 1) in each, the mean products of the experts' means and the truth
    full_sizes: np.ndarray  # (M,) the size of the evidence that the gate lets through, from which trust is full

    @classmethod
    def fit(
        cls, experts: ExpertOutput, joint: ExpertOutput | None, fused: Fused, present: np.ndarray, truth: np.ndarray
    ) -> Self:
        """From out-of-fold outputs for untouched rows, their modalities (n, M) and their standard scores (n, 1)."""
        columns = np.column_stack([_means(experts, joint, present), truth])
        found, counts = np.unique(present, axis=0, return_counts=True)
        with_gaps = sorted(found[(counts >= _PATTERN_ROWS) & ~found.all(1)], key=np.sum)
        complete = present.all(1) if present.all(1).sum() >= _PATTERN_ROWS else slice(None)
        members = [*((present == pattern).all(1) for pattern in with_gaps), complete]
        products = np.stack([_mean_products(columns[rows]) for rows in members])

        sizes = _sizes(fused)
        full = [np.quantile(own[has], _DOUBTED_SHARE) if has.any() else 0 for own, has in zip(sizes.T, present.T)]
        return cls(np.array([*with_gaps, np.ones(present.shape[1], bool)]), products, np.array(full, float))

    def added_to(
        self, output: ModelOutput, experts: ExpertOutput, joint: ExpertOutput | None, fused: Fused, present: np.ndarray
    ) -> ModelOutput:
        """The output with its moments. `present` is (n, 1, M)."""
        present = present[:, 0]
        pattern = (self.patterns >= present[:, None]).all(-1).argmax(1)  # the first that has all the row's modalities
        trust = np.square((_sizes(fused) / self.full_sizes.clip(min=1e-12)).clip(max=1)) * present
        # The joint expert is as sound as all that it reads, and is known only on the usual patterns.
        joint_trust = np.where(self.patterns[pattern], trust, 1).prod(1) * (joint is not None and joint.fade[:, 0, 0])
        trust = np.column_stack([trust, joint_trust])
        means, products = _means(experts, joint, present), self.products[pattern]
        alone = [best_blend(means, trust * only, products) for only in np.eye(trust.shape[1])[:-1]]
        return output._replace(moments=best_blend(means, trust, products), own_moments=np.stack(alone, 1))


def best_blend(means: np.ndarray, trust: np.ndarray, products: np.ndarray) -> np.ndarray:
    """The least-squares estimate of the truth and the variance that it leaves, (n, 2).

    Each of the means (n, E) is sound with the probability `trust` (n, E). `products` (n, E + 1, E + 1) are the mean
    products of sound means and, last, the truth.
    """
    both_sound = np.where(np.eye(trust.shape[1], dtype=bool), 1, trust[:, :, None] * trust[:, None])
    with_truth = products[:, :-1, -1] * trust
    coefficients = np.linalg.solve(products[:, :-1, :-1] * both_sound, with_truth[..., None])[..., 0]
    explained = (coefficients * with_truth).sum(1) / products[:, -1, -1]
    return np.stack([(coefficients * means).sum(1), 1 - explained], 1)


def _means(experts: ExpertOutput, joint: ExpertOutput | None, present: np.ndarray) -> np.ndarray:
    """(n, E), with 0 for an expert that is absent."""
    together = np.zeros(len(present)) if joint is None else joint.mean[:, 0, 0]
    return np.column_stack([np.where(present, experts.mean[:, 0], 0), together]).astype(float)


def _mean_products(columns: np.ndarray) -> np.ndarray:
    return (columns.T @ columns + _RIDGE_ROWS * np.eye(columns.shape[1])) / len(columns)


def _sizes(fused: Fused) -> np.ndarray:
    """How much evidence (n, M) the gate lets through from each modality."""
    return fused.contributions[:, 0].std(-1)
