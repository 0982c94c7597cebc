"""One number for each row. `y` holds the numbers, on the user's scale.

A learner gives one score a row: the expected standard score of the target. The gate sees that as probabilities of
quantile bins, which give the weights and each row's spread. The prediction comes from the scores themselves, so it
is continuous and can pass the outermost bins.
"""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist
from typing import Any, Self

import numpy as np

from fusewise.table.amounts.units import BARE
from fusewise.table.labels import target_table
from fusewise.table.quantities import read_quantity
from fusewise.table.table import Table
from fusewise.tasks.amounts import in_unit, read_amounts
from fusewise.tasks.base import Boosting, Calibration, Target, Task
from fusewise.tasks.skew import TargetScale
from fusewise.tasks.strays import far_rows, stray_rows
from fusewise.tasks.weights import Weights, total_weight, weighted, weighted_variance

# The columns of the estimates. The centre and the spread are in standard scores.
PREDICTION, CENTRE, SPREAD = range(3)

_MOST_BINS, _ROWS_PER_BIN = 32, 8
_MOST_STRATA, _ROWS_PER_STRATUM = 8, 16
_LEAST_DISPERSION = 0.01  # a sharper expert would lose to the bins' coarseness, not to its own errors
_LEAST_VARIANCE = 1e-4  # of an answer, in standard scores
_MULTIPLIER_PULL = 1.0  # toward a multiplier of 1, in rows' worth of squared scores
_LINE_PULL = 10.0  # toward the untuned answer, in rows' worth of squared errors


