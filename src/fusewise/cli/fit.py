"""`fusewise fit`."""

import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from fusewise.cli import options

if TYPE_CHECKING:
    from fusewise.estimators.base import FusionEstimator

_EXAMPLES = 3  # of unreadable cells


def fit(
    data: options.Data,
    out: Annotated[Path, Option(metavar="MODEL", help="The folder to save the model in.")],
    labels: options.Label = None,
    task: options.Task = None,
    group: options.Group = None,
    weight: Annotated[str | None, Option(metavar="COLUMN", help="How much each row counts. 0 leaves it out.")] = None,
    method: Annotated[str, Option(metavar="NAME", help="auto, pdf, auto-codes, a baseline or only:NAME.")] = "auto",
    modality: options.Modality = None,
    encoder: options.Encoder = None,
    preset: options.Preset = "default",
    balanced: options.Balanced = False,
    finetune: options.Finetune = False,
    bundle: Annotated[bool, Option("--bundle", help="Save the encoders too, so that no network is needed.")] = False,
    keep_rows: Annotated[
        bool, Option("--keep-rows", help="Let the model keep training rows, which can then be read back from it.")
    ] = False,
    id_column: options.Id = None,
    dialogue: options.Dialogue = None,
    speaker: options.Speaker = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    no_cache: options.NoCache = False,
    ray: options.Ray = None,
) -> None:
    """Fit a model of a class, a number or tags to a labelled table, and save it."""
    from fusewise import store
    from fusewise.cli import common
    from fusewise.cli.labelled import read_labelled
    from fusewise.estimators.choosing import estimator_for

    store.check_destination(out)
    rows = read_labelled(data, labels or [], task, "train", None if group == dialogue else group, id_column, weight)
    is_main_process = os.environ.get("RANK", "0") == "0"  # under `accelerate launch`, all hold the same model
    if is_main_process:
        common.out.print(rows.choice)
    model = estimator_for(
        rows.task,
        modalities=common.declared(rows.X, modality, dialogue, speaker),
        method=method,
        encoders=common.pairs("--encoder", encoder),
        finetune=finetune,
        preset=preset,
        class_weight="balanced" if balanced else None,
        device=device,
        random_state=seed,
        cache=not no_cache,
        keep_rows=keep_rows,
    )
    with common.working(ray):
        model.fit(rows.X, rows.y, rows.groups, rows.weights)
    if is_main_process:
        model.save(out, bundle)
        _print_columns(model)
        _print_scores(model)
        common.out.print(f"\nSaved the model in {out}.")


def _print_columns(model: "FusionEstimator") -> None:
    from fusewise.cli.common import out, printable, show
    from fusewise.estimators.display import column_lines

    predictor = model.fitted()
    out.print(f"{predictor.summary.rows:,} rows, {predictor.task.describe()}.\n")
    show(out, *column_lines(predictor))
    for name, problems in model.problems_.items():
        out.print(printable(f"{name}: {len(problems):,} unreadable, and so missing, such as:"))
        out.print("\n".join(f"  {printable(problem)}" for problem in problems[:_EXAMPLES]))


def _print_scores(model: "FusionEstimator") -> None:
    from fusewise.cli.common import out, printable, show
    from fusewise.estimators.display import score_lines

    out.print()
    if scores := score_lines(model.fitted()):
        show(out, *scores)
    else:
        score_name = model.fitted().task.score_name
        out.print(f"The rows or groups are too few to hold any out, so there is no estimate of {score_name}.")
    for column in model.giveaways_:
        option = shlex.quote(f"{column}=ignore")
        advice = f"If it is not known in time for a prediction, fit again with --modality {option}."
        out.print("\n" + printable(f"The column {column!r} alone gives the label away. {advice}"))
