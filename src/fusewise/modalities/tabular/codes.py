"""What only the target can show of a column: that it matters, or that its numbers are codes or record numbers."""

from typing import NamedTuple

import numpy as np
import pandas as pd

_FEWEST_CODES, _ROWS_PER_CODE = 6, 2  # fewer values are soon told apart in any case
_CLEAR_EFFECT = 4.0  # standard errors by which the values must tell of the target
_ROUGH = 0.7  # the share of that effect that lies between neighbouring values; it is about 1 for codes
_TREND = 0.5  # the share of that effect that a straight line through the ranks explains in a measurement
_GROWING_GAPS = 0.8  # the correlation of the gaps' logarithms with their order, as in 5, 10, 20, 50, 100
_MOST_PRICE_POINTS = 32  # more round values may be postal codes, which in some countries all end in 0
_ROUND_ENDINGS, _ROUND_SHARE = (0, 5, 9), 0.9  # last digits, as in 50, 75 and 99; the share of the values with one
_RANGES = 8  # of equally many rows, into which ordered values are cut
_MOST_STRATA = 32  # the commonest
_FEWEST_RECORDS, _DISTINCT_SHARE, _SORTED_SHARE = 30, 0.95, 0.98
_RUNS_PER_CLASS = 2  # in a table that is sorted by class


def are_codes(values: np.ndarray, strata: np.ndarray) -> bool:
    """Whether values tell of the target, yet neighbouring ones are no more alike than any two, as with postal codes."""
    distinct, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(counts) < _FEWEST_CODES or len(values) < _ROWS_PER_CODE * len(counts):
        return False
    if counts.max() > len(values) / 2:  # as with an amount that is mostly zero
        return False
    if _are_amounts(distinct) or _follow_a_trend(codes, strata):
        return False
    means, noise, between, clear = _effects(codes, strata)
    # Both are the noise of a row plus the variance of the effects times a typical count.
    pair_counts = 1 / (1 / counts[1:] + 1 / counts[:-1])
    steps = (pair_counts * np.square(np.diff(means, axis=0)).sum(1)).mean()
    return clear and bool((steps - noise) / (2 * pair_counts.mean()) > _ROUGH * (between - noise) / counts.mean())


def _are_amounts(distinct: np.ndarray) -> bool:
    """Whether sorted whole numbers are spaced as prices or sizes are: ever further apart, or few and round."""
    gaps = np.log(np.diff(distinct))
    if np.ptp(gaps) > 0 and np.corrcoef(gaps, np.arange(len(gaps)))[0, 1] > _GROWING_GAPS:
        return True
    round_share = np.isin(np.abs(distinct) % 10, _ROUND_ENDINGS).mean()
    return bool(len(distinct) <= _MOST_PRICE_POINTS and round_share >= _ROUND_SHARE)


def _follow_a_trend(codes: np.ndarray, strata: np.ndarray) -> bool:
    """Whether the target mostly rises, or falls, with the values' rank, however large its steps are."""
    effects = (np.bincount(codes, strata) / np.bincount(codes))[codes]
    return bool(np.ptp(effects) > 0 and np.corrcoef(effects, codes)[0, 1] ** 2 > _TREND)


def values_tell(values: np.ndarray, strata: np.ndarray) -> bool:
    """Whether values repeat, and rows that share one clearly tend to share their class."""
    codes, distinct = pd.factorize(values)
    return len(distinct) > 1 and len(values) >= _ROWS_PER_CODE * len(distinct) and _effects(codes, strata).clear


def order_tells(values: np.ndarray, strata: np.ndarray) -> bool:
    """Whether the classes clearly differ between low and high values."""
    edges = np.quantile(values, np.linspace(0, 1, _RANGES + 1)[1:-1])
    return values_tell(np.searchsorted(edges, values), strata)


class _Effects(NamedTuple):
    """An analysis of the variance of the classes' indicators."""

    means: np.ndarray  # (codes, classes)
    noise: float  # of one row about its code's mean
    between: float  # the mean square between the codes
    clear: bool  # whether that is more than chance explains


def _effects(codes: np.ndarray, strata: np.ndarray) -> _Effects:
    counts = np.bincount(codes)
    common = np.argsort(-np.bincount(strata))[:_MOST_STRATA]
    members = (strata[:, None] == common).astype(float)
    means = np.column_stack([np.bincount(codes, own) for own in members.T]) / counts[:, None]
    noise = np.square(members - means[codes]).sum() / (len(codes) - len(counts))
    between = counts @ np.square(means - members.mean(0)).sum(1) / (len(counts) - 1)
    standard_error = members.var(0).sum() * (2 / (len(counts) - 1)) ** 0.5
    return _Effects(means, noise, between, bool(between - noise > _CLEAR_EFFECT * standard_error))


def numbers_sorted_records(values: np.ndarray, strata: np.ndarray) -> bool:
    """Whether distinct values run on through a table that is sorted by class. They would give the class away."""
    if len(values) < _FEWEST_RECORDS or len(np.unique(values)) < _DISTINCT_SHARE * len(values):
        return False
    steps = np.diff(values)
    runs = 1 + np.count_nonzero(np.diff(strata))
    in_order = max((steps >= 0).mean(), (steps <= 0).mean()) >= _SORTED_SHARE
    return bool(in_order and runs <= min(_RUNS_PER_CLASS * len(np.unique(strata)), len(values) / _RUNS_PER_CLASS))
