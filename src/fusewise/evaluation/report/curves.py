"""Which lines a frame of results makes."""

import numpy as np
import pandas as pd
from markupsafe import Markup

from fusewise.errors import InputError, suggest
from fusewise.evaluation.protocols import CLEAN, PAPER_PROTOCOLS
from fusewise.evaluation.report import charts
from fusewise.evaluation.report.charts import Series
from fusewise.evaluation.scoring import COVERAGE
from fusewise.evaluation.tables import MEASURES, heading, is_share, metrics_in

_STRENGTHS = {0: "clean", 1 / 3: "mild", 2 / 3: "strong", 1: "ruinous"}
_INTERVAL_MEASURES = ("interval_coverage", "interval_width")
_TICK_CHARACTER = 0.021  # the width of a digit, as a share of the axis


def plot(results: pd.DataFrame, modality: str | None = None) -> str:
    """Draw the report's charts of the score and the weight as a modality degrades.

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
        main = metrics_in(results)[0]
        start = results.iloc[:1].assign(level=0.0, **{main: graded[f"clean_{main}"].iloc[0]})
        return {None: _by_level(pd.concat([start, graded]), "every modality", names)}
    drawn: dict[str | None, list[Markup]] = {}
    for name, rows in graded.groupby("modality", sort=False):
        if len(rows) > 1:
            swept = (rows["damage"] == "sweep").all()
            drawn[name] = _by_level(rows, name, names) if swept else _by_damage(rows, results.iloc[0], names)
    return drawn


def comparison_charts(results: pd.DataFrame, measure: str, size_unit: str) -> list[Markup]:
    """Each method by the level of each damage that has several, and by training size."""
    drawn, what = [], heading(measure)

    def chart(title: str, rows: pd.DataFrame, column: str, axis: str, log: bool = False) -> Markup:
        series = []
        for name, own in rows.groupby("method", sort=False):
            means, spreads = own[measure].to_numpy(), _spreads(own, measure)
            series.append(Series(name, _places(own[column], log), means, band=(means - spreads, means + spreads)))
        axis += "; bands: ±1 SD over seeds" if np.isfinite(_spreads(rows, measure)).any() else ""
        return charts.lines(title, series, _ticks(rows[column], log), axis, shares=is_share(measure))

    largest = results[results["size"] == results["size"].max()]
    start = largest[largest["damage"] == CLEAN].assign(level=0.0)
    graded = largest[largest["level"].notna()].fillna({"modality": "", "unit": ""})
    for (modality, damage, unit), rows in graded.groupby(["modality", "damage", "unit"], sort=False):
        if not modality:  # only then is the level 0 sure to mean clean rows
            rows = pd.concat([start, rows])
        if rows["level"].nunique() > 1:
            title = f"{what}: {modality} {damage}" if modality else f"{what}: {damage}"
            axis = "noise level ε" if unit == "ε" else charts.shorten(unit or "level", 28)
            drawn.append(chart(title, rows.sort_values("level", kind="stable"), "level", axis))
    if results["size"].nunique() > 1:
        clean = results[results["damage"] == CLEAN]
        drawn.append(chart(f"{what} by training size", clean, "size", f"{size_unit}, log scale", log=True))
    return drawn


def condition_charts(results: pd.DataFrame, measure: str) -> list[Markup]:
    """For each condition of a comparison with one training size, each method's mean and deviation."""
    drawn = []
    for condition, rows in results.groupby("condition", sort=False):
        means, spreads = rows[measure].to_numpy(), _spreads(rows, measure)
        axis = MEASURES[measure] + ("; bars: ±1 SD over seeds" if np.isfinite(spreads).any() else "")
        drawn.append(charts.ranges(condition, rows["method"].tolist(), means, spreads, axis, is_share(measure)))
    return drawn


