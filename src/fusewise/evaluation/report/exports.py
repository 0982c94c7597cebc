"""A comparison as a file of the format that its name says."""

import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from fusewise.errors import InputError
from fusewise.evaluation import tables
from fusewise.evaluation.comparison import Comparison
from fusewise.evaluation.comparison.paired import KEYS, LEVEL
from fusewise.evaluation.report import charts
from fusewise.evaluation.report.curves import comparison_charts, condition_charts
from fusewise.evaluation.report.pages import PAGE_SUFFIXES, check_destination, comparison_page, write
from fusewise.io.atomic import check_output
from fusewise.io.output import write_csv
from fusewise.tasks.metrics import LOWER_IS_BETTER

_MARK = "Made with fusewise, which may replace this file."
# How each kind of export starts. No other file of that suffix is replaced: it may be the paper or its data.
_OPENINGS = {".tex": f"% {_MARK}", ".md": f"<!-- {_MARK} -->", ".svg": f"<!-- {_MARK} -->", ".csv": ",".join(KEYS)}
_MARKDOWN_SIGNS = re.compile(r"[\\`*_\[\]<>|~&$#@^]|:(?=//)|(?<=www)\.")
_LATEX_SIGNS = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}  # at the start of a row, they would be options of the line break
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "`": r"\textasciigrave{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"±": r"$\pm$", "²": "$^2$", "†": r"$^\dagger$", "–": "--", "α": r"$\alpha$", "ε": r"$\varepsilon$"}
)


def check_exports(paths: Iterable[Path], inputs: Iterable[Path | str] = ()) -> None:
    """Before any work: refuse an unknown suffix, and a file that is an input or was not made here."""
    for path in paths:
        suffix = path.suffix.lower()
        if suffix in PAGE_SUFFIXES:
            check_destination(path, inputs)
            continue
        if suffix not in _OPENINGS:
            raise InputError(f"A report cannot be a {suffix} file. End its name in .html, {', '.join(_OPENINGS)}.")
        check_output(path, inputs)
        if path.is_file() and path.stat().st_size and not _starts_with(path, _OPENINGS[suffix]):
            raise InputError(f"{path} exists and is not a report of a comparison. Choose another name.")


def export(path: Path, comparison: Comparison, measure: str) -> None:
    """Write the comparison to a path that `check_exports` passed. Tables show `measure`."""
    suffix = path.suffix.lower()
    if suffix in PAGE_SUFFIXES:
        write(path, comparison_page(comparison))
    elif suffix == ".csv":
        write_csv([_with_tests_and_seeds(comparison)], path)
    else:
        body = {".tex": _latex, ".md": _markdown, ".svg": _svg}[suffix](comparison, measure)
        write(path, "\n".join([_OPENINGS[suffix], *body, ""]))


def _starts_with(path: Path, opening: str) -> bool:
    with path.open("rb") as file:
        return file.read(len(opening)) == opening.encode()


def _with_tests_and_seeds(comparison: Comparison) -> pd.DataFrame:
    metric = comparison.metric
    by_seed = comparison.runs.pivot(index=KEYS, columns="seed", values=metric).add_prefix(f"{metric}_seed_")
    tests = comparison.tests.drop(columns="seeds").set_index(KEYS)
    return comparison.results.join(by_seed, on=KEYS).join(tests, on=KEYS)


def _table(comparison: Comparison, measure: str) -> tuple[tables.Grid, list[list[bool]]]:
    """The table for a paper, and which of its cells are the best of their size and condition."""
    results, tests = comparison.results, comparison.tests
    significant = tests[(tests["p_holm"] < LEVEL) & (tests["metric"] == measure)]
    marked = set(significant[KEYS].itertuples(index=False, name=None))
    lowest = measure in LOWER_IS_BETTER
    best = results.groupby(["size", "condition"])[measure].transform("min" if lowest else "max")
    flagged = results.assign(best=(results[measure] == best) & _has_a_best(comparison, measure))

    def cell(row: dict) -> str:
        mark = "†" if tuple(row[key] for key in KEYS) in marked else ""
        spread = row.get(f"{measure}_std")
        deviation = f" ± {tables.figure(spread, measure)}" if pd.notna(spread) else ""
        return tables.figure(row[measure], measure) + deviation + mark

    grid = tables.methods_grid(results, measure, cell)
    flags = tables.methods_grid(flagged, measure, lambda row: "best" if row["best"] else "")
    bold = []
    for row in flags.rows:
        bold.append([column >= grid.text_columns and bool(flag) for column, flag in enumerate(row)])
    return grid, bold


