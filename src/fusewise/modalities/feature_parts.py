"""The parts of the kinds that are already numbers.

A blank is evidence to some models and damage to others, so no feature is ever blanked. It takes in turn several values
that are spread as training's were, and the answers are averaged.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np

from fusewise.modalities.base import Copies, Encoded, Originals, Part, Parts
from fusewise.modalities.features import Features

DRAWS = 16  # values that stand for a feature's spread in training
QUANTILES = (np.arange(DRAWS) + 0.5) / DRAWS  # at which they are taken
_ROUGH_DRAWS = [1, 5, 10, 14]  # those that are enough to rank a row's parts
_MOST_NAMED, _MOST_UNNAMED = 1024, 16  # parts of a vector; a wider one is cut into blocks of neighbouring features
_BLOCKS = 16
_MOST_COLUMNS = 128  # of a view with headers, for each to be shuffled by itself
_MOST_ENTRIES = 256  # the largest of a sparse row's entries that are tried


class FeatureParts(Parts):
    """A subclass writes `of_row`. Each part's key holds the places of its features among the modality's `values`."""

    is_screened = True
    modality: Features

    @cached_property
    def values(self) -> np.ndarray:
        """(n, features), as the modality reads them."""
        return self.modality.values(self.originals.table)

    @cached_property
    def background(self) -> np.ndarray:
        """(DRAWS, features) the model's record of each feature's quantiles or, if it keeps none, an estimate."""
        recorded = self.originals.background
        return self.estimated_background() if recorded is None else recorded[:, : len(self.modality.centre)]

    def estimated_background(self) -> np.ndarray:
        """The quantiles (DRAWS, features) of normal distributions with the training centre and spread."""
        scores = np.array([NormalDist().inv_cdf(share) for share in QUANTILES])
        return self.modality.centre + scores[:, None] * self.modality.spread

    def without(self, parts: Sequence[Part]) -> Copies:
        """Each part's row with each of the background's values in the part's place."""
        return self._replaced(parts, self.background)

    def roughly_without(self, parts: Sequence[Part]) -> Copies:
        """The same, with fewer values."""
        return self._replaced(parts, self.background[_ROUGH_DRAWS])

    def with_column_from(self, key: tuple[int, ...], donors: np.ndarray) -> Encoded:
        """The key holds the places of the column's features."""
        values = self.values.copy()
        values[:, key] = self.values[:, key][donors]
        return self.modality.encode_values(values, self.originals.runtime, None)

    def _replaced(self, parts: Sequence[Part], background: np.ndarray) -> Copies:
        distinct = {key: _draws(background, key) for key in {part.key for part in parts}}
        counts = [len(distinct[part.key][0]) for part in parts]
        values = self.values[[part.row for part in parts]].repeat(counts, axis=0)
        for part, own in zip(parts, np.split(values, np.cumsum(counts))):
            own[:, part.key] = distinct[part.key][0]
        weights = np.concatenate([distinct[part.key][1] for part in parts])
        encoded = self.modality.encode_values(values, self.originals.runtime, None)
        return Copies(encoded, np.arange(len(parts)).repeat(counts), weights)


class NamedFeatures(FeatureParts):
    """A dense vector's features, or blocks of them if they are many."""

    def __init__(self, modality: Features, originals: Originals, headers: list[str] | None) -> None:
        super().__init__(modality, originals)
        self.headers = headers

    def of_row(self, row: int) -> list[Part]:
        """The same parts in every row."""
        return [part._replace(row=row) for part in self._parts]

    def columns(self) -> dict[str, Any]:
        """The features of a table that came as one array, or of a narrow view that has headers."""
        if self.modality.column_layout():
            return {part.name: part.key for part in self._parts}
        if self.headers and len(self.headers) <= _MOST_COLUMNS:
            return {f"{self.modality.name}: {part.name}": part.key for part in self._parts}
        return {}

    @cached_property
    def _parts(self) -> list[Part]:
        width = len(self.modality.centre)
        are_columns = self.headers or self.modality.column_layout()
        count = width if width <= (_MOST_NAMED if are_columns else _MOST_UNNAMED) else _BLOCKS
        parts = []
        for block in np.array_split(np.arange(width), count):
            start, stop = int(block[0]), int(block[-1]) + 1
            name = _feature_name(self.modality.name, self.headers, start, stop)
            parts.append(Part(0, name, {"features": [start, stop]}, tuple(range(start, stop))))
        return parts

    @cached_property
    def background(self) -> np.ndarray:
        """The training mean alone, unless the vector is a table. That is how the kind fills a gap."""
        if self.modality.column_layout():
            return super().background
        return np.tile(self.modality.centre, (DRAWS, 1))


class Entries(Parts):
    """The entries that a sparse row has, such as the words in a bag of words. To remove one is to make it 0."""

    modality: Features

    def __init__(
        self,
        modality: Features,
        originals: Originals,
        headers: list[str] | None,
        matrix: Any,
        to_values: Callable[[Any], np.ndarray],
    ) -> None:
        """`matrix` holds the rows as they were given, and `to_values` turns such rows into the modality's `values`."""
        from scipy.sparse import csr_array

        super().__init__(modality, originals)
        self.headers, self.matrix, self.to_values = headers, csr_array(matrix), to_values

    def of_row(self, row: int) -> list[Part]:
        """Its largest entries."""
        entries = self.matrix[[row]]
        largest = entries.indices[np.argsort(-np.abs(entries.data), kind="stable")[:_MOST_ENTRIES]]
        parts = []
        for feature in largest.tolist():
            name = _feature_name(self.modality.name, self.headers, feature, feature + 1)
            parts.append(Part(row, name, {"features": [feature, feature + 1]}, feature))
        return parts

    def without(self, parts: Sequence[Part]) -> Copies:
        """Each part's row with that entry at 0."""
        copies = self.matrix[[part.row for part in parts]]
        removed = np.repeat([part.key for part in parts], np.diff(copies.indptr))
        copies.data[copies.indices == removed] = 0
        return Copies.one_each(self.modality.encode_values(self.to_values(copies), self.originals.runtime, None))


def _feature_name(modality: str, headers: list[str] | None, start: int, stop: int) -> str:
    """One feature or a block of them, by their headers or else as Python would slice them."""
    if stop - start == 1:
        return headers[start] if headers else f"{modality}[{start}]"
    return f"{headers[start]} to {headers[stop - 1]}" if headers else f"{modality}[{start}:{stop}]"


def _draws(background: np.ndarray, features: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Some features' draws, less those that repeat the one before, and the share of the draws that each stands for."""
    draws = background[:, features]
    if len(features) > 1:  # or else the last draw would have all of a column's rare tags at once
        draws = np.random.default_rng(0).permuted(draws, axis=0)
    is_repeat = np.isclose(draws[1:], draws[:-1], rtol=0, atol=0, equal_nan=True).all(1)
    firsts = np.flatnonzero(np.append(True, ~is_repeat))
    return draws[firsts], np.diff(firsts, append=len(draws)) / len(draws)
