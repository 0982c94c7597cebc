"""Doing without an encoder: the preset "instant" against AutoGluon, and lazy prediction against full prediction."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import inputs
from benchmarks.measure import Row, seconds
from fusewise import FusionClassifier, FusionRegressor
from fusewise.io.files import read_table
from fusewise.table.table import Table

_TIMED_ROWS, _TIMED_AT_ONCE = 512, 128
_COVERAGE = 0.9
_CALIBRATION_BINS = 10


def instant_against_autogluon(scratch: Path, data: list[Path]) -> Iterator[Row]:
    """Each fit runs on one thread of a new process. FUSEWISE_BENCH_AUTOGLUON names the Python that has AutoGluon."""
    for folder in data or [_generated(scratch)]:
        ours = _scored_fit(sys.executable, "instant", folder)
        measure = list(ours)[-1]
        row = {"table": folder.name, "measure": measure, "instant": 100 * ours[measure], "CPU s": ours["seconds"]}
        if python := os.environ.get("FUSEWISE_BENCH_AUTOGLUON"):
            theirs = _scored_fit(python, "autogluon", folder)
            row |= {"AutoGluon": 100 * theirs[measure], "its CPU s": theirs["seconds"]}
            row["ratio"] = theirs["seconds"] / ours["seconds"]
        yield row


def lazy_against_full(scratch: Path, data: list[Path]) -> Iterator[Row]:
    """The scores are of all the test rows. The first few hundred are timed, with no cache."""
    for folder in data or [_generated(scratch)]:
        (X, y), (test, truth) = _read(folder, "train"), _read(folder, "test")
        model = (FusionRegressor if y.dtype.kind == "f" else FusionClassifier)().fit(X, y)
        in_full = model.predict(test)
        qualities = {lazy: _quality(model.set_params(lazy=lazy), test, truth, in_full) for lazy in (False, True)}
        times = _cpu_seconds(model.set_params(cache=False), test)
        for lazy, quality in qualities.items():
            speed = {"CPU s": times[lazy], "times as fast": times[False] / times[lazy]}
            yield {"table": folder.name, "lazy": str(lazy)} | quality | speed


def _cpu_seconds(model: Any, test: Table) -> dict[bool, float]:
    """Full and lazy prediction take turns, so that a change in the machine's load falls on both."""
    model.set_params(lazy=False).predict(test.take(slice(8)))  # loads the encoders
    times = {False: 0.0, True: 0.0}
    for start in range(0, min(len(test), _TIMED_ROWS), _TIMED_AT_ONCE):
        rows = test.take(slice(start, start + _TIMED_AT_ONCE))
        for lazy in times:
            model.set_params(lazy=lazy)
            times[lazy] += seconds(lambda rows=rows: model.predict(rows), clock=time.process_time)  # type: ignore[misc]
    return times


def _quality(model: Any, test: Table, truth: np.ndarray, in_full: np.ndarray) -> Row:
    """In percent."""
    told = model.explain(test)
    if isinstance(model, FusionRegressor):
        low, high = model.predict_interval(test, _COVERAGE).T
        covered = (low <= truth) & (truth <= high)
        miscalibration = abs(np.sqrt(np.mean(np.square((told["prediction"] - truth) / told["spread"]))) - 1)
    else:
        covered = np.array([label in own for label, own in zip(truth, model.predict_set(test, _COVERAGE))])
        miscalibration = _calibration_error(told["confidence"], told["prediction"] == truth)
    shares = {
        "skipped": (told.filter(like="status_") == "skipped").any(axis=1).mean(),
        "score": model.score(test, truth),
        "agreement": model.score(test, in_full),
        "calibration error": miscalibration,
        "covered": covered.mean(),
    }
    return {name: 100 * float(share) for name, share in shares.items()}


def _calibration_error(confidence: pd.Series, correct: pd.Series) -> float:
    """The mean gap between confidence and accuracy, over equal ranges of confidence."""
    gaps = np.bincount((confidence * _CALIBRATION_BINS).astype(int), confidence - correct)
    return float(np.abs(gaps).sum() / len(confidence))


def _scored_fit(python: str, name: str, folder: Path) -> dict[str, Any]:
    line = [python, Path(__file__).with_name("scored_fit.py"), name, _file(folder, "train"), _file(folder, "test")]
    one_thread = os.environ | {"OMP_NUM_THREADS": "1"}
    done = subprocess.run(list(map(str, line)), env=one_thread, check=True, stdout=subprocess.PIPE)
    return json.loads(done.stdout.splitlines()[-1])


def _file(folder: Path, split: str) -> Path:
    """It may be compressed."""
    return next(folder.glob(f"{split}.csv*"))


def _read(folder: Path, split: str) -> tuple[Table, np.ndarray]:
    table = read_table([_file(folder, split)])
    return table.drop(list(table.columns)[-1:]), pd.read_csv(_file(folder, split)).iloc[:, -1].to_numpy()


def _generated(scratch: Path) -> Path:
    folder = scratch / "generated"
    folder.mkdir()
    for seed, split in enumerate(["train", "test"]):
        X, y = inputs.table(["text", "tabular"], 1000, folder, seed)
        X.assign(label=y).to_csv(folder / f"{split}.csv", index=False)
    return folder
