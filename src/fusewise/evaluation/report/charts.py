"""Charts as SVG, sized to be legible on a phone. Text and rules take the page's colour."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup

COLOURS = ("#2f7ed8", "#e8830c", "#1a9e77", "#d6457f", "#8c6bd1", "#a67c52", "#17b0c4", "#9aa11c")
PERCENT_TICKS = {quarters / 4: f"{25 * quarters}%" for quarters in range(5)}
_GREY = "#8a919c"  # of reference lines
_WIDTH = 380  # of a chart, in SVG units
_LEFT, _RIGHT, _TOP, _BOTTOM = 44, 358, 34, 204  # the edges of its plotting area
_LINE = 18  # the height of a line in a legend
_CHARTS_A_ROW = 4  # in an SVG file
_MOST_NAMED = 25  # labels whose names fit beside a confusion matrix
_CHARACTER_WIDTH = 0.58  # as a share of the font's size
_SMALLEST_FONT = 7
_LEAST_SPAN = 0.1  # of a vertical axis of shares
_LOWEST_SHARE = -1.0  # an R² below this is drawn at the foot of the chart
_MOST_STEPS = 5  # between the grid lines of an axis
_SLACK = 1e-6  # in steps, for rounding errors
_CELLS = 30  # along each side of a density chart, and in a histogram
_TAIL = 0.005  # the share of the values, at each end, that may lie beyond an axis


class Series(NamedTuple):
    """One line of a chart."""

    name: str
    x: Sequence[float]  # from 0 to 1
    y: Sequence[float]
    reference: bool = False  # dashed and grey
    band: tuple[Sequence[float], Sequence[float]] = ((), ())  # its lower and its upper edge at each x


def colour(index: int) -> str:
    """The colour of the series or modality at this index."""
    return COLOURS[index % len(COLOURS)]


def lines(
    title: str,
    series: Sequence[Series],
    ticks: dict[float, str],
    axis: str,
    from_zero: bool = False,
    shares: bool = True,
    dots: bool = True,
) -> Markup:
    """Shares, or else amounts, against anything. The vertical axis fits the values."""
    low, high = _span(chain.from_iterable(chain(one.y, *one.band) for one in series), shares, from_zero)
    parts, height = _frame(title, ticks, axis, low, high, _percent if shares else _compact)
    for place, one in enumerate(series):  # first, so that no band covers a line
        spans = [(x, below, above) for x, below, above in zip(one.x, *one.band) if math.isfinite(above - below)]
        outline = [(x, below) for x, below, _ in spans] + [(x, above) for x, _, above in reversed(spans)]
        corners = " ".join(f"{_across(x):.1f},{height(np.clip(y, low, high)):.1f}" for x, y in outline)
        parts += [_tag("polygon", points=corners, fill=colour(place), opacity=0.15)] if spans else []
    for place, one in enumerate(series):
        points = [(_across(x), height(max(y, low)), y) for x, y in zip(one.x, one.y) if math.isfinite(y)]
        ink = _GREY if one.reference else colour(place)
        dashes = "5 4" if one.reference else "2 3" if place >= len(COLOURS) else None
        stroke = {"stroke": ink, "stroke_width": 1.5 if one.reference else 2, "stroke_dasharray": dashes}
        parts.append(_tag("polyline", points=" ".join(f"{x:.1f},{y:.1f}" for x, y, _ in points), fill="none", **stroke))
        for x, y, value in points if dots and not one.reference else ():
            hint = _tag("title", f"{shorten(one.name, 80)}: {f'{value:.1%}' if shares else _compact(value)}")
            parts.append(_tag("circle", hint, cx=x, cy=y, r=3, fill=ink))
        row = _BOTTOM + 52 + _LINE * place
        parts += [_tag("line", x1=_LEFT - 30, x2=_LEFT - 8, y1=row - 4, y2=row - 4, **stroke)]
        parts += [_text(shorten(one.name, 52), _LEFT, row)]
    return _svg(title, parts, _BOTTOM + 44 + _LINE * len(series))


def ranges(title: str, names: Sequence[str], means: np.ndarray, spreads: np.ndarray, axis: str, shares: bool) -> Markup:
    """A dot for each name, with a bar of its spread to either side."""
    low, high = _span(chain(means, means - spreads, means + spreads), shares)
    write, foot = _percent if shares else _compact, _TOP + 2 * _LINE * len(names)
    parts = [_text(shorten(title, 46), 0, 14, font_weight=600, font_size=13)]

    def across(value: float) -> float:
        return _across(float(np.clip((value - low) / (high - low), 0, 1)))

    for value in _round_values(low, high):
        x = across(value)
        parts.append(_tag("line", x1=x, x2=x, y1=_TOP - 8, y2=foot, stroke="currentColor", opacity=0.13))
        parts.append(_text(write(value), x, foot + 15, "middle", opacity=0.7))
    for place, (name, mean, spread) in enumerate(zip(names, means, spreads)):
        y, ink = _TOP + _LINE * (2 * place + 1), colour(place)
        parts.append(_text(shorten(name, 52), _LEFT + 4, y - 10))
        if math.isfinite(spread):
            ends = {"x1": across(mean - spread), "x2": across(mean + spread), "y1": y, "y2": y}
            parts.append(_tag("line", stroke=ink, stroke_width=2, **ends))
        if math.isfinite(mean):
            parts.append(_tag("circle", cx=across(mean), cy=y, r=4, fill=ink))
    return _svg(title, [*parts, _text(axis, _across(0.5), foot + 31, "middle", opacity=0.7)], foot + 42)


def reliability(confidence: np.ndarray, accuracy: np.ndarray, rows: np.ndarray) -> Markup:
    """A dot per bin of confidence, whose area shows its rows."""
    title = "Accuracy against confidence"
    parts, height = _frame(title, PERCENT_TICKS, "confidence; a dot's area shows its rows", 0, 1)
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


def density(truth: np.ndarray, predicted: np.ndarray) -> Markup:
    """Predicted against true, as counts in a grid: a dot for each row would give away that row's value."""
    title = "Predicted (up) against true"
    edges = _edges(np.concatenate([truth, predicted]))
    low, high = edges[0], edges[-1]
    counts = np.histogram2d(truth.clip(low, high), predicted.clip(low, high), [edges, edges])[0].astype(int)
    parts, height = _frame(title, _ticks(low, high), "true value; a darker cell has more rows", low, high, _compact)
    size = {"width": (_RIGHT - _LEFT) / _CELLS, "height": (_BOTTOM - _TOP) / _CELLS}
    for across, up in np.argwhere(counts):
        count = counts[across, up]
        ink = {"fill": COLOURS[0], "opacity": 0.2 + 0.8 * math.sqrt(count / counts.max())}
        corner = {"x": _across(across / _CELLS), "y": height(edges[up + 1])}
        parts.append(_tag("rect", _tag("title", f"Rows: {count:,}"), **corner, **size, **ink))
    parts.append(_tag("line", stroke=_GREY, stroke_dasharray="5 4", x1=_LEFT, x2=_RIGHT, y1=_BOTTOM, y2=_TOP))
    return _svg(title, parts, _BOTTOM + 44)


