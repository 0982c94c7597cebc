"""Results as a frame, and as rows of text for the terminal and the report alike."""

from typing import Any, NamedTuple

import pandas as pd

from fusewise.tasks.metrics import METRICS

# What a comparison can show, and the titles.
MEASURES = METRICS | {
    "conflict_accuracy": "accuracy where the modalities disagree",
    "aggregate_covariance": "aggregate covariance",
    "gdp": "GDP, the share of seeds with negative aggregate covariance",
    "alpha": "alpha",
    "set_coverage": "coverage of the 90% sets",
    "set_size": "size of the 90% sets",
}
# The measures that are not shares, and the decimals that each is shown with.
_DECIMALS = {"log_loss": 3, "calibration_error": 3, "aggregate_covariance": 4, "alpha": 2, "set_size": 2}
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


def is_share(measure: str) -> bool:
    """Whether a measure lies between 0 and 1, and is shown in percent."""
    return measure not in _DECIMALS


def figure(value: float, measure: str = "accuracy") -> str:
    """A share is shown in percent, without the sign."""
    if pd.isna(value):
        return "–"
    return f"{100 * value:.1f}" if is_share(measure) else f"{value:.{_DECIMALS[measure]}f}"


def percent(share: float) -> str:
    """For prose. Near 0 and 100% it keeps a decimal, so that nearly all does not read as all."""
    if pd.isna(share):
        return "–"
    return f"{share:.1%}" if 1 - _NEARLY < share < 1 or 0 < share < _NEARLY else f"{share:.0%}"


def title(measure: str) -> str:
    """A measure's heading, with its unit."""
    name = MEASURES[measure]
    unit = " (%)" if is_share(measure) else ""
    return name[0].upper() + name[1:] + unit


def with_interval(row: Any, metric: str) -> str:
    """A metric from one row of results, as in "91.0 (88.2–93.4)"."""
    value, low, high = (figure(row[metric + end], metric) for end in ("", "_low", "_high"))
    return f"{value} ({low}–{high})"


def conditions_grid(results: pd.DataFrame, metric: str = "accuracy") -> Grid:
    """An evaluation: conditions down, with the change in accuracy and the weight of what was damaged."""
    rows = [
        [
            row["condition"],
            f"{row['rows']:,}",
            with_interval(row, metric),
            "" if row["damage"] == "clean" else f"{100 * row['change']:+.1f}",
            figure(row[f"weight_{row['modality']}"]) if pd.notna(row["modality"]) else "",
            figure(row["suspect"]),
        ]
        for row in results.to_dict("records")
    ]
    change = "Change" if metric == "accuracy" else "Accuracy change"
    return Grid(["Condition", "Rows", title(metric), change, "Weight", "Suspect"], rows)


def methods_grid(results: pd.DataFrame, measure: str = "accuracy") -> Grid:
    """A comparison: methods down and conditions across. With one condition, the sizes go across instead."""
    several_sizes = results["size"].nunique() > 1
    across = "size" if several_sizes and results["condition"].nunique() == 1 else "condition"
    down = ["size", "method"] if several_sizes and across == "condition" else ["method"]
    rows = []
    for keys, part in results.groupby(down, sort=False):
        cells = [_summary(row, measure) for row in part.to_dict("records")]
        rows.append([*map(str, keys), *cells])
    return Grid([*map(str.capitalize, down), *map(str, results[across].unique())], rows, len(down))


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
