"""The two HTML pages, and writing one."""

import os
from collections import Counter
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
from fusewise.evaluation.report import charts
from fusewise.evaluation.report.curves import comparison_charts, damage_charts
from fusewise.evaluation.report.findings import comparison_findings, evaluation_findings
from fusewise.evaluation.report.mistakes import confident_mistakes
from fusewise.evaluation.stress import Evaluation
from fusewise.io.atomic import check_output, replacing
from fusewise.tasks.metrics import LOWER_IS_BETTER, METRICS, Outcomes

_MOST_DRAWN = 150  # labels in a confusion matrix
_CONFUSIONS_LISTED = 6


def check_destination(path: str | os.PathLike[str] | None, inputs: Iterable[Path | str] = ()) -> None:
    """Before any work: a report replaces neither an input nor any file that is not a web page."""
    if path is None:
        return
    check_output(path := Path(path), inputs)
    if path.is_file() and path.stat().st_size and path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path} exists and is not a web page. Name the report something like report.html.")


def write(path: str | os.PathLike[str], page: str) -> None:
    """Write a page in one step, so that an interruption leaves the old file whole."""
    with replacing(Path(path)) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="replace")


def evaluation_page(evaluation: Evaluation) -> str:
    """The HTML report of a stress test."""
    results = evaluation.results
    outcomes = evaluation.clean.outcomes
    labels = [str(label) for label in evaluation.test.labels]
    return _render(
        "evaluation.html",
        source=evaluation.test.table.source,
        predictor=evaluation.clean.predictor,
        findings=evaluation_findings(evaluation),
        clean=results.iloc[0],
        worth=_worth(evaluation),
        damage=damage_charts(results),
        reliability=_reliability(outcomes),
        confusion=_confusion(outcomes, labels),
        confusions=_commonest_confusions(outcomes, labels),
        mistakes=confident_mistakes(evaluation),
        show_rows=evaluation.show_rows,
        conditions=tables.conditions_grid(results),
        notes=evaluation.notes,
    )


def comparison_page(comparison: Comparison, measure: str = "accuracy") -> str:
    """The HTML report of a comparison, which is judged by `measure`."""
    results, measure = comparison.results, measure if measure in METRICS else "accuracy"
    largest = results[results["size"] == results["size"].max()]
    best = largest.groupby("condition")[measure].transform("min" if measure in LOWER_IS_BETTER else "max")
    return _render(
        "comparison.html",
        source=comparison.source,
        results=results,
        findings=comparison_findings(comparison, measure),
        measure=measure,
        conditions=list(largest.assign(best=largest[measure] == best).groupby("condition", sort=False)),
        curves=comparison_charts(results, measure if tables.is_share(measure) else "accuracy", comparison.size_unit),
        measures=[name for name in tables.MEASURES if results[name].notna().any()],
        notes=comparison.notes,
    )


def _worth(evaluation: Evaluation) -> list[dict[str, Any]]:
    results, clean = evaluation.results, evaluation.results.iloc[0]
    accuracy = {(row.modality, row.damage): row.accuracy for row in results.itertuples()}
    return [
        {
            "name": modality.name,
            "kind": modality.kind,
            "weight": clean[f"weight_{modality.name}"],
            "alone": clean[f"alone_{modality.name}"],
            "missing": accuracy.get((modality.name, MISSING), np.nan),
            "mismatched": accuracy.get((modality.name, MISMATCHED), np.nan),
        }
        for modality in evaluation.clean.predictor.modalities
    ]


def _reliability(outcomes: Outcomes) -> str:
    bins = pd.DataFrame({"confidence": outcomes.confidence, "right": outcomes.right}).groupby(outcomes.bins)
    confidence, accuracy = bins.mean().to_numpy().T
    return charts.reliability(confidence, accuracy, bins.size().to_numpy())


def _commonest_confusions(outcomes: Outcomes, labels: list[str]) -> tables.Grid:
    wrong = ~outcomes.right
    pairs = Counter(zip(outcomes.truth[wrong], outcomes.predicted[wrong]))
    rows = []
    for (truth, predicted), count in pairs.most_common(_CONFUSIONS_LISTED):
        rows.append([labels[truth], labels[predicted], f"{count:,} of {(outcomes.truth == truth).sum():,}"])
    return tables.Grid(["True label", "Taken for", "Rows"], rows, text_columns=2)


def _confusion(outcomes: Outcomes, labels: list[str]) -> str:
    used, codes = np.unique([outcomes.truth, outcomes.predicted], return_inverse=True)
    if len(used) > _MOST_DRAWN:
        return ""
    counts = np.zeros((len(used), len(used)), int)
    np.add.at(counts, tuple(codes.reshape(2, -1)), 1)
    return charts.confusion(counts, [labels[code] for code in used])


def _render(template: str, source: str, **values: Any) -> str:
    loader = PackageLoader("fusewise.evaluation.report")
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    pages.tests["known"] = pd.notna
    shared = {"tables": tables, "metrics": METRICS, "colour": charts.colour, "percent": tables.percent}
    return pages.get_template(template).render(source="" if source == "X" else Path(source).name, **shared, **values)
