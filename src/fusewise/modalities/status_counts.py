"""Counts each modality's statuses over any number of batches."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from fusewise.errors import InputError
from fusewise.modalities.base import Status

_EXAMPLES = 3


class Tally:
    def __init__(self, names: Sequence[str]) -> None:
        self.counts = {name: np.zeros(len(Status), int) for name in names}
        self.examples: dict[str, list[str]] = {name: [] for name in names}  # of unreadable cells

    @property
    def rows(self) -> int:
        return int(next(iter(self.counts.values())).sum())

    def add(self, status: np.ndarray, problems: Mapping[str, Sequence[str]]) -> Self:
        for (name, counts), column in zip(self.counts.items(), status.T):
            counts += np.bincount(column, minlength=len(Status))
            self.examples[name] = [*self.examples[name], *problems.get(name, ())][:_EXAMPLES]
        return self

    def require_readable(self, tolerated: int = 4) -> None:
        """A few bad files cost their rows a modality. When most of a column is bad, the cause is one mistake."""
        for name, counts in self.counts.items():
            bad = counts[Status.UNREADABLE]
            if bad > tolerated and bad > (filled := counts.sum() - counts[Status.MISSING]) / 2:
                raise InputError(
                    f"{bad} of {filled} cells of {name!r} are unreadable, such as {self.examples[name][0]}.\n"
                    "Relative paths start at the table's folder, or in Python at the working folder. "
                    "Mend the column, or leave it out."
                )
