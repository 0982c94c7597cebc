"""Encoding from files, and the time for one row."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks import inputs
from benchmarks.measure import Row, command, seconds
from fusewise import FusionClassifier, read_views
from fusewise.encoders.runtime import Runtime
from fusewise.modalities.detection import recognise
from fusewise.modalities.registry import KINDS
from fusewise.table.objects import as_table
from fusewise.table.table import Table

ROWS = {"text": 512, "image": 128, "audio": 64}


def against_plain_loops(scratch: Path, data: list[Path]) -> Iterator[Row]:
    """Rows a second of each default encoder, beside a plain `transformers` loop with the same model."""
    from benchmarks import plain

    fastest = Runtime.choose(cache=False)
    by_precision = {runtime.dtype: runtime for runtime in (fastest, replace(fastest, allow_bfloat16=False))}
    for source, kind, column, table in _media_columns(scratch, data):
        modality = KINDS[kind].fit(column, [column], table, None, "default")
        cells = [str(modality.source(cell, table)) for cell in table.column(column) if cell]
        loop = plain.loop(kind, modality.encoder.name)
        loop(cells[:2])
        baseline = len(cells) / seconds(partial(loop, cells))
        row = {"input": f"{kind}, {source}", "plain rows/s": baseline}
        for dtype, runtime in by_precision.items():
            modality.encode(table.take(slice(2)), runtime)
            rate = len(cells) / seconds(partial(modality.encode, table, runtime), repeats=3)
            name = str(dtype).removeprefix("torch.")
            row |= {f"{name} rows/s": rate, f"{name} ratio": rate / baseline}
        yield row


def _media_columns(scratch: Path, data: list[Path]) -> Iterator[tuple[str, str, str, Table]]:
    """The source, kind, name and table of each column to encode."""
    for kind, rows in ROWS.items():
        X, _ = inputs.table([kind], rows, scratch)
        yield "generated", kind, kind, as_table(X)
    if folder := inputs.table_folder(data):
        table, _ = inputs.read_split(folder, "train")
        for name, (kind, _) in recognise(table).modalities.items():
            if kind in ("text", "image"):
                yield folder.name, kind, name, table.take(slice(ROWS[kind]))


def latency(scratch: Path, data: list[Path]) -> Iterator[Row]:
    """The median time for one row: in a running process, and from the start of a command."""
    yield from _warm_views(data)
    yield from _warm_media(scratch)
    yield from _cold_commands(scratch)


def _warm_views(data: list[Path]) -> Iterator[Row]:
    sets = {path.name: read_views(path) for path in data if path.is_file()}
    if not sets:
        views, y = inputs.views(680, (484, 256, 279), classes=68)  # the shape of the PIE faces
        sets["generated views"] = ({f"view{m}": view for m, view in enumerate(views)}, y)
    for name, (X, labels) in sets.items():
        model = FusionClassifier().fit(X, labels)
        row = {key: view[:1] for key, view in X.items()}
        for call in (model.predict, model.explain):
            yield {"one row": f"{call.__name__}, {name}", "ms": 1000 * seconds(partial(call, row), repeats=500)}


def _warm_media(scratch: Path) -> Iterator[Row]:
    X, y = inputs.table(["text", "image"], 100, scratch)
    new, _ = inputs.table(["text", "image"], 100, scratch, seed=1)
    runtime = Runtime.choose(cache=False)
    for cache in (False, True):
        model = FusionClassifier(cache=cache).fit(X, y)
        predicting: list[float] = []
        encoding: list[float] = []
        for place, row in enumerate(new.to_dict("records")):
            timings = [
                (predicting, partial(model.predict, [row])),
                (encoding, partial(_encode_only, model, as_table([row]), runtime)),
            ]
            for times, action in reversed(timings) if place % 2 else timings:  # whichever runs second is quicker
                times.append(1000 * seconds(action))
        yield {"one row": f"predict, text and image, cache {'on' if cache else 'off'}", "ms": median(predicting)}
        yield {"one row": "reading and encoding them alone", "ms": median(encoding)}


def _encode_only(model: FusionClassifier, table: Table, runtime: Runtime) -> None:
    for modality in model.fitted().modalities:
        modality.encode(table, runtime)


def _cold_commands(scratch: Path) -> Iterator[Row]:
    X, y = inputs.table(["tabular"], 2000, scratch)
    FusionClassifier().fit(X, y).save(scratch / "model")
    X[:1].to_csv(scratch / "row.csv", index=False)
    commands = {
        "`fusewise --help`": ["--help"],
        "`fusewise predict`, a plain table": ["predict", scratch / "model", scratch / "row.csv"],
    }
    for name, arguments in commands.items():
        yield {"one row": name, "ms": 1000 * median(command(*arguments).seconds for _ in range(9))}
