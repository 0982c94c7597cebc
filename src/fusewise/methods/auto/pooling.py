"""A regression's answer: the best linear blend of the experts' continuous means, given the trust in each.

The mean of the gate's bins would not do. It is capped by the outermost bins, and since the gate trains mostly on
faulty rows, it pulls every sound row toward the prior. Shapes are for n rows, M modalities and E = M + 1 experts, of
which the joint one is last.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fusewise.fusion.arrays import softmax
from fusewise.methods.auto.expert import ExpertOutput
from fusewise.methods.auto.gate import Fused
from fusewise.models.base import ModelOutput
from fusewise.tasks.weights import Weights, take_weights, total_weight, weighted

_PATTERN_ROWS = 30  # that must have the same modalities, for a blend of their own
_RIDGE_ROWS = 1.0  # added to each expert's sum of squares, so that one that says next to nothing is not magnified
_FAR_QUANTILE, _FAR_MARGIN = 0.999, 2.0  # of the clean rows' raw radii: past this multiple, trust falls
_DOUBTED_SHARES = (0.03, 0.01)  # of the clean rows, in which the gate may doubt an expert: the first that is affordable
_UNFAMILIAR_SHARES = (0.02, 0.01, 0.005, 0.0)  # likewise, in which an input may be too far from any training row
_MISMATCH_ODDS = (1e-2, 1e-3, 1e-4, 1e-6, 1e-9)  # likewise
_PRICE_OF_DOUBT = 0.003  # the share by which each doubt may raise the clean rows' squared error
_NEAR = 0.01  # a squared distance that is never far, where the mean between two rows is 1
_TINY = 1e-12


@dataclass(frozen=True, eq=False)
class Pooling:
    """Least squares in which each expert's mean is sound with some probability, and otherwise unrelated noise."""

    patterns: np.ndarray  # (P, M) usual sets of present modalities, the smallest first; the last has them all
    products: np.ndarray  # (P, E + 1, E + 1) in each, the mean products of the experts' means and the truth
    far_radii: np.ndarray  # (M,) the raw radius up to which trust is full
    full_sizes: np.ndarray  # (M,) the size of the evidence that the gate lets through, from which trust is full
    strictness: np.ndarray  # (M,) 1 over the squared distance to a training row up to which trust is full; or 0
    mismatch_odds: float = 0.0  # that a modality's input belongs to another row, before its mean is seen

    @classmethod
    def fit(
        cls,
        experts: ExpertOutput,
        joint: ExpertOutput | None,
        fused: Fused,
        present: np.ndarray,
        truth: np.ndarray,
        weights: Weights = None,
    ) -> Self:
        """From out-of-fold outputs for untouched rows, their modalities (n, M) and their standard scores (n, 1)."""
        means = _means(experts, joint, present)
        patterns, products = _products_by_pattern(np.column_stack([means, truth]), present, weights)
        far_radii = _FAR_MARGIN * _quantiles(experts.raw_radius[:, 0], present, _FAR_QUANTILE).clip(min=1)
        pooling = cls(patterns, products, far_radii, *np.zeros((2, present.shape[1])))

        def squared_error(pooling: Pooling) -> float:
            blend = best_blend(means, *pooling._trust_and_products(experts, joint, fused, present))
            return float(np.average(np.square(blend[:, 0] - truth[:, 0]), weights=weights))

        def first_affordable(current: Self, doubting: list[Self]) -> Self:
            allowed = (1 + _PRICE_OF_DOUBT) * squared_error(current)
            return next((one for one in doubting if squared_error(one) <= allowed), current)

        # Doubt also falls on sound rows that are merely unusual, so it is heeded only as far as that costs little.
        sizes = [_quantiles(_sizes(fused), present, share) for share in _DOUBTED_SHARES]
        distances = [_quantiles(experts.distance[:, 0], present, 1 - share) for share in _UNFAMILIAR_SHARES]
        for only in np.eye(present.shape[1]):
            doubting = [replace(pooling, strictness=pooling.strictness + only / (own + _NEAR)) for own in distances]
            pooling = first_affordable(pooling, doubting)
            doubting = [replace(pooling, full_sizes=pooling.full_sizes + only * own) for own in sizes]
            pooling = first_affordable(pooling, doubting)
        return first_affordable(pooling, [replace(pooling, mismatch_odds=odds) for odds in _MISMATCH_ODDS])

    def without_gate(self) -> Self:
        """For experts whose gate is not the one that this was fitted with."""
        return replace(self, full_sizes=np.zeros_like(self.full_sizes))

    def added_to(
        self, output: ModelOutput, experts: ExpertOutput, joint: ExpertOutput | None, fused: Fused, present: np.ndarray
    ) -> ModelOutput:
        """The output with its moments, and with weights that follow the trust. `present` is (n, 1, M)."""
        means = _means(experts, joint, present[:, 0])
        trust, products = self._trust_and_products(experts, joint, fused, present[:, 0])
        alone = [best_blend(means, trust * only, products) for only in np.eye(trust.shape[1])[:-1]]
        weights = output.weights * (trust[:, :-1] + _TINY)
        weights /= weights.sum(1, keepdims=True).clip(min=_TINY**2)
        return output._replace(
            weights=weights, moments=best_blend(means, trust, products), own_moments=np.stack(alone, 1)
        )

    def _trust_and_products(
        self, experts: ExpertOutput, joint: ExpertOutput | None, fused: Fused, present: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The last two arguments of `best_blend`."""
        pattern = (self.patterns >= present[:, None]).all(-1).argmax(1)  # the first that has all the row's modalities
        nearness = present * self.far_radii / np.maximum(experts.raw_radius[:, 0], self.far_radii)
        heeded = nearness * ((_sizes(fused) + _TINY) / (self.full_sizes + _TINY)).clip(max=1)
        heeded /= np.square((experts.distance[:, 0] * self.strictness).clip(min=1))
        # These doubts only set the inputs against each other, so that a row that is odd throughout is still answered.
        trust = np.square(heeded * nearness.max(1, keepdims=True) / heeded.max(1, keepdims=True).clip(min=_TINY**2))

        products = self.products[pattern]
        if self.mismatch_odds:
            own_means = np.where(present, experts.mean[:, 0], 0)
            trust = trust * (1 - mismatch_chances(own_means, trust, products[:, :-2, :-2], self.mismatch_odds))
        # The joint expert is as sound as all that it reads, and is known only on the usual patterns.
        joint_trust = np.where(self.patterns[pattern], trust, 1).prod(1) * (0 if joint is None else joint.fade[:, 0, 0])
        return np.column_stack([trust, joint_trust]), products


def best_blend(means: np.ndarray, trust: np.ndarray, products: np.ndarray) -> np.ndarray:
    """The least-squares estimate of the truth and the variance that it leaves, (n, 2).

    Each of the means (n, E) is sound with the probability `trust` (n, E). `products` (n, E + 1, E + 1) are the mean
    products of sound means and, last, the truth.
    """
    with_truth = products[:, :-1, -1] * trust
    coefficients = np.linalg.solve(_as_seen(products[:, :-1, :-1], trust), with_truth[..., None])[..., 0]
    explained = (coefficients * with_truth).sum(1) / products[:, -1, -1]
    return np.stack([(coefficients * means).sum(1), 1 - explained], 1)


def mismatch_chances(means: np.ndarray, trust: np.ndarray, products: np.ndarray, odds: float) -> np.ndarray:
    """The probability (n, M) that each mean is the one that belongs to another row, if sound means are Gaussian."""
    seen = _as_seen(products, trust)
    precision = np.linalg.inv(seen)
    # Each mean's variance by itself, and its variance and its error when it is predicted from the others.
    own_variances, variances = seen.diagonal(axis1=1, axis2=2), 1 / precision.diagonal(axis1=1, axis2=2)
    errors = np.einsum("nij,nj->ni", precision, means) * variances
    log_ratios = (errors**2 / variances - means**2 / own_variances + np.log(variances / own_variances)) / 2
    return softmax(np.column_stack([log_ratios + np.log(odds), np.zeros(len(means))]))[:, :-1]


def _as_seen(products: np.ndarray, trust: np.ndarray) -> np.ndarray:
    """Two means go together only when both are sound."""
    return products * np.where(np.eye(trust.shape[1], dtype=bool), 1, trust[:, :, None] * trust[:, None])


def _means(experts: ExpertOutput, joint: ExpertOutput | None, present: np.ndarray) -> np.ndarray:
    """(n, E), with 0 for an expert that is absent or has no say."""
    together = np.zeros(len(present)) if joint is None else (joint.mean * joint.fade)[:, 0, 0]
    return np.column_stack([np.where(present, experts.mean[:, 0], 0), together]).astype(float)


def _products_by_pattern(
    columns: np.ndarray, present: np.ndarray, weights: Weights = None
) -> tuple[np.ndarray, np.ndarray]:
    """See the fields `patterns` and `products`. Where few rows are complete, all rows stand in for them."""
    found, counts = np.unique(present, axis=0, return_counts=True)
    with_gaps = sorted(found[(counts >= _PATTERN_ROWS) & ~found.all(1)], key=np.sum)
    members = [(present == pattern).all(1) for pattern in with_gaps]
    complete = np.asarray(present.all(1))
    members.append(complete if complete.sum() >= _PATTERN_ROWS else np.ones_like(complete))
    ridge = _RIDGE_ROWS * np.eye(columns.shape[1])
    products = []
    for rows in members:
        own, own_weights = columns[rows], take_weights(weights, rows)
        products.append((weighted(own, own_weights).T @ own + ridge) / total_weight(own, own_weights))
    return np.array([*with_gaps, np.ones(present.shape[1], bool)]), np.stack(products)


def _quantiles(values: np.ndarray, present: np.ndarray, share: float) -> np.ndarray:
    """Of each modality's values (n, M) in the rows that have it; 0 if none does."""
    return np.array([np.quantile(own[has], share) if has.any() else 0.0 for own, has in zip(values.T, present.T)])


def _sizes(fused: Fused) -> np.ndarray:
    """How much evidence (n, M) the gate lets through from each modality."""
    return fused.contributions[:, 0].std(-1)
