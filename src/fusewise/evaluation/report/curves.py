"""Which lines a frame of results makes."""

import numpy as np
import pandas as pd
from markupsafe import Markup

from fusewise.errors import InputError, suggest
from fusewise.evaluation.protocols import BY_COIN, CLEAN
from fusewise.evaluation.report import charts
from fusewise.evaluation.report.charts import Series
from fusewise.evaluation.tables import title

_STRENGTHS = {0: "clean", 1 / 3: "mild", 2 / 3: "strong", 1: "ruinous"}


def plot(results: pd.DataFrame, modality: str | None = None) -> str:
    """The report's charts of accuracy and weight as a modality degrades, as the text of an SVG file.

    `results` comes from `evaluate`. Name no modality for the PDF paper's protocols, which damage them all.
    """
    drawn = damage_charts(results)
    if modality not in drawn:
        names = [name for name in drawn if name]
        mend = suggest(str(modality or ""), names) if names else "Evaluate with the stress protocol, or name none."
        raise InputError(f"These results have no curve for the modality {modality!r}. {mend}")
    return charts.standalone(*drawn[modality])


def damage_charts(results: pd.DataFrame) -> dict[str | None, list[Markup]]:
    """The charts of each modality that was damaged at several levels, or under None of all together."""
    names = [column.removeprefix("weight_") for column in results if column.startswith("weight_")]
    names = [name for name in names if len(names) > 1 and results[f"weight_{name}"].notna().any()]
    graded, clean = results[results["level"].notna()], results.iloc[0]
    if graded["damage"].isin(BY_COIN).any():
        start = results.iloc[:1].assign(level=0.0, accuracy=graded["clean_accuracy"].iloc[0])
        return {None: _by_level(pd.concat([start, graded]), "every modality", names)}
    return {
        name: _by_level(rows, name, names) if (rows["damage"] == "sweep").all() else _by_damage(rows, clean, names)
        for name, rows in graded.groupby("modality", sort=False)
        if len(rows) > 1
    }


def comparison_charts(results: pd.DataFrame, measure: str, counted: str) -> list[Markup]:
    """Each method by noise level, and by training size."""
    drawn, what, sizes = [], title(measure).removesuffix(" (%)"), results["size"].unique()
    largest = results[results["size"] == sizes.max()]
    if largest["damage"].isin(BY_COIN).any():
        levels = largest.fillna({"level": 0})
        series = [Series(name, _spaced(rows["level"]), rows[measure]) for name, rows in _by_method(levels)]
        drawn.append(charts.lines(f"{what} as noise rises", series, _ticks(levels["level"]), "noise level ε"))
    if len(sizes) > 1:
        clean = results[results["damage"] == CLEAN]
        series = [Series(name, _spaced(rows["size"]), rows[measure]) for name, rows in _by_method(clean)]
        drawn.append(charts.lines(f"{what} by training size", series, _ticks(clean["size"]), f"training {counted}"))
    return drawn


def _by_damage(rows: pd.DataFrame, clean: pd.Series, weighted: list[str]) -> list[Markup]:
    first, name = rows.iloc[0], rows["modality"].iloc[0]
    accuracy, weight = [], []
    for damage, part in rows.groupby("damage", sort=False):
        x, levels = [0, *np.linspace(1 / 3, 1, len(part))], part["level"]
        legend = f"{damage}: {levels.iloc[0]:g} to {levels.iloc[-1]:g} ({part['unit'].iloc[0]})"
        accuracy.append(Series(legend, x, [first["clean_accuracy"], *part["accuracy"]]))
        weight.append(Series(damage, x, [clean[f"weight_{name}"], *part[f"weight_{name}"]]))
    accuracy.append(Series(f"{name} missing", [0, 1], [first["missing_accuracy"]] * 2, reference=True))
    axis, short = f"damage, on {first['rows']:,} rows", charts.shorten(name, 24)
    drawn = [charts.lines(f"Accuracy as {short} degrades", accuracy, _STRENGTHS, axis)]
    return (
        [*drawn, charts.lines(f"Weight given to {short}", weight, _STRENGTHS, axis, from_zero=True)]
        if weighted
        else drawn
    )


def _by_level(rows: pd.DataFrame, damaged: str, weighted: list[str]) -> list[Markup]:
    x, ticks, axis = _spaced(rows["level"]), _ticks(rows["level"]), f"noise level ε in {charts.shorten(damaged, 30)}"
    drawn = [charts.lines("Accuracy as noise rises", [Series("accuracy", x, rows["accuracy"])], ticks, axis)]
    weights = [Series(name, x, rows[f"weight_{name}"]) for name in weighted]
    return [*drawn, charts.lines("Weights", weights, ticks, axis, from_zero=True)] if weighted else drawn


def _by_method(results: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    return list(results.groupby("method", sort=False))


def _spaced(values: pd.Series) -> list[float]:
    return np.linspace(0, 1, values.nunique()).tolist()


def _ticks(values: pd.Series) -> dict[float, str]:
    ticks = [(x, f"{value:,.10g}") for x, value in zip(_spaced(values), values.unique())]
    return dict(ticks[:: 1 + len(ticks) // 9])
