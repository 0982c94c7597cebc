"""`fusewise monitor`."""

import json
import math
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fusewise.cli import options

if TYPE_CHECKING:
    import pandas as pd

ALERT_STATUS = 3  # an error in the input exits with 1, and one in the options with 2


def monitor(
    model: options.Model,
    data: options.Data,
    as_json: Annotated[bool, typer.Option("--json", help="Print the findings as JSON, and nothing else.")] = False,
    id_column: options.Id = None,
    device: options.Device = "auto",
    no_cache: options.NoCache = False,
    ray: options.Ray = None,
) -> None:
    """Say how new rows differ from the training rows, and estimate the score on them. An alert exits with status 3."""
    from fusewise import store
    from fusewise.cli import common
    from fusewise.diagnostics.monitor import ROWS_AT_ONCE, monitor_tables
    from fusewise.encoders.runtime import Runtime
    from fusewise.io.files import stream_table

    predictor = store.load(model, {})
    tables = stream_table(data, ROWS_AT_ONCE, id_column=id_column, split="test", expected=predictor.inputs)
    with common.working(ray):
        findings = monitor_tables(predictor, Runtime.choose(device, not no_cache), tables)
    (_print_json if as_json else _print_findings)(findings)
    if findings["alert"].any():
        raise typer.Exit(ALERT_STATUS)


def _print_findings(findings: "pd.DataFrame") -> None:
    from fusewise.cli.common import out, printable, show

    facts, alerts = findings.attrs, findings["alert"].sum()
    out.print(f"Rows: {facts['rows']:,}. Findings: {len(findings):,}. Alerts: {alerts:,}.\n")
    if len(findings):
        lines = []
        for one in findings.to_dict("records"):
            shares = [_percent(one[name]) for name in ("share", "usual", "reliance")]
            lines.append(["ALERT" if one["alert"] else "note", one["column"], one["finding"], *shares])
        show(out, ["", "Column", "Finding", "Rows", "Usually", "Reliance"], lines, text_columns=3)
        for column, example in zip(findings["column"], findings["example"]):
            if example:
                out.print(printable(f"{column}: {example}"))
        out.print()
    if math.isnan(facts["estimate"]):
        out.print(f"The fit had too few rows to hold any out, so there is no estimate of {facts['score_name']}.")
    else:
        estimate, held_out = _percent(facts["estimate"]), _percent(facts["held_out"])
        out.print(f"Estimated {facts['score_name']}: {estimate}, against {held_out} on held-out rows at the fit.")


def _percent(share: float) -> str:
    return "" if math.isnan(share) else f"{share:z.1%}"


def _print_json(findings: "pd.DataFrame") -> None:
    facts: dict[Any, Any] = findings.attrs
    known = {name: None if isinstance(fact, float) and math.isnan(fact) else fact for name, fact in facts.items()}
    listed = json.loads(findings.to_json(orient="records"))
    print(json.dumps(known | {"alert": bool(findings["alert"].any()), "findings": listed}, indent=2))
