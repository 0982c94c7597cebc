"""Conformal thresholds, from held-out scenarios in which the same modalities were missing or suspect."""

from dataclasses import dataclass, replace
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
    classes: np.ndarray | None = None  # (k,) each scenario's true class, if each class must be covered too
    slack: float = 0.0  # the share by which a threshold is eased, since the settings were chosen on these very rows

    def thresholds(self, degraded: np.ndarray, coverage: float) -> np.ndarray:
        """The conformity (n,) that the truth reaches with this probability, for rows with these faults (n, M).

        A degraded row's is never stricter than a clean row's.
        """
        check_coverage(coverage)
        patterns, pattern = np.unique(degraded, axis=0, return_inverse=True)
        untouched = self._threshold(self.scores[: self.clean], coverage)
        own = [self._threshold(self._like(one), coverage) for one in patterns]
        thresholds = np.minimum(own, untouched)[pattern.ravel()]
        return thresholds * (1 - self.slack * np.sign(thresholds))

    def class_thresholds(self, degraded: np.ndarray, coverage: float, count: int) -> np.ndarray:
        """As `thresholds`, for each of so many classes, (n, C). A rare class would otherwise take most of the misses.

        A class with too few held-out rows to calibrate on gets the threshold of all the rows.
        """
        thresholds = self.thresholds(degraded, coverage)[:, None].repeat(count, 1)
        if self.classes is not None:
            clean_rows = np.bincount(self.classes[: self.clean], minlength=count)
            for label in np.flatnonzero(_misses(clean_rows, coverage) > 0):
                rows = self.classes == label
                own = replace(self, scores=self.scores[rows], degraded=self.degraded[rows], clean=clean_rows[label])
                thresholds[:, label] = np.minimum(thresholds[:, label], own.thresholds(degraded, coverage))
        return thresholds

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
        misses = int(_misses(np.array(rows), coverage))
        if misses == 0 or rows == 0:
            return -np.inf
        return float(np.sort(scores)[(min(misses, rows) - 1) * len(scores) // rows])


def _misses(rows: np.ndarray, coverage: float) -> np.ndarray:
    """How many of so many held-out rows, and one new row, may fall under the threshold."""
    return np.floor((1 - coverage) * (rows + 1) + 1e-9)


def check_coverage(coverage: float) -> None:
    """Refuse anything but a probability."""
    if not isinstance(coverage, Real) or not 0 < coverage < 1:
        raise InputError(f"The coverage must lie between 0 and 1, such as 0.9, not {coverage!r}.")
