"""Decides what each column of a table is: as the user declared it, or else by a guess."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from fusewise.encoders.base import EncoderChoice
from fusewise.errors import InputError, suggest
from fusewise.modalities import codes
from fusewise.modalities.base import Modality
from fusewise.modalities.media.sources import mostly
from fusewise.modalities.registry import KINDS
from fusewise.modalities.tabular import Field, measured_field
from fusewise.modalities.text.languages import split_words
from fusewise.table.naming import is_id_name
from fusewise.table.table import Table
from fusewise.table.values import blank_or_null, to_categories, to_numbers

Declared = Mapping[str, str | Sequence[str]]

ROLES = ("dialogue", "speaker")
LABEL_ITSELF = "the label itself"  # why such a column is left out
_SAMPLE = 256  # cells from which a column's kind is guessed
_LONGEST_LINK = 500  # characters that are looked at
_MANY_IDS = 50  # distinct values, above which a column that is named like an id is one
_UNIQUE_SHARE = 0.95  # of distinct values, above which codes are identifiers
_FEWEST_CODES = 8  # rows; fewer are all different by chance
_FEWEST_DENSE = 20  # rows from which distinct whole numbers can be too close together to be measurements
_EXPECTED_REPEATS = 10  # that measurements so close together would have, for none to be telling
_CATEGORY_WORDS, _ROWS_PER_CATEGORY = 3, 4  # strings of fewer words, that repeat so often, are categories
_ROW_NUMBER_NAME = re.compile(r"|unnamed.*|index|idx|level_0|__index_level_\d+__|row|row[ _]?(no|num|number)|#|no\.")
_LINK = re.compile(r"\w+://\S+|[^,;!?]*[/\\][^/\\]+\.\w{2,5}")
_CODE = re.compile(r"(?=.*\d)[\w.:@/#+-]+|[\w.+-]+@[\w.-]+|\w+://\S+", re.ASCII)


class Planned(NamedTuple):
    """A modality before it is fitted."""

    kind: str
    columns: list[str]


@dataclass
class Plan:
    """What will become of each column."""

    modalities: dict[str, Planned] = field(default_factory=dict)  # by name
    roles: dict[str, str] = field(default_factory=dict)  # role to column
    left_out: dict[str, str] = field(default_factory=dict)  # column to reason
    codes: set[str] = field(default_factory=set)  # columns of whole numbers that are read as categories

    def add(self, name: str, kind: str, column: str) -> None:
        """Put a column in a modality. Only a tabular one takes several."""
        if name in self.modalities and not kind == self.modalities[name].kind == "tabular":
            raise InputError(f"Two modalities would be named {name!r}. Rename the column or the group.")
        self.modalities.setdefault(name, Planned(kind, [])).columns.append(column)

    def fit(
        self, names: Sequence[str], table: Table, encoders: Mapping[str, EncoderChoice], preset: str
    ) -> list[Modality]:
        """The modalities of these names, fitted to the table."""
        known = [*self.modalities, *KINDS]
        for key in encoders:
            if key not in known:
                raise InputError(f"The encoder for {key!r} names no modality or kind. {suggest(key, known)}")
        fitted, table = [], replace(table, categorical=table.categorical | self.codes)
        for name in names:
            kind, columns = KINDS[self.modalities[name].kind], self.modalities[name].columns
            fitted.append(kind.fit(name, columns, table, kind.encoder_among(name, encoders), preset))
        return fitted

    def describe(self, table: Table, modalities: Sequence[Modality]) -> dict[str, str]:
        """How each column is read, or why it is left out."""
        uses = defaultdict(list)
        for modality in modalities:
            for column in modality.columns:
                within = "" if modality.name == column else f", in {modality.name}"
                uses[column].append(modality.describe(column) + within)
        for role, column in self.roles.items():
            uses[column].append(f"the {role}")
        return {c: "; ".join(uses[c]) or f"left out: {self.left_out.get(c, 'not used')}" for c in table.columns}


def declarable() -> list[str]:
    """The words that a column can be declared as."""
    return [*KINDS, *ROLES, "ignore"]


def recognise(
    table: Table, declared: Declared | None = None, labels: Collection[str] = (), strata: np.ndarray | None = None
) -> Plan:
    """Plan each column.

    `declared` is the estimator's `modalities`, `labels` the columns that hold `y`, and `strata` the rows' classes.
    """
    plan = Plan()
    words, groups = _declarations(table, declared or {})
    for column in table.columns:
        word = words.get(column)
        if column in groups and word is None:
            plan.add(groups[column], "tabular", column)
        elif word in ROLES:
            plan.roles[word] = column
        elif word == "ignore":
            plan.left_out[column] = "ignored as asked"
        elif word:
            plan.add("tabular" if word == "tabular" else column, word, column)
        elif column in labels:
            plan.left_out[column] = LABEL_ITSELF
        else:
            _guess(plan, table, column, strata)
    if not plan.modalities:
        reasons = "; ".join(f"{column!r} is {why}" for column, why in list(plan.left_out.items())[:5])
        raise InputError(f"{table.source} has no column to learn from. {reasons}".strip())
    return plan


def _declarations(table: Table, declared: Declared) -> tuple[dict[str, str], dict[str, str]]:
    """The word that each column was declared as, and the group that each was put in."""
    words, groups = {}, {}
    for name, choice in declared.items():
        if isinstance(choice, str):
            if choice not in declarable():
                raise InputError(f"{choice!r} is no kind or role for {name!r}. {suggest(choice, declarable())}")
            words[_existing(table, name)] = choice
        elif isinstance(choice, Iterable):
            groups.update({_existing(table, column): str(name) for column in choice})
        else:
            raise InputError(
                f"modalities[{name!r}] must be a kind, a role, 'ignore' or a list of columns, not {choice!r}."
            )
    return words, groups


def _existing(table: Table, name: str) -> str:
    """The column's own name. If there is no such column, this raises an error that offers the nearest."""
    table.column(str(name))
    return table.find(str(name)) or name


