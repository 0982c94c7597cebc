"""Results as a frame, and as rows of text for the terminal and the report alike."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from fusewise.tasks.metrics import METRICS, OUTCOMES

# What a comparison can show, and the titles.
MEASURES = {name: metric.title for name, metric in METRICS.items()} | {
    "conflict_accuracy": "accuracy where the modalities disagree",
    "aggregate_covariance": "aggregate covariance",
    "gdp": "GDP, the share of seeds with negative aggregate covariance",
    "alpha": "alpha",
    "set_coverage": "coverage of the 90% sets",
    "set_size": "size of the 90% sets",
    "interval_coverage": "coverage of the 90% intervals",
    "interval_width": "median width of the 90% intervals",
}
# The measures that are not shares, and the decimals that each is shown with.
_DECIMALS = {
    "log_loss": 3,
    "calibration_error": 3,
    "correlation": 3,
    "aggregate_covariance": 4,
    "alpha": 2,
    "set_size": 2,
}
_AMOUNTS = {"rmse", "mae", "interval_width"}  # measures on the scale of the target
_INTERVAL_COLUMNS = {"interval_coverage": "Coverage", "interval_width": "Width"}
_DIGITS = 4  # significant, in an amount
_LEAST_P = 0.001  # that is shown as a number
_NEARLY = 0.03  # a share this close to 0 or 1 keeps a decimal


class Grid(NamedTuple):
    """A table of text."""

    header: list[str]
    rows: list[list[str]]
    text_columns: int = 1  # the rest are numbers


def results_frame(records: list[dict[str, Any]]) -> pd.DataFrame:
    """Records as a frame, in which a condition with no modality or unit has NaN there."""
    frame = pd.DataFrame(records)
    return frame.astype({"modality": "str", "unit": "str"}).where(frame.notna())  # pandas 2 would give "None"


def metrics_in(results: pd.DataFrame | pd.Series) -> list[str]:
    """The metrics of the task that a frame of results, or one of its rows, is about. The first is the main one."""
    return [name for name in results.keys() if name in METRICS]  # noqa: SIM118 (a row iterates over its values)


def measures_of(task: str) -> list[str]:
    """What a comparison can show for the task of this name, with the main metric first."""
    return [*OUTCOMES[task].metrics, *OUTCOMES[task].further_measures, "alpha"]


def is_share(measure: str) -> bool:
    """Whether a measure is at most 1, and is shown in percent. Only R² can be negative."""
    return measure not in _DECIMALS and measure not in _AMOUNTS


def figure(value: float | None, measure: str = "accuracy") -> str:
    """A share is shown in percent, without the sign."""
    if value is None or pd.isna(value):
        return "–"
    if measure in _AMOUNTS:
        return amount(value)
    return f"{100 * value:z.1f}" if is_share(measure) else f"{value:.{_DECIMALS[measure]}f}"


def amount(value: float, digits: int = _DIGITS) -> str:
    """A number of any size with a few significant digits, as in 18,340 or 0.7512."""
    return f"{float(f'{value:.{digits}g}'):,.12g}" if abs(value) < math.inf else "unbounded"


def percent(share: float | None) -> str:
    """For prose. Near 0 and 100% it keeps a decimal, so that nearly all does not read as all."""
    if share is None or pd.isna(share):
        return "–"
    return f"{share:.1%}" if 1 - _NEARLY < share < 1 or 0 < share < _NEARLY else f"{share:z.0%}"


def heading(measure: str) -> str:
    """A measure's name, with a capital."""
    name = MEASURES[measure]
    return name[0].upper() + name[1:]


def title(measure: str) -> str:
    """A measure's heading, with its unit."""
    return heading(measure) + (" (%)" if is_share(measure) else "")


def with_interval(row: Any, metric: str) -> str:
    """A metric from one row of results, as in "91.0 (88.2–93.4)"."""
    if pd.isna(row[metric]):
        return "–"
    value, low, high = (figure(row[metric + end], metric) for end in ("", "_low", "_high"))
    return f"{value} ({low}{' to ' if low.startswith('-') else '–'}{high})"


