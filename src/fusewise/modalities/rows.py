"""A table's rows once they are encoded: what every model reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from fusewise.encoders.runtime import Runtime
from fusewise.fusion.arrays import Array
from fusewise.modalities.base import Encoded, Modality, is_present
from fusewise.table.table import Table
from fusewise.table.values import to_categories


class Context(NamedTuple):
    """Each row's dialogue and speaker, as codes (n,). The rows of a dialogue are in spoken order."""

    dialogue: Array
    speaker: Array

    def take(self, rows: Array) -> "Context":
        return Context(self.dialogue[rows], self.speaker[rows])


@dataclass(frozen=True)
class Rows:
    """n rows of M modalities."""

    parts: list[Encoded]  # one for each modality
    context: Context | None = None
    problems: dict[str, list[str]] = field(default_factory=dict)  # by modality: where and why it is unreadable
    warnings: list[dict[str, str]] = field(default_factory=list)  # by broken column, for each table that was read

    @classmethod
    def encode(cls, modalities: Sequence[Modality], roles: Mapping[str, str], table: Table, runtime: Runtime) -> Self:
        """`roles` names the columns, if any, that give the dialogue and the speaker."""
        return cls.of({modality.name: modality.encode(table, runtime) for modality in modalities}, roles, table)

    @classmethod
    def of(cls, parts: Mapping[str, Encoded], roles: Mapping[str, str], table: Table) -> Self:
        """From each modality's encoding of the table, by name."""
        problems = {}
        for name, part in parts.items():
            if part.problems:
                problems[name] = [f"{table.where(row)}: {why}" for row, why in part.problems.items()]
        context = None
        if "dialogue" in roles:
            context = Context(_codes(table, roles["dialogue"]), _codes(table, roles.get("speaker")))
        return cls(list(parts.values()), context, problems)

    def __len__(self) -> int:
        return len(self.parts[0].status)

    @property
    def vectors(self) -> list[np.ndarray]:
        """One (n, width) array for each modality."""
        return [part.vectors for part in self.parts]

    @property
    def width(self) -> int:
        """Of all a row's vectors together."""
        return sum(vectors.shape[1] for vectors in self.vectors)

    @cached_property
    def status(self) -> np.ndarray:
        """(n, M) of Status."""
        return np.stack([part.status for part in self.parts], 1)

    @cached_property
    def present(self) -> np.ndarray:
        """(n, M) true where a modality can be used."""
        return is_present(self.status)

    @property
    def settled(self) -> dict[str, str]:
        """The formats of numbers and dates that these rows showed. Other rows of their file are read the same way."""
        formats: dict[str, str] = {}
        for part in self.parts:
            formats |= part.settled
        return formats

    def take(self, rows: np.ndarray | slice) -> Self:
        return type(self)([part.take(rows) for part in self.parts], self.context and self.context.take(rows))

    def select(self, modalities: Sequence[int]) -> Self:
        """The same rows with only some modalities."""
        return replace(self, parts=[self.parts[m] for m in modalities])

    def mix(self, modality: int, other: Encoded, where: np.ndarray) -> Self:
        """These rows, with one modality taken from `other` where a mask (n,) is true."""
        parts = list(self.parts)
        both = Encoded.concat([parts[modality], other])
        parts[modality] = both.take(np.arange(len(self)) + len(self) * where)
        return replace(self, parts=parts)


def group_codes(cells: np.ndarray) -> np.ndarray:
    """Equal cells get equal codes, and each blank one a code of its own."""
    codes = pd.factorize(to_categories(cells))[0]
    return np.where(codes < 0, codes.max(initial=0) + 1 + np.arange(len(codes)), codes)


def _codes(table: Table, column: str | None) -> np.ndarray:
    if column is None or table.find(column) is None:
        return np.arange(len(table))
    return group_codes(table.column(column))
