"""Paired tests, over the seeds, of one method against each of the others."""

import numpy as np
import pandas as pd
from scipy.stats import t

LEVEL = 0.05  # of the tests, and so the intervals are of 95%
KEYS = ["method", "size", "condition"]
_FIGURES = ["difference", "difference_low", "difference_high", "t", "p"]
_LEAST_SPREAD = 1e-12  # of the differences, relative to the largest; any less is rounding


def paired_tests(runs: pd.DataFrame, metric: str, reference: str, folds: int | None) -> pd.DataFrame:
    """One row for each other method, size and condition. `folds` is None if all seeds share one test table."""
    references = runs[runs["method"] == reference].set_index(["size", "condition", "seed"])[metric]
    paired = runs[runs["method"] != reference].join(references.rename("reference"), on=references.index.names)
    records = []
    for keys, seeds in paired.groupby(KEYS, sort=False):
        differences = (seeds[metric] - seeds["reference"]).to_numpy(float)
        differences = differences[np.isfinite(differences)]
        records.append([*keys, reference, metric, len(differences), *t_test(differences, folds)])
    tests = pd.DataFrame(records, columns=[*KEYS, "reference", "metric", "seeds", *_FIGURES])
    return tests.assign(p_holm=holm(tests["p"].to_numpy(float)))


def t_test(differences: np.ndarray, folds: int | None) -> tuple[float, float, float, float, float]:
    """The mean, the ends of its interval, t and the two-sided p. Differences that do not vary cannot be tested.

    Folds share training rows, so their scores are correlated. Nadeau and Bengio's correction allows for that: it adds
    the ratio of test rows to training rows to the 1/n in the variance of the mean.
    """
    count = len(differences)
    mean = differences.mean() if count else np.nan
    if count < 2 or np.ptp(differences) <= _LEAST_SPREAD * np.abs(differences).max():
        return mean, np.nan, np.nan, np.nan, np.nan
    overlap = 0 if folds is None else 1 / (folds - 1)
    error = np.sqrt(differences.var(ddof=1) * (1 / count + overlap))
    margin = t.isf(LEVEL / 2, count - 1) * error
    return mean, mean - margin, mean + margin, mean / error, 2 * t.sf(abs(mean / error), count - 1)


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's adjustment for testing all of these at once. NaN is no test, and stays NaN."""
    tested = np.count_nonzero(~np.isnan(p_values))
    order = np.argsort(p_values)[:tested]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(tested, 0, -1)).clip(max=1)
    return adjusted


def describe_tests(tests: pd.DataFrame, folds: int | None) -> str:
    """Which test was made, and what it can show."""
    adjusted = f"with Holm's adjustment for the number of tests ({tests['p'].count():,})"
    if folds is None:
        return (
            f"Two-sided paired t-test over the seeds, {adjusted}. All seeds share one test table, so it shows "
            "whether a gap on these rows outlasts a change of seed, and not whether it holds on other rows."
        )
    return (
        f"Two-sided paired t-test over the seeds, {adjusted}. Folds share training rows, "
        "so the variance has Nadeau and Bengio's correction."
    )
