"""`fusewise predict`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from fusewise.cli import options
from fusewise.errors import InputError
from fusewise.limits import MAX_REASONS

if TYPE_CHECKING:
    import numpy as np

    from fusewise.encoders.runtime import Runtime
    from fusewise.inference.decisions import Decisions
    from fusewise.inference.predictor import Answers, Predictor
    from fusewise.inference.streaming import Explainer, Predictions
    from fusewise.modalities.rows import Rows
    from fusewise.table.table import Table

_ROWS_AT_ONCE = 2048
_ROWS_AT_ONCE_WITH_RAY = 32_768  # enough to keep a cluster busy


def predict(
    model: options.Model,
    data: options.Data,
    out: Annotated[Path | None, Option(metavar="FILE", help="The CSV to write. [default: standard output]")] = None,
    keep: Annotated[list[str] | None, Option(metavar="COLUMNS", help="Input columns to copy to the output.")] = None,
    coverage: Annotated[
        float | None, Option(metavar="P", help="Add the set or interval that holds the truth with this probability.")
    ] = None,
    probabilities: Annotated[bool, Option("--probabilities", help="Add each class's or tag's probability.")] = False,
    threshold: Annotated[
        list[str] | None,
        Option(
            metavar="[LABEL=]P",
            help="Predict a class or tag from this probability on. With no label it is for every tag, or for the "
            "second of two classes in sorted order: yes, True or 1.",
        ),
    ] = None,
    abstain: Annotated[
        float | None,
        Option(metavar="P", help="Give no prediction at a lower confidence or, for a number, a higher spread."),
    ] = None,
    reasons: Annotated[
        int, Option(min=0, max=MAX_REASONS, metavar="N", help="Add the N columns, words or regions that mattered most.")
    ] = 0,
    lazy: options.Lazy = None,
    id_column: options.Id = None,
    device: options.Device = "auto",
    no_cache: options.NoCache = False,
    ray: options.Ray = None,
) -> None:
    """Predict each row of a table, and say which modality was trusted."""
    from functools import partial

    from fusewise import store
    from fusewise.cli import common
    from fusewise.encoders.runtime import Runtime
    from fusewise.inference.decisions import Decisions
    from fusewise.inference.lazy import lazily
    from fusewise.inference.streaming import Predictions
    from fusewise.io.atomic import check_output
    from fusewise.io.files import stream_table
    from fusewise.io.output import write_csv

    if out:
        check_output(out, [*data, model])
        if out.suffix.lower() not in ("", ".csv", ".txt"):  # nor can it then be one of the table's media files
            raise InputError(f"The predictions are CSV, so {out} would mislead. Name a file that ends in .csv.")
    predictor = store.load(model, {})
    decisions = Decisions.read(predictor.task, probabilities, threshold or [], abstain, coverage)
    rows_at_once = _ROWS_AT_ONCE_WITH_RAY if ray else _ROWS_AT_ONCE
    read = partial(stream_table, data, rows_at_once, id_column=id_column, split="test", expected=predictor.inputs)
    runtime = Runtime.choose(device, not no_cache)
    with common.working(ray):
        if predictor.summary.parameters.get("lazy") if lazy is None else lazy:
            predictor = lazily(predictor)
        explainer = _reason_columns(predictor, runtime, decisions, reasons) if reasons else None
        predictions = Predictions(predictor, runtime, read, keep or [], decisions, explainer)
        write_csv(predictions, out)
    _print_summary(predictions, out)


def _reason_columns(predictor: "Predictor", runtime: "Runtime", decisions: "Decisions", top: int) -> "Explainer":
    """Three columns for each of a row's `top` reasons. They are blank where it has fewer."""
    from fusewise.diagnostics.reasons import find_reasons
    from fusewise.table.table import cell_array

    def columns(table: "Table", rows: "Rows", answers: "Answers") -> dict[str, "np.ndarray"]:
        decided = decisions.decide(predictor.task, answers.estimates)
        found = find_reasons(predictor, table, rows, runtime, top, decided)
        written = {}
        for rank in range(top):
            for field in ("modality", "part", "effect"):
                cells = (getattr(own[rank], field) if rank < len(own) else None for own in found)
                written[f"reason_{rank + 1}_{field}"] = cell_array(cells)
        return written

    return columns


def _print_summary(predictions: "Predictions", out: Path | None) -> None:
    from fusewise.cli import common
    from fusewise.modalities.base import Status

    statuses, decisions, task = predictions.statuses, predictions.decisions, predictions.predictor.task
    common.err.print(f"Predicted {statuses.rows:,} rows" + (f" into {out}." if out else "."))
    for sentence in decisions.describe(task):
        common.err.print(common.printable(sentence))
    if decisions.abstain is not None:
        why = "spread is over" if task.continuous else "confidence is under"
        common.err.print(f"Abstained on {predictions.abstained:,} of them, whose {why} {decisions.abstain:.12g}.")
    common.err.print()
    shown = [Status.MISSING, Status.UNREADABLE, Status.SUSPECT]
    if any(counts[Status.SKIPPED] for counts in statuses.counts.values()):
        shown.append(Status.SKIPPED)
    lines = []
    for name, counts in statuses.counts.items():
        lines.append([name, *(f"{count:,}" for count in counts[shown])])
    common.show(common.err, ["Modality", *(status.name.lower() for status in shown)], lines)
    for name, examples in statuses.examples.items():
        for example in examples:
            common.err.print(common.printable(f"{name}: {example}"))
