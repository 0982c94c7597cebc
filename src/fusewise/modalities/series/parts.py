"""The parts of a series: equal stretches of time, across all its channels."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from fusewise.modalities.base import Copies, Modality, Originals, Part, Parts
from fusewise.modalities.media.parts import stretches, with_vectors


class SeriesStretches(Parts):
    """A stretch becomes a gap, which the kind bridges with a straight line as it does any other."""

    may_repeat = True

    def __init__(
        self,
        modality: Modality,
        originals: Originals,
        read: Callable[[int], np.ndarray],
        encode: Callable[[np.ndarray], np.ndarray],
    ) -> None:
        """`read` gives a row's standard scores (channels, steps), and `encode` the vector of such scores."""
        super().__init__(modality, originals)
        self.read, self.encode = lru_cache(maxsize=1)(read), encode

    def of_row(self, row: int) -> list[Part]:
        """Steps are counted as the cell has them, from 0."""
        first, end = _filled_steps(self.read(row))
        parts = []
        for start, stop in stretches(end - first):
            steps = [first + start, first + stop]
            parts.append(Part(row, f"steps {steps[0]} to {steps[1] - 1}", {"steps": steps}, slice(*steps)))
        return parts

    def without(self, parts: Sequence[Part]) -> Copies:
        """Each copy keeps the length of its original."""
        vectors = []
        for part in parts:
            series = self.read(part.row).copy()
            filled = slice(*_filled_steps(series))
            series[:, part.key] = np.nan
            vectors.append(self.encode(series[:, filled]))
        return Copies.one_each(with_vectors(self.unchanged(parts), vectors))


def _filled_steps(series: np.ndarray) -> tuple[int, int]:
    """The first step that holds a value, and the end of those that do."""
    steps = np.flatnonzero(~np.isnan(series).all(0))
    return int(steps[0]), int(steps[-1]) + 1
