"""Files in Arrow's types: Parquet, Feather and Arrow IPC."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fusewise.table.objects import as_table
from fusewise.table.table import Table

_BUFFER_BYTES = 2**20  # read from a Parquet column at a time, so that a large row group is not held whole
_FILE_MAGIC = b"ARROW1"  # starts Arrow's file format, which Feather is; Hugging Face writes the stream format


def read_parquet(path: Path, rows: int) -> Iterator[Table]:
    """A Parquet file in parts of `rows` rows, without the index that pandas may have saved."""
    import pyarrow.parquet as pq

    with pq.ParquetFile(path, buffer_size=_BUFFER_BYTES, pre_buffer=False) as file:
        yield from _tables(path, file.iter_batches(rows), file.schema_arrow)


def read_arrow(path: Path, rows: int) -> Iterator[Table]:
    """A Feather or Arrow IPC file in the parts that it was written in, whatever `rows` is."""
    import pyarrow as pa

    with path.open("rb") as file:
        if file.peek().startswith(_FILE_MAGIC):
            reader = pa.ipc.open_file(file)
            batches = map(reader.get_batch, range(reader.num_record_batches))
        else:
            batches = reader = pa.ipc.open_stream(file)
        yield from _tables(path, batches, reader.schema)


def _tables(path: Path, batches: Iterable[Any], schema: Any) -> Iterator[Table]:
    first_line = 1
    for batch in filter(len, batches):
        table = as_table(batch.replace_schema_metadata(schema.metadata))
        lines = first_line + np.arange(len(table))
        first_line += len(table)
        yield replace(table, source=path.name, root=path.parent, lines=lines, place=f"{path.name} row")
