"""What `audit` finds of planted faults, and what it and `monitor` cost."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import inputs
from benchmarks.measure import Row, command, seconds
from fusewise import FusionClassifier, audit, read_views

_FAULTY_SHARE = 0.05
_cpu_seconds = partial(seconds, clock=time.process_time)


def planted_faults(scratch: Path, data: list[Path]) -> Iterator[Row]:
    """With 5% of the labels changed at random, or one view passed round 5% of the rows: the share in the top 5%."""
    sets: dict[str, tuple[Any, Any]] = {}
    for path in data:
        sets[path.name] = read_views(path) if path.is_file() else inputs.read_split(path, "train")
    views, labels = inputs.views(2000, (200, 60, 20))
    for name, (X, y) in (sets or {"generated": (dict(zip("abc", views)), labels)}).items():
        rng = np.random.default_rng(0)
        faulty = rng.choice(len(y), int(_FAULTY_SHARE * len(y)), replace=False)
        classes, codes = np.unique(y, return_inverse=True)
        codes[faulty] = (codes[faulty] + rng.integers(1, len(classes), len(faulty))) % len(classes)
        yield {"data": name, "fault": "labels", "found %": _found(X, classes[codes], faulty)}
        for view in X if isinstance(X, dict) else ():
            order = np.arange(len(y))
            order[faulty] = np.roll(faulty, 1)
            yield {"data": name, "fault": view, "found %": _found(X | {view: X[view][order]}, y, faulty)}


def _found(X: Any, y: np.ndarray, faulty: np.ndarray) -> float:
    top = audit(X, y, task="classification")["row"][: len(faulty)]
    return 100 * float(np.isin(faulty, top).mean())


def costs(scratch: Path, data: list[Path]) -> Iterator[Row]:
    """An audit against a fit, and `fusewise monitor` as the file grows."""
    table, model = inputs.table(["tabular"], 2000, scratch), FusionClassifier()
    model.fit(*table).save(scratch / "model")  # so that no timing includes an import
    for name, rows in {"a table": table, "three views": inputs.views(2000, (200, 60, 20))}.items():
        fit, audited = _cpu_seconds(partial(model.fit, *rows)), _cpu_seconds(partial(audit, *rows))
        yield {"2,000 rows of": name, "fit CPU-s": fit, "audit CPU-s": audited}
    for count in (100_000, 1_000_000):
        inputs.table(["tabular"], count, scratch, seed=1)[0].to_csv(scratch / "new.csv", index=False)
        taken, peak = command("monitor", scratch / "model", scratch / "new.csv")
        yield {"rows that `fusewise monitor` reads": count, "s": taken, "peak MB": peak}
