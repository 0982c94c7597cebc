"""`fusewise evaluate` and `fusewise compare`."""

import csv
import json
import math
import re
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from fusewise.cli import options
from fusewise.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from fusewise.evaluation.tables import Grid
    from fusewise.inference.predictor import Predictor

Protocol = Annotated[
    str,
    Option(metavar="NAME", help="stress, light, clean, or at levels: gaussian, salt-and-pepper, time-varying, sweep."),
]
Levels = Annotated[str | None, Option(metavar="A,B", help="The protocol's noise levels; by default 0,5,10.")]
Metric = Annotated[
    str | None,
    Option(metavar="NAME", help="What the table shows, such as macro_f1 or mae. [default: accuracy, r2 or micro_f1]"),
]
Report = Annotated[Path | None, Option(metavar="FILE", help="Also write an HTML report.")]
Json = Annotated[bool, Option("--json", help="Print every figure as JSON, and nothing else.")]

_COLUMN_GAP = 2  # spaces between the columns of a printed table
_METHOD_SEPARATOR = re.compile(r",(?![^,:]*=)")  # a comma before `option=value` continues the method before it


def evaluate(
    model: options.Model,
    data: options.Data,
    labels: options.Label = None,
    group: Annotated[str | None, Option(metavar="COLUMN", help="The intervals resample whole groups of rows.")] = None,
    protocol: Protocol = "stress",
    levels: Levels = None,
    sample: Annotated[str, Option(metavar="N", help="Rows per damaged condition: a number, all or auto.")] = "auto",
    metric: Metric = None,
    precision: Annotated[
        float | None, Option(metavar="P", help="List each class's or tag's threshold for this precision.")
    ] = None,
    report: Report = None,
    show_rows: Annotated[
        bool, Option("--show-rows", help="Let the report show its mistakes' texts, cells and pictures.")
    ] = False,
    as_json: Json = False,
    id_column: options.Id = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    no_cache: options.NoCache = False,
    ray: options.Ray = None,
) -> None:
    """Score a model on clean rows, then with each modality missing, mismatched and damaged."""
    from fusewise import load
    from fusewise.cli import common
    from fusewise.cli.labelled import read_labelled
    from fusewise.evaluation import report as pages
    from fusewise.evaluation import tables
    from fusewise.evaluation.comparison.options import read_metric
    from fusewise.evaluation.stress import stress_test
    from fusewise.tasks.metrics import OUTCOMES

    pages.check_destination(report, [model, *data, *(labels or ())])
    estimator = load(model, device=device, cache=not no_cache)
    predictor = estimator.fitted()
    metrics = OUTCOMES[predictor.task.name].metrics
    metric = read_metric(metric, metrics)
    rows = read_labelled(data, labels or _fitted_labels(predictor), predictor.task.name, "test", group, id_column)
    with common.working(ray), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Labels that training")  # the notes say it
        outcome = stress_test(
            estimator,
            rows.X,
            rows.y,
            rows.groups,
            protocol,
            _values(levels),
            _value(sample),
            seed,
            show_rows,
            precision,
        )
    if as_json:
        _print_json(outcome.results, notes=outcome.notes, decisions=outcome.trade_offs.as_json())
    else:
        clean = outcome.results.iloc[0]
        scores = [(tables.title(name), tables.with_interval(clean, name)) for name in metrics]
        common.show(common.out, [f"On {clean['rows']:,} clean rows", "Score (95% interval)"], scores)
        if len(outcome.results) > 1:
            common.out.print()
            _print_grid(tables.conditions_grid(outcome.results, metric))
        if precision is not None:
            common.out.print()
            _print_grid(pages.thresholds_grid(outcome.trade_offs))
        _print_lines(["", *pages.evaluation_findings(outcome)], to_stderr=as_json)
    _print_lines(["", *outcome.notes], to_stderr=True)
    if report:
        pages.write(report, pages.evaluation_page(outcome))
        _print_lines([f"Wrote {report}."], to_stderr=as_json)


