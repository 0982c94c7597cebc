"""Files and folders to tables: the entry points."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from fusewise.errors import InputError
from fusewise.io.combining import combine
from fusewise.io.folders import read_folders, split_folders
from fusewise.io.paths import data_files, is_label_file, stem, tables_in, without_test_files
from fusewise.io.readers import ALL_ROWS, read_file
from fusewise.table.labels import file_labels
from fusewise.table.naming import by_split
from fusewise.table.table import Column, Table, normalise_text


def read_views(*paths: Path | str, split: str | None = None) -> tuple[dict[str, Column], np.ndarray | None]:
    """Read feature views and their labels from files, ready for `fit`.

    A view is a matrix of features with one row for each sample.

    Parameters
    ----------
    *paths : str or Path
        A `.mat` or `.npz` file of views; or one `.csv` or `.npy` file for each view, with a file of labels;
        or a folder of such files.
    split : {"train", "validation", "test"}, default=None
        The split to read, where the names of a folder's files or of a file's variables show several.
        None reads all rows.

    Returns
    -------
    X : dict of str to array
        The views by name, each of shape (n_samples, n_features). A sparse matrix stays sparse.
        A file that holds more than numbers gives its columns instead, each of shape (n_samples,).
    y : ndarray of shape (n_samples,) or None
        The labels, or None if the files hold none.

    Raises
    ------
    InputError
        If a file is absent or damaged, or if the files' rows cannot be matched.

    Examples
    --------
    >>> import tempfile
    >>> import numpy as np
    >>> from fusewise import read_views
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     np.savez(f"{folder}/faces.npz", colour=np.ones((4, 3)), shape=np.ones((4, 2)), y=[0, 1, 1, 0])
    ...     X, y = read_views(f"{folder}/faces.npz")
    >>> {name: view.shape for name, view in X.items()}
    {'colour': (4, 3), 'shape': (4, 2)}
    >>> y
    array([0, 1, 1, 0])
    """
    table = read_table([Path(path) for path in paths], split=split)
    y = file_labels(table, "label")[0] if table.find("label") else None
    views = table.drop(["label", table.id_column] if table.id_column else ["label"])
    return dict(views.columns), y


def read_table(
    paths: Sequence[Path], label: str | None = None, id_column: str | None = None, split: str | None = None
) -> Table:
    """All the rows of a table, or of feature views in one file, several files or a folder.

    `label` names a column, a variable or a file. Labels from a variable or a label file come as "label".
    `id_column` names the column on which to join files.
    `split` ("train" or "test") picks one where there are several, and None takes all rows.
    """
    return Table.concat(stream_table(paths, ALL_ROWS, label, id_column, split))


def stream_table(
    paths: Sequence[Path],
    rows: int = 2048,
    label: str | None = None,
    id_column: str | None = None,
    split: str | None = None,
    expected: Collection[str] = (),
) -> Iterator[Table]:
    """The rows of `read_table`, `rows` at a time. One text or Parquet table is never held whole.

    Folders without tables hold a file for each row: see `read_folders`.
    Files that share a header with some `expected` column are parts of one table, not views.
    """
    paths = list(map(Path, paths))
    if paths and all(path.is_dir() for path in paths):
        folders = without_test_files(paths) if split == "train" else paths
        paths = [inner for folder in folders for inner in split_folders(folder, split)]
        if not any(map(tables_in, paths)):
            yield from read_folders(paths, rows, split)
            return
    named_files = chain.from_iterable(data_files(path) for path in paths)
    files = list(dict.fromkeys(named_files))
    label_file = None
    if label and is_label_file(label):
        label_file, label = data_files(Path(label))[0], None
        files = [file for file in files if not file.samefile(label_file)]
    if not files:
        raise InputError("No data file was given. Name a table, a file of views or a folder of them.")
    in_folder = any(path.is_dir() for path in paths)
    if split == "train" and not in_folder:
        files = without_test_files(files)

    # `split` chooses among a folder's files. Files that the user named are all read.
    groups = by_split([(stem(file), file) for file in files], split if in_folder else None)
    for number, group in enumerate(groups):
        name, path = group[0]
        is_view = in_folder and bool(name)  # in a folder only a file named just "train" or the like is a whole table
        parts = None
        if len(group) == 1 and not label_file and not is_view:
            parts = _single_table(path, rows, label, id_column, split)
        for part in parts or [combine(group, label_file, label, id_column, split, expected)]:
            yield from _slices(replace(part, file_group=number), rows)


def _single_table(
    path: Path, rows: int, label: str | None, id_column: str | None, split: str | None
) -> Iterator[Table] | None:
    """The parts of a file that is a table by itself, or None if it has no header, which makes it a view."""
    parts = read_file(path, rows, label, split)
    first = next(parts)
    if first.headerless:
        return None
    if label:
        _check_one_label_column(first, label)
    if id_column:
        first.column(id_column)  # raises if there is none
        id_column = first.find(id_column)
    return (replace(part, id_column=id_column) for part in chain([first], parts))


def _check_one_label_column(table: Table, label: str) -> None:
    """A second column with the label's name would be taken for a feature and give the answer away."""
    label_names = normalise_text(label), normalise_text(f"{label}.1")
    if sum(normalise_text(name) in label_names for name in table.columns) > 1:
        raise InputError(f"{table.source} has two columns named {label!r}. Remove or rename one.")


def _slices(table: Table, rows: int) -> Iterator[Table]:
    if len(table) <= rows or rows == ALL_ROWS:
        yield table
        return
    for start in range(0, len(table), rows):
        yield table.take(slice(start, start + rows))
