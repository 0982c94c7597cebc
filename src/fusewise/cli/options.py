"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Model = Annotated[Path, Argument(metavar="MODEL", help="A folder that `fusewise fit` wrote.")]
Data = Annotated[
    list[Path],
    Argument(metavar="DATA...", help="A table (CSV, Excel, Parquet, JSON), feature views or a folder of classes."),
]
Label = Annotated[
    list[str] | None,
    Option(
        "--label",
        metavar="COLUMN",
        help="The column to predict, or a file of labels. Several columns of 0 and 1 (a,b or tag_*) are tags.",
    ),
]
Task = Annotated[
    str | None, Option(metavar="NAME", help="classification, regression or multilabel. [default: guessed]")
]
Group = Annotated[str | None, Option(metavar="COLUMN", help="Rows that agree in this column stay in one fold.")]
Id = Annotated[str | None, Option("--id", metavar="COLUMN", help="Join several files on this column.")]
Modality = Annotated[
    list[str] | None,
    Option(
        metavar="NAME=KIND", help="Overrule a guess: photo=image, zip=category, id=ignore, or a group: face=au1,au2."
    ),
]
Dialogue = Annotated[str | None, Option(metavar="COLUMN", help="Each row's dialogue, for DialogueRNN.")]
Speaker = Annotated[str | None, Option(metavar="COLUMN", help="Each row's speaker, for DialogueRNN.")]
Encoder = Annotated[
    list[str] | None, Option(metavar="NAME=MODEL", help="A Hugging Face model or folder, for a kind or a modality.")
]
Preset = Annotated[str, Option(metavar="NAME", help="instant (no text encoder), fast, default or best.")]
Finetune = Annotated[bool, Option("--finetune", help="Train the encoders too.")]
Balanced = Annotated[bool, Option("--balanced", help="Treat all classes as equally common.")]
Lazy = Annotated[
    bool | None,
    Option("--lazy/--no-lazy", help="Run an encoder only where it may change the answer. [default: as saved]"),
]
Seed = Annotated[int, Option(min=0, metavar="N", help="The random seed.")]
Device = Annotated[str, Option(metavar="NAME", help="Where encoders run: auto, cpu or cuda.")]
NoCache = Annotated[bool, Option("--no-cache", help="Neither read nor write the cache of encoded media.")]
Ray = Annotated[str | None, Option(metavar="ADDRESS", help="Encode on this Ray cluster.")]
