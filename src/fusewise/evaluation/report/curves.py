"""Which lines a frame of results makes."""

import numpy as np
import pandas as pd
from markupsafe import Markup

from fusewise.errors import InputError, suggest
from fusewise.evaluation.protocols import CLEAN, PAPER_PROTOCOLS
from fusewise.evaluation.report import charts
from fusewise.evaluation.report.charts import Series
from fusewise.evaluation.tables import title

_STRENGTHS = {0: "clean", 1 / 3: "mild", 2 / 3: "strong", 1: "ruinous"}
_TOO_MANY_TICKS = 9  # from this many on, an axis labels only some


def plot(results: pd.DataFrame, modality: str | None = None) -> str:
    """Draw the report's charts of accuracy and weight as a modality degrades.

    Parameters
    ----------
    results : DataFrame
        What `evaluate` returned.
    modality : str, optional
        The damaged modality. Name none for the PDF paper's protocols, which damage them all.

    Returns
    -------
    str
        The text of an SVG file.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fusewise import FusionClassifier, evaluate
    >>> X, y = load_iris(return_X_y=True)
    >>> model = FusionClassifier().fit(X[::2], y[::2])
    >>> plot(evaluate(model, X[1::2], y[1::2], protocol="gaussian"))[:4]
    '<svg'
    """
    drawn = damage_charts(results)
    if modality not in drawn:
        names = [name for name in drawn if name]
        advice = suggest(str(modality or ""), names) if names else "Evaluate with the stress protocol, or name none."
        raise InputError(f"These results have no curve for the modality {modality!r}. {advice}")
    return charts.standalone(*drawn[modality])


def damage_charts(results: pd.DataFrame) -> dict[str | None, list[Markup]]:
    """The charts of each modality that was damaged at several levels, or under None of all together."""
    names = [column.removeprefix("weight_") for column in results if column.startswith("weight_")]
    names = [name for name in names if len(names) > 1 and results[f"weight_{name}"].notna().any()]
    graded = results[results["level"].notna()]
    if graded["damage"].isin(PAPER_PROTOCOLS).any():
        start = results.iloc[:1].assign(level=0.0, accuracy=graded["clean_accuracy"].iloc[0])
        return {None: _by_level(pd.concat([start, graded]), "every modality", names)}
    drawn: dict[str | None, list[Markup]] = {}
    for name, rows in graded.groupby("modality", sort=False):
        if len(rows) > 1:
            swept = (rows["damage"] == "sweep").all()
            drawn[name] = _by_level(rows, name, names) if swept else _by_damage(rows, results.iloc[0], names)
    return drawn


def comparison_charts(results: pd.DataFrame, measure: str, size_unit: str) -> list[Markup]:
    """Each method by noise level, and by training size."""
    drawn, what, sizes = [], title(measure).removesuffix(" (%)"), results["size"].unique()
    largest = results[results["size"] == sizes.max()]
    if largest["damage"].isin(PAPER_PROTOCOLS).any():
        levels = largest.fillna({"level": 0})
        series = [Series(name, _spaced(rows["level"]), rows[measure]) for name, rows in _by_method(levels)]
        drawn.append(charts.lines(f"{what} as noise rises", series, _ticks(levels["level"]), "noise level ε"))
    if len(sizes) > 1:
        clean = results[results["damage"] == CLEAN]
        series = [Series(name, _spaced(rows["size"]), rows[measure]) for name, rows in _by_method(clean)]
        drawn.append(charts.lines(f"{what} by training size", series, _ticks(clean["size"]), f"training {size_unit}"))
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
    if weighted:
        drawn.append(charts.lines(f"Weight given to {short}", weight, _STRENGTHS, axis, from_zero=True))
    return drawn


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
    return dict(ticks[:: 1 + len(ticks) // _TOO_MANY_TICKS])
