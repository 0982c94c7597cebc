"""What each threshold on a score picks: the curves of precision and recall, their areas, and thresholds to quote."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

_NOISE = 1e-5  # a score can move by this share of itself with the rows that are predicted beside it
_MOST_DIGITS = 17  # that a float has


class Area(NamedTuple):
    """The area under a curve."""

    value: float
    influence: np.ndarray  # (n,) its derivative by each row's weight, from which the bootstrap resamples it
    cases: float  # how many rows it rests on


@dataclass(frozen=True)
class Curve:
    """n rows in order of falling score. Step k picks the rows whose score is at least `levels[k]`, ties included."""

    levels: np.ndarray  # (k,) the distinct scores, falling
    steps: np.ndarray  # (n,) the step at which each row is first picked
    hits: np.ndarray  # (n,) 1 where picking a row is right, and 0 where it is wrong; or else any amount to average
    missed: int = 0  # further positives, which have no score

    @classmethod
    def of(cls, scores: np.ndarray, hits: np.ndarray, missed: int = 0) -> "Curve":
        """The curve of scores (n,) and of what picking each row (n,) is worth."""
        negated, steps = np.unique(-scores.astype(float), return_inverse=True)
        return cls(-negated, steps, hits.astype(float), missed)

    @cached_property
    def picked(self) -> np.ndarray:
        """(k,) how many rows each step picks."""
        return np.bincount(self.steps).cumsum()

    @cached_property
    def found(self) -> np.ndarray:
        """(k,) how many of those are positive."""
        return np.bincount(self.steps, self.hits).cumsum()

    @property
    def positives(self) -> int:
        """How many there are to find."""
        return int(self.found[-1]) + self.missed

    @cached_property
    def precision(self) -> np.ndarray:
        """(k,) the mean of `hits` over the picked rows."""
        return self.found / self.picked

    @cached_property
    def recall(self) -> np.ndarray:
        """(k,) the share of the positives that is picked."""
        return self.found / max(self.positives, 1)

    @cached_property
    def false_positive_rate(self) -> np.ndarray:
        """(k,) the share of the negatives that is picked."""
        wrong = self.picked - self.found
        return wrong / max(wrong[-1], 1)

    def auc(self) -> Area:
        """The chance that a positive outscores a negative, where a tie counts half. The rows must hold both."""
        positives, negatives = self.positives, self.picked[-1] - self.found[-1]
        # The share of the other kind that each row is in the right order with: DeLong's placement values.
        negatives_below = 1 - _midpoints(self.false_positive_rate)[self.steps]
        positives_above = _midpoints(self.recall)[self.steps]
        value = self.hits @ negatives_below / positives
        influence = np.where(self.hits, (negatives_below - value) / positives, (positives_above - value) / negatives)
        return Area(value, influence, min(positives, negatives))

    def average_precision(self) -> Area:
        """The mean, over the positives, of the precision at which each is picked. The rows must hold a positive."""
        gains = np.diff(self.recall, prepend=0)
        value = gains @ self.precision
        # A row adds a term of its own if it is positive, and moves the precision at its step and all later ones.
        own_term = self.hits * (self.precision[self.steps] - value) / self.positives
        pull = _sums_from_here(gains / self.picked)[self.steps]
        pull_on_precision = _sums_from_here(gains * self.precision / self.picked)[self.steps]
        return Area(value, own_term + self.hits * pull - pull_on_precision, self.positives)

    def step_at(self, threshold: float) -> int | None:
        """The step that picks what a threshold does; None if it picks nothing."""
        reached = int(np.count_nonzero(self.levels >= threshold))
        return reached - 1 if reached else None

    def step_reaching(self, precision: float) -> int | None:
        """The step with the most recall at this precision or better, and the fewest mistakes for that recall."""
        steps = self._clear_steps[self.precision[self._clear_steps] >= precision]
        return int(steps[self.found[steps].argmax()]) if len(steps) else None

    def step_picking(self, share: float) -> int:
        """The step that comes nearest to picking this share of the rows."""
        gaps = np.abs(self.picked[self._clear_steps] / len(self.steps) - share)
        return int(self._clear_steps[gaps.argmin()])

    def threshold(self, step: int) -> float:
        """The shortest number that picks what this step does, well clear of the scores on either side."""
        above = self.levels[step]
        below = self.levels[step + 1] if step + 1 < len(self.levels) else above - abs(above)
        middle, margin = (above + below) / 2, (above - below) / 4
        shortened = (float(f"{middle:.{digits}g}") for digits in range(1, _MOST_DIGITS + 1))
        return next(number for number in shortened if abs(number - middle) <= margin)

    @cached_property
    def _clear_steps(self) -> np.ndarray:
        """The steps that a threshold reproduces: those whose score is not within rounding noise of the next."""
        is_clear = -np.diff(self.levels) > _NOISE * np.abs(self.levels[:-1])
        return np.flatnonzero(np.append(is_clear, True))


def mean_area(areas: list[Area], rows: int) -> Area:
    """The mean of several classes' or tags' areas over so many rows; NaN if there are none."""
    if not areas:
        return Area(np.nan, np.zeros(rows), 0)
    influence = np.mean([area.influence for area in areas], axis=0)
    cases = effective_cases(np.array([area.cases for area in areas]))
    return Area(float(np.mean([area.value for area in areas])), influence, cases)


def effective_cases(counts: np.ndarray) -> float:
    """How many cases a plain mean of several shares is worth, if each rests on so many. Zeros are passed over."""
    counts = counts[counts > 0]
    return float(len(counts) ** 2 / (1 / counts).sum()) if len(counts) else 0.0


def _midpoints(rising: np.ndarray) -> np.ndarray:
    return rising - np.diff(rising, prepend=0) / 2


def _sums_from_here(values: np.ndarray) -> np.ndarray:
    return values[::-1].cumsum()[::-1]