def conditions_grid(results: pd.DataFrame, metric: str) -> Grid:
    """An evaluation: conditions down, with the change in the main metric and the weight of what was damaged."""
    further = {name: short for name, short in _INTERVAL_COLUMNS.items() if name in results}
    rows = []
    for row in results.to_dict("records"):
        change = "" if row["damage"] == "clean" else f"{100 * row['change']:+z.1f}"
        weight = figure(row[f"weight_{row['modality']}"]) if pd.notna(row["modality"]) else ""
        cells = [row["condition"], f"{row['rows']:,}", with_interval(row, metric), change]
        rows.append([*cells, *(figure(row[name], name) for name in further), weight, figure(row["suspect"])])
    main = metrics_in(results)[0]
    change = "Change" if metric == main else f"{heading(main)} change"
    return Grid(["Condition", "Rows", title(metric), change, *further.values(), "Weight", "Suspect"], rows)


def methods_grid(results: pd.DataFrame, measure: str, cell: Callable[[dict[str, Any]], str] | None = None) -> Grid:
    """A comparison: methods down and conditions across. With one condition, the sizes go across instead.

    `cell` writes a row of the results as text. By default it gives the mean, the deviation and the worst seed.
    """
    cell = cell or partial(_summary, measure=measure)
    several_sizes = results["size"].nunique() > 1
    across = "size" if several_sizes and results["condition"].nunique() == 1 else "condition"
    down = ["size", "method"] if several_sizes and across == "condition" else ["method"]
    rows = []
    for keys, part in results.groupby(down, sort=False):
        cells = [cell(row) for row in part.to_dict("records")]
        rows.append([*map(str, keys), *cells])
    return Grid([*map(str.capitalize, down), *map(str, results[across].unique())], rows, len(down))


def seeds_grid(runs: pd.DataFrame, metric: str) -> Grid:
    """A comparison with the seeds across."""
    rows = []
    for keys, seeds in runs.groupby(_run_keys(runs), sort=False):
        rows.append([*map(str, keys), *(figure(value, metric) for value in seeds[metric])])
    names = list(map(str.capitalize, _run_keys(runs)))
    return Grid([*names, *(f"Seed {seed}" for seed in runs["seed"].unique())], rows, len(names))


def tests_grid(tests: pd.DataFrame) -> Grid:
    """The paired tests of a comparison, of which there must be at least one."""
    keys, rows = _run_keys(tests), []
    for test in tests.to_dict("records"):
        mean, low, high = (figure(test[f"difference{end}"], test["metric"]) for end in ("", "_low", "_high"))
        difference = f"{mean} ({low} to {high})" if pd.notna(test["p"]) else mean
        rows.append([*(str(test[key]) for key in keys), difference, _p_value(test["p"]), _p_value(test["p_holm"])])
    header = [*map(str.capitalize, keys), f"Minus {tests['reference'].iloc[0]} (95% interval)", "p", "Adjusted p"]
    return Grid(header, rows, len(keys))


def settings_grid(settings: dict[str, Any]) -> Grid:
    """The settings of a comparison that have a value."""
    rows = []
    for name, value in settings.items():
        if isinstance(value, dict):
            value = [f"{key} = {entry}" for key, entry in value.items()]
        if value:
            rows.append([name, ", ".join(map(str, value)) if isinstance(value, list) else str(value)])
    return Grid(["Setting", "Value"], rows, 2)


def _run_keys(frame: pd.DataFrame) -> list[str]:
    return ["method", "size", "condition"] if frame["size"].nunique() > 1 else ["method", "condition"]


def _p_value(p: float) -> str:
    if pd.isna(p):
        return "–"
    return f"<{_LEAST_P}" if p < _LEAST_P else f"{p:.3f}"


def methods_caption(results: pd.DataFrame, measure: str) -> str:
    """What the cells of `methods_grid` hold."""
    spread = f"{measure}_std" in results and results["seeds"].max() > 1
    count = " [mean count of such rows]" if measure == "conflict_accuracy" else ""
    return title(measure) + (": mean ± standard deviation (worst seed)" if spread else "") + count


def _summary(row: dict[str, Any], measure: str) -> str:
    text = figure(row[measure], measure)
    if pd.notna(row.get(f"{measure}_std")):
        text += f" ±{figure(row[f'{measure}_std'], measure)} ({figure(row[f'{measure}_worst'], measure)})"
    return text + (f" [{row['conflict_rows']:.0f}]" if measure == "conflict_accuracy" and row["conflict_rows"] else "")
