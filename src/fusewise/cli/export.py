"""`fusewise export`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from fusewise.cli import options
from fusewise.errors import InputError


def export(
    model: options.Model,
    out: Annotated[Path, Option(metavar="FOLDER", help="The folder to write.")],
    int8: Annotated[bool, Option("--int8", help="Faster and smaller encoders, which change a few answers.")] = False,
    check: Annotated[
        list[Path] | None,
        Option(metavar="DATA", help="Compare it with the original on these rows. [default: made-up rows]"),
    ] = None,
    id_column: options.Id = None,
    no_cache: options.NoCache = False,
) -> None:
    """Write a copy of a model that predicts without PyTorch, and say how far the two agree."""
    from fusewise import store
    from fusewise.cli import common
    from fusewise.encoders.runtime import Runtime
    from fusewise.io.files import read_table

    if out.resolve() == model.resolve():
        raise InputError(f"Exporting to {out} would replace the original. Choose another name.")
    predictor = store.load(model, {})
    table = read_table(check, id_column=id_column, split="test") if check else None
    with common.working():
        agreement = store.export(out, predictor, int8, table, Runtime.choose(cache=not no_cache))
    common.out.print(f"Exported the model to {out}.")
    for line in str(agreement).splitlines():
        common.out.print(common.printable(line))
    if int8 and agreement.vector_errors and agreement.made_up:
        common.out.print("Made-up rows say little of what int8 does to real ones: give some with --check.")
