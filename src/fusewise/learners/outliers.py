"""The detector of damaged input. Its verdict is the status `suspect`, and the default method's gate reads its score."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fusewise.learners.base import Examples
from fusewise.learners.distance import SUSPECT_MEDIA, SUSPECT_NUMBERS, TrainingRange, radius
from fusewise.learners.ridge import Problem
from fusewise.modalities.base import VECTORS, Inputs
from fusewise.sampling import sample_rows

_ROWS, _PROBE_ROWS = 2048, 1024
_FEWEST_ROWS = 8  # from which anything can be called unusual
_NO_LIMIT = 1e30
_PROBE_RIDGE = 0.3
_LOOKS_CLEAN = 0.3  # the score under which a damaged copy only blurs the boundary
_PROBE_QUANTILE, _LOWEST_PROBE_LIMIT = 0.995, 0.4


@dataclass(frozen=True, eq=False)
class OutlierDetector:
    """A vector is suspect if it lies far out, or if a linear probe finds it damaged."""

    mean: np.ndarray  # (width,)
    precision: np.ndarray  # (width,)
    probe: np.ndarray  # (width,) zeros unless it was fitted with damaged copies
    radius_limit: float = _NO_LIMIT
    probe_limit: float = _NO_LIMIT
    largest_score: float = 1e6  # standard scores are clipped here, so that their squares are finite

    def __call__(self, inputs: Inputs) -> np.ndarray:
        """Which rows (n,) are suspect."""
        standard = self.standardise(inputs[VECTORS])
        return (radius(standard) > self.radius_limit) | (standard @ self.probe > self.probe_limit)

    def damage(self, inputs: Inputs) -> np.ndarray:
        """The probe's score (n,): about 0 for a clean input, and 1 for one like the damaged copies."""
        return self.standardise(inputs[VECTORS]) @ self.probe

    def standardise(self, vectors: np.ndarray) -> np.ndarray:
        return ((vectors - self.mean) * self.precision).clip(-self.largest_score, self.largest_score)


class CrossFitDetector(NamedTuple):
    detector: OutlierDetector
    # As `damage`, given each row's fold too. None if there were no damaged copies to fit a probe to.
    out_of_fold: Callable[[Inputs, np.ndarray], np.ndarray] | None = None


def fit_detector(examples: Examples) -> CrossFitDetector:
    """About one clean input in a hundred passes its limits."""
    clean = np.flatnonzero(~examples.damaged)
    vectors = examples.inputs[VECTORS][clean[sample_rows(len(clean), _ROWS)]]
    zeros = np.zeros(vectors.shape[1], np.float32)
    if len(vectors) < _FEWEST_ROWS:
        return CrossFitDetector(OutlierDetector(zeros, zeros, zeros))
    seen = TrainingRange.fit(vectors)
    detector = OutlierDetector(seen.mean, seen.precision, zeros)
    radii = radius(detector.standardise(vectors))
    if not examples.damaged.any():
        return CrossFitDetector(replace(detector, radius_limit=SUSPECT_NUMBERS.limit(radii)))

    rows = np.concatenate([clean[sample_rows(len(clean), _PROBE_ROWS)], np.flatnonzero(examples.damaged)])
    probe, without_fold, limit = _fit_probe(detector, examples.take(rows))
    detector = replace(detector, probe=probe, radius_limit=SUSPECT_MEDIA.limit(radii), probe_limit=limit)

    def out_of_fold(inputs: Inputs, folds: np.ndarray) -> np.ndarray:
        return _held_out_scores(detector.standardise(inputs[VECTORS]), without_fold, folds)

    return CrossFitDetector(detector, out_of_fold)


def _fit_probe(detector: OutlierDetector, examples: Examples) -> tuple[np.ndarray, np.ndarray, float]:
    """Ridge regression onto 0 for clean and 1 for damaged: the probe, that of each fold, and the limit of its score."""
    standard, damaged, folds = detector.standardise(examples.inputs[VECTORS]), examples.damaged, examples.folds
    width, kept = standard.shape[1], np.ones(len(standard), bool)
    for _ in range(2):  # the second time without the copies that look clean
        points = standard[kept]
        targets, ridges = damaged[kept, None].astype(np.float32), np.full(len(points), _PROBE_RIDGE)
        problem = Problem(
            lambda a, b: a @ b.T / width, points.astype(float), targets, ridges, folds[kept], examples.fold_count
        )
        fit = problem.solve()
        probe, without_fold = fit.coefficients[:, 0] @ points / width, fit.without_fold[..., 0] @ points / width
        without_fold = np.concatenate([without_fold, probe[None]])  # the last serves the rows in no fold
        scores = _held_out_scores(standard, without_fold, folds)
        kept = (scores > _LOOKS_CLEAN) | ~damaged
    return probe, without_fold, max(float(np.quantile(scores[~damaged], _PROBE_QUANTILE)), _LOWEST_PROBE_LIMIT)


def _held_out_scores(standard: np.ndarray, without_fold: np.ndarray, folds: np.ndarray) -> np.ndarray:
    return (standard @ without_fold.T)[np.arange(len(folds)), folds]
