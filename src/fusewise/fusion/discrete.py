"""The discrete theory of auto-CODES, exact at every sample size.

An array's first axis is the class, and each further axis is a modality's symbols. The estimator mixes the
empirical joint distribution, with weight 1 - alpha, and the product of its marginals within each class.
Its testing loss is its expected chi-squared divergence from the truth.
"""

from collections.abc import Iterator
from functools import cache, reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import binom

from fusewise.errors import InputError
from fusewise.fusion.arguments import number, switch

MOST_MODALITIES = 4  # for the exact loss, which sums over the partitions of twice as many factors
_MIN_CURVATURE = 1e-13  # below it, the loss changes with alpha by rounding alone
_MIN_STATISTIC = 1e-12  # below it, the counts are exactly independent
_SUM_TOLERANCE = 1e-4  # how far from 1 a class's probabilities may sum

Axes = frozenset[int]


class Loss(NamedTuple):
    """What `testing_loss` gives.

    Attributes
    ----------
    total : float
    bias : float
        The divergence of the estimator's mean.
    variance : float
        The rest.
    """

    total: float
    bias: float
    variance: float


class _Parabola(NamedTuple):
    """The loss is constant - 2 * slope * alpha + curvature * alpha², of which bias * alpha² is bias."""

    constant: float
    slope: float
    curvature: float
    bias: float


def combined_estimator(counts: ArrayLike, alpha: float) -> np.ndarray:
    """Eq. 2: the estimate of P(y, x1, x2, ...).

    Parameters
    ----------
    counts : array-like of shape (C, K1, K2, ...)
        The number of rows of each class with each combination of symbols.
    alpha : float
        From 0, the joint model alone, to 1, independent modalities alone.

    Returns
    -------
    ndarray
        Shaped like the counts.
    """
    counts = _counts(counts)
    return ((1 - _checked(alpha)) * counts + alpha * _independent(counts)) / counts.sum()


def testing_loss(tables: ArrayLike, class_sizes: ArrayLike, alpha: float, random_labels: bool = False) -> Loss:
    """Eq. 6 and 11, corrected: the estimator's expected chi-squared divergence from the truth.

    Parameters
    ----------
    tables : array-like of shape (C, K1, K2, ...)
        The true P(x1, x2, ... | y), all positive, for two to four modalities.
    class_sizes : array-like of shape (C,)
        The training rows of each class.
    alpha : float
        From 0, the joint model alone, to 1, independent modalities alone.
    random_labels : bool, default=False
        Fix only the total of the sizes, and take their shares as the classes' probabilities.

    Returns
    -------
    Loss
    """
    curve = _parabola(tables, class_sizes, random_labels)
    total = curve.constant - 2 * curve.slope * _checked(alpha) + curve.curvature * alpha**2
    return Loss(total, curve.bias * alpha**2, total - curve.bias * alpha**2)


def optimal_alpha(tables: ArrayLike, class_sizes: ArrayLike, random_labels: bool = False) -> float:
    """Eq. 7: the alpha in [0, 1] with the least testing loss.

    Parameters
    ----------
    tables : array-like of shape (C, K1, K2, ...)
        The true P(x1, x2, ... | y), all positive, for two to four modalities.
    class_sizes : array-like of shape (C,)
        The training rows of each class.
    random_labels : bool, default=False
        Fix only the total of the sizes, and take their shares as the classes' probabilities.

    Returns
    -------
    float
        0 where alpha changes nothing.

    Examples
    --------
    >>> round(optimal_alpha([[[0.4, 0.1], [0.1, 0.4]], [[0.1, 0.2], [0.3, 0.4]]], [5, 5]), 4)
    0.4418
    """
    curve = _parabola(tables, class_sizes, random_labels)
    return float(np.clip(curve.slope / curve.curvature, 0, 1)) if curve.curvature > _MIN_CURVATURE else 0.0


def gain(tables: ArrayLike, class_sizes: ArrayLike, random_labels: bool = False) -> float:
    """Corollary 4: how far the optimal alpha lowers the testing loss from that of alpha = 0.

    Parameters
    ----------
    tables : array-like of shape (C, K1, K2, ...)
        The true P(x1, x2, ... | y), all positive, for two to four modalities.
    class_sizes : array-like of shape (C,)
        The training rows of each class.
    random_labels : bool, default=False
        Fix only the total of the sizes, and take their shares as the classes' probabilities.

    Returns
    -------
    float
    """
    best = optimal_alpha(tables, class_sizes, random_labels)
    plain = testing_loss(tables, class_sizes, 0, random_labels)
    mixed = testing_loss(tables, class_sizes, best, random_labels)
    return plain.total - mixed.total


