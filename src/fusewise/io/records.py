"""Files whose cells carry their own types: Parquet and JSON Lines."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from fusewise.errors import InputError
from fusewise.io.sheets import open_text
from fusewise.table.objects import as_table, from_cell
from fusewise.table.table import Table, cell_array


def read_parquet(path: Path, rows: int) -> Iterator[Table]:
    import pyarrow.parquet as pq

    with pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
        schema = file.schema_arrow
        wanted = [name for name in schema.names if not name.startswith("__index_level_")]
        info = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {})
        class_names = {
            name: dict(enumerate(feature["names"]))
            for name, feature in info.get("features", {}).items()
            if name in wanted and isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
        }
        start = 1
        for batch in file.iter_batches(rows, columns=wanted):
            frame = batch.to_pandas(ignore_metadata=True, integer_object_nulls=True)
            for name, names in class_names.items():
                if frame[name].isin([*names, -1, None]).all():  # -1 is a row with no label
                    frame[name] = frame[name].map(names).astype(object)
            lines = np.arange(start, start := start + len(frame))
            yield replace(as_table(frame), source=path.name, root=path.parent, lines=lines, place=f"{path.name} row")


def read_json_lines(path: Path, rows: int) -> Iterator[Table]:
    # A first pass finds the keys, so that every part has the same columns.
    names = dict.fromkeys(name for _, record in _records(path) for name in record)
    base, records = Table({}, path.name, path.parent, place=f"{path.name} line"), _records(path)
    while part := list(islice(records, rows)):
        columns = {name: cell_array(from_cell(record.get(name)) for _, record in part) for name in names}
        yield replace(base, columns=columns, lines=np.array([line for line, _ in part]))


def _records(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    with open_text(path) as file:
        for line, text in enumerate(file, 1):
            if text.isspace():
                continue
            try:
                record = json.loads(text)
            except (ValueError, RecursionError):
                record = None
            if not isinstance(record, dict):
                raise InputError(
                    f"{path.name} line {line} is not a JSON object. "
                    'Write one whole row on each line, such as {"text": "...", "label": "a"}.'
                )
            yield line, record
