"""Finds inputs that are unlike anything seen in training, whatever the method. Their status is `suspect`."""

from dataclasses import dataclass

import numpy as np

from fusewise.learners.distance import SUSPECT_MEDIA, SUSPECT_NUMBERS, TrainingRange, radius
from fusewise.methods.training_set import TrainingSet

_ROWS, _PROBE_ROWS = 2048, 1024
_FEWEST_ROWS = 8  # from which anything can be called unusual
_NO_LIMIT = 1e30
_PROBE_FOLDS, _PROBE_RIDGE = 10, 0.3
_LOOKS_CLEAN = 0.3  # the probe's score, from 0 for clean to 1 for damaged, under which a copy only blurs the boundary
_PROBE_QUANTILE, _LOWEST_PROBE_LIMIT = 0.995, 0.4


@dataclass(frozen=True, eq=False)
class OutlierDetector:
    """One modality's input is suspect if it lies far out, or if a linear probe finds it damaged."""

    mean: np.ndarray  # (width,)
    precision: np.ndarray  # (width,)
    probe: np.ndarray  # (width,) zeros unless the modality is media
    radius_limit: float = _NO_LIMIT
    probe_limit: float = _NO_LIMIT
    largest_score: float = 1e6  # standard scores are clipped here, so that their squares are finite

    @classmethod
    def fit(cls, data: TrainingSet, m: int) -> "OutlierDetector":
        """For the modality at this place. About one clean input in a hundred passes its limits."""
        order = np.random.default_rng(0).permutation(len(data))
        rows = order[data.rows.present[order, m]][:_ROWS]
        zeros = np.zeros(data.widths[m], np.float32)
        if len(rows) < _FEWEST_ROWS:
            return cls(zeros, zeros, zeros)
        seen = TrainingRange.fit(data.rows.vectors[m][rows])
        unlimited = cls(seen.mean, seen.precision, zeros)
        clean = unlimited.standardise(data.rows.vectors[m][rows])
        if not data.modalities[m].is_media:
            return cls(seen.mean, seen.precision, zeros, SUSPECT_NUMBERS.limit(radius(clean)))

        readable = data.copies.rows.present[:, m]
        damaged = unlimited.standardise(data.copies.rows.vectors[m][readable])
        groups = data.groups[np.concatenate([rows[:_PROBE_ROWS], data.copies.of[readable]])]
        probe, probe_limit = _fit_probe(clean[:_PROBE_ROWS], damaged, groups % _PROBE_FOLDS)
        return cls(seen.mean, seen.precision, probe, SUSPECT_MEDIA.limit(radius(clean)), probe_limit)

    def standardise(self, vectors: np.ndarray) -> np.ndarray:
        return ((vectors - self.mean) * self.precision).clip(-self.largest_score, self.largest_score)

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        """Which rows (n,) are suspect."""
        standard = self.standardise(vectors)
        return (radius(standard) > self.radius_limit) | (standard @ self.probe > self.probe_limit)


def _fit_probe(clean: np.ndarray, damaged: np.ndarray, folds: np.ndarray) -> tuple[np.ndarray, float]:
    """Ridge regression onto 0 for clean and 1 for damaged, and the limit that its held-out clean scores set."""
    from fusewise.learners.ridge import held_out_residuals, regularised_inverse

    for _ in range(2):  # the second time without the copies that look clean
        points = np.concatenate([clean, damaged], dtype=np.float64)
        targets = (np.arange(len(points)) >= len(clean)).astype(np.float64)
        inverse = regularised_inverse(points @ points.T / points.shape[1], _PROBE_RIDGE)
        coefficients = inverse @ targets
        scores = targets - held_out_residuals(inverse, coefficients, folds)
        kept = (scores > _LOOKS_CLEAN) | (targets == 0)
        damaged, folds = damaged[kept[len(clean) :]], folds[kept]
    limit = max(float(np.quantile(scores[: len(clean)], _PROBE_QUANTILE)), _LOWEST_PROBE_LIMIT)
    return (coefficients @ points / points.shape[1]).astype(np.float32), limit