def _by_damage(rows: pd.DataFrame, clean: pd.Series, weighted: list[str]) -> list[Markup]:
    first, name, main = rows.iloc[0], rows["modality"].iloc[0], metrics_in(rows)[0]
    axis, short = f"damage, on {first['rows']:,} rows", charts.shorten(name, 24)

    def by_damage(measure: str, start: float, with_levels: bool = False) -> list[Series]:
        series = []
        for damage, part in rows.groupby("damage", sort=False):
            x, levels = [0, *np.linspace(1 / 3, 1, len(part))], part["level"]
            legend = f"{damage}: {levels.iloc[0]:g} to {levels.iloc[-1]:g} ({part['unit'].iloc[0]})"
            series.append(Series(legend if with_levels else damage, x, [start, *part[measure]]))
        return series

    scores = by_damage(main, first[f"clean_{main}"], with_levels=True)
    scores.append(Series(f"{name} missing", [0, 1], [first[f"missing_{main}"]] * 2, reference=True))
    drawn = [charts.lines(f"{heading(main)} as {short} degrades", scores, _STRENGTHS, axis)]
    if weighted:
        weights = by_damage(f"weight_{name}", clean[f"weight_{name}"])
        drawn.append(charts.lines(f"Weight given to {short}", weights, _STRENGTHS, axis, from_zero=True))
    if "interval_coverage" in rows:
        coverage, width = (by_damage(measure, clean[measure]) for measure in _INTERVAL_MEASURES)
        drawn += _interval_charts(coverage, width, _STRENGTHS, axis)
    return drawn


def _by_level(rows: pd.DataFrame, damaged: str, weighted: list[str]) -> list[Markup]:
    x, ticks, axis = _places(rows["level"]), _ticks(rows["level"]), f"noise level ε in {charts.shorten(damaged, 30)}"
    main = metrics_in(rows)[0]
    band = rows[f"{main}_low"], rows[f"{main}_high"]
    scores = Series(f"{MEASURES[main]}, with its 95% interval", x, rows[main], band=band)
    drawn = [charts.lines(f"{heading(main)} as noise rises", [scores], ticks, axis)]
    if weighted:
        weights = [Series(name, x, rows[f"weight_{name}"]) for name in weighted]
        drawn.append(charts.lines("Weights", weights, ticks, axis, from_zero=True))
    if "interval_coverage" in rows:
        coverage, width = ([Series("noise", x, rows[measure])] for measure in _INTERVAL_MEASURES)
        drawn += _interval_charts(coverage, width, ticks, axis)
    return drawn


def _interval_charts(coverage: list[Series], width: list[Series], ticks: dict[float, str], axis: str) -> list[Markup]:
    promised = Series("the coverage asked for", [0, 1], [COVERAGE] * 2, reference=True)
    return [
        charts.lines(heading("interval_coverage"), [*coverage, promised], ticks, axis),
        charts.lines(heading("interval_width"), width, ticks, axis, from_zero=True, shares=False),
    ]


def _spreads(rows: pd.DataFrame, measure: str) -> np.ndarray:
    """The standard deviations over the seeds; NaN for one seed, or for a measure that has none."""
    return rows.reindex(columns=[f"{measure}_std"]).to_numpy(float)[:, 0]


def _places(values: pd.Series, log: bool = False) -> list[float]:
    """Where the values lie on an axis from 0 to 1 that just holds them."""
    scaled = np.log(values.to_numpy(float)) if log else values.to_numpy(float)
    return ((scaled - scaled.min()) / (np.ptp(scaled) or 1)).tolist()


def _ticks(values: pd.Series, log: bool = False) -> dict[float, str]:
    """A label at each value, unless it would touch the one before."""
    values = values.drop_duplicates().sort_values()
    ticks, free_from = {}, -np.inf
    for place, value in zip(_places(values, log), values):
        text = f"{value:,.10g}"
        half_width = _TICK_CHARACTER * (len(text) + 1) / 2
        if place - half_width >= free_from:
            ticks[place], free_from = text, place + half_width
    return ticks