def residuals(values: np.ndarray) -> Markup:
    """A histogram, with a dashed line at no error."""
    title, edges = "Residuals", _edges(np.concatenate([values, -values]))
    low, high = edges[0], edges[-1]
    shares = np.histogram(values.clip(low, high), edges)[0] / len(values)
    axis = "true less predicted; a bar shows its share of the rows"
    parts, height = _frame(title, _ticks(low, high), axis, *_span_of_shares([0, shares.max()]))
    for place in np.flatnonzero(shares):
        top = height(shares[place])
        box = {"x": _across(place / _CELLS), "y": top, "width": (_RIGHT - _LEFT) / _CELLS - 1, "height": _BOTTOM - top}
        parts.append(_tag("rect", _tag("title", f"{shares[place]:.1%} of the rows"), fill=COLOURS[0], **box))
    zero = _across(-low / (high - low))
    parts.append(_tag("line", stroke=_GREY, stroke_dasharray="5 4", x1=zero, x2=zero, y1=_BOTTOM, y2=_TOP))
    return _svg(title, parts, _BOTTOM + 44)


def standalone(*charts: Markup, description: str = "") -> str:
    """Charts in rows as an SVG file, on white so that they show on any page."""
    row_height = 24 + max(float(chart.split('viewBox="')[1].split('"')[0].split()[-1]) for chart in charts)
    parts = [_tag("desc", description)] if description else []
    for place, chart in enumerate(charts):
        row, column = divmod(place, _CHARTS_A_ROW)
        corner = {"x": 16 + (_WIDTH + 16) * column, "y": 12 + row_height * row}
        parts.append(_tag("svg", chart, **corner, width=_WIDTH, height=row_height - 24))
    width = 16 + (_WIDTH + 16) * min(len(charts), _CHARTS_A_ROW)
    height = round(row_height * math.ceil(len(charts) / _CHARTS_A_ROW))
    paper = _tag("rect", width="100%", height="100%", rx=8, fill="#fff")
    size = {"viewBox": f"0 0 {width} {height}", "width": width, "height": height}
    return str(_tag("svg", paper, *parts, xmlns="http://www.w3.org/2000/svg", color="#1c2430", **size))


