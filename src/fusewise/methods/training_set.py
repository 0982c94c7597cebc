"""Labelled rows, encoded once and ready for any method."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from fusewise.encoders.runtime import Runtime
from fusewise.errors import InputError
from fusewise.methods.folds import link_rows
from fusewise.modalities.base import Corruption, Encoded, Modality, Status
from fusewise.modalities.rows import Rows
from fusewise.modalities.status_counts import Tally
from fusewise.table.table import Table

_MEDIA_COPIES, _FEATURE_COPIES = 512, 2048


def class_shares(labels: Tensor, classes: int) -> Tensor:
    """(C,). In a subset that lacks a class, its share is tiny but not 0."""
    counts = torch.bincount(labels, minlength=classes).clamp(min=1e-3)
    return counts / counts.sum()


class Copies(NamedTuple):
    """Damaged copies of some training rows, with every modality damaged."""

    of: Tensor  # (k,) the row that each one copies
    rows: Rows


@dataclass(frozen=True)
class TrainingSet:
    modalities: list[Modality]
    roles: dict[str, str]  # role to column
    table: Table  # the raw rows
    rows: Rows  # the same rows, encoded
    classes: np.ndarray
    labels: Tensor  # (n,) indices into `classes`
    units: np.ndarray  # (n,) rows with one code (a group, or duplicates) are never split between folds
    runtime: Runtime
    origin: np.ndarray  # (n,) each row's place in the set that this one was taken from
    _damaged: dict[tuple[str, int, int], tuple[Tensor, int]] = field(default_factory=dict)  # shared with subsets

    @classmethod
    def encode(
        cls,
        modalities: Sequence[Modality],
        roles: Mapping[str, str],
        table: Table,
        classes: np.ndarray,
        labels: np.ndarray,
        groups: np.ndarray | None,
        runtime: Runtime,
    ) -> Self:
        rows = Rows.encode(modalities, roles, table, runtime)
        Tally([m.name for m in modalities]).add(rows.status, rows.problems).require_readable(tolerated=0)
        for modality, status in zip(modalities, rows.status.T):
            if not (status == Status.OK).any():
                raise InputError(f"{modality.name!r} is empty in every labelled row of {table.source}. Ignore it.")
        modalities = [replace(m, width=vectors.shape[1]) for m, vectors in zip(modalities, rows.vectors)]
        units = link_rows(rows, groups)
        targets, origin = torch.tensor(labels), np.arange(len(table))
        return cls(modalities, dict(roles), table, rows, classes, targets, units, runtime, origin)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def widths(self) -> list[int]:
        return [modality.width for modality in self.modalities]

    @cached_property
    def prior(self) -> Tensor:
        return class_shares(self.labels, len(self.classes))

    def take(self, rows: np.ndarray) -> Self:
        """A subset, with nothing encoded again."""
        return replace(
            self,
            table=self.table.take(rows),
            rows=self.rows.take(rows),
            labels=self.labels[rows],
            units=self.units[rows],
            origin=self.origin[rows],
        )

    def select(self, names: Sequence[str]) -> Self:
        kept = [m for m, modality in enumerate(self.modalities) if modality.name in names]
        return replace(self, modalities=[self.modalities[m] for m in kept], rows=self.rows.select(kept))

    def read_by(self, modalities: Sequence[Modality]) -> Self:
        """The same rows through other encoders, such as fine-tuned ones."""
        rows = Rows.encode(modalities, self.roles, self.table, self.runtime)
        return replace(self, modalities=list(modalities), rows=rows, _damaged={})

    @cached_property
    def copies(self) -> Copies:
        """They do not depend on the seed of the fit, so that a fit with another seed finds them in the cache."""
        media = any(modality.is_media for modality in self.modalities)
        count = min(_MEDIA_COPIES, 2 * len(self)) if media else min(_FEATURE_COPIES, 16 * len(self))
        order = np.argsort(np.random.default_rng(0).random(self.origin.max() + 1)[self.origin])
        draws = [order[: count - start] for start in range(0, count, len(self))]
        parts = [[self._damage(m, rows, seed) for seed, rows in enumerate(draws)] for m in self.modalities]
        vectors = [torch.cat([part.vectors for part in modality]) for modality in parts]
        status = np.stack([np.concatenate([part.status for part in modality]) for modality in parts], 1)
        return Copies(torch.from_numpy(np.concatenate(draws)), Rows(vectors, status))

    def _damage(self, modality: Modality, rows: np.ndarray, seed: int) -> Encoded:
        if not modality.is_media:
            return modality.encode(self.table.take(rows), self.runtime, Corruption(seed=seed))
        keys = [(modality.name, seed, origin) for origin in self.origin[rows].tolist()]
        if todo := [place for place, key in enumerate(keys) if key not in self._damaged]:
            new = modality.encode(self.table.take(rows[todo]), self.runtime, Corruption(seed=seed))
            self._damaged.update(zip((keys[place] for place in todo), zip(new.vectors, new.status)))
        vectors, status = zip(*(self._damaged[key] for key in keys))
        return Encoded(torch.stack(vectors), np.array(status), {})
