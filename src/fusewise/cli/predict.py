"""`fusewise predict`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from fusewise.cli import options
from fusewise.errors import InputError


def predict(
    model: options.Model,
    data: options.Data,
    out: Annotated[Path | None, Option(metavar="FILE", help="The CSV to write. [default: standard output]")] = None,
    keep: Annotated[list[str] | None, Option(metavar="COLUMNS", help="Input columns to copy to the output.")] = None,
    coverage: Annotated[
        float | None, Option(metavar="P", help="Add the set of labels that holds the true one with this probability.")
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
    columns = predictor.inputs
    read = partial(stream_table, data, 32_768 if ray else 2048, id_column=id_column, split="test", expected=columns)
    with common.working(ray):
        predictions = Predictions(predictor, Runtime.choose(device, not no_cache), read, keep or [], coverage)
        write_csv(predictions, out)

    statuses, shown = predictions.statuses, [Status.MISSING, Status.UNREADABLE, Status.SUSPECT]
    common.err.print(f"Predicted {statuses.rows:,} rows" + (f" into {out}.\n" if out else ".\n"))
    counts = [[name, *(f"{count:,}" for count in counts[shown])] for name, counts in statuses.counts.items()]
    common.show(common.err, ["Modality", *(status.name.lower() for status in shown)], counts)
    for name, examples in statuses.examples.items():
        for example in examples:
            common.err.print(common.printable(f"{name}: {example}"))
