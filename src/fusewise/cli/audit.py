"""`fusewise audit`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from fusewise.cli import options
from fusewise.errors import InputError

_DECIMALS = 6  # of a score
_HEADER = "row,label,suggested,score,finding,modality,copy,where\n"
_TITLE = "<title>Rows worth a second look</title>"
_START = 1000  # characters of a file, among which those are


def audit(
    data: options.Data,
    labels: options.Label = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="The CSV of all rows, the most doubtful first. [default: audit.csv]")
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="FILE", help="The page that shows the rows. [default: beside the CSV]")
    ] = None,
    task: options.Task = None,
    group: options.Group = None,
    modality: options.Modality = None,
    encoder: options.Encoder = None,
    preset: options.Preset = "default",
    id_column: options.Id = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    no_cache: options.NoCache = False,
    ray: options.Ray = None,
) -> None:
    """Find wrong labels, modalities from another row, and copies with different labels."""
    import numpy as np
    import pandas as pd

    from fusewise.cli import common
    from fusewise.cli.labelled import read_labelled
    from fusewise.evaluation import report as pages
    from fusewise.evaluation.audit import audit_frame, run_audit
    from fusewise.evaluation.report.audit import audit_findings, audit_page
    from fusewise.io.atomic import check_output
    from fusewise.io.output import write_csv
    from fusewise.tasks.multilabel import MultiLabel

    inputs = [*data, *(labels or ())]
    out = out or _default_file(Path("audit.csv"), _HEADER, "--out")
    check_output(out, inputs)
    if out.suffix.lower() not in (".csv", ".txt"):
        raise InputError(f"The audit is CSV, so {out} would mislead. Name a file that ends in .csv.")
    report = report or _default_file(out.with_suffix(".html"), _TITLE, "--report")
    if report.resolve() == out.resolve():
        raise InputError("--out and --report name the same file. Name the report something like audit.html.")
    pages.check_destination(report, inputs)

    rows = read_labelled(data, labels or [], task, "train", group, id_column)
    common.out.print(rows.choice)
    with common.working(ray):
        result, positions = run_audit(
            rows.X,
            rows.y,
            rows.groups,
            rows.task,
            seed,
            modalities=common.declared(rows.X, modality),
            encoders=common.pairs("--encoder", encoder),
            preset=preset,
            device=device,
            cache=not no_cache,
        )
    places = [rows.X.where(position) for position in positions.tolist()]
    if rows.ids is not None:
        places = [f"{rows.ids.name} {name}" for name in rows.ids.iloc[positions]]
    frame = audit_frame(result, pd.Index(positions)).round({"score": _DECIMALS})
    if rows.task == MultiLabel.name:
        frame[["label", "suggested"]] = frame[["label", "suggested"]].map(json.dumps, ensure_ascii=False)
    frame["where"] = np.array(places, dtype=object)[result.order]
    write_csv([frame], out)
    pages.write(report, audit_page(result, places))

    for sentence in ["", *audit_findings(result), "", f"Wrote {out} and {report}."]:
        common.out.print(common.printable(sentence))


def _default_file(path: Path, sign: str, option: str) -> Path:
    """A file that the user did not name may replace only an earlier audit's, which has this sign near its start."""
    if path.is_file():
        with path.open(encoding="utf-8", errors="replace") as file:
            if sign not in file.read(_START):
                raise InputError(f"{path} exists, and is not an audit as it was written. Name a file with {option}.")
    return path
