"""A table's rows as vectors with a presence mask: what every model reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from fusewise.encoders.runtime import Runtime
from fusewise.modalities.base import Encoded, Modality, Status
from fusewise.table.table import Table
from fusewise.table.values import to_categories


class Context(NamedTuple):
    """Each row's dialogue and speaker, as codes (n,). The rows of a dialogue are in spoken order."""

    dialogue: Tensor
    speaker: Tensor

    def take(self, rows: Tensor | np.ndarray) -> "Context":
        return Context(self.dialogue[rows], self.speaker[rows])


@dataclass(frozen=True)
class Rows:
    vectors: list[Tensor]  # one (n, width) a modality
    status: np.ndarray  # (n, M) of Status
    context: Context | None = None
    problems: dict[str, list[str]] = field(default_factory=dict)  # by modality: where and why it is unreadable

    @classmethod
    def encode(cls, modalities: Sequence[Modality], roles: Mapping[str, str], table: Table, runtime: Runtime) -> Self:
        return cls.of({modality.name: modality.encode(table, runtime) for modality in modalities}, roles, table)

    @classmethod
    def of(cls, parts: Mapping[str, Encoded], roles: Mapping[str, str], table: Table) -> Self:
        problems = {
            name: [f"{table.where(row)}: {why}" for row, why in part.problems.items()]
            for name, part in parts.items()
            if part.problems
        }
        context = None
        if "dialogue" in roles:
            context = Context(*(_codes(table, roles.get(role)) for role in Context._fields))
        vectors, status, _ = zip(*parts.values())
        return cls(list(vectors), np.stack(status, 1), context, problems)

    def __len__(self) -> int:
        return len(self.status)

    @cached_property
    def present(self) -> Tensor:
        return torch.from_numpy(self.status == Status.OK)

    def fingerprints(self) -> np.ndarray:
        """Equal for equal rows, within one process."""
        return np.array([hash(tuple(map(bytes, row))) for row in zip(*map(np.asarray, self.vectors))])

    def take(self, rows: Tensor | np.ndarray) -> Self:
        rows = np.asarray(rows)
        context = self.context.take(rows) if self.context else None
        return type(self)([vectors[rows] for vectors in self.vectors], self.status[rows], context)

    def select(self, modalities: Sequence[int]) -> Self:
        return replace(self, vectors=[self.vectors[m] for m in modalities], status=self.status[:, modalities])

    def mix(self, modality: int, other: Encoded, where: np.ndarray) -> Self:
        """These rows, with one modality taken from `other` where a mask (n,) is true."""
        vectors, status = list(self.vectors), self.status.copy()
        vectors[modality] = torch.where(torch.from_numpy(where)[:, None], other.vectors, vectors[modality])
        status[where, modality] = other.status[where]
        return replace(self, vectors=vectors, status=status)


def group_codes(cells: np.ndarray) -> np.ndarray:
    """Equal cells get equal codes, and each blank one a code of its own."""
    codes = pd.factorize(to_categories(cells))[0]
    return np.where(codes < 0, codes.max(initial=0) + 1 + np.arange(len(codes)), codes)


def _codes(table: Table, column: str | None) -> Tensor:
    if column is None or table.find(column) is None:
        return torch.arange(len(table))
    return torch.from_numpy(group_codes(table.column(column)))