@dataclass(frozen=True, eq=False)
class Regression(Task):
    name = "regression"
    score_name = "R²"
    baseline_name = "the mean"
    continuous = True

    scale: TargetScale
    mean: float  # of the training rows, on the user's scale
    edges: np.ndarray  # (O - 1,) between the bins, on the user's scale
    centres: np.ndarray  # (O,) the mean standard score in each bin
    variances: np.ndarray  # (O,) of the standard scores in each bin
    slope: float = 1.0  # it multiplies an answer's standard score
    shift: float = 0.0  # it is added to that, as far as the answer is surer than the prior
    narrowing: float = 1.0  # of the error that the gate expects; it trains mostly on faulty rows, and expects too much
    unit: str = BARE  # of `y` and the predictions, if the target was written with one

    @classmethod
    def read(cls, y: Any, inputs: Table | None = None) -> Target:
        """The task that the user's numbers describe. Stray values that `inputs` do not explain count as blanks."""
        table, name = target_table(y)
        values, unit = read_amounts(table, name)
        read_quantity(replace(table, columns={name: values}), name)  # refuses a column with nothing to learn
        labelled = ~np.isnan(values)
        rows = np.flatnonzero(labelled)
        inputs = inputs.drop([name]).take(rows) if inputs and len(inputs) == len(values) else None
        strays = rows[stray_rows(values[rows], inputs)]
        if len(strays):
            found = " or ".join(f"{value:.15g}" for value in np.unique(values[strays]))
            warnings.warn(
                f"Left out {len(strays):,} of {len(values):,} rows, in which {name!r} is {found}. That is so far from "
                "its other values that it looks like a typing error or a code for unknown.",
                stacklevel=2,
            )
            labelled[strays] = False
        return Target(replace(cls.of(values[labelled]), unit=unit), values[labelled], labelled)

    @classmethod
    def of(cls, y: np.ndarray, weights: Weights = None) -> Self:
        """The task of these finite numbers."""
        scale = TargetScale.fit(y, weights)
        edges = _quantile_edges(y, min(_MOST_BINS, round(total_weight(y, weights)) // _ROWS_PER_BIN), weights=weights)
        bins, standard = np.searchsorted(edges, y), scale.standardise(y)
        counts = np.bincount(bins, weights, len(edges) + 1)
        counts[counts == 0] = 1
        centres = np.bincount(bins, weighted(standard, weights), len(counts)) / counts
        variances = np.bincount(bins, weighted(np.square(standard - centres[bins]), weights), len(counts)) / counts
        prior = (counts / counts.sum()).astype(np.float32)
        return cls(prior[None], scale, float(np.average(y, weights=weights)), edges, centres, variances)

    def describe(self) -> str:
        return "one number to predict" + (f", in {self.unit}" if self.unit else "")

    def truth(self, y: Any) -> np.ndarray:
        """Other rows' values (n,) in the unit of the predictions, with NaN for blanks."""
        return in_unit(*target_table(y), self.unit)

    def for_rows(self, y: np.ndarray, weights: Weights = None) -> Self:
        return replace(self.of(y, weights), unit=self.unit)

    def outcomes(self, y: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.edges, y)[:, None]

    def strata(self, y: np.ndarray) -> np.ndarray:
        """A few quantile ranges."""
        return np.searchsorted(_quantile_edges(y, min(_MOST_STRATA, len(y) // _ROWS_PER_STRATUM), fewest=1), y)

    def least_squares_targets(self, y: np.ndarray, weights: Weights = None) -> tuple[np.ndarray, np.ndarray]:
        return self.scale.standardise(y).astype(np.float32)[:, None], np.ones(len(y), np.float32)

    def boosting(self, y: np.ndarray) -> list[Boosting]:
        return [Boosting({"objective": "regression"}, self.scale.standardise(y), np.zeros(1), np.ones((1, 1)))]

    def calibrate(self, scores: np.ndarray, y: np.ndarray, weights: Weights = None) -> Calibration:
        """The least-squares slope, which is never negative."""
        own = scores[:, 0].astype(float)
        counted, truth = weighted(own, weights), self.scale.standardise(y)
        multiplier = max(0.0, (counted @ truth + _MULTIPLIER_PULL) / (counted @ own + _MULTIPLIER_PULL))
        return Calibration(float(multiplier), self.loss(multiplier * scores, y)[0])

    def loss(self, scores: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Half the squared error, in standard scores."""
        errors = scores - self.scale.standardise(y)[:, None]
        return np.square(errors[:, 0]) / 2, errors

    def dispersion(self, scores: np.ndarray, y: np.ndarray, weights: Weights = None) -> float:
        return float(np.clip(2 * np.average(self.loss(scores, y)[0], weights=weights), _LEAST_DISPERSION, 1))

    def evidence(self, scores: np.ndarray, dispersion: float | np.ndarray) -> np.ndarray:
        """The log-ratio of N(score, dispersion) to N(0, 1) at each bin's centre, up to a constant."""
        centres = self.centres.astype(np.float32)
        return (scores * centres / dispersion - np.square(centres) * (1 / dispersion - 1) / 2)[:, None]

    def tuned(
        self, probabilities: np.ndarray, moments: np.ndarray | None, y: np.ndarray, weights: Weights = None
    ) -> Self:
        """With the slope and the shift that leave the held-out answers unbiased on the user's scale.

        The narrowing makes the spread as large as their errors.
        """
        from scipy.optimize import least_squares

        centre, variance = (self._binned_moments(probabilities) if moments is None else moments).T
        # With these factors the best line's errors sum to about 0, and the largest values cannot decide it alone.
        factors = self.scale.slope(centre) ** -0.5
        # A wrong value may hide in a heavy tail, but not among the errors. It would raise every prediction.
        factors[far_rows(self.scale.standardise(y) - centre)] = 0
        roots = None if weights is None else np.sqrt(weights)

        def errors(line: np.ndarray) -> np.ndarray:
            task = replace(self, slope=1 + float(line[0]), shift=float(line[1]))
            return factors * (task._expected(task._corrected(centre, variance), variance) - y)

        typical = float(np.sqrt(np.average(np.square(errors(np.zeros(2))), weights=weights))) or 1.0

        def residuals(line: np.ndarray) -> np.ndarray:
            return np.append(weighted(errors(line), roots) / typical, _LINE_PULL**0.5 * line)

        line = least_squares(residuals, np.zeros(2)).x
        task = replace(self, slope=1 + float(line[0]), shift=float(line[1]))

        centre, counted = task._corrected(centre, variance), weighted(1.0 * (factors > 0), weights)
        real = counted @ np.square(self.scale.standardise(y) - centre)
        expected = counted @ _squared_errors(self._binned_moments(probabilities), centre)
        return replace(task, narrowing=min(1.0, float(real / expected) ** 0.5))

    def estimates(self, probabilities: np.ndarray, moments: np.ndarray | None = None) -> np.ndarray:
        """The prediction, its centre and its spread, (..., 3). The spread is never under what the moments leave."""
        binned = self._binned_moments(probabilities)
        centre, variance = np.moveaxis(binned if moments is None else moments, -1, 0)
        centre = self._corrected(centre, variance)
        expected_error = self.narrowing**2 * _squared_errors(binned, centre)
        spread = np.sqrt(np.maximum(expected_error, variance).clip(min=_LEAST_VARIANCE))
        return np.stack([self._expected(centre, variance), centre, spread], -1)

    def _binned_moments(self, probabilities: np.ndarray) -> np.ndarray:
        """The mean and the variance (..., 2) of the target's standard score, as far as the bins tell them."""
        shares = probabilities[..., 0, :].astype(float)
        shares /= shares.sum(-1, keepdims=True)
        mean = shares @ self.centres
        variance = shares @ (np.square(self.centres) + self.variances) - np.square(mean)
        return np.stack([mean, variance.clip(min=_LEAST_VARIANCE)], -1)

    def _corrected(self, centre: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """The prior, whose mean is 0 and whose variance is 1, is left as it is."""
        lowest, highest = self.scale.standardise(self.scale.origin + np.array([-1, 1]) * self.scale.reach)
        return (self.slope * centre + self.shift * (1 - variance).clip(min=0)).clip(lowest, highest)

    def _expected(self, centre: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """The mean on the user's scale. That of a skewed quantity lies further into its tail, the wider it is."""
        origin, reach = self.scale.origin, self.scale.reach
        offset = (self.scale.restore(centre) - origin) * self._mean_over_centre ** variance.clip(max=1)
        return origin + offset.clip(-reach, reach)  # undoing a logarithm would multiply a small overshoot

    @cached_property
    def _mean_over_centre(self) -> float:
        """Of the training rows, from the scale's origin. For a log-normal quantity it is exp(deviation² / 2)."""
        centre, origin = float(self.scale.restore(np.zeros(()))), self.scale.origin
        return (self.mean - origin) / (centre - origin) if self.scale.knee else 1.0

    def decide(self, estimates: np.ndarray) -> np.ndarray:
        return estimates[..., PREDICTION]

    def conformity(self, estimates: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Minus the error, in units of the row's spread."""
        return -np.abs(self.scale.standardise(y) - estimates[:, CENTRE]) / estimates[:, SPREAD]

    def in_sets(self, estimates: np.ndarray, thresholds: np.ndarray, least_mass: np.ndarray) -> np.ndarray:
        """The ends (n, 2) of each row's interval. It always holds the prediction."""
        masses, which = np.unique(least_mass, return_inverse=True)
        least_spreads = np.array([NormalDist().inv_cdf((1 + mass) / 2) for mass in masses])[which]
        reach = np.maximum(-thresholds, least_spreads) * estimates[:, SPREAD]
        low, high = self.scale.restore(estimates[:, CENTRE] - reach), self.scale.restore(estimates[:, CENTRE] + reach)
        prediction = self.decide(estimates)
        return np.stack([np.minimum(low, prediction), np.maximum(high, prediction)], 1)

    def listed(self, estimates: np.ndarray, inside: np.ndarray) -> list[list[Any]]:
        return inside.tolist()

    def set_columns(self, estimates: np.ndarray, inside: np.ndarray) -> dict[str, np.ndarray]:
        return {"low": inside[:, 0], "high": inside[:, 1]}

    def columns(self, estimates: np.ndarray) -> dict[str, np.ndarray]:
        spread = estimates[:, SPREAD] * self.scale.slope(estimates[:, CENTRE])
        return {"prediction": self.decide(estimates), "spread": spread}

    def shown(self, predictions: np.ndarray, known: np.ndarray) -> np.ndarray:
        return np.where(known, predictions, np.nan)

    def score(self, predictions: np.ndarray, y: np.ndarray, weights: Weights = None) -> float:
        """R², or 0 if the truth does not vary."""
        total = weighted_variance(y, weights)
        return float(1 - np.average(np.square(predictions - y), weights=weights) / total) if total else 0.0

    def baseline(self, y: np.ndarray, weights: Weights = None) -> dict[str, float]:
        return {"mean": self.score(np.full(len(y), self.mean), y, weights)}


def _squared_errors(binned: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """What the bins' mean and variance (..., 2) expect of an answer at this centre."""
    return binned[..., 1] + np.square(binned[..., 0] - centre)


def _quantile_edges(y: np.ndarray, bins: int, fewest: int = 2, weights: Weights = None) -> np.ndarray:
    """The edges of up to so many bins of about equal counts. Each lies between two values, and no bin is empty."""
    values, codes = np.unique(y, return_inverse=True)
    counts = np.bincount(codes, weights)
    bins = max(bins, fewest)
    if len(values) == 1:
        return values[: fewest - 1]
    wanted = np.arange(1, bins) * counts.sum() / bins
    last_in_bin = np.unique(np.searchsorted(counts.cumsum(), wanted).clip(max=len(values) - 2))
    return values[last_in_bin] + np.diff(values)[last_in_bin] / 2
