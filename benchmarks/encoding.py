"""Encoding from files, and the time for one row."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import cycle
from pathlib import Path
from statistics import median

from benchmarks import inputs
from benchmarks.measure import Row, command, seconds
from fusewise import FusionClassifier, read_views
from fusewise.encoders.runtime import Runtime
from fusewise.modalities.detection import recognise
from fusewise.modalities.registry import KINDS
from fusewise.table.objects import as_table

ROWS = {"text": 512, "image": 128, "audio": 64}


def against_plain_loops(scratch: Path, data: list[Path]) -> Iterator[Row]:
    from benchmarks import plain

    tables = [("generated", kind, kind, as_table(inputs.table([kind], n, scratch)[0])) for kind, n in ROWS.items()]
    if folder := inputs.table_folder(data):
        table = inputs.read_split(folder, "train")[0]
        found = recognise(table).modalities.items()
        tables += [
            (folder.name, k, name, table.take(slice(ROWS[k]))) for name, (k, _) in found if k in ("text", "image")
        ]
    fastest = Runtime.choose(cache=False)
    for source, kind, column, table in tables:
        modality = KINDS[kind].fit(column, [column], table, None, "default")
        cells = [str(modality.source(cell, table)) for cell in table.column(column) if cell]
        loop = plain.loop(kind, modality.encoder.name)
        loop(cells[:2])
        baseline = len(cells) / seconds(partial(loop, cells))
        row = {"input": f"{kind}, {source}", "plain rows/s": baseline}
        for runtime in {r.dtype: r for r in (fastest, replace(fastest, allow_bfloat16=False))}.values():
            modality.encode(table.take(slice(2)), runtime)
            rate, name = len(cells) / seconds(partial(modality.encode, table, runtime), 3), str(runtime.dtype)[6:]
            row |= {f"{name} rows/s": rate, f"{name} ratio": rate / baseline}
        yield row


def latency(scratch: Path, data: list[Path]) -> Iterator[Row]:
    sets = {path.name: read_views(path) for path in data if path.is_file()}
    views, y = inputs.views(680, (484, 256, 279), 68)
    for name, (X, labels) in (sets or {"generated views": ({f"view{m}": v for m, v in enumerate(views)}, y)}).items():
        model, row = FusionClassifier().fit(X, labels), {key: view[:1] for key, view in X.items()}
        for call in (model.predict, model.explain):
            yield {"one row": f"{call.__name__}, {name}", "ms": 1000 * seconds(partial(call, row), 500)}

    X, y = inputs.table(["text", "image"], 100, scratch)
    for cache in (False, True):
        model, runtime = FusionClassifier(cache=cache).fit(X, y), Runtime.choose(cache=False)
        new = inputs.table(["text", "image"], 100, scratch, seed=1)[0]
        ours, bare = [], []
        for row, order in zip(new.to_dict("records"), cycle([1, -1])):
            table = as_table([row])

            def encoders_alone() -> None:
                for modality in model.fitted_.modalities:  # noqa: B023
                    modality.encoder.run(modality.read(table), runtime)  # noqa: B023

            for times, action in [(ours, partial(model.predict, [row])), (bare, encoders_alone)][::order]:
                times.append(1000 * seconds(action))
        yield {"one row": f"predict, text and image, cache {'on' if cache else 'off'}", "ms": median(ours)}
        yield {"one row": "reading and encoding them alone", "ms": median(bare)}
    yield {"one row": "`fusewise --help`", "ms": 1000 * median(command("--help")[0] for _ in range(9))}
