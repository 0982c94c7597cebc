"""Decides what each column of a table is: the user's word first, then a guess."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from fusewise.encoders.base import EncoderChoice
from fusewise.errors import InputError, suggest
from fusewise.modalities.base import Modality
from fusewise.modalities.registry import KINDS
from fusewise.modalities.sources import mostly
from fusewise.modalities.tabular import measure
from fusewise.table.naming import names_ids
from fusewise.table.table import Table
from fusewise.table.values import to_categories, to_numbers, unfilled

Declared = Mapping[str, str | Sequence[str]]

ROLES = ("dialogue", "speaker")
WORDS = (*KINDS, *ROLES, "ignore")  # what a column can be declared as
_SAMPLE = 256
_ROW_NUMBER_NAME = re.compile(r"|unnamed.*|index|idx|level_0|__index_level_\d+__|row|row[ _]?(no|num|number)|#|no\.")
_LINK = re.compile(r"\w+://\S+|[^,;!?]*[/\\][^/\\]+\.\w{2,5}")
_CODE = re.compile(r"(?=.*\d)[\w.:@/#+-]+|[\w.+-]+@[\w.-]+|\w+://\S+", re.ASCII)


@dataclass
class Plan:
    modalities: dict[str, tuple[str, list[str]]] = field(default_factory=dict)  # name to kind and columns
    roles: dict[str, str] = field(default_factory=dict)  # role to column
    left_out: dict[str, str] = field(default_factory=dict)  # column to reason

    def add(self, name: str, kind: str, columns: list[str]) -> None:
        if name in self.modalities and not kind == self.modalities[name][0] == "tabular":
            raise InputError(f"Two modalities would be named {name!r}. Rename the column or the group.")
        self.modalities.setdefault(name, (kind, []))[1].extend(columns)

    def fit(
        self, names: Sequence[str], table: Table, encoders: Mapping[str, EncoderChoice], preset: str
    ) -> list[Modality]:
        for key in encoders:
            if key not in (keys := [*self.modalities, *KINDS]):
                raise InputError(f"The encoder for {key!r} names no modality or kind. {suggest(key, keys)}")
        planned = ((name, KINDS[self.modalities[name][0]], self.modalities[name][1]) for name in names)
        return [kind.fit(name, cols, table, kind.encoder_among(name, encoders), preset) for name, kind, cols in planned]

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


def recognise(table: Table, declared: Declared | None = None, label: str | None = None) -> Plan:
    plan, words, groups = Plan(), dict[str, str](), dict[str, str]()
    for name, choice in (declared or {}).items():
        if isinstance(choice, str):
            if choice not in WORDS:
                raise InputError(f"{choice!r} is no kind or role for {name!r}. {suggest(choice, WORDS)}")
            words[_existing(table, name)] = choice
        elif not isinstance(choice, Iterable):
            raise InputError(
                f"modalities[{name!r}] must be a kind, a role, 'ignore' or a list of columns, not {choice!r}."
            )
        else:
            groups |= {_existing(table, column): str(name) for column in choice}

    for column in table.columns:
        word = words.get(column)
        if column in groups and word is None:
            plan.add(groups[column], "tabular", [column])
        elif word in ROLES:
            plan.roles[word] = column
        elif word == "ignore":
            plan.left_out[column] = "ignored as asked"
        elif word:
            plan.add("tabular" if word == "tabular" else column, word, [column])
        elif column == label:
            plan.left_out[column] = "the label itself"
        else:
            _guess(plan, table, column)
    if not plan.modalities:
        reasons = "; ".join(f"{column!r} is {why}" for column, why in list(plan.left_out.items())[:5])
        raise InputError(f"{table.source} has no column to learn from. {reasons}".strip())
    return plan


def _existing(table: Table, name: str) -> str:
    table.column(str(name))
    return table.find(str(name)) or name


def _guess(plan: Plan, table: Table, column: str) -> None:
    cells = table.column(column)
    if cells.ndim == 2:
        return plan.add(column, "vector", [column])
    filled = np.flatnonzero(~unfilled(cells))
    if len(filled) == 0:
        plan.left_out[column] = "empty"
        return None
    rows = np.random.default_rng(0).permutation(filled)[:_SAMPLE]
    sample = replace(table, columns={column: cells}).take(rows)
    kind = next((kind for kind in KINDS.values() if kind.recognises(sample, column)), KINDS["tabular"])
    if kind.kind not in ("text", "tabular"):
        plan.add(column, kind.kind, [column])
        for other in kind.companions(sample, column):
            plan.add(f"{column}_{other}", other, [column])
        return None
    measured = measure(table, column)
    if reason := _identifier(table, column, filled, measured):
        plan.left_out[column] = reason
    elif measured or kind.kind == "tabular":
        plan.add("tabular", "tabular", [column])
    elif mostly(sample, column, lambda cell: bool(_LINK.fullmatch(str(cell)[:500]))):  # folders may name the class
        plan.left_out[column] = "links, or paths to files of a kind that is not read"
    else:
        plan.add(column, "text", [column])
    return None


def _identifier(table: Table, column: str, filled: np.ndarray, measured: Mapping[str, str] | None) -> str | None:
    """Why the column only tells rows apart, if so. In a table sorted by class it would give the label away."""
    if measured and measured["type"] == "date":
        return None
    if measured:
        values = to_numbers(table, column, measured["spelling"]).values[filled]
        if not (values == values.round()).all():
            return None
    else:
        values = to_categories(table.column(column)[filled])
    count, distinct = len(values), len(pd.unique(values))
    if measured and (distinct == count or column == "Unnamed: 0"):  # a saved index may repeat
        in_order = (np.diff(values) == 1).all() and values[0] in (0, 1)
        dense = count**2 > 20 * np.ptp(values) and count >= 20  # measurements so close together would repeat
        if (in_order and count > 3) or dense or _ROW_NUMBER_NAME.fullmatch(column.strip().casefold()):
            return "a row number"
    if names_ids(column) and (distinct > 50 or distinct > count / 2):
        return "an identifier"
    unique_codes = not measured and distinct > 0.95 * count and count >= 8
    return "an identifier" if unique_codes and all(map(_CODE.fullmatch, values[:_SAMPLE])) else None
