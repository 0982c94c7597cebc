"""The pages of a stress test and a comparison, and rendering and writing any page."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from fusewise.errors import InputError
from fusewise.evaluation import tables
from fusewise.evaluation.comparison import Comparison
from fusewise.evaluation.protocols import MISMATCHED, MISSING
from fusewise.evaluation.report import charts, decisions
from fusewise.evaluation.report.curves import comparison_charts, damage_charts
from fusewise.evaluation.report.findings import comparison_findings, evaluation_findings
from fusewise.evaluation.report.mistakes import worst_mistakes
from fusewise.evaluation.report.sections import sections_for
from fusewise.evaluation.stress import Evaluation
from fusewise.io.atomic import check_output, replacing
from fusewise.tasks.metrics import LOWER_IS_BETTER

PAGE_SUFFIXES = (".html", ".htm", "")  # a name such as /dev/stdout has none


def check_destination(path: str | os.PathLike[str] | None, inputs: Iterable[Path | str] = ()) -> None:
    """Before any work: a report replaces neither an input nor any file that is not a web page."""
    if path is None:
        return
    check_output(path := Path(path), inputs)
    if path.is_file() and path.stat().st_size and path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path} exists and is not a web page. Name the report something like report.html.")
    if path.suffix.lower() not in PAGE_SUFFIXES:
        raise InputError(f"This report is a web page, not a {path.suffix} file. End its name in .html.")


def write(path: str | os.PathLike[str], page: str) -> None:
    """Write a page in one step, so that an interruption leaves the old file whole."""
    with replacing(Path(path)) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="replace")


def evaluation_page(evaluation: Evaluation) -> str:
    """The HTML report of a stress test."""
    results, sections = evaluation.results, sections_for(evaluation)
    metrics = tables.metrics_in(results)
    return render(
        f"{evaluation.clean.predictor.task.name}.html",
        source=evaluation.test.table.source,
        predictor=evaluation.clean.predictor,
        findings=evaluation_findings(evaluation),
        clean=results.iloc[0],
        metrics=metrics,
        worth=_worth(evaluation, metrics[0]),
        damage=damage_charts(results),
        sections=sections,
        decisions=decisions,
        trade_offs=evaluation.trade_offs,
        mistakes=worst_mistakes(evaluation, sections),
        show_rows=evaluation.show_rows,
        conditions=tables.conditions_grid(results, metrics[0]),
        notes=evaluation.notes,
    )


def comparison_page(comparison: Comparison) -> str:
    """The HTML report of a comparison."""
    results, measure = comparison.results, comparison.metric
    if results[measure].isna().any():  # as AUC is for a fold of one class
        measure = tables.metrics_in(results)[0]
    largest = results[results["size"] == results["size"].max()]
    best = largest.groupby("condition")[measure].transform("min" if measure in LOWER_IS_BETTER else "max")
    return render(
        "comparison.html",
        source=comparison.source,
        comparison=comparison,
        results=results,
        findings=comparison_findings(comparison, measure),
        measure=measure,
        conditions=list(largest.assign(best=largest[measure] == best).groupby("condition", sort=False)),
        curves=comparison_charts(results, measure, comparison.size_unit),
        measures=[name for name in tables.MEASURES if name in results and results[name].notna().any()],
        notes=comparison.notes,
    )


def _worth(evaluation: Evaluation, metric: str) -> list[dict[str, Any]]:
    results, clean = evaluation.results, evaluation.results.iloc[0]
    scores = {(row["modality"], row["damage"]): row[metric] for row in results.to_dict("records")}
    return [
        {
            "name": modality.name,
            "kind": modality.kind,
            "weight": clean[f"weight_{modality.name}"],
            "alone": clean[f"alone_{modality.name}"],
            "missing": scores.get((modality.name, MISSING), np.nan),
            "mismatched": scores.get((modality.name, MISMATCHED), np.nan),
        }
        for modality in evaluation.clean.predictor.modalities
    ]


def render(template: str, source: str, **values: Any) -> str:
    """Fill one of the templates, escaping every value. `source` is the name of the data's file."""
    loader = PackageLoader("fusewise.evaluation.report")
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    pages.tests["known"] = pd.notna
    shared = {"tables": tables, "colour": charts.colour, "percent": tables.percent}
    return pages.get_template(template).render(source="" if source == "X" else Path(source).name, **shared, **values)