def _guess(plan: Plan, table: Table, column: str, strata: np.ndarray | None) -> None:
    cells = table.column(column)
    if cells.ndim == 2:
        plan.add(column, "vector", column)
        return
    filled = np.flatnonzero(~blank_or_null(cells))
    if len(filled) == 0:
        plan.left_out[column] = "empty"
        return
    rows = np.random.default_rng(0).permutation(filled)[:_SAMPLE]
    sample = replace(table, columns={column: cells}).take(rows)
    kind = next((kind for kind in KINDS.values() if kind.recognises(sample, column)), KINDS["tabular"])
    if kind.kind not in ("text", "tabular"):
        plan.add(column, kind.kind, column)
        for other in kind.companions(sample, column):
            plan.add(f"{column}_{other}", other, column)
        return
    measured = measured_field(table, column)
    if reason := _identifier(table, column, filled, measured):
        plan.left_out[column] = reason
    elif measured and measured.type == "number" and strata is not None:
        _add_number(plan, column, to_numbers(table, column, str(measured.format)).values, strata)
    elif measured or kind.kind == "tabular" or _repeat(cells[filled], sample.column(column)):
        plan.add("tabular", "tabular", column)
    elif mostly(sample, column, _is_link):  # a path's folder may name the class
        plan.left_out[column] = "links, or paths to files of a kind that is not read"
    else:
        plan.add(column, "text", column)


def _add_number(plan: Plan, column: str, values: np.ndarray, strata: np.ndarray) -> None:
    """Whole numbers may be codes or record numbers."""
    filled = np.isfinite(values)
    values, strata = values[filled], strata[filled]
    whole = (values == values.round()).all()
    if whole and codes.numbers_sorted_records(values, strata):
        plan.left_out[column] = "a record number, in a table that is sorted by the target"
        return
    if whole and codes.are_codes(values, strata):
        plan.codes.add(column)
    plan.add("tabular", "tabular", column)


def _repeat(cells: np.ndarray, sample: np.ndarray) -> bool:
    """Whether short strings are a category of many values. A sample alone would show them seldom repeating."""
    short = np.mean([len(split_words(str(cell))) for cell in sample]) < _CATEGORY_WORDS
    return bool(
        short and not any(map(_is_link, sample)) and len(cells) >= _ROWS_PER_CATEGORY * len(set(map(str, cells)))
    )


def _is_link(cell: object) -> bool:
    return bool(_LINK.fullmatch(str(cell)[:_LONGEST_LINK]))


def _identifier(table: Table, column: str, filled: np.ndarray, measured: Field | None) -> str | None:
    """Why the column only tells rows apart, if so. In a table sorted by class it would give the label away."""
    if measured is None:
        values = to_categories(table.column(column)[filled])
    elif measured.type == "number":
        values = to_numbers(table, column, str(measured.format)).values[filled]
        if not (values == values.round()).all():
            return None
    else:
        return None
    count, distinct = len(values), len(pd.unique(values))
    if measured and (distinct == count or column == "Unnamed: 0") and _numbers_rows(values, column):
        return "a row number"  # a saved index may repeat
    if is_id_name(column) and (distinct > _MANY_IDS or distinct > count / 2):
        return "an identifier"
    unique_codes = not measured and distinct > _UNIQUE_SHARE * count and count >= _FEWEST_CODES
    return "an identifier" if unique_codes and all(map(_CODE.fullmatch, values[:_SAMPLE])) else None


def _numbers_rows(values: np.ndarray, column: str) -> bool:
    """Whether distinct whole numbers count the rows, lie too close to be measurements, or are named as an index."""
    counts_up = len(values) > 3 and values[0] in (0, 1) and (np.diff(values) == 1).all()
    pairs = len(values) ** 2 / 2
    dense = len(values) >= _FEWEST_DENSE and pairs > _EXPECTED_REPEATS * np.ptp(values)
    return bool(counts_up or dense or _ROW_NUMBER_NAME.fullmatch(column.strip().casefold()))
