"""Files whose cells carry their own types: Parquet and JSON Lines."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from fusewise.errors import InputError
from fusewise.io.readers.text import open_text
from fusewise.table.objects import as_table, from_cell
from fusewise.table.table import Table, cell_array

_BUFFER_BYTES = 2**20  # read from a Parquet column at a time, so that a large row group is not held whole
_NO_CLASS = -1  # Hugging Face's code for a row with no label


def read_parquet(path: Path, rows: int) -> Iterator[Table]:
    """A Parquet file in parts of `rows` rows, without the index that pandas may have saved."""
    import pyarrow.parquet as pq

    with pq.ParquetFile(path, buffer_size=_BUFFER_BYTES, pre_buffer=False) as file:
        wanted = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
        class_names = _class_names(file.schema_arrow, wanted)
        first_line = 1
        for batch in file.iter_batches(rows, columns=wanted):
            frame = batch.to_pandas(ignore_metadata=True, integer_object_nulls=True)
            for column, names in class_names.items():
                if frame[column].isin([*names, _NO_CLASS, None]).all():
                    frame[column] = frame[column].map(names).astype(object)
            lines = first_line + np.arange(len(frame))
            first_line += len(frame)
            yield replace(as_table(frame), source=path.name, root=path.parent, lines=lines, place=f"{path.name} row")


def _class_names(schema: Any, columns: list[str]) -> dict[str, dict[int, str]]:
    """For each column that Hugging Face stores as class codes, the name of each code."""
    metadata = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    features = metadata.get("info", {}).get("features", {})
    return {
        column: dict(enumerate(feature["names"]))
        for column, feature in features.items()
        if column in columns and isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
    }


def read_json_lines(path: Path, rows: int) -> Iterator[Table]:
    """A file with a JSON object on each line, in parts of `rows` rows."""
    # A first pass finds the keys, so that every part has the same columns.
    names = dict.fromkeys(name for _, record in _numbered_records(path) for name in record)
    records = _numbered_records(path)
    while part := list(islice(records, rows)):
        columns = {}
        for name in names:
            columns[name] = cell_array(from_cell(record.get(name)) for _, record in part)
        lines = np.array([line for line, _ in part])
        yield Table(columns, path.name, path.parent, lines=lines, place=f"{path.name} line")


def _numbered_records(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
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
