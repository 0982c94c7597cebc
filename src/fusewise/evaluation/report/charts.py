"""Charts as SVG, sized to be legible on a phone. Text and rules take the page's colour."""

import math
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup

COLOURS = ("#2f7ed8", "#e8830c", "#1a9e77", "#d6457f", "#8c6bd1", "#a67c52", "#17b0c4", "#9aa11c")
_GREY = "#8a919c"  # of reference lines
_WIDTH = 380  # of a chart, in SVG units
_LEFT, _RIGHT, _TOP, _BOTTOM = 44, 358, 34, 204  # the edges of its plotting area
_LINE = 18  # the height of a line in a legend
_MOST_NAMED = 25  # labels whose names fit beside a confusion matrix
_CHARACTER_WIDTH = 0.58  # as a share of the font's size
_SMALLEST_FONT = 7
_LEAST_SPAN = 0.1  # of a vertical axis


class Series(NamedTuple):
    """One line of a chart."""

    name: str
    x: Sequence[float]  # from 0 to 1
    y: Sequence[float]
    reference: bool = False  # dashed and grey


def colour(index: int) -> str:
    """The colour of the series or modality at this index."""
    return COLOURS[index % len(COLOURS)]


def lines(title: str, series: Sequence[Series], ticks: dict[float, str], axis: str, from_zero: bool = False) -> Markup:
    """Shares against anything. The vertical axis fits the values."""
    values = [value for value in chain.from_iterable(one.y for one in series) if not math.isnan(value)]
    if from_zero or not values:
        values.append(0)
    low, high = _span(values)
    parts, height = _frame(title, ticks, axis, low, high)
    for place, one in enumerate(series):
        points = [(_across(x), height(y), y) for x, y in zip(one.x, one.y) if not math.isnan(y)]
        ink = _GREY if one.reference else colour(place)
        dashes = "5 4" if one.reference else "2 3" if place >= len(COLOURS) else None
        stroke = {"stroke": ink, "stroke_width": 1.5 if one.reference else 2, "stroke_dasharray": dashes}
        parts.append(_tag("polyline", points=" ".join(f"{x:.1f},{y:.1f}" for x, y, _ in points), fill="none", **stroke))
        for x, y, value in () if one.reference else points:
            parts.append(
                _tag("circle", _tag("title", f"{shorten(one.name, 80)}: {value:.1%}"), cx=x, cy=y, r=3, fill=ink)
            )
        row = _BOTTOM + 52 + _LINE * place
        parts += [_tag("line", x1=_LEFT - 30, x2=_LEFT - 8, y1=row - 4, y2=row - 4, **stroke)]
        parts += [_text(shorten(one.name, 52), _LEFT, row)]
    return _svg(title, parts, _BOTTOM + 44 + _LINE * len(series))


def reliability(confidence: np.ndarray, accuracy: np.ndarray, rows: np.ndarray) -> Markup:
    """A dot per bin of confidence, whose area shows its rows."""
    title, ticks = "Accuracy against confidence", {x / 4: f"{25 * x}%" for x in range(5)}
    parts, height = _frame(title, ticks, "confidence; a dot's area shows its rows", 0, 1)
    ends = {"x1": _LEFT, "x2": _RIGHT, "y1": _BOTTOM, "y2": _TOP}
    parts.append(_tag("line", stroke=_GREY, stroke_dasharray="5 4", **ends))
    for x, y, count in zip(confidence, accuracy, rows):
        hint = _tag("title", f"{count:,} rows at {x:.0%} confidence: {y:.0%} right")
        radius = max(2.0, 11 * math.sqrt(count / rows.max()))
        parts.append(_tag("circle", hint, cx=_across(x), cy=height(y), r=radius, fill=COLOURS[0], opacity=0.8))
    return _svg(title, parts, _BOTTOM + 44)


def confusion(counts: np.ndarray, labels: Sequence[str]) -> Markup:
    """True labels down and predictions across, shaded by the share of the row. Names and counts where they fit."""
    title, named = "True label (down) against prediction", len(labels) <= _MOST_NAMED
    font = 11 if len(labels) <= 15 else 9
    names = [shorten(label, 17) for label in labels]
    margin = 14 + _CHARACTER_WIDTH * font * max(map(len, names)) if named else 10
    cell = min(90.0, (_WIDTH - 6 - margin) / len(labels))
    side, upright = cell * len(labels), named and cell < margin - 10
    left, top = margin + (_WIDTH - 6 - margin - side) / 2, _TOP - 8
    parts = [_text(title, 0, 14, font_weight=600, font_size=13)]
    parts.append(_tag("rect", x=left, y=top, width=side, height=side, fill="currentColor", opacity=0.05))
    for row, column in np.argwhere(counts):
        count, share = counts[row, column], counts[row, column] / counts[row].sum()
        x, y, hint = left + cell * column, top + cell * row, f"{labels[row]} taken for {labels[column]}: {count:,}"
        ink = {"fill": COLOURS[int(row != column)], "opacity": 0.15 + 0.65 * share if named else 0.4 + 0.6 * share}
        parts.append(_tag("rect", _tag("title", hint), x=x, y=y, width=cell, height=cell, **ink))
        if (size := min(13.0, cell / 2, 1.5 * cell / len(str(counts.max())))) >= _SMALLEST_FONT:
            parts.append(_text(str(count), x + cell / 2, y + cell / 2 + size / 3, "middle", font_size=size))
    for place, name in enumerate(names if named else ()):
        middle, under = cell * (place + 0.5), top + side + (6 if upright else 15)
        parts.append(_text(name, left - 6, top + middle + font / 3, "end", font_size=font))
        turn = f"rotate(-90 {left + middle:.1f} {under:.1f})" if upright else None
        anchor, drop = ("end", font / 3) if upright else ("middle", 0)
        parts.append(_text(name, left + middle, under + drop, anchor, font_size=font, transform=turn))
    return _svg(title, parts, top + side + (margin if upright else 22))


