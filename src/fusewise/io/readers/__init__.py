"""One file to tables, by the reader that its extension names."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fusewise.errors import InputError, not_installed
from fusewise.io.readers.arrays import read_arrays
from fusewise.io.readers.compression import content_name, uncompressed_name
from fusewise.io.readers.delimited import read_delimited
from fusewise.io.readers.json_files import read_json, read_json_lines
from fusewise.io.readers.records import read_arrow, read_parquet
from fusewise.io.readers.text import NotText
from fusewise.io.readers.workbooks import read_workbook
from fusewise.table.table import Table

ARRAY_SUFFIXES = {".mat", ".npz", ".npy"}
WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
DELIMITED_SUFFIXES = {".csv", ".tsv"}
_JSON_READERS = {".jsonl": read_json_lines, ".ndjson": read_json_lines, ".json": read_json}
_ARROW_READERS = {
    **dict.fromkeys([".parquet", ".pq"], read_parquet),
    **dict.fromkeys([".feather", ".ftr", ".arrow", ".arrows", ".ipc"], read_arrow),
}
RECORD_READERS = _JSON_READERS | _ARROW_READERS
ALL_ROWS = 100_000  # the rows read at a time when all of them are wanted

# Text that could pass for a CSV, and binary formats. A file with any other extension is tried as a CSV.
_UNREAD_SUFFIXES = {".arff", ".xml", ".html", ".htm", ".yaml", ".yml", ".sql", ".md", ".rtf", ".pdf", ".libsvm", ".svm"}
_UNREAD_SUFFIXES |= {".dta", ".sav", ".sas7bdat", ".xpt", ".rds", ".rdata", ".pkl", ".pickle", ".pt", ".h5", ".hdf5"}
_UNREAD_SUFFIXES |= {".db", ".sqlite", ".orc", ".avro", ".numbers", ".docx", ".7z", ".rar"}
_FORMATS_READ = (
    "The formats that are read are CSV, TSV, JSON and JSON Lines (also compressed or zipped), Excel, ODS, Parquet, "
    "Feather, Arrow, .mat, .npz, .npy, and a folder with a subfolder for each class."
)


def suffix(path: Path) -> str:
    """A file's extension in lower case, before that of any compression."""
    return Path(uncompressed_name(path)).suffix.lower()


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
        extension = Path(content_name(path)).suffix.lower()
        is_compressed = uncompressed_name(path) != path.name
        if extension in _UNREAD_SUFFIXES:
            raise InputError(f"{path.name} is in the format {extension}, which is not read. {_FORMATS_READ}")
        if is_compressed and extension in {*ARRAY_SUFFIXES, *WORKBOOK_SUFFIXES, *_ARROW_READERS}:
            raise InputError(f"{path.name} holds a {extension} file, which is not read compressed. Unpack it.")
        if extension in ARRAY_SUFFIXES:
            parts = iter([read_arrays(path, label, split, joined)])
        elif extension in RECORD_READERS:
            parts = RECORD_READERS[extension](path, rows)
        elif extension in WORKBOOK_SUFFIXES:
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
    except NotText:
        raise InputError(
            f"{path.name} is not a text file. Check that its extension names its format. {_FORMATS_READ}"
        ) from None
    except ModuleNotFoundError as error:
        raise InputError(f"Cannot read {path}. {not_installed(str(error.name))}") from None
    except UnicodeError as error:
        raise InputError(f"{path.name} mixes text encodings ({error}). Save it again as UTF-8.") from None
    except Exception as error:
        reason = str(error).partition("\n")[0]
        raise InputError(
            f"Cannot read {path} ({reason:.200}). Check that it is whole and that its extension names its format."
        ) from error
