"""Decides what each column of a table is: as the user declared it, or else by a guess."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from fusewise.encoders.base import EncoderChoice
from fusewise.errors import InputError, suggest
from fusewise.modalities.base import Modality
from fusewise.modalities.media.sources import mostly
from fusewise.modalities.registry import KINDS, OTHER_WORDS, ROLES, TYPES
from fusewise.modalities.tabular import codes, identifiers
from fusewise.modalities.tabular.fields import measured_field
from fusewise.modalities.text.languages import split_words
from fusewise.table import lists
from fusewise.table.table import Table
from fusewise.table.values import blank_or_null, to_categories, to_numbers

Declared = Mapping[str, str | Sequence[str]]

LABEL_ITSELF = "the label itself"  # why such a column is left out
_SAMPLE = 256  # cells from which a column's kind is guessed
_LONGEST_LINK = 500  # characters that are looked at
_TAGS_SAMPLE = 4096  # cells, in which tags must recur
_CATEGORY_WORDS, _ROWS_PER_CATEGORY = 3, 4  # strings of fewer words, that repeat so often, are categories
_URL = re.compile(r"\w+://\S+")
_WORDS_BESIDE_A_LINK = 2  # with fewer, it may be a link that holds a space
# A first folder of up to three words, which does not end as the 4 of 4/5 does, and a file that is no web site.
_PATH = re.compile(r"(?:[^\s,;!?/\\]+ ){0,2}(?!(?<= )\d+/\d)[^\s,;!?/\\]*(?:[/\\][^,;!?/\\]*)*[/\\][^/\\]+\.\w{2,5}")
_ENDS_IN_A_SITE = re.compile(r"\s\S+\.(?:com|org|net)$")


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
    types: dict[str, str] = field(default_factory=dict)  # of the tabular columns that their cells do not decide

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
        fitted, table = [], replace(table, declared_types=self.types)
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
    return [*KINDS, *OTHER_WORDS]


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
        if word in TYPES or (column in groups and word is None):
            _add_to_table(plan, table, column, groups.get(column, "tabular"), word)
        elif word in ROLES:
            plan.roles[word] = column
        elif word == "ignore":
            plan.left_out[column] = "ignored as asked"
        elif word == "tabular":
            _add_to_table(plan, table, column, "tabular", None)
        elif word:
            plan.add(column, word, column)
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


def _add_to_table(plan: Plan, table: Table, column: str, name: str, declared_type: str | None) -> None:
    """Put a column in a tabular modality. Unless its type is given, its cells decide it."""
    cells = table.column(column)
    may_be_tags = not declared_type and cells.ndim == 1 and not measured_field(table, column)
    if may_be_tags and lists.are_tags(cells[_filled_rows(cells)[:_TAGS_SAMPLE]]):
        declared_type = "tags"
    if declared_type:
        plan.types[column] = declared_type
    plan.add(name, "tabular", column)


def _filled_rows(cells: np.ndarray) -> np.ndarray:
    """The rows that are neither blank nor an empty list, shuffled."""
    empty = blank_or_null(cells)
    if cells.dtype == object:
        empty |= np.fromiter(map(lists.is_empty_list, cells), bool)
    return np.random.default_rng(0).permutation(np.flatnonzero(~empty))


def _guess(plan: Plan, table: Table, column: str, strata: np.ndarray | None) -> None:
    cells = table.column(column)
    if cells.ndim == 2:
        may_be_lists = isinstance(cells, np.ndarray) and not table.headerless and column not in table.headers
        if may_be_lists and identifiers.are_id_lists(column, lists.whole_vectors(cells[:_TAGS_SAMPLE])):
            _add_to_table(plan, table, column, "tabular", "tags")
        else:
            plan.add(column, "vector", column)
        return
    shuffled = _filled_rows(cells)
    if len(shuffled) == 0:
        plan.left_out[column] = "empty"
        return
    sample = replace(table, columns={column: cells}).take(shuffled[:_SAMPLE])
    if mostly(sample, column, _has_link_among_words):  # the link may end as a picture's path does
        plan.add(column, "text", column)
        return
    kind = next((kind for kind in KINDS.values() if kind.recognises(sample, column)), KINDS["tabular"])
    if kind.kind in ("vector", "series") and (rows := lists.whole_vectors(cells[shuffled[:_TAGS_SAMPLE]])):
        are_short_and_uneven = kind.kind == "vector" and lists.are_uneven(sample.column(column))
        if are_short_and_uneven or identifiers.are_id_lists(column, rows):
            _add_to_table(plan, table, column, "tabular", "tags")
            return
    if kind.kind not in ("text", "tabular"):
        plan.add(column, kind.kind, column)
        for other in kind.companions(sample, column):
            plan.add(f"{column}_{other}", other, column)
        return

    measured = measured_field(table, column)
    shuffled_strata = None if strata is None else strata[shuffled]
    if measured and measured.pieces > 1:
        _add_pieces(plan, column, measured.read(table, column)[0], strata)
    elif measured and measured.type == "number" and not measured.units:
        _add_number(plan, column, to_numbers(table, column, str(measured.format)).values, strata)
    elif measured:
        plan.add("tabular", "tabular", column)
    elif table.find(column) not in table.categorical and lists.are_tags(cells[shuffled[:_TAGS_SAMPLE]]):
        _add_to_table(plan, table, column, "tabular", "tags")
    elif mostly(sample, column, lists.is_word_list):  # sentences, or more words than a column of tags can have
        plan.add(column, "text", column)
    elif reason := identifiers.among_strings(column, cells[shuffled], shuffled_strata):
        plan.left_out[column] = reason
    elif kind.kind == "tabular" or _repeat(cells[shuffled], sample.column(column)):
        plan.add("tabular", "tabular", column)
    elif mostly(sample, column, _is_link):  # a path's folder may name the class
        plan.left_out[column] = "links, or paths to files of a kind that is not read"
    elif mostly(sample, column, identifiers.is_code) and _tell_of_label(cells[shuffled], shuffled_strata):
        plan.add("tabular", "tabular", column)
    else:
        plan.add(column, "text", column)


def _add_number(plan: Plan, column: str, values: np.ndarray, strata: np.ndarray | None) -> None:
    """Whole numbers may be codes or identifiers."""
    if reason := _why_identifier(column, values, strata):
        plan.left_out[column] = reason
        return
    filled = np.isfinite(values)
    whole = filled.any() and (values[filled] == values[filled].round()).all()
    if whole and strata is not None and codes.are_codes(values[filled], strata[filled]):
        plan.types[column] = "category"
    plan.add("tabular", "tabular", column)


def _add_pieces(plan: Plan, column: str, values: np.ndarray, strata: np.ndarray | None) -> None:
    """Joined numbers (rows, pieces) may be an identifier, such as the invoice number 17/2024."""
    for piece in values.T:
        if reason := _why_identifier(column, piece, strata):
            plan.left_out[column] = reason
            return
    plan.add("tabular", "tabular", column)


def _why_identifier(column: str, values: np.ndarray, strata: np.ndarray | None) -> str | None:
    filled = np.isfinite(values)
    if not filled.any() or (values[filled] != values[filled].round()).any():
        return None
    return identifiers.among_numbers(column, values[filled], None if strata is None else strata[filled])


def _repeat(cells: np.ndarray, sample: np.ndarray) -> bool:
    """Whether short strings are a category of many values. A sample alone would show them seldom repeating."""
    short = np.mean([len(split_words(str(cell))) for cell in sample]) < _CATEGORY_WORDS
    return bool(
        short and not any(map(_is_link, sample)) and len(cells) >= _ROWS_PER_CATEGORY * len(set(map(str, cells)))
    )


def _tell_of_label(cells: np.ndarray, strata: np.ndarray | None) -> bool:
    return strata is not None and codes.values_tell(to_categories(cells), strata)


def _is_link(cell: object) -> bool:
    text = str(cell)[:_LONGEST_LINK].strip()
    return bool(_URL.fullmatch(text) or (_PATH.fullmatch(text) and not _ENDS_IN_A_SITE.search(text)))


def _has_link_among_words(cell: object) -> bool:
    if not isinstance(cell, str) or "://" not in cell or lists.is_word_list(cell):
        return False
    words = split_words(_URL.sub(" ", cell[:_LONGEST_LINK]))
    return sum(word[0].isalpha() for word in words) >= _WORDS_BESIDE_A_LINK
