"""Reading a labelled table for any task. Import it inside a command: it is heavy."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from fusewise.cli.common import err, listed, matching_columns, printable
from fusewise.errors import InputError
from fusewise.estimators.choosing import task_name
from fusewise.io.files import read_table
from fusewise.table.labels import file_labels
from fusewise.table.matching.fields import expand_parents
from fusewise.table.quantities import read_quantity
from fusewise.table.table import Table, cell_array
from fusewise.table.tags import file_tags, read_tags
from fusewise.table.values import blank
from fusewise.tasks.amounts import read_amounts
from fusewise.tasks.classification import Classification
from fusewise.tasks.guessing import Guess, guess_task
from fusewise.tasks.multilabel import MultiLabel
from fusewise.tasks.regression import Regression
from fusewise.tasks.weights import read_weights


@dataclass(frozen=True)
class Labelled:
    """A table from a file, as `fit` takes it."""

    X: Table
    y: pd.Series | pd.DataFrame  # named after the columns or the variable that it came from
    groups: np.ndarray | None
    task: str
    choice: str  # a sentence that says which task was chosen, and why
    weights: np.ndarray | None = None
    ids: pd.Series | None = None  # the column that files were joined on, or the paths of a folder's files


def read_labelled(
    paths: Sequence[Path],
    labels: Sequence[str],
    task: str | None,
    split: str | None,
    group: str | None = None,
    id_column: str | None = None,
    weight: str | None = None,
) -> Labelled:
    """A table without its label, group, weight and join columns. What was merged or left out is said on standard error.

    `labels` are the values of `--label`. Without a `task`, it is guessed.
    """
    task = task_name(task) if task else None
    label = labels[0] if len(labels) == 1 else None
    table = expand_parents(read_table(paths, label, id_column, split), [*labels, *filter(None, [group, weight])])
    table = _out_of_views(table, [*labels, *filter(None, [weight])])
    columns = _label_columns(table, labels)
    if group and table.find(group) in columns:
        raise InputError("--group names the label, so no class could be both learned and scored. Name another column.")
    if weight and table.find(weight) in columns:
        raise InputError("--weight names the label. Name another column.")

    notes: list[str] = []
    if len(columns) > 1:
        if task not in (None, MultiLabel.name):
            raise InputError(f"Several --label columns are tags, but the task is {task}. Name one column.")
        guess = Guess(MultiLabel.name, f"--label names {len(columns):,} columns")
        y = pd.DataFrame({column: table.column(column) for column in columns})
        labelled = read_tags(y).labelled
    else:
        guess = Guess(task, "--task says so") if task else guess_task(table, columns[0])
        y, notes = _read_column(table, columns[0], guess.task, for_training=split != "test")
        y.name = label if label and not Path(label).is_file() else "label"
        labelled = y.notna().to_numpy()
    if not labelled.all():
        notes.append(f"Left out {(~labelled).sum():,} of {len(y):,} rows, which have no label.")
    weights = read_weights(table, weight, labelled) if weight else None
    if weights is not None and (weightless := (labelled & (weights == 0)).sum()):
        notes.append(f"Left out {weightless:,} of {len(y):,} rows, whose weight is 0.")
    for note in notes:
        err.print(printable(note))

    features = table.drop(filter(None, [*columns, group, weight, table.id_column]))
    advice = "" if task or len(columns) > 1 else f" {guess.doubt or '--task overrules this.'}"
    choice = f"The task is {guess.task}, since {guess.reason}.{advice}"
    ids = pd.Series(table.column(table.id_column), name=table.id_column) if table.id_column else None
    return Labelled(features, y, table.column(group) if group else None, guess.task, printable(choice), weights, ids)


def _out_of_views(table: Table, labels: Sequence[str]) -> Table:
    """A joined file that holds only numbers is read as one view. Its features that `--label` names become columns."""
    columns, headers = dict(table.columns), dict(table.headers)
    for view, features in table.headers.items():
        own = Table(dict(zip(features, table.columns[view].T)))
        named = {own.find(name) for typed in labels if not table.find(typed) for name in matching_columns(own, typed)}
        if not (taken := [name for name in features if name in named]):
            continue
        others = [place for place, name in enumerate(features) if name not in named]
        columns[view], headers[view] = columns[view][:, others], [features[place] for place in others]
        if not others:
            del columns[view], headers[view]
        columns |= {name: own.column(name) for name in taken}
    return replace(table, columns=columns, headers=headers)


def _label_columns(table: Table, labels: Sequence[str]) -> list[str]:
    """The columns that `--label` names: one by one, as "a,b", or as "tag_*"."""
    names = []
    for typed in labels:
        names += [typed] if table.find(typed) or Path(typed).is_file() else matching_columns(table, typed)
    if len(names) > 1:
        for name in names:
            if table.column(name).ndim > 1:
                raise InputError(f"{name!r} holds vectors. Each of several --label columns must hold 0 or 1.")
        return list(dict.fromkeys(table.find(name) or name for name in names))

    if names and (column := table.find(names[0])):
        return [column]
    has_views = any(cells.ndim == 2 for cells in table.columns.values())
    # The reader names the labels "label" if they come from a file, or from a variable beside the views.
    if (not names or Path(names[0]).is_file() or has_views) and (column := table.find("label")):
        return [column]
    if not names:
        raise InputError(f"Name the column to predict with --label. {table.source} has {listed(table.columns)}.")
    return names  # reading it will offer the nearest name


def _read_column(table: Table, column: str, task: str, for_training: bool) -> tuple[pd.Series, list[str]]:
    """One column as the task's estimator takes `y`, and notes on how it was read."""
    if task == Regression.name:
        return _read_quantity(table, column, for_training), []
    if task == Classification.name:
        return _read_classes(table, column)
    tags, notes = file_tags(table, column)
    return pd.Series(cell_array(tags.tolist()) if tags.ndim > 1 else tags, dtype=object), notes


def _read_quantity(table: Table, column: str, for_training: bool) -> pd.Series:
    """As numbers, or as texts such as "72.5 kg", from which the model learns its unit."""
    values, unit = read_amounts(table, column)
    if for_training:
        read_quantity(replace(table, columns={column: values}), column)  # refuses a column with nothing to learn
    y = pd.Series(values)
    return y.map(lambda value: f"{value} {unit}", na_action="ignore") if unit else y


def _read_classes(table: Table, column: str) -> tuple[pd.Series, list[str]]:
    """As categories, which the classifier never takes for a quantity. Numbers with decimals become text."""
    labels, notes = file_labels(table, column)
    y = pd.Series(labels, dtype=labels.dtype).mask(blank(labels))
    if any(isinstance(label, float) and not label.is_integer() for label in y.dropna().unique().tolist()):
        y = y.map("{:.15g}".format, na_action="ignore")
    return y.astype("category"), notes
