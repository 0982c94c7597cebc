"""Test rows and their labels, served under any condition."""

import warnings
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fusewise.encoders.runtime import Runtime
from fusewise.errors import InputError
from fusewise.evaluation.protocols import MISMATCHED, MISSING, Condition, Hit
from fusewise.modalities.base import Corruption, Encoded, Modality, Status
from fusewise.modalities.rows import Rows
from fusewise.table.labels import label_codes
from fusewise.table.objects import as_table
from fusewise.table.table import Table
from fusewise.table.values import to_categories


class Labelled(NamedTuple):
    """The rows of a test table that have a label."""

    table: Table
    kept: np.ndarray  # their places in the whole table
    truth: np.ndarray  # indices into `labels`
    labels: list[Any]  # the model's classes, then the labels that it lacks
    notes: list[str]

    @classmethod
    def read(cls, X: Any, y: Any, classes: np.ndarray) -> "Labelled":
        table, codes, notes = as_table(X), label_codes(y, classes), []
        if len(codes) != len(table):
            raise InputError(f"{table.source} has {len(table)} rows, but there are {len(codes)} labels.")
        kept, unseen = np.flatnonzero(codes != -1), codes == -2
        if len(kept) == 0:
            raise InputError(f"No row of {table.source} has a label. Check the label column.")
        if len(kept) < len(table):
            notes.append(f"Rows without a label are left out: {len(table) - len(kept):,} of {len(table):,}.")

        cells = np.asarray(y, dtype=object).ravel()[unseen]
        new = pd.factorize(to_categories(cells))[0]
        strangers = cells[np.unique(new, return_index=True)[1]].tolist()
        if unseen.sum() == len(kept):
            raise InputError(
                f"The labels of {table.source} ({_some(strangers)}) are not the model's classes "
                f"({_some(classes.tolist())}). Check the label column."
            )
        if strangers:
            codes[unseen] = len(classes) + new
            notes.append(
                f"Labels that training never saw count as wrong: {_some(strangers)}, "
                f"in {unseen.sum():,} of {len(kept):,} rows."
            )
            warnings.warn(notes[-1], stacklevel=4)
        return cls(table.take(kept), kept, codes[kept], [*classes.tolist(), *strangers], notes)


@dataclass(frozen=True)
class ScoredRows:
    """An encoder reads each damaged version of a row once, however many models and seeds then meet it."""

    modalities: list[Modality]
    table: Table
    clean: Rows
    runtime: Runtime
    seed: int = 0  # of the damage that an encoder reads
    _versions: dict[tuple[str, Corruption], dict[int, Encoded]] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        return [modality.name for modality in self.modalities]

    def rows(self, condition: Condition, at: np.ndarray, seed: int) -> Rows:
        """Some rows under a condition. A modality's coins depend on the seed alone, so every model meets the same."""
        rows = self.clean.take(at)
        for hit in (hit for hit in condition.hits if hit.modality in self.names):
            m, rng = self.names.index(hit.modality), np.random.default_rng([seed, 1, *hit.modality.encode()])
            present = rows.status[:, m] == Status.OK
            if hit.damage == MISSING:
                other = rows.parts[m].absent()
            elif hit.damage == MISMATCHED:
                ring, donors = rng.permutation(np.flatnonzero(present)), np.arange(len(at))
                donors[ring] = np.roll(ring, 1)
                other = rows.parts[m].take(donors)
            else:
                other = self._damaged(self.modalities[m], hit, at, seed)
            rows = rows.mix(m, other, present & (rng.random(len(at)) < hit.chance))
        return rows

    def _damaged(self, modality: Modality, hit: Hit, at: np.ndarray, seed: int) -> Encoded:
        table = self.table.with_settled(self.clean.settled)
        if modality.encoder is None:  # plain numbers: fresh noise costs less than the memory to keep it
            return modality.encode(table.take(at), self.runtime, Corruption(hit.damage, hit.level, seed))
        corruption = Corruption(hit.damage, hit.level, self.seed)
        by_row = self._versions.setdefault((modality.name, corruption), {})
        if new := [row for row in at.tolist() if row not in by_row]:
            encoded = modality.encode(table.take(np.array(new)), self.runtime, corruption)
            by_row.update({row: encoded.take(slice(place, place + 1)) for place, row in enumerate(new)})
        return Encoded.concat([by_row[row] for row in at.tolist()])


def check_count(name: str, value: Any, least: int, others: str = "") -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise InputError(f"{name} must be {others}a whole number from {least}, not {value!r}.")


def unreadable_notes(rows: Rows) -> list[str]:
    return [
        f"Unreadable cells of {name!r} count as missing: {len(found):,}, such as {found[0]}."
        for name, found in rows.problems.items()
    ]


def _some(labels: list[Any]) -> str:
    shown = ", ".join(repr(str(label)[:40]) for label in labels[:8])
    return shown + (f" and {len(labels) - 8:,} more" if len(labels) > 8 else "")
