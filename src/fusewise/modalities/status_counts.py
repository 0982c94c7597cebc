"""Counts each modality's statuses over any number of batches."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from fusewise.errors import InputError
from fusewise.modalities.base import Status

_EXAMPLES = 3  # of unreadable cells, for each modality
_TOLERATED = 4  # unreadable cells that never stop a prediction, however few the rows


class StatusCounts:
    def __init__(self, names: Sequence[str]) -> None:
        self.counts = {name: np.zeros(len(Status), int) for name in names}
        self.examples: dict[str, list[str]] = {name: [] for name in names}  # of unreadable cells

    @property
    def rows(self) -> int:
        """How many have been counted."""
        return int(next(iter(self.counts.values())).sum())

    def add(self, status: np.ndarray, problems: Mapping[str, Sequence[str]]) -> Self:
        """Count a batch's statuses (n, M), and keep the first few of its `Rows.problems`."""
        for (name, counts), column in zip(self.counts.items(), status.T):
            counts += np.bincount(column, minlength=len(Status))
            self.examples[name] = [*self.examples[name], *problems.get(name, ())][:_EXAMPLES]
        return self

    def require_readable(self, tolerated: int = _TOLERATED) -> None:
        """A few bad files cost their rows a modality. When most of a column is bad, the cause is one mistake."""
        for name, counts in self.counts.items():
            bad, filled = counts[Status.UNREADABLE], counts.sum() - counts[Status.MISSING]
            if bad > tolerated and bad > filled / 2:
                raise InputError(
                    f"{bad} of {filled} cells of {name!r} are unreadable, such as {self.examples[name][0]}.\n"
                    "Relative paths start at the table's folder, or in Python at the working folder. "
                    "Correct the column, or leave it out."
                )
