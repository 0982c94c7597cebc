"""A kernel's anchors, made so that a saved model does not hold the training rows.

Near rows are put in small clusters, and random points are drawn from each cluster's mean and covariance (condensation,
after Aggarwal and Yu). Any other rows with that mean and covariance would have been as likely to give those points.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Self

import numpy as np

from fusewise.learners.base import Examples
from fusewise.learners.distance import squared_distances, squared_norms
from fusewise.learners.ridge import EXACT_ROWS
from fusewise.learners.scaling import POINTS, sums_by_code

_CLUSTER_ROWS = 12  # at least, in each cluster
_SPREAD = 0.8  # of the drawn points, as a share of their cluster's
_MOST_CLUSTERED = 4096  # rows
_MOST_ANCHORS = 2048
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
    def of_near_rows(cls, points: np.ndarray, folds: np.ndarray) -> Self:
        """The outermost free row takes its nearest free rows, until none is left. Equal rows count once."""
        distinct = np.unique(points @ np.random.default_rng(0).random(points.shape[1]), return_index=True)[1]
        points, folds = points[distinct], folds[distinct]
        squared, outermost = squared_distances(points, points), squared_norms(points)
        count = max(1, len(points) // _CLUSTER_ROWS)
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
    clusters = [Clusters.of_near_rows(points[rows], folds[rows]) for rows in (clean, copies) if len(rows)]

    clustered = sum(len(own.points) for own in clusters)
    distinct = clustered * len(points) / len(sample)
    count = max(min(each * distinct, most) for each, most in (*_ANCHORS_OF_FEW_ROWS, (per_row, _MOST_ANCHORS)))
    drawn = np.concatenate([own.draw(count / clustered, rng) for own in clusters])
    return Anchors(drawn, len(clusters[0].means()), cache(clusters[0].means))
