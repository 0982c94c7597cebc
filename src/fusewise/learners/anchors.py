"""A kernel's anchors, made so that a saved model does not hold the training rows.

Near rows are put in small clusters, and random points are drawn from each cluster's mean and covariance (condensation,
after Aggarwal and Yu). Two more steps keep the rows from being solved for:

- The random numbers depend on the rows too, since anyone can repeat those of the seed, which a model records.
- A cluster's points span a subspace that holds its rows. A few features would show where in it they lie, if they are
  discrete, or columns of a table that someone may know. The clusters are then larger, and each row is first blurred
  with noise that no number of points removes.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from fusewise.learners.base import Examples
from fusewise.learners.distance import squared_distances, squared_norms
from fusewise.learners.ridge import EXACT_ROWS
from fusewise.learners.scaling import POINTS, sums_by_code
from fusewise.sampling import rows_at_once

_CLUSTER_ROWS, _LARGER_CLUSTER_ROWS = 6, 12  # at least, in each cluster
_SPREAD = 0.9  # of the drawn points, as a share of their cluster's
# The noise in a row's feature, as a share of its spread in the cluster. Rounding would undo less in a discrete one.
_BLUR, _BLUR_IF_DISCRETE = 0.3, 0.7
_TIED_ROWS = 0.25  # the share of the rows that have a discrete feature's median, at least
_SECRET_BITS = 256  # of the seed that the rows add, one from each row
_MOST_CLUSTERED = 4096  # rows
_MOST_ANCHORS = 2048
_MOST_CACHED = 2**24  # numbers in the folds' means
# A few rows need several anchors each to cover what they span: (anchors for each row, up to so many in all).
_ANCHORS_OF_FEW_ROWS = ((8, 512), (2, 1024))


class Anchors(NamedTuple):
    points: np.ndarray  # (m, d)
    clean: int  # the first so many stand for the clean rows
    clean_without: Callable[[int], np.ndarray]  # those, as they would be without a fold


@dataclass(frozen=True)
class Clusters:
    """Some training rows in c clusters."""

    points: np.ndarray  # (n, d)
    folds: np.ndarray  # (n,)
    codes: np.ndarray  # (n,) each row's cluster

    @classmethod
    def of_near_rows(cls, points: np.ndarray, folds: np.ndarray, fewest: int) -> Self:
        """Of at least so many rows each, where equal rows count once.

        The outermost free row takes its nearest free rows, until none is left.
        """
        distinct = np.unique(_projected(points), return_index=True)[1]
        points, folds = points[distinct], folds[distinct]
        squared, outermost = squared_distances(points, points), squared_norms(points)
        count = max(1, len(points) // fewest)
        codes, taken = np.zeros(len(points), int), np.zeros(len(points), squared.dtype)
        for code, size in enumerate(np.bincount(np.arange(len(points)) % count)):
            members = np.argpartition(squared[np.argmax(outermost - taken)] + taken, size - 1)[:size]
            codes[members], taken[members] = code, np.inf
        return cls(points, folds, codes)

    def means(self, without_fold: int | None = None) -> np.ndarray:
        """(c, d). Without a fold's rows, a cluster that has no others is left out."""
        rows = self.folds != without_fold
        sizes = np.bincount(self.codes[rows])
        sums = sums_by_code(self.points[rows], self.codes[rows], len(sizes))
        return sums[sizes > 0] / sizes[sizes > 0, None].astype(sums.dtype)

    def blurred(self, is_discrete: np.ndarray, rng: np.random.Generator) -> Self:
        """With noise in place of a part of each row's offset from its cluster's mean. The spread stays as it was."""
        if self.points.shape[1] < np.bincount(self.codes).min():  # a cluster's rows span all the features
            return self
        means = self.means()[self.codes]
        offsets = self.points - means
        variances = replace(self, points=np.square(offsets)).means()[self.codes]
        noise = rng.standard_normal(offsets.shape, np.float32) * np.sqrt(variances)
        blur = np.where(is_discrete, _BLUR_IF_DISCRETE, _BLUR).astype(offsets.dtype)
        return replace(self, points=means + np.sqrt(1 - blur**2) * offsets + blur * noise)

    def draw(self, per_row: float, rng: np.random.Generator) -> np.ndarray:
        """The means, then random points around them."""
        means = self.means()
        drawn = [means]
        for code, mean in enumerate(means):
            offsets = self.points[self.codes == code] - mean
            count = round(per_row * len(offsets)) - 1
            factors = rng.standard_normal((count, len(offsets))) * _SPREAD / len(offsets) ** 0.5
            drawn.append(mean + factors.astype(mean.dtype) @ offsets)
        return np.concatenate(drawn)


