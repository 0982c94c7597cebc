"""Every step through Python, the command line and HTTP, for each kind, small and large. Nothing is cached."""

from collections.abc import Iterator
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

import pandas as pd

from benchmarks import inputs, serving
from benchmarks.measure import Row, command, in_new_process, seconds
from fusewise import FusionClassifier, evaluate, load

SIZES = {
    "vector": (100, 10_000),
    "tabular": (100, 10_000),
    "text": (50, 2000),
    "image": (20, 300),
    "audio": (20, 500),
    "video": (10, 100),
}


def every_kind(scratch: Path, data: list[Path]) -> Iterator[Row]:
    """The seconds of each step, for each kind at each of its sizes."""
    for kind, sizes in SIZES.items():
        for rows in sizes:
            X, y = inputs.table([kind], rows, scratch)
            file, model = scratch / ("rows.parquet" if kind == "vector" else "rows.csv"), scratch / "model"
            labelled = X.assign(label=y)
            write = labelled.to_parquet if kind == "vector" else labelled.to_csv
            write(file, index=False)
            row = {"kind": kind, "rows": rows} | in_new_process(_python, X, y, model)
            commands = {
                "fit": command("fit", file, "--out", model, "--no-cache"),
                "predict": command("predict", model, file, "--out", scratch / "out.csv", "--no-cache"),
                "evaluate": command("evaluate", model, file, "--protocol", "light", "--no-cache"),
            }
            row |= {f"`{name}`": taken for name, (taken, _) in commands.items()}
            row["commands' MB"] = max(peak for _, peak in commands.values())
            with serving.server(model) as (port, peak):
                send = partial(serving.post, HTTPConnection("127.0.0.1", port))
                assert send(serving.request_body(X[:1]))[0] == 200
                yield row | {"HTTP": seconds(partial(send, serving.request_body(X))), "server MB": peak[0]}


def _python(X: pd.DataFrame, y: list[int], folder: Path) -> Row:
    model = FusionClassifier(cache=False).fit(X[:10], y[:10])  # loads the encoder
    steps = {
        "fit": partial(model.fit, X, y),
        "predict": partial(model.predict, X),
        "explain": partial(model.explain, X),
        "evaluate": partial(evaluate, model, X, y, protocol="light"),
        "save": partial(model.save, folder),
        "load": partial(load, folder),
    }
    return {name: seconds(step) for name, step in steps.items()}
