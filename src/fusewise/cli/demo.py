"""`fusewise demo`."""

import shlex
from contextlib import chdir
from pathlib import Path
from typing import Annotated

from typer import Argument

from fusewise.errors import InputError

_CREDITS = "EMOJI-CREDITS.md"
_SCRAMBLED_SHARE = 0.9  # of the keywords' characters
_RUINOUS_NOISE = 400  # a standard deviation, where pixels reach 255


def demo(
    folder: Annotated[Path, Argument(metavar="[FOLDER]", help="Where to write the example.")] = Path("fusewise-demo"),
) -> None:
    """Write a real example, then fit, predict and stress-test on it."""
    import zipfile
    from importlib.resources import files

    from fusewise.cli.common import out

    if folder.exists() and not (folder / _CREDITS).is_file() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} already holds other files. Name a new folder: fusewise demo FOLDER")
    with files("fusewise.cli").joinpath("emoji.zip").open("rb") as file, zipfile.ZipFile(file) as archive:
        archive.extractall(folder, [name for name in archive.namelist() if not (folder / name).exists()])
    out.print(f"Wrote an example in {folder}: emoji, each with a picture, keywords and a version, in nine groups.")
    out.print(f"\n$ cd {shlex.quote(str(folder))}", style="bold")
    with chdir(folder):
        _run("fit train.csv --label group --out model")
        _run("predict model test.csv --keep image,group --out predictions.csv")
        _show_weights()
        _run("evaluate model test.csv --report report.html")
    out.print(f"\nOpen {folder / 'report.html'} in a browser.", style="bold")


def _run(command: str) -> None:
    from fusewise.cli import app
    from fusewise.cli.common import out

    out.print(f"\n$ fusewise {command}", style="bold")
    if app(command.split(), standalone_mode=False):  # Ctrl-C comes back as an exit status
        raise KeyboardInterrupt


def _show_weights() -> None:
    import numpy as np
    import pandas as pd

    from fusewise import load
    from fusewise.cli.common import out, show
    from fusewise.modalities.image import pictures
    from fusewise.modalities.image.damages import noise
    from fusewise.modalities.text.damages import wrong_characters

    model = load("model")
    rng = np.random.default_rng(0)
    shown = []
    for row in pd.read_csv("test.csv").drop_duplicates("group").head(3).to_dict("records"):
        versions = {
            "as it is": row,
            "keywords blanked": row | {"keywords": None},
            "keywords scrambled": row | {"keywords": wrong_characters(row["keywords"], _SCRAMBLED_SHARE, rng)},
            "picture ruined": row | {"image": noise(pictures.load(Path(row["image"])), _RUINOUS_NOISE, rng)},
        }
        titles = [row["keywords"][:24], f"({row['group']})", "", ""]
        for title, name, answer in zip(titles, versions, model.explain(list(versions.values())).to_dict("records")):
            weights = (f"{answer[f'weight_{modality}']:.2f}" for modality in model.modalities_)
            shown.append([title, name, answer["prediction"], *weights])
    out.print("\nThe weights move away from an input that is blanked or ruined:\n", style="bold")
    show(out, ["Emoji", "Input", "Prediction", *model.modalities_], shown, text_columns=3)
