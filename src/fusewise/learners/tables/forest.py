"""Decision trees as plain arrays, scored in NumPy.

It uses QuickScorer (Lucchese et al., 2015). A tree's leaves are the bits of a number, from left to right. A split that
sends a row right clears the bits of the leaves on its left, and the lowest bit that remains is the row's leaf. What one
column's splits clear depends only on that column's value, so it is looked up in a table.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

MOST_LEAVES = 32  # the bits of a uint32
_ALL_LEAVES = np.uint32(2**MOST_LEAVES - 1)
_BLOCK_TREES = 256  # that share a set of lookup tables, whose size grows with the square of this
_BLOCK_ROWS = 512  # that are scored together, so that their bits stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Forest:
    """T trees with S splits. A row goes left if its number is at most the threshold, or its category is listed."""

    leaf_values: np.ndarray  # (T, MOST_LEAVES)
    directions: np.ndarray  # (T, K) what a unit of each tree's value adds to the scores
    tree: np.ndarray  # (S,) the tree that each split is in, in rising order
    column: np.ndarray  # (S,)
    threshold: np.ndarray  # (S,) NaN for a split on a category
    gap_goes_left: np.ndarray  # (S,)
    left_leaves: np.ndarray  # (S,) as bits
    left_categories: np.ndarray  # (pairs, 2) of a split and a category that it sends left

    @classmethod
    def average(cls, forests: Sequence[Self]) -> Self:
        """One forest whose scores are the mean of theirs."""
        trees = np.cumsum([0] + [len(forest.leaf_values) for forest in forests])
        splits = np.cumsum([0] + [len(forest.tree) for forest in forests])
        return cls(
            np.concatenate([forest.leaf_values for forest in forests]) / len(forests),
            np.concatenate([forest.directions for forest in forests]),
            np.concatenate([forest.tree + before for forest, before in zip(forests, trees)]),
            np.concatenate([forest.column for forest in forests]),
            np.concatenate([forest.threshold for forest in forests]),
            np.concatenate([forest.gap_goes_left for forest in forests]),
            np.concatenate([forest.left_leaves for forest in forests]),
            np.concatenate([forest.left_categories + np.array([before, 0]) for forest, before in zip(forests, splits)]),
        )

    def scores(self, columns: np.ndarray) -> np.ndarray:
        """The scores (n, K) of rows (n, columns), in which NaN is a gap."""
        scores = np.zeros((len(columns), self.directions.shape[1]), np.float32)
        for trees, lookups in self._blocks:
            values, directions = self.leaf_values[trees], self.directions[trees]
            first_leaf = np.arange(0, values.size, MOST_LEAVES, dtype=np.uint16)
            for start in range(0, len(columns), _BLOCK_ROWS):
                rows = columns[start : start + _BLOCK_ROWS]
                remaining = np.full((len(rows), len(values)), _ALL_LEAVES)
                for lookup in lookups:
                    remaining &= lookup.remaining_leaves(rows[:, lookup.column])
                leaf = np.bitwise_count(~remaining & (remaining - 1))  # the zeros below the lowest bit
                scores[start : start + _BLOCK_ROWS] += values.take(first_leaf + leaf) @ directions
        return scores

    @cached_property
    def _blocks(self) -> list[tuple[slice, list["_Lookup"]]]:
        """Each block of trees, with a lookup table for each column that it splits on."""
        blocks = []
        for first in range(0, len(self.leaf_values), _BLOCK_TREES):
            trees = slice(first, min(first + _BLOCK_TREES, len(self.leaf_values)))
            splits = np.arange(*np.searchsorted(self.tree, [trees.start, trees.stop]))
            columns = self.column[splits]
            blocks.append((trees, [self._lookup(splits[columns == one], trees) for one in np.unique(columns)]))
        return blocks

    def _lookup(self, splits: np.ndarray, trees: slice) -> "_Lookup":
        """From one column's splits in one block."""
        is_category = bool(np.isnan(self.threshold[splits[0]]))
        if is_category:
            split, category = self.left_categories[np.isin(self.left_categories[:, 0], splits)].T
            values, place = np.unique(category, return_inverse=True)
            goes_left = np.zeros((len(values) + 2, len(splits)), bool)
            goes_left[place, np.searchsorted(splits, split)] = True
        else:
            values, place = np.unique(self.threshold[splits], return_inverse=True)
            goes_left = np.arange(len(values) + 2)[:, None] <= place
            goes_left[-1] = self.gap_goes_left[splits]
        kept = np.where(goes_left, _ALL_LEAVES, ~self.left_leaves[splits])
        own_trees, first_split = np.unique(self.tree[splits] - trees.start, return_index=True)
        table = np.full((len(kept), trees.stop - trees.start), _ALL_LEAVES)
        table[:, own_trees] = np.bitwise_and.reduceat(kept, first_split, axis=1)
        return _Lookup(int(self.column[splits[0]]), is_category, np.append(values, np.inf), table)


class _Lookup(NamedTuple):
    """The leaves that one column's value leaves possible, in each tree of a block."""

    column: int
    is_category: bool
    values: np.ndarray  # the thresholds or the listed categories, in rising order, and then infinity
    table: np.ndarray  # (values + 1, trees); the last row is for a gap, or for a category that is not listed

    def remaining_leaves(self, cells: np.ndarray) -> np.ndarray:
        places = self.values.searchsorted(cells)  # NaN sorts after infinity
        if self.is_category:
            places[self.values.take(places, mode="clip") != cells] = len(self.values)
        return self.table.take(places, axis=0)