def standalone(*charts: Markup) -> str:
    """Charts side by side as an SVG file, on white so that they show on any page."""
    height = 24 + max(float(chart.split('viewBox="')[1].split('"')[0].split()[-1]) for chart in charts)
    box = {"y": 12, "width": _WIDTH, "height": height - 24}
    parts = [_tag("svg", chart, x=16 + (_WIDTH + 16) * place, **box) for place, chart in enumerate(charts)]
    width, paper = 16 + (_WIDTH + 16) * len(charts), _tag("rect", width="100%", height="100%", rx=8, fill="#fff")
    size = {"viewBox": f"0 0 {width} {height:g}", "width": width, "height": height}
    return str(_tag("svg", paper, *parts, xmlns="http://www.w3.org/2000/svg", color="#1c2430", **size))


def shorten(text: str, most: int) -> str:
    """Printable text of at most so many characters, which ends in an ellipsis if it was cut."""
    text = "".join(c if c.isprintable() else " " for c in text[: most + 1])  # XML has no place for control codes
    return text if len(text) <= most else text[: most - 1] + "…"


def _frame(
    title: str, ticks: dict[float, str], axis: str, low: float, high: float
) -> tuple[list[Markup], Callable[[float], float]]:
    """The title, grid and axes, and the height at which a value lies."""

    def height(value: float) -> float:
        return _BOTTOM - (value - low) / (high - low) * (_BOTTOM - _TOP)

    parts = [_text(shorten(title, 46), 0, 14, font_weight=600, font_size=13)]
    step = _step(high - low)
    for value in np.arange(low, high + step / 2, step):
        y = height(value)
        parts.append(_tag("line", x1=_LEFT, x2=_RIGHT, y1=y, y2=y, stroke="currentColor", opacity=0.13))
        parts.append(_text(f"{value:.0%}", _LEFT - 7, y + 4, "end", opacity=0.7))
    parts += [_text(name, _across(x), _BOTTOM + 17, "middle", opacity=0.7) for x, name in ticks.items()]
    return [*parts, _text(axis, _across(0.5), _BOTTOM + 33, "middle", opacity=0.7)], height


def _step(span: float) -> float:
    return next(step for step in (0.02, 0.05, 0.1, 0.2) if span <= 5.001 * step or step == 0.2)


def _span(values: Sequence[float]) -> tuple[float, float]:
    """Round ends, at least 10 points apart so that noise does not look like a fall."""
    low = max(0.0, min(*values, max(values) - _LEAST_SPAN))
    high = max(*values, low + _LEAST_SPAN)
    for _ in range(2):  # rounding outward can call for the next step
        step = _step(high - low)
        low, high = math.floor(low / step + 1e-6) * step, math.ceil(high / step - 1e-6) * step
    return low, high


def _across(x: float) -> float:
    return _LEFT + x * (_RIGHT - _LEFT)


def _svg(title: str, parts: list[Markup], height: float) -> Markup:
    look = {"font_family": "system-ui, sans-serif", "font_size": 11, "fill": "currentColor"}
    box = {"viewBox": f"0 0 {_WIDTH} {height:.0f}", "preserveAspectRatio": "xMidYMin"}
    return _tag("svg", *parts, role="img", aria_label=shorten(title, 200), **box, **look)


def _text(text: str, x: float, y: float, anchor: str | None = None, **more: Any) -> Markup:
    return _tag("text", text, x=x, y=y, text_anchor=anchor, **more)


def _tag(name: str, *children: str, **attributes: Any) -> Markup:
    """An element. Every value and every child that is not itself an element is escaped."""
    pairs = (
        Markup(' {}="{}"').format(key.replace("_", "-"), f"{value:.4g}" if isinstance(value, float) else value)
        for key, value in attributes.items()
        if value is not None
    )
    return Markup("<{0}{1}>{2}</{0}>").format(name, Markup().join(pairs), Markup().join(children))
