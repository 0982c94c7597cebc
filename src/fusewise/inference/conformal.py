"""Conformal thresholds, from held-out scenarios in which the same modalities were missing or suspect."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from fusewise.errors import InputError


@dataclass(frozen=True, eq=False)
class Conformal:
    """k held-out scenarios, of which the first `clean` are untouched rows."""

    scores: np.ndarray  # (k,) see `Task.conformity`
    degraded: np.ndarray  # (k, M) which modalities were missing or suspect
    clean: int
    fewest_scenarios: int = 200  # behind a threshold, where there are that many

    def thresholds(self, degraded: np.ndarray, coverage: float) -> np.ndarray:
        """The conformity (n,) that the truth reaches with this probability, for rows with these faults (n, M).

        A degraded row's is never stricter than a clean row's.
        """
        check_coverage(coverage)
        patterns, pattern = np.unique(degraded, axis=0, return_inverse=True)
        untouched = self._threshold(self.scores[: self.clean], coverage)
        own = [self._threshold(self._like(one), coverage) for one in patterns]
        return np.minimum(own, untouched)[pattern.ravel()]

    def _like(self, pattern: np.ndarray) -> np.ndarray:
        """The scores of the scenarios with this pattern of faults, or else with the nearest."""
        distance = (self.degraded != pattern).sum(1) + np.abs(self.degraded.sum(1) - pattern.sum())
        near = distance <= np.sort(distance)[: self.fewest_scenarios].max(initial=0)
        # A fault that goes unnoticed looks like none, so the untouched rows are repeated to keep their half.
        clean_repeats = max(1, len(near) // max(1, self.clean) - 1)
        repeats = np.where(np.arange(len(near)) < self.clean, clean_repeats, 1)
        return self.scores.repeat(near * repeats)

    def _threshold(self, scores: np.ndarray, coverage: float) -> float:
        """Scenarios reuse rows, so the finite-sample correction counts rows. Too few of them rule nothing out."""
        rows = min(len(scores), self.clean)
        misses = int((1 - coverage) * (rows + 1) + 1e-9)
        if misses == 0 or rows == 0:
            return -np.inf
        return float(np.sort(scores)[(min(misses, rows) - 1) * len(scores) // rows])


def check_coverage(coverage: float) -> None:
    """Refuse anything but a probability."""
    if not isinstance(coverage, Real) or not 0 < coverage < 1:
        raise InputError(f"The coverage must lie between 0 and 1, such as 0.9, not {coverage!r}.")