def _has_a_best(comparison: Comparison, measure: str) -> bool:
    """More is not better for a measure such as alpha."""
    return measure == comparison.metric and comparison.results["method"].nunique() > 1


def _caption(comparison: Comparison, measure: str) -> str:
    results = comparison.results
    spread = f"{measure}_std" in results and results["seeds"].max() > 1
    sentences = [tables.title(measure) + (": mean ± standard deviation over the seeds." if spread else ".")]
    sentences.append(comparison.notes[0])
    if _has_a_best(comparison, measure):
        sentences.append("The best is in bold.")
    if measure == comparison.metric and comparison.tests["p"].count():
        sentences += [f"† differs from {comparison.reference} at the {LEVEL:.0%} level.", comparison.test_description]
    return " ".join(sentences)


def _record(comparison: Comparison) -> list[str]:
    """The further notes, the settings and the versions, each as one line."""
    settings = [f"{name}: {value}" for name, value in tables.settings_grid(comparison.settings).rows]
    return [charts.printable(line) for line in [*comparison.notes[1:], *settings]]


def _latex(comparison: Comparison, measure: str) -> list[str]:
    grid, bold = _table(comparison, measure)
    columns = "l" * grid.text_columns + "r" * (len(grid.header) - grid.text_columns)
    rows = []
    for row, flags in zip(grid.rows, bold):
        cells = [rf"\textbf{{{_as_latex(cell)}}}" if flag else _as_latex(cell) for cell, flag in zip(row, flags)]
        rows.append(" & ".join(cells) + r" \\")
    return [
        r"% It needs \usepackage{booktabs}.",
        *(f"% {line}" for line in _record(comparison)),
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{_as_latex(_caption(comparison, measure))}}}",
        rf"\begin{{tabular}}{{{columns}}}",
        r"\toprule",
        " & ".join(map(_as_latex, grid.header)) + r" \\",
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]


def _as_latex(text: str) -> str:
    unjoined = re.split("(?<=-)(?=-)", charts.printable(text))  # two hyphens would become a dash
    return "{}".join(part.translate(_LATEX_SIGNS) for part in unjoined)


def _markdown(comparison: Comparison, measure: str) -> list[str]:
    grid, bold = _table(comparison, measure)
    alignments = ["---"] * grid.text_columns + ["---:"] * (len(grid.header) - grid.text_columns)
    rows = [list(map(_as_markdown, grid.header)), alignments]
    for row, flags in zip(grid.rows, bold):
        rows.append([f"**{_as_markdown(cell)}**" if flag else _as_markdown(cell) for cell, flag in zip(row, flags)])
    table = [f"| {' | '.join(row)} |" for row in rows]
    record = [f"- {_as_markdown(line)}" for line in _record(comparison)]
    return ["", *table, "", _as_markdown(_caption(comparison, measure)), "", *record]


def _as_markdown(text: str) -> str:
    return _MARKDOWN_SIGNS.sub(r"\\\g<0>", charts.printable(text))


def _svg(comparison: Comparison, measure: str) -> list[str]:
    """The curves, or where nothing has levels or sizes, each condition's scores."""
    results = comparison.results
    drawn = comparison_charts(results, measure, comparison.size_unit) or condition_charts(results, measure)
    return [charts.standalone(*drawn, description="\n".join([comparison.notes[0], *_record(comparison)]))]
