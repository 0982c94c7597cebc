"""`fusewise evaluate` and `fusewise compare`."""

import json
import re
import warnings
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from fusewise.cli import options
from fusewise.errors import InputError, suggest

if TYPE_CHECKING:
    import pandas as pd

    from fusewise.evaluation.tables import Grid

Protocol = Annotated[
    str,
    Option(metavar="NAME", help="stress, light, clean, or at levels: gaussian, salt-and-pepper, time-varying, sweep."),
]
Levels = Annotated[str | None, Option(metavar="A,B", help="The protocol's noise levels; by default 0,5,10.")]
Metric = Annotated[str, Option(metavar="NAME", help="What the table shows, such as weighted_f1 or log_loss.")]
Report = Annotated[Path | None, Option(metavar="FILE", help="Also write an HTML report.")]
Json = Annotated[bool, Option("--json", help="Print every figure as JSON, and nothing else.")]


def evaluate(
    model: options.Model,
    data: options.Data,
    label: options.Label = None,
    group: Annotated[str | None, Option(metavar="COLUMN", help="The intervals resample whole groups of rows.")] = None,
    protocol: Protocol = "stress",
    levels: Levels = None,
    sample: Annotated[str, Option(metavar="N", help="Rows per damaged condition: a number, all or auto.")] = "auto",
    metric: Metric = "accuracy",
    report: Report = None,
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
    from fusewise.evaluation import report as pages
    from fusewise.evaluation import tables
    from fusewise.evaluation.stress import stress_test
    from fusewise.tasks.metrics import METRICS

    metric = _known(metric, METRICS)
    pages.check_destination(report, [model, *data, *filter(None, [label])])
    classifier = load(model, device=device, cache=not no_cache)
    rows = common.read_labelled(data, label or classifier.fitted().summary.label, "test", group, id_column)
    with common.working(ray), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Labels that training")  # the notes say it
        found = stress_test(classifier, rows.X, rows.y, rows.groups, protocol, _values(levels), _value(sample), seed)
    if as_json:
        _print_json(found.results, found.notes)
    else:
        clean = found.results.iloc[0]
        scores = [(tables.title(name), tables.with_interval(clean, name)) for name in METRICS]
        common.show(common.out, [f"On {clean['rows']:,} clean rows", "Score (95% interval)"], scores)
        if len(found.results) > 1:
            common.out.print()
            _print_grid(tables.conditions_grid(found.results, metric))
        _say(["", *pages.evaluation_findings(found)], as_json)
    _say(["", *found.notes], True)
    if report:
        pages.write(report, pages.evaluation_page(found))
        _say([f"Wrote {report}."], as_json)


def compare(
    data: options.Data,
    label: options.Label = None,
    test: Annotated[
        list[Path] | None, Option(metavar="DATA", help="Score on this table instead of by cross-validation.")
    ] = None,
    methods: Annotated[str | None, Option(metavar="A,B", help="By default auto and each only:MODALITY.")] = None,
    seeds: Annotated[int, Option(min=1, metavar="N", help="Fits of each method.")] = 5,
    folds: Annotated[int, Option(min=2, metavar="N", help="Without --test, each seed holds out one of N folds.")] = 5,
    sizes: Annotated[str | None, Option(metavar="A,B", help="Training sizes in rows or groups, as 50,200,all.")] = None,
    protocol: Protocol = "light",
    levels: Levels = None,
    metric: Metric = "accuracy",
    report: Report = None,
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
    from fusewise.evaluation import report as pages
    from fusewise.evaluation import tables
    from fusewise.evaluation.comparison import compare_methods

    metric = _known(metric, tables.MEASURES)
    pages.check_destination(report, [*data, *(test or ()), *filter(None, [label])])
    if test and label and Path(label).is_file():
        raise InputError(f"{label} cannot label both tables. Put the labels in a column of each.")
    rows = common.read_labelled(data, label, "train" if test else None, None if group == dialogue else group, id_column)
    held = common.read_labelled(test, label, "test", None, id_column) if test else None
    with common.working(ray), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Labels that training")
        found = compare_methods(
            rows.X,
            rows.y,
            # A comma before `option=value` continues the method before it.
            [name for name in re.split(r",(?![^,:]*=)", methods or "") if name.strip()],
            test=(held.X, held.y) if held else None,
            groups=rows.groups,
            seeds=seeds,
            folds=folds,
            sizes=_values(sizes),
            protocol=protocol,
            levels=_values(levels),
            modalities=common.declared(rows.X, modality, dialogue, speaker),
            encoders=common.pairs("--encoder", encoder),
            finetune=finetune,
            preset=preset,
            class_weight="balanced" if balanced else None,
            device=device,
            cache=not no_cache,
        )
    if as_json:
        _print_json(found.results, found.notes)
    else:
        _say([tables.methods_caption(found.results, metric), ""], as_json)
        _print_grid(tables.methods_grid(found.results, metric))
    _say(["", *found.notes], True)
    if report:
        pages.write(report, pages.comparison_page(found, metric))
        _say([f"Wrote {report}."], as_json)


def _known(metric: str, choices: Collection[str]) -> str:
    name = re.sub("[- ]", "_", metric.strip().lower())
    if name not in choices:
        raise InputError(f"Unknown metric {metric!r}. {suggest(name, choices)}")
    return name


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


def _print_json(results: "pd.DataFrame", notes: list[str]) -> None:
    records = results.astype(object).where(results.notna(), None).to_dict("records")
    print(json.dumps({"results": records, "notes": notes}, indent=2, allow_nan=False))


def _print_grid(grid: "Grid") -> None:
    """Columns that do not fit the terminal continue in a further table below."""
    from fusewise.cli.common import out, show

    widths = [2 + max(map(len, column)) for column in zip(grid.header, *grid.rows)]
    fixed = list(range(grid.text_columns))
    blocks = [[*fixed]]
    for column in range(len(fixed), len(widths)):
        if blocks[-1] != fixed and sum(widths[c] for c in [*blocks[-1], column]) > out.width + 2:
            blocks.append([*fixed])
        blocks[-1].append(column)
    for block in blocks:
        if block is not blocks[0]:
            out.print()
        show(out, [grid.header[c] for c in block], [[row[c] for c in block] for row in grid.rows], len(fixed))


def _say(lines: list[str], aside: bool) -> None:
    """An aside goes to standard error."""
    from fusewise.cli.common import err, out, printable

    for line in lines if any(lines) else ():
        (err if aside else out).print(printable(line))
