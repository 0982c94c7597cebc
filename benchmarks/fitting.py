"""Fitting: against the paper's schedule, by preset, and at scale."""

import os
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import torch
from sklearn.model_selection import train_test_split

from benchmarks import inputs
from benchmarks.measure import Row, command, in_new_process, seconds
from fusewise import FusionClassifier, read_views
from fusewise.estimators.base import PRESETS

PAPERS_SCHEDULE = "pdf:epochs=100:batch_size=16:patience=none"


def against_the_papers_schedule(scratch: Path, data: list[Path]) -> Iterator[Row]:
    """On 80% of the rows."""
    sets = {path.name: read_views(path) for path in data if path.is_file()}
    views, y = inputs.views(1500, (200, 60, 20))
    FusionClassifier(method="pdf:epochs=1").fit(views, y)  # so that no timing includes an import
    for name, (X, labels) in (sets or {"generated": (dict(zip("abc", views)), y)}).items():
        rows = train_test_split(range(len(labels)), test_size=0.2, stratify=labels, random_state=0)[0]
        train = {key: view[rows] for key, view in X.items()}, labels[rows]
        ours = seconds(partial(FusionClassifier().fit, *train), 3)
        theirs = seconds(partial(FusionClassifier(method=PAPERS_SCHEDULE).fit, *train))
        yield {"views": name, "rows": len(rows), "auto s": ours, "pdf s": theirs, "ratio": theirs / ours}


def presets(scratch: Path, data: list[Path]) -> Iterator[Row]:
    """On one thread and from an empty cache. The first fit includes importing and loading the encoders."""
    if (folder := inputs.table_folder(data)) is None:
        folder = scratch
        for seed, (split, rows) in enumerate({"train": 400, "test": 200}.items()):
            X, y = inputs.table(["text", "image"], rows, scratch, seed)
            X.assign(label=y).to_csv(scratch / f"{split}.csv", index=False)
    for preset in PRESETS:
        os.environ["FUSEWISE_CACHE_DIR"] = str(scratch / preset)  # two presets may share an encoder
        yield in_new_process(_preset, folder, preset)


def _preset(folder: Path, preset: str) -> Row:
    torch.set_num_threads(1)
    model, (X, y) = FusionClassifier(preset=preset), inputs.read_split(folder, "test")
    cpu = partial(seconds, clock=time.process_time)
    first, second = (cpu(partial(model.fit, *inputs.read_split(folder, "train"))) for _ in range(2))
    rate = len(y) / cpu(partial(model.predict, X))
    scores = {"out-of-fold %": 100 * model.held_out_["fusion"], "test %": 100 * model.score(X, y)}
    return {"preset": preset, "fit CPU-s": first, "second fit CPU-s": second, "rows per CPU-s": rate, **scores}


def scale(scratch: Path, data: list[Path]) -> Iterator[Row]:
    """Time and memory as the rows grow: of a fit on views, and of `fusewise predict` on a table."""
    for rows in (20_000, 200_000):
        yield in_new_process(_fit_views, rows)
    FusionClassifier().fit(*inputs.table(["tabular"], 2000, scratch)).save(scratch / "model")
    for rows in (100_000, 1_000_000):
        inputs.table(["tabular"], rows, scratch, seed=1)[0].to_csv(scratch / "new.csv", index=False)
        taken, peak = command("predict", scratch / "model", scratch / "new.csv", "--out", scratch / "out.csv")
        yield {"rows that `fusewise predict` reads": rows, "s": taken, "peak MB": peak}


def _fit_views(rows: int) -> Row:
    X, y = inputs.views(rows, (256, 256, 256))
    return {"rows of three 256-wide views": rows, "fit s": seconds(partial(FusionClassifier().fit, X, y))}
