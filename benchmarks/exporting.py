"""Exported models beside the originals, in CPU time on one thread.

FUSEWISE_BENCH_RELEASED names the interpreter of an environment with the last release, and FUSEWISE_BENCH_LIGHT that of
a light install, in which the exports then run. Both are optional.
"""

import os
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import pandas as pd
import torch

from benchmarks import inputs
from benchmarks.measure import Row, seconds
from fusewise import FusionClassifier, load
from fusewise.encoders.runtime import Runtime
from fusewise.table.objects import as_table

_RELEASED_TRAINING_ROWS = 100  # the release's model is only timed, and its encoders take nearly all the time
_COLD_REPEATS = 3
_ENCODED_ROWS = {"text": 512, "image": 24, "audio": 64, "video": 12}


class _Variant(NamedTuple):
    python: str
    model: Path
    bfloat16: bool = False


def against_the_original(scratch: Path, data: list[Path]) -> Iterator[Row]:
    """`fusewise predict` with no cache: its answers, and its time for all rows and for one."""
    for name, train, test in _tables(scratch, data):
        folder = scratch / name
        folder.mkdir()
        test.to_csv(folder / "rows.csv", index=False)
        test[:1].to_csv(folder / "row.csv", index=False)
        original = None
        for title, variant in _variants(train, folder).items():
            cold = median(_predict(variant, folder / "row.csv")[0] for _ in range(_COLD_REPEATS))
            whole, predictions = _predict(variant, folder / "rows.csv")
            original = predictions if original is None else original
            is_same_fit = variant.model.name != "released"
            yield {
                "data": f"{name}, {len(test):,} rows",
                "model": title,
                "agreement": f"{(predictions == original).mean():.1%}" if is_same_fit else "",
                "accuracy": f"{(predictions == test.iloc[:, -1]).mean():.1%}" if is_same_fit else "",
                "all rows, s": whole,
                "one row, s": cold,
                "folder MB": _megabytes(variant.model),
            }
    if light := os.environ.get("FUSEWISE_BENCH_LIGHT"):
        yield {"environment": "light", "MB": _megabytes(Path(light).parents[1])}


def back_ends(scratch: Path, data: list[Path]) -> Iterator[Row]:
    """Decoded inputs a second of each default encoder, in PyTorch with packed layers and in ONNX Runtime."""
    torch.set_num_threads(1)
    os.environ["OMP_NUM_THREADS"] = "1"
    for kind, rows in _ENCODED_ROWS.items():
        X, _ = inputs.table([kind], rows, scratch)

        model = FusionClassifier(device="cpu").fit(X[:4], [0, 1, 0, 1])  # only its encoder is timed
        modality = model.fitted().modalities[0]
        decoded = modality.read(as_table(X))
        encoders = {"PyTorch": (modality.encoder, False), "PyTorch, bfloat16": (modality.encoder, True)}
        for title, int8 in (("ONNX", False), ("ONNX, int8", True)):
            model.export(scratch / f"{kind} {title}", int8)
            encoders[title] = load(scratch / f"{kind} {title}").fitted().modalities[0].encoder, False
        row: Row = {"inputs a second": kind}
        for title, (encoder, bfloat16) in encoders.items():
            runtime = Runtime(device_name="cpu", allow_bfloat16=bfloat16)
            encoder.run(decoded[:2], runtime)
            row[title] = rows / seconds(partial(encoder.run, decoded, runtime), clock=time.process_time)
        yield row


def _tables(scratch: Path, data: list[Path]) -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame]]:
    """Each of the user's folders, or else generated posts, as training and test rows with the label last."""
    for folder in data:
        yield folder.name, _read(folder, "train"), _read(folder, "test")
    if not data:
        splits = [inputs.table(["text", "image"], 100, scratch, seed) for seed in (0, 1)]
        train, test = (X.assign(label=y) for X, y in splits)
        yield "generated", train, test


def _read(folder: Path, split: str) -> pd.DataFrame:
    """A CSV whose media files are named by their full paths, so that it can be written elsewhere."""
    rows = pd.read_csv(next(folder.glob(f"{split}.csv*")))
    for column, first in rows.iloc[0].items():
        if os.path.isfile(folder / str(first)):  # noqa: PTH113  # `Path.is_file` raises for a long text
            rows[column] = f"{folder}{os.sep}" + rows[column]
    return rows


def _variants(train: pd.DataFrame, folder: Path) -> dict[str, _Variant]:
    """Fit, save and export. The original in float32 comes first."""
    model = FusionClassifier(random_state=0).fit(train.iloc[:, :-1], train.iloc[:, -1])
    model.save(folder / "original")
    model.export(folder / "exported")
    model.export(folder / "int8", int8=True)
    light = os.environ.get("FUSEWISE_BENCH_LIGHT", sys.executable)
    variants = {
        "original": _Variant(sys.executable, folder / "original"),
        "original, bfloat16": _Variant(sys.executable, folder / "original", bfloat16=True),
        "exported": _Variant(light, folder / "exported"),
        "exported, int8": _Variant(light, folder / "int8"),
    }
    if python := os.environ.get("FUSEWISE_BENCH_RELEASED"):
        released = _Variant(python, folder / "released")
        variants |= {"release": released, "release, bfloat16": released._replace(bfloat16=True)}
        train[:_RELEASED_TRAINING_ROWS].to_csv(folder / "train.csv", index=False)
        fit = ["fit", folder / "train.csv", "--label", train.columns[-1], "--out", released.model]
        _cpu_seconds(variants["release, bfloat16"], *fit)
    return variants


def _predict(variant: _Variant, rows: Path) -> tuple[float, pd.Series]:
    out = rows.with_name("predictions.csv")
    spent = _cpu_seconds(variant, "predict", variant.model, rows, "--no-cache", "--out", out)
    return spent, pd.read_csv(out)["prediction"]


def _cpu_seconds(variant: _Variant, *arguments: Any) -> float:
    """Of one `fusewise` command."""
    environment = os.environ | {"OMP_NUM_THREADS": "1", "FUSEWISE_BFLOAT16": str(int(variant.bfloat16))}
    if variant.python != sys.executable:
        environment.pop("PYTHONPATH", None)
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    line = [variant.python, "-m", "fusewise", *map(str, arguments)]
    finished = subprocess.run(line, env=environment, capture_output=True, text=True)
    if finished.returncode:
        raise RuntimeError(finished.stderr)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def _megabytes(folder: Path) -> float:
    return sum(file.lstat().st_size for file in folder.rglob("*")) / 1e6
