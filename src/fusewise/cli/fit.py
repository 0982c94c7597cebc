"""`fusewise fit`."""

import os
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from fusewise.cli import options

if TYPE_CHECKING:
    from fusewise.estimators.classifier import FusionClassifier

_COLUMNS_LISTED = 20  # more columns than this that are read alike share one line
_EXAMPLES = 3  # of such columns, and of unreadable cells


def fit(
    data: options.Data,
    out: Annotated[Path, Option(metavar="MODEL", help="The folder to save the model in.")],
    label: options.Label = None,
    group: options.Group = None,
    method: Annotated[str, Option(metavar="NAME", help="auto, pdf, auto-codes, a baseline or only:NAME.")] = "auto",
    modality: options.Modality = None,
    encoder: options.Encoder = None,
    preset: options.Preset = "default",
    balanced: options.Balanced = False,
    finetune: options.Finetune = False,
    bundle: Annotated[bool, Option("--bundle", help="Save the encoders too, so that no network is needed.")] = False,
    id_column: options.Id = None,
    dialogue: options.Dialogue = None,
    speaker: options.Speaker = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    no_cache: options.NoCache = False,
    ray: options.Ray = None,
) -> None:
    """Fit a classifier to a labelled table, and save it."""
    from fusewise import FusionClassifier, store
    from fusewise.cli import common

    store.check_destination(out)
    rows = common.read_labelled(data, label, "train", None if group == dialogue else group, id_column)
    model = FusionClassifier(
        modalities=common.declared(rows.X, modality, dialogue, speaker),
        method=method,
        encoders=common.pairs("--encoder", encoder),
        finetune=finetune,
        preset=preset,
        class_weight="balanced" if balanced else None,
        device=device,
        random_state=seed,
        cache=not no_cache,
    )
    with common.working(ray):
        model.fit(rows.X, rows.y, rows.groups)
    if os.environ.get("RANK", "0") == "0":  # under `accelerate launch`, every process holds the same model
        model.save(out, bundle)
        _summarise(model)
        common.out.print(f"\nSaved the model in {out}.")


def _summarise(model: "FusionClassifier") -> None:
    from fusewise.cli.common import listed, out, printable, show

    out.print(f"{model.fitted().summary.rows:,} rows, {len(model.classes_):,} classes.\n")
    alike = defaultdict(list)
    for column, reading in model.columns_.items():
        alike[reading].append(column)
    shown = []
    for reading, columns in alike.items():
        names = columns if len(columns) <= _COLUMNS_LISTED else [listed(columns, _EXAMPLES)]
        shown += [(name, reading) for name in names]
    show(out, ["Column", "Read as"], shown, text_columns=2)
    for name, problems in model.problems_.items():
        out.print(printable(f"{name}: {len(problems):,} unreadable, and so missing, such as:"))
        out.print("\n".join(f"  {printable(problem)}" for problem in problems[:_EXAMPLES]))

    out.print()
    if (scores := model.held_out_) is None:
        out.print("The rows or groups are too few to hold any out, so there is no estimate of accuracy.")
        return
    alone = [(f"{name} alone", accuracy) for name, accuracy in scores["alone"].items()]
    accuracies = [*alone, ("fusion", scores["fusion"]), ("guessing the commonest class", scores["commonest"])]
    how = "Validation" if model.history_ else "Out-of-fold"
    show(out, [f"{how} accuracy, {scores['rows']:,} rows", ""], [(name, f"{a:.1%}") for name, a in accuracies])
