"""What the commands share: reading options, and printing. Import it inside a command: it is heavy."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from fnmatch import fnmatchcase

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table as Grid

from fusewise import progress
from fusewise.encoders.cluster import ray_cluster
from fusewise.errors import InputError
from fusewise.modalities.detection import declarable
from fusewise.table.table import Table

_UNFOLDED_WIDTH = 1000


def _console(stderr: bool) -> Console:
    """Users' text is printed as it is, never as markup. Away from a terminal, no line is folded."""
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else _UNFOLDED_WIDTH
    return Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=stderr, width=width)


out = _console(stderr=False)
err = _console(stderr=True)


def pairs(option: str, typed: Iterable[str] | None) -> dict[str, str]:
    """The values of an option that is written NAME=VALUE, by name."""
    values = {}
    for text in typed or ():
        name, _, value = text.rpartition("=")
        if not (name and value):
            raise InputError(f"{option} takes NAME=VALUE, not {text!r}.")
        values[name.strip()] = value.strip()
    return values


def declared(
    table: Table, typed: Iterable[str] | None, dialogue: str | None = None, speaker: str | None = None
) -> dict[str, str | list[str]]:
    """`--modality`, `--dialogue` and `--speaker` as the estimator's `modalities`."""
    chosen: dict[str, str | list[str]] = {}
    for name, value in pairs("--modality", typed).items():
        names_columns = "," in value or "*" in value or table.find(value)
        # After a column's name, any other single word is a mistyped kind, which the estimator will name.
        names_group = table.find(value) and not table.find(name)  # as in when=date, if "date" is a column
        if (value.lower() in declarable() and not names_group) or (table.find(name) and not names_columns):
            chosen[name] = value.lower()
        else:
            chosen[name] = matching_columns(table, value)
    for role, column in (("dialogue", dialogue), ("speaker", speaker)):
        if column:
            chosen[column] = role
    return chosen


def matching_columns(table: Table, patterns: str) -> list[str]:
    """The columns that "au1,au2" or "au*" names. A pattern that matches none is kept, to be refused by name."""
    columns = []
    for pattern in map(str.strip, patterns.split(",")):
        matches = [column for column in table.columns if fnmatchcase(column, pattern)]
        columns += matches or [pattern]
    return columns


@contextmanager
def working(ray: str | None = None) -> Iterator[None]:
    """Show progress bars if standard error is a terminal, and encode on a Ray cluster if one is named."""
    with ExitStack() as stack:
        if err.is_terminal:
            stack.enter_context(progress.listening(_bar))
        if ray:
            stack.enter_context(ray_cluster(ray))
        yield


@contextmanager
def _bar(description: str, total: int) -> Iterator[progress.Advance]:
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(*columns, console=err, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(printable(description), total=total)
        yield lambda done: bar.advance(task, done)


def show(console: Console, header: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1) -> None:
    """A plain table whose later columns, the numbers, are set right."""
    grid = Grid(box=None, pad_edge=False)
    for place, title in enumerate(header):
        grid.add_column(printable(title), justify="left" if place < text_columns else "right", overflow="fold")
    for row in rows:
        grid.add_row(*(printable(str(cell)) for cell in row))
    console.print(grid, soft_wrap=False)


def printable(text: str) -> str:
    """Text that cannot steer a terminal."""
    return "".join(c if c.isprintable() else " " for c in text)


def listed(names: Iterable[str], most: int = 12) -> str:
    """The first few names in quotes, and a count of the rest."""
    quoted = [repr(name) for name in names]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most} more" if len(quoted) > most else "")