def kept_rows(examples: Examples, rng: np.random.Generator) -> Anchors:
    """The rows themselves, or a sample where they are many."""
    rows = np.arange(len(examples))
    if len(rows) > EXACT_ROWS:
        rows = np.sort(rng.choice(rows, _MOST_ANCHORS, replace=False))
    points, clean = examples.inputs[POINTS], rows[~examples.damaged[rows]]
    return Anchors(points[rows], len(clean), lambda fold: points[clean[examples.folds[clean] != fold]])


def drawn_anchors(examples: Examples, per_row: float, rng: np.random.Generator) -> Anchors:
    """`per_row` is how many the kernel needs for each of many rows. Damaged copies get clusters of their own."""
    points, folds, damaged = examples.inputs[POINTS], examples.folds, examples.damaged
    sample = rng.permutation(len(points))[:_MOST_CLUSTERED]
    clean, copies = sample[~damaged[sample]], sample[damaged[sample]]
    secret = _secret_generator(points[sample[:_SECRET_BITS]], rng)
    is_table = bool(examples.columns)
    clusters = [_hiding_clusters(points[rows], folds[rows], is_table, secret) for rows in (clean, copies) if len(rows)]

    clustered = sum(len(own.points) for own in clusters)
    count = _anchor_count(clustered, clustered * len(points) / len(sample), per_row, points.shape[1])
    drawn = np.concatenate([own.draw(count / clustered, secret) for own in clusters])
    means = clusters[0].means()
    return Anchors(drawn, len(means), lru_cache(_MOST_CACHED // means.size)(clusters[0].means))


def _anchor_count(clustered: int, distinct: float, per_row: float, width: int) -> float:
    """How many anchors to draw from so many clustered rows, which stand for so many distinct ones."""
    allowances = (*_ANCHORS_OF_FEW_ROWS, (per_row, _MOST_ANCHORS))
    wanted = max(min(each * distinct, most) for each, most in allowances)
    affordable = rows_at_once(round(wanted), width)  # wide anchors are costly to keep
    return max(affordable, min(wanted, clustered))


def _hiding_clusters(points: np.ndarray, folds: np.ndarray, is_table: bool, rng: np.random.Generator) -> Clusters:
    """The smallest clusters that hide such rows."""
    medians = np.quantile(points, 0.5, axis=0, method="lower")
    tied = (points == medians).mean(0)
    is_discrete = (tied >= _TIED_ROWS) & (tied < 1)
    knowable = points.shape[1] if is_table else is_discrete.sum()
    if knowable < _CLUSTER_ROWS:  # too few to show a place in the subspace
        return Clusters.of_near_rows(points, folds, _CLUSTER_ROWS)
    return Clusters.of_near_rows(points, folds, _LARGER_CLUSTER_ROWS).blurred(is_discrete, rng)


def _secret_generator(points: np.ndarray, rng: np.random.Generator) -> np.random.Generator:
    """One that only the holder of the rows can repeat. Each row gives one bit, which rounding seldom changes."""
    bits = np.packbits(_projected(points) > 0)
    return np.random.default_rng([rng.integers(2**32), *bits])


def _projected(points: np.ndarray) -> np.ndarray:
    """Each point's place (n,) along a fixed direction."""
    return points @ np.random.default_rng(0).random(points.shape[1])
