"""One file to tables, by the reader that its extension names."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fusewise.errors import InputError
from fusewise.io.readers.arrays import read_arrays
from fusewise.io.readers.delimited import read_delimited
from fusewise.io.readers.records import read_json_lines, read_parquet
from fusewise.io.readers.workbooks import read_workbook
from fusewise.table.table import Table

ARRAY_SUFFIXES = {".mat", ".npz", ".npy"}
WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
RECORD_READERS = {
    ".jsonl": read_json_lines,
    ".ndjson": read_json_lines,
    ".json": read_json_lines,
    ".parquet": read_parquet,
    ".pq": read_parquet,
}
ALL_ROWS = 100_000  # the rows read at a time when all of them are wanted


def suffix(path: Path) -> str:
    """A file's extension in lower case, without a final .gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_file(
    path: Path,
    rows: int = ALL_ROWS,
    label: str | None = None,
    split: str | None = None,
    joined: bool = False,
    header: bool | None = None,
) -> Iterator[Table]:
    """One file in one or more parts of `rows` rows. A file of arrays is always one part.

    `label` and `split` choose among a file's arrays. `joined` says that other files describe the same rows.
    `header` says whether a text file or a workbook has one; None finds out.
    """
    parts: Iterator[Table]
    with _naming_errors(path):
        if suffix(path) in ARRAY_SUFFIXES:
            parts = iter([read_arrays(path, label, split, joined)])
        elif suffix(path) in RECORD_READERS:
            parts = RECORD_READERS[suffix(path)](path, rows)
        elif path.suffix.lower() in WORKBOOK_SUFFIXES:
            parts = read_workbook(path, rows, header, joined)
        else:
            parts = read_delimited(path, rows, header, joined)
        empty = True
        for part in parts:
            empty = False
            yield part
    if empty:
        raise InputError(f"{path.name} has no rows of data.")


@contextmanager
def _naming_errors(path: Path) -> Iterator[None]:
    """Turn whatever a format's library raises for a damaged file into an InputError that names the file."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except UnicodeError as error:
        raise InputError(f"{path.name} mixes text encodings ({error}). Save it again as UTF-8.") from None
    except Exception as error:
        reason = str(error).partition("\n")[0]
        raise InputError(
            f"Cannot read {path} ({reason:.200}). Check that it is whole and that its extension names its format."
        ) from error
