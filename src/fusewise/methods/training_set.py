"""Labelled rows, encoded once and ready for any method."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from fusewise.encoders.runtime import Runtime
from fusewise.errors import InputError
from fusewise.methods.folds import link_rows
from fusewise.modalities.base import Corruption, Encoded, Modality
from fusewise.modalities.rows import Rows
from fusewise.modalities.status_counts import StatusCounts
from fusewise.sampling import rows_at_once
from fusewise.table.table import Table
from fusewise.tasks.base import Task
from fusewise.tasks.weights import Weights, take_weights


class _CopyBudget(NamedTuple):
    in_all: int
    per_row: int


_MEDIA_COPIES = _CopyBudget(512, 2)  # few, since an encoder must read each one
_FEATURE_COPIES = _CopyBudget(2048, 16)


class Copies(NamedTuple):
    """Damaged copies of some training rows, with every modality damaged."""

    of: np.ndarray  # (k,) the row that each one copies
    rows: Rows


@dataclass(frozen=True)
class TrainingSet:
    """What a method fits.

    Attributes
    ----------
    task : Task
    modalities : list of Modality
    rows : Rows
        The encoded rows: `rows.vectors` has an (n, width) array for each modality, and `rows.present` is (n, M).
    y : ndarray
        The true values. For a classification, each row's index into `task.classes`.
    groups : ndarray of shape (n,)
        Rows with one code (a group, a dialogue, or duplicates) must never be split between folds.
    weights : ndarray of shape (n,), or None
        How many rows each counts for. All are above 0.
    """

    task: Task
    modalities: list[Modality]
    roles: dict[str, str]  # role to column
    table: Table  # the raw rows
    rows: Rows
    y: np.ndarray
    groups: np.ndarray
    runtime: Runtime
    origin: np.ndarray  # (n,) each row's place in the set that this one was taken from
    keep_rows: bool = False  # the model may store training rows
    weights: Weights = None
    unlabelled: int = 0  # how many rows were left out for a blank target
    # Damaged media by modality, seed and origin. Subsets share it.
    _damaged: dict[tuple[str, int, int], Encoded] = field(default_factory=dict)

    @classmethod
    def encode(
        cls,
        task: Task,
        modalities: Sequence[Modality],
        roles: Mapping[str, str],
        table: Table,
        y: np.ndarray,
        groups: np.ndarray | None,
        runtime: Runtime,
    ) -> Self:
        """Encode a table's rows, and refuse a modality that is empty or mostly unreadable."""
        rows = Rows.encode(modalities, roles, table, runtime)
        StatusCounts([m.name for m in modalities]).add(rows.status, rows.problems).require_readable(tolerated=0)
        for modality, present in zip(modalities, rows.present.T):
            if not present.any():
                raise InputError(f"{modality.name!r} is empty in every labelled row of {table.source}. Ignore it.")
        modalities = [replace(m, width=vectors.shape[1]) for m, vectors in zip(modalities, rows.vectors)]
        table = table.with_settled(rows.settled)
        linked = link_rows(modalities, rows, groups, task.strata(y))
        return cls(task, modalities, dict(roles), table, rows, y, linked, runtime, np.arange(len(table)))

    def __len__(self) -> int:
        return len(self.y)

    @property
    def names(self) -> list[str]:
        """Of the modalities."""
        return [modality.name for modality in self.modalities]

    @property
    def widths(self) -> list[int]:
        """Of the modalities' vectors."""
        return [modality.width for modality in self.modalities]

    def take(self, rows: np.ndarray) -> Self:
        """A subset, with nothing encoded again."""
        weights = take_weights(self.weights, rows)
        return replace(
            self,
            task=self.task.for_rows(self.y[rows], weights),
            table=self.table.take(rows),
            rows=self.rows.take(rows),
            y=self.y[rows],
            groups=self.groups[rows],
            origin=self.origin[rows],
            weights=weights,
        )

    def select(self, names: Sequence[str]) -> Self:
        """The same rows with only the modalities of these names."""
        kept = [m for m, name in enumerate(self.names) if name in names]
        return replace(self, modalities=[self.modalities[m] for m in kept], rows=self.rows.select(kept))

    def read_by(self, modalities: Sequence[Modality]) -> Self:
        """The same rows through other encoders, such as fine-tuned ones."""
        rows = Rows.encode(modalities, self.roles, self.table, self.runtime)
        return replace(self, modalities=list(modalities), rows=rows, _damaged={})

    @cached_property
    def copies(self) -> Copies:
        """They do not depend on the seed of the fit, so that a fit with another seed finds them in the cache."""
        costly = any(modality.is_media or modality.slow_to_encode for modality in self.modalities)
        budget = _MEDIA_COPIES if costly else _FEATURE_COPIES
        count = rows_at_once(min(budget.in_all, budget.per_row * len(self)), self.rows.width)
        order = np.argsort(np.random.default_rng(0).random(self.origin.max() + 1)[self.origin])
        passes = [order[: count - start] for start in range(0, count, len(self))]
        parts = []
        for modality in self.modalities:
            parts.append(Encoded.concat([self._damage(modality, rows, seed) for seed, rows in enumerate(passes)]))
        return Copies(np.concatenate(passes), Rows(parts))

    def _damage(self, modality: Modality, rows: np.ndarray, seed: int) -> Encoded:
        corruption = Corruption(seed=seed)
        if not modality.is_media:
            return modality.encode(self.table.take(rows), self.runtime, corruption)
        keys = [(modality.name, seed, origin) for origin in self.origin[rows].tolist()]
        new = [place for place, key in enumerate(keys) if key not in self._damaged]
        if new:
            encoded = modality.encode(self.table.take(rows[new]), self.runtime, corruption)
            for row, place in enumerate(new):
                self._damaged[keys[place]] = encoded.take(slice(row, row + 1))
        return Encoded.concat([self._damaged[key] for key in keys])
