"""Prediction sets, calibrated on held-out rows that were in a like state of repair."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from fusewise.errors import InputError

_FEWEST = 200  # scenarios behind a threshold, where there are that many


@dataclass(frozen=True)
class Conformal:
    """Held-out scenarios, of which the first `clean` are untouched rows."""

    scores: np.ndarray  # (k,) the probability that the true class got
    trouble: np.ndarray  # (k, M) which modalities were missing or suspect
    clean: int

    def sets(self, probabilities: np.ndarray, trouble: np.ndarray, coverage: float) -> np.ndarray:
        """Which classes (n, C) are in each row's set. The likeliest always is."""
        check_coverage(coverage)
        patterns, pattern = np.unique(trouble, axis=0, return_inverse=True)
        untouched = self._threshold(self.scores[: self.clean], coverage)
        thresholds = np.array([min(untouched, self._threshold(self._like(p), coverage)) for p in patterns])
        # With no sound modality the scenarios say little, so the set must also hold that much of the probability.
        falling = -np.sort(-probabilities, axis=1)
        needed = np.where(trouble.all(1), (falling.cumsum(1)[:, :-1] < coverage).sum(1), 0)
        return probabilities >= np.minimum(thresholds[pattern], falling[np.arange(len(needed)), needed])[:, None]

    def _like(self, pattern: np.ndarray) -> np.ndarray:
        """The scores of the scenarios with this trouble, or else with the nearest."""
        distance = (self.trouble != pattern).sum(1) + np.abs(self.trouble.sum(1) - pattern.sum())
        near = distance <= np.sort(distance)[:_FEWEST].max(initial=0)
        # Trouble that goes unnoticed looks like none, so the untouched rows are repeated to keep their half.
        repeats = np.where(np.arange(len(near)) < self.clean, max(1, len(near) // max(1, self.clean) - 1), 1)
        return self.scores.repeat(near * repeats)

    def _threshold(self, scores: np.ndarray, coverage: float) -> float:
        """Scenarios reuse rows, so the finite-sample correction counts rows. Too few of them admit every class."""
        rows = min(len(scores), self.clean)
        misses = int((1 - coverage) * (rows + 1) + 1e-9)
        return float(np.sort(scores)[(min(misses, rows) - 1) * len(scores) // rows]) if misses else 0.0


def check_coverage(coverage: float) -> None:
    if not isinstance(coverage, Real) or not 0 < coverage < 1:
        raise InputError(f"The coverage must lie between 0 and 1, such as 0.9, not {coverage!r}.")
