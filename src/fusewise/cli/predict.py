"""`fusewise predict`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from fusewise.cli import options
from fusewise.errors import InputError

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
    from fusewise.inference.streaming import Predictions
    from fusewise.io.atomic import check_output
    from fusewise.io.files import stream_table
    from fusewise.io.output import write_csv
    from fusewise.modalities.base import Status

    if out:
        check_output(out, [*data, model])
        if out.suffix.lower() not in ("", ".csv", ".txt"):  # nor can it then be one of the table's media files
            raise InputError(f"The predictions are CSV, so {out} would mislead. Name a file that ends in .csv.")
    predictor = store.load(model, {})
    rows_at_once = _ROWS_AT_ONCE_WITH_RAY if ray else _ROWS_AT_ONCE
    read = partial(stream_table, data, rows_at_once, id_column=id_column, split="test", expected=predictor.inputs)
    with common.working(ray):
        predictions = Predictions(predictor, Runtime.choose(device, not no_cache), read, keep or [], coverage)
        write_csv(predictions, out)

    statuses = predictions.statuses
    shown = [Status.MISSING, Status.UNREADABLE, Status.SUSPECT]
    common.err.print(f"Predicted {statuses.rows:,} rows" + (f" into {out}.\n" if out else ".\n"))
    lines = []
    for name, counts in statuses.counts.items():
        lines.append([name, *(f"{count:,}" for count in counts[shown])])
    common.show(common.err, ["Modality", *(status.name.lower() for status in shown)], lines)
    for name, examples in statuses.examples.items():
        for example in examples:
            common.err.print(common.printable(f"{name}: {example}"))
