"""Summaries of the training rows, saved with a model, with which `monitor` compares a new file."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fusewise.inference.baseline.histograms import Histograms
from fusewise.inference.baseline.relations import rank_correlations
from fusewise.learners.distance import radius
from fusewise.learners.tables.checks import ColumnChecks
from fusewise.methods.examples import Detector
from fusewise.modalities.base import COLUMNS, Encoded, Status, is_present
from fusewise.sampling import sample_rows

_SAMPLE_ROWS = 4096
_DIRECTIONS = 4  # random ones, along which a modality's vectors are summarised
_MOST_RELATED = 48  # of a table's columns, the most important first


@dataclass(frozen=True, eq=False)
class Profile:
    """One modality of the training rows."""

    statuses: np.ndarray  # the share of the rows that had each Status
    directions: np.ndarray  # (width, directions) see `measure`; empty for a table
    histograms: Histograms  # of what `measure` gives
    related: np.ndarray  # (r,) the places of some of a table's columns
    correlations: np.ndarray  # (r, r) between those

    @classmethod
    def fit(cls, part: Encoded, detector: Detector) -> Self:
        statuses = np.bincount(part.status, minlength=len(Status)) / len(part.status)
        present = np.flatnonzero(is_present(part.status))
        sample = part.take(present[sample_rows(len(present), _SAMPLE_ROWS)])
        statuses[Status.SUSPECT] = statuses[Status.OK] * detector(sample.inputs).sum() / max(1, len(sample.status))
        if isinstance(detector, ColumnChecks):
            directions, is_category = np.zeros((0, 0), np.float32), detector.ranges.levels > 0
            related = np.argsort(-detector.importance, kind="stable")[:_MOST_RELATED]
        else:
            directions = np.random.default_rng(0).standard_normal((part.vectors.shape[1], _DIRECTIONS), np.float32)
            is_category, related = np.zeros(1 + _DIRECTIONS, bool), np.zeros(0, int)
        values = measure(sample, detector, directions)
        histograms = Histograms.fit(values, is_category)
        return cls(statuses, directions, histograms, related, rank_correlations(values[:, related]))


@dataclass(frozen=True, eq=False)
class Baseline:
    """Of M modalities."""

    profiles: list[Profile]
    independent_rows: int  # the rows of a group count as one
    reliance: np.ndarray  # (M,) each modality's mean weight in the held-out answers
    agreement: np.ndarray | None  # (M, M) in those answers: see `agreements`
    optimism: float | None  # how far their expected score exceeded their real one
    optimism_without: np.ndarray  # (M,) how much further it did so when each modality was taken away


def measure(part: Encoded, detector: Detector, directions: np.ndarray) -> np.ndarray:
    """What is summarised (n, k): a table's columns, or a vector's radius and its places along the directions.

    A gap, an unknown category and an absent modality are NaN. So are dates and counters, which always move on.
    """
    if isinstance(detector, ColumnChecks):
        values, ranges = part.representations[COLUMNS], detector.ranges
        moves_on = (ranges.levels == 0) & np.isinf(ranges.tails[0])
        return np.where(ranges.faults(values).unknown | moves_on, np.nan, values)
    standard = detector.standardise(part.vectors)
    values = np.column_stack([radius(standard), standard @ directions])
    return np.where(is_present(part.status)[:, None], values, np.nan)