def estimate_alpha(counts: ArrayLike) -> float:
    """Alpha from data alone: Pearson's statistic as expected under independence, over the one observed.

    Parameters
    ----------
    counts : array-like of shape (C, K1, K2, ...)
        The number of rows of each class with each combination of symbols.

    Returns
    -------
    float
        From 0 to 1.

    Examples
    --------
    >>> round(estimate_alpha([[[8, 2], [2, 8]], [[2, 4], [6, 8]]]), 4)
    0.2861
    """
    counts = _counts(counts)
    expected = observed = 0.0
    for table, independent in zip(counts, _independent(counts)):
        if (size := table.sum()) > 1:
            symbols = np.array([np.count_nonzero(marginal) for marginal in _marginals(table[None])], float)
            expected += symbols.prod() - size + (size - 1) * ((size - symbols) / (size - 1)).prod()
            possible = independent > 0
            observed += ((table - independent)[possible] ** 2 / independent[possible]).sum()
    return float(np.clip(expected / observed, 0, 1)) if observed > _MIN_STATISTIC else 1.0


def _parabola(tables: ArrayLike, class_sizes: ArrayLike, random_labels: bool) -> _Parabola:
    switch("random_labels", random_labels)
    truth, sizes = _truth(tables, class_sizes)
    rows = sizes.sum()
    if random_labels:
        drawn = np.arange(1.0, rows + 1)[None]
        chance = binom.pmf(drawn, rows, sizes[:, None] / rows)
    else:
        drawn, chance = sizes[:, None], np.ones((len(sizes), 1))
    by_class = (-1,) + (1,) * (truth.ndim - 1)
    marginal = cache(lambda axes: _marginal(truth, axes))

    def mean(factors: list[Axes], power: int) -> np.ndarray:
        """Of a product of empirical marginals, times a power of the class's share of the rows.

        Each factor averages over rows. A partition says which factors draw the same row.
        """
        ways = chance * (drawn / rows) ** power / drawn ** len(factors)
        weights = []
        for distinct in range(len(factors)):
            ways = ways * (drawn - distinct)
            weights.append(ways.sum(1).reshape(by_class))
        total = np.zeros_like(truth)
        for blocks in _merge(factors):
            total = total + reduce(np.multiply, map(marginal, blocks), weights[len(blocks) - 1])
        return total

    joint = [frozenset(range(1, truth.ndim))]
    product = [frozenset([axis]) for axis in range(1, truth.ndim)]
    target = truth * (sizes / rows).reshape(by_class)
    pairs = joint + joint, joint + product, product + product
    plain, cross, independent = (float((mean(pair, 2) / target).sum()) for pair in pairs)
    bias = float(((mean(product, 1) - target) ** 2 / target).sum())
    return _Parabola(plain - 1, plain - cross, plain - 2 * cross + independent, bias)


def _merge(factors: list[Axes]) -> Iterator[list[Axes]]:
    """Every partition of the factors, with each block as the union of its axes."""
    if not factors:
        yield []
        return
    for blocks in _merge(factors[1:]):
        yield [factors[0], *blocks]
        for place, block in enumerate(blocks):
            yield [*blocks[:place], block | factors[0], *blocks[place + 1 :]]


def _marginal(tables: np.ndarray, axes: Axes) -> np.ndarray:
    return tables.sum(tuple(set(range(1, tables.ndim)) - axes), keepdims=True)


def _marginals(tables: np.ndarray) -> list[np.ndarray]:
    return [_marginal(tables, frozenset([axis])) for axis in range(1, tables.ndim)]


def _independent(counts: np.ndarray) -> np.ndarray:
    """The counts expected if the modalities were independent within each class."""
    sizes = _marginal(counts, frozenset())
    return reduce(np.multiply, (marginal / sizes.clip(min=1) for marginal in _marginals(counts)), sizes)


def _array(values: ArrayLike, name: str) -> np.ndarray:
    try:
        array = np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers, with the same shape for every class.") from error
    if array.ndim < 3 or array.size == 0 or not np.isfinite(array).all():
        raise InputError(f"{name} must be finite, with an axis for the class and one for each of 2 or more modalities.")
    return array


def _counts(values: ArrayLike) -> np.ndarray:
    counts = _array(values, "counts")
    if (counts < 0).any() or (counts % 1).any() or not counts.any():
        raise InputError("counts must be whole numbers of rows, none negative and not all 0.")
    return counts


def _truth(tables: ArrayLike, class_sizes: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    truth, sizes = _array(tables, "tables"), np.asarray(class_sizes, np.float64)
    totals = _marginal(truth, frozenset())
    if truth.ndim - 1 > MOST_MODALITIES:
        raise InputError(f"The exact loss takes at most {MOST_MODALITIES} modalities. estimate_alpha takes any number.")
    if (truth <= 0).any() or not np.allclose(totals, 1, atol=_SUM_TOLERANCE):
        raise InputError("Each class's table must hold positive probabilities that sum to 1.")
    if sizes.shape != truth.shape[:1] or not (sizes >= 1).all() or (sizes % 1).any():
        raise InputError(f"class_sizes must be {len(truth)} whole numbers of rows, each at least 1.")
    return truth / totals, sizes


def _checked(alpha: float) -> float:
    number(most=1)("alpha", alpha)
    return alpha
