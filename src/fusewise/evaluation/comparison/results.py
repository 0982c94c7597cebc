"""What a comparison found, and the record of how it was made."""

import platform
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from typing import Any

import pandas as pd

import fusewise
from fusewise import fusion
from fusewise.evaluation.comparison.paired import describe_tests, paired_tests
from fusewise.tasks.metrics import LOWER_IS_BETTER, METRICS

_KEYS = ["method", "size", "condition", "modality", "damage", "level", "unit"]
_LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "lightgbm", "torch", "transformers")


class Records(list[dict[str, Any]]):
    """A table in a frame's `attrs`. pandas copies those deeply at every operation, which a long table would slow."""

    def __deepcopy__(self, memo: dict[int, Any]) -> "Records":
        return Records(self)


@dataclass(frozen=True)
class Comparison:
    """The scores of a comparison, and what its reports say of them."""

    runs: pd.DataFrame  # one row per seed, size, method and condition
    metric: str  # that is tested
    reference: str  # the method that the others are tested against
    folds: int | None  # None with a test table
    notes: list[str]
    settings: dict[str, Any]  # plain JSON
    source: str
    size_unit: str  # what a size counts: rows, groups or dialogues

    @cached_property
    def results(self) -> pd.DataFrame:
        """One row per method, size and condition."""
        return summarise(self.runs)

    @cached_property
    def tests(self) -> pd.DataFrame:
        """The paired tests of the reference against each other method."""
        return paired_tests(self.runs, self.metric, self.reference, self.folds)

    @property
    def test_description(self) -> str:
        """Which test `tests` holds, and what it can show."""
        return describe_tests(self.tests, self.folds)

    def frame(self) -> pd.DataFrame:
        """The results, with all the rest in their `attrs`."""
        frame = self.results.copy()
        runs, tests = Records(self.runs.to_dict("records")), Records(self.tests.to_dict("records"))
        frame.attrs = {"notes": self.notes, "runs": runs, "tests": tests, "settings": self.settings}
        return frame


def versions() -> dict[str, str]:
    """Of the software that a score depends on."""
    own = {"fusewise": fusewise.__version__, "python": platform.python_version()}
    return own | {name: version(name) for name in _LIBRARIES}


def summarise(runs: pd.DataFrame) -> pd.DataFrame:
    """Means over the seeds, each metric's spread and worst, and GDP: the share of seeds with negative covariance."""
    grouped = runs.drop(columns="seed").groupby(_KEYS, sort=False, dropna=False)
    means = grouped.mean()
    columns = {"seeds": grouped.size()}
    for name in means:
        columns[name] = means[name]
        if name == "aggregate_covariance":
            columns["gdp"] = grouped[name].agg(lambda covariances: fusion.gdp(covariances.dropna().tolist()))
        if name in METRICS or name == "conflict_accuracy":
            columns[f"{name}_std"] = grouped[name].std()
            columns[f"{name}_worst"] = grouped[name].agg("max" if name in LOWER_IS_BETTER else "min")
    return pd.DataFrame(columns).reset_index()