def compare(
    data: options.Data,
    labels: options.Label = None,
    task: options.Task = None,
    test: Annotated[
        list[Path] | None, Option(metavar="DATA", help="Score on this table instead of by cross-validation.")
    ] = None,
    methods: Annotated[str | None, Option(metavar="A,B", help="By default auto and each only:MODALITY.")] = None,
    names: Annotated[str | None, Option(metavar="A,B", help="What to call those methods in the results.")] = None,
    reference: Annotated[
        str | None, Option(metavar="NAME", help="Test each other method against this one. By default the first.")
    ] = None,
    jobs: Annotated[int, Option(metavar="N", help="Processes that fit at once; -1 is one a core.")] = 1,
    seeds: Annotated[int, Option(min=1, metavar="N", help="Fits of each method.")] = 5,
    folds: Annotated[int, Option(min=2, metavar="N", help="Without --test, each seed holds out one of N folds.")] = 5,
    sizes: Annotated[str | None, Option(metavar="A,B", help="Training sizes in rows or groups, as 50,200,all.")] = None,
    protocol: Protocol = "light",
    levels: Levels = None,
    metric: Metric = None,
    reports: Annotated[
        list[Path] | None, Option("--report", metavar="FILE", help="Also write a .html, .tex, .md, .csv or .svg file.")
    ] = None,
    as_json: Json = False,
    group: options.Group = None,
    modality: options.Modality = None,
    encoder: options.Encoder = None,
    preset: options.Preset = "default",
    balanced: options.Balanced = False,
    finetune: options.Finetune = False,
    id_column: options.Id = None,
    dialogue: options.Dialogue = None,
    speaker: options.Speaker = None,
    device: options.Device = "auto",
    no_cache: options.NoCache = False,
    ray: options.Ray = None,
) -> None:
    """Fit several methods over several seeds, and score them on the same rows and the same damage."""
    from fusewise.cli import common
    from fusewise.cli.labelled import read_labelled
    from fusewise.evaluation import report as pages
    from fusewise.evaluation import tables
    from fusewise.evaluation.comparison import compare_methods
    from fusewise.evaluation.comparison.options import read_metric
    from fusewise.tasks.metrics import METRICS

    reports, chosen = reports or [], _methods(methods, names)
    pages.check_exports(reports, [*data, *(test or ()), *(labels or ())])
    labels = labels or []
    if test and (files := [label for label in labels if Path(label).is_file()]):
        raise InputError(f"{files[0]} cannot label both tables. Put the labels in a column of each.")
    split = "train" if test else None
    rows = read_labelled(data, labels, task, split, None if group == dialogue else group, id_column)
    metric = read_metric(metric, tables.measures_of(rows.task))
    test_rows = read_labelled(test, labels, rows.task, "test", None, id_column) if test else None
    common.err.print(rows.choice)
    with common.working(ray), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Labels that training")
        outcome = compare_methods(
            rows.X,
            rows.y,
            chosen,
            task=rows.task,
            test=(test_rows.X, test_rows.y) if test_rows else None,
            groups=rows.groups,
            seeds=seeds,
            folds=folds,
            sizes=_values(sizes),
            protocol=protocol,
            levels=_values(levels),
            damage=None,
            metric=metric if metric in METRICS else None,
            reference=reference,
            n_jobs=jobs,
            modalities=common.declared(rows.X, modality, dialogue, speaker),
            encoders=common.pairs("--encoder", encoder),
            finetune=finetune,
            preset=preset,
            class_weight="balanced" if balanced else None,
            device=device,
            cache=not no_cache,
        )
    if as_json:
        runs, tests = _records(outcome.runs), _records(outcome.tests)
        _print_json(outcome.results, notes=outcome.notes, runs=runs, tests=tests, settings=outcome.settings)
    else:
        _print_lines([tables.methods_caption(outcome.results, metric), ""], to_stderr=as_json)
        _print_grid(tables.methods_grid(outcome.results, metric))
        if outcome.metric == metric and outcome.tests["p"].count():
            _print_lines(["", outcome.test_description, ""], to_stderr=False)
            _print_grid(tables.tests_grid(outcome.tests))
    _print_lines(["", *outcome.notes], to_stderr=True)
    for report in reports:
        pages.export(report, outcome, metric)
        _print_lines([f"Wrote {report}."], to_stderr=as_json)


def _fitted_labels(predictor: "Predictor") -> list[str]:
    """The column that a model was fitted to predict, or its several columns of tags."""
    from fusewise.tasks.multilabel import MultiLabel

    if isinstance(predictor.task, MultiLabel) and predictor.task.form == "frame":
        return list(map(str, predictor.task.labels))
    return [predictor.summary.label] if predictor.summary.label else []


def _methods(methods: str | None, names: str | None) -> list[str] | dict[str, str]:
    """What `--methods` lists, under the `--names` if there are any. A name with a comma is in double quotes."""
    listed = [method for method in _METHOD_SEPARATOR.split(methods or "") if method.strip()]
    if names is None:
        return listed
    keys = [name.strip() for name in next(csv.reader([names.replace("\n", " ")], skipinitialspace=True), [])]
    if len(keys) != len(listed) or len(set(keys)) < len(keys):
        raise InputError(f"--names must give a different name to each of the {len(listed)} in --methods, not {keys}.")
    return dict(zip(keys, listed))


def _value(typed: str) -> Any:
    """A number if it is one. Whoever takes the value refuses any word that it does not know."""
    for number in (int, float):
        try:
            return number(typed)
        except ValueError:
            continue
    return typed.strip().lower()


def _values(typed: str | None) -> list[Any] | None:
    return None if typed is None else [_value(part) for part in typed.split(",") if part.strip()]


def _records(frame: "pd.DataFrame") -> list[dict[str, Any]]:
    return frame.astype(object).where(frame.notna() & (frame != math.inf), None).to_dict("records")


def _print_json(results: "pd.DataFrame", **others: Any) -> None:
    print(json.dumps({"results": _records(results), **others}, indent=2, allow_nan=False))


def _print_grid(grid: "Grid") -> None:
    """Columns that do not fit the terminal continue in a further table below."""
    from fusewise.cli.common import out, show

    lines = [grid.header, *grid.rows]
    widths = []
    for column in range(len(grid.header)):
        widths.append(_COLUMN_GAP + max(len(line[column]) for line in lines))
    repeated = list(range(grid.text_columns))  # every table starts with these
    blocks = [list(repeated)]
    for column in range(grid.text_columns, len(widths)):
        needed = sum(widths[c] for c in [*blocks[-1], column]) - _COLUMN_GAP
        if blocks[-1] != repeated and needed > out.width:
            blocks.append(list(repeated))
        blocks[-1].append(column)
    for block in blocks:
        if block is not blocks[0]:
            out.print()
        header, *rows = [_cells(line, block) for line in lines]
        show(out, header, rows, grid.text_columns)


def _cells(line: list[str], columns: list[int]) -> list[str]:
    return [line[column] for column in columns]


def _print_lines(lines: list[str], to_stderr: bool) -> None:
    """Print the lines, unless all are empty."""
    from fusewise.cli.common import err, out, printable

    for line in lines if any(lines) else ():
        (err if to_stderr else out).print(printable(line))
