"""A kernel's anchors as mixtures of training rows, so that a saved model does not hold the rows themselves."""

from typing import NamedTuple

import numpy as np

from fusewise.learners.distance import squared_distances, squared_norms
from fusewise.sampling import sample_rows

_NEIGHBOURS = 3  # the nearest rows, among which a row's two partners are drawn
_OWN_SHARE = (0.45, 0.65)  # the range of a row's own share of its mixture
_PARTNER_SPLIT = (0.25, 0.75)  # the range of the first partner's part of the rest
_CANDIDATES = 8192  # rows among which neighbours are sought
_SAME = 1e-5  # a squared distance under which two rows are one, and mixing them would hide nothing
_LAST_RESORT = 1e30  # the squared distance that such a row gets
# Few rows need several mixtures each to cover what they span: (mixtures for each row, up to so many in all).
_MIXTURES = ((8, 768), (2, 2048))


class Mixtures(NamedTuple):
    """m anchors."""

    rows: np.ndarray  # (m, 3) the rows that each is made of; the first has the largest share
    shares: np.ndarray  # (m, 3)

    @classmethod
    def of_one_row(cls, rows: np.ndarray) -> "Mixtures":
        """The rows as they are."""
        return cls(rows[:, None], np.ones((len(rows), 1), np.float32))

    def points(self, points: np.ndarray) -> np.ndarray:
        """The anchors (m, d), from all the rows' points."""
        mixed = np.zeros((len(self.rows), points.shape[1]), points.dtype)
        for rows, shares in zip(self.rows.T, self.shares.T):
            mixed += points[rows] * shares[:, None]
        return mixed


def mixture_count(rows: int) -> int:
    """How many mixtures can stand in for so many rows."""
    return max(rows, *(min(each * rows, most) for each, most in _MIXTURES))


def draw_mixtures(points: np.ndarray, damaged: np.ndarray, own: np.ndarray, rng: np.random.Generator) -> Mixtures:
    """Mix each of the rows `own` (m,) with two near rows. Clean rows mix with clean, and damaged with damaged."""
    partners = np.zeros((len(own), 2), int)
    for is_damaged in np.unique(damaged[own]):
        alike = np.flatnonzero(damaged == is_damaged)
        pool = alike if len(alike) > 1 else np.arange(len(points))
        mixtures = damaged[own] == is_damaged
        partners[mixtures] = _partners(points, own[mixtures], pool[sample_rows(len(pool), _CANDIDATES)], rng)
    share, split = rng.uniform(*_OWN_SHARE, len(own)), rng.uniform(*_PARTNER_SPLIT, len(own))
    shares = np.column_stack([share, (1 - share) * split, (1 - share) * (1 - split)])
    return Mixtures(np.column_stack([own, partners]), shares.astype(np.float32))


def _partners(points: np.ndarray, own: np.ndarray, pool: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each row, two (m, 2) of its nearest in the pool that differ from it."""
    distinct, again = np.unique(own, return_inverse=True)
    squared = squared_distances(points[distinct], points[pool])
    squared[squared < _SAME * (1 + squared_norms(points[distinct])[:, None])] = _LAST_RESORT
    count = max(1, min(_NEIGHBOURS, len(pool) - 1))
    nearest = np.zeros((len(distinct), count), int)
    for rank in range(count):  # for so few, quicker than a partition
        nearest[:, rank] = squared.argmin(1)
        squared[np.arange(len(distinct)), nearest[:, rank]] = np.inf
    drawn = rng.random((len(own), count)).argsort(1)[:, [0, -1]]
    return pool[np.take_along_axis(nearest[again], drawn, 1)]