def printable(text: str) -> str:
    """The text on one line, with a space for each control code: XML has no place for those."""
    return "".join(c if c.isprintable() else " " for c in text)


def shorten(text: str, most: int) -> str:
    """Printable text of at most so many characters, which ends in an ellipsis if it was cut."""
    text = printable(text[: most + 1])
    return text if len(text) <= most else text[: most - 1] + "…"


def _percent(share: float) -> str:
    return f"{share:z.0%}"


def _compact(value: float) -> str:
    """An amount that fits beside an axis, such as 250k."""
    for least, unit, suffix in ((1e9, 1e9, "G"), (1e6, 1e6, "M"), (1e4, 1e3, "k")):  # years stay as they are
        if abs(value) >= least:
            return f"{value / unit:.5g}{suffix}"
    return f"{value:z.5g}"


def _frame(
    title: str, ticks: dict[float, str], axis: str, low: float, high: float, write: Callable[[float], str] = _percent
) -> tuple[list[Markup], Callable[[float], float]]:
    """The title, grid and axes, and the height at which a value lies."""

    def height(value: float) -> float:
        return _BOTTOM - (value - low) / (high - low) * (_BOTTOM - _TOP)

    parts = [_text(shorten(title, 46), 0, 14, font_weight=600, font_size=13)]
    for value in _round_values(low, high):
        y = height(value)
        parts.append(_tag("line", x1=_LEFT, x2=_RIGHT, y1=y, y2=y, stroke="currentColor", opacity=0.13))
        parts.append(_text(write(value), _LEFT - 7, y + 4, "end", opacity=0.7))
    parts += [_text(name, _across(x), _BOTTOM + 17, "middle", opacity=0.7) for x, name in ticks.items()]
    return [*parts, _text(axis, _across(0.5), _BOTTOM + 33, "middle", opacity=0.7)], height


def _step(span: float) -> float:
    """The least of ..., 0.5, 1, 2, 5, 10, ... that covers the span in a few steps."""
    unit = 10.0 ** math.floor(math.log10(span / _MOST_STEPS))
    return next(size * unit for size in (1, 2, 5, 10) if span <= (_MOST_STEPS + _SLACK) * size * unit)


def _round_values(low: float, high: float) -> list[float]:
    step = _step(high - low)
    return [n * step for n in range(math.ceil(low / step - _SLACK), math.floor(high / step + _SLACK) + 1)]


def _rounded_outward(low: float, high: float) -> tuple[float, float]:
    high = high if high > low else low + (abs(low) or 1)
    for _ in range(2):  # rounding outward can call for the next step
        step = _step(high - low)
        low, high = math.floor(low / step + _SLACK) * step, math.ceil(high / step - _SLACK) * step
    return low, high


def _span(values: Iterable[float], shares: bool, from_zero: bool = False) -> tuple[float, float]:
    """The round ends of an axis. A band may pass 100%, but the axis does not."""
    finite = [min(value, 1) if shares else value for value in values if math.isfinite(value)]
    if from_zero or not finite:
        finite.append(0)
    return _span_of_shares(finite) if shares else _rounded_outward(min(finite), max(finite))


def _span_of_shares(values: Sequence[float]) -> tuple[float, float]:
    """Round ends, at least 10 points apart so that noise does not look like a fall."""
    floor = max(_LOWEST_SHARE, min(0, *values))
    low = max(floor, min(*values, max(values) - _LEAST_SPAN))
    return _rounded_outward(low, max(*values, low + _LEAST_SPAN))


def _edges(values: np.ndarray) -> np.ndarray:
    """Of equal cells between round ends, which a few extreme values do not stretch."""
    low, high = np.quantile(values, [_TAIL, 1 - _TAIL])
    return np.linspace(*_rounded_outward(low, high), _CELLS + 1)


def _ticks(low: float, high: float) -> dict[float, str]:
    return {(value - low) / (high - low): _compact(value) for value in _round_values(low, high)}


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
