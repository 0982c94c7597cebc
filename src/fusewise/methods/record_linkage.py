"""Finds copies in a table by their equal cells, though they have gaps or differ in a column or two."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fusewise.methods.duplicates import value_codes
from fusewise.modalities.base import COLUMNS, Modality
from fusewise.modalities.rows import Rows
from fusewise.sampling import sample_rows

_GAP = -1  # the code of a blank cell
_MOST_COLUMNS = 48  # of a wider table, a sample is compared
_MOST_DIFFERING = 2  # columns in which copies may differ
_EQUAL_PER_DIFFERING = 3  # equal cells that a pair needs at least, and for each cell that differs
_CHANCE_MATCHES = 0.1  # the number of rows that may be expected to match a row by chance
_MOST_WEIGHED = 5  # each exact copy, up to so many, allows that number again
_SORTS = 16  # orders of the columns by which rows are sorted; only neighbours are compared
_PROBE_ROWS = 32  # that are compared with all rows


class Cells(NamedTuple):
    """A table with a code for each value."""

    codes: np.ndarray  # (columns, n)
    nominal: np.ndarray  # (columns,) true for a category, a text or another whole modality


def coded_cells(modalities: Sequence[Modality], rows: Rows) -> Cells:
    """One column for each of the user's columns in a table, and one for each other modality."""
    columns, nominal = [], []  # a column is its values (n, parts) and where it is blank
    for modality, part, present in zip(modalities, rows.parts, rows.present.T):
        layout = modality.column_layout()
        if not layout:
            columns.append((part.vectors, ~present))
            nominal.append(True)
        places: dict[str, list[int]] = {}
        for place, column in enumerate(layout):
            places.setdefault(column.name, []).append(place)
        for own in places.values():
            values = part.representations[COLUMNS][:, own]
            columns.append((values, np.isnan(values).all(1)))
            nominal.append(layout[own[0]].type == "category")
    kept = sample_rows(len(columns), _MOST_COLUMNS)
    codes = [np.where(blank, _GAP, value_codes(values)) for values, blank in (columns[place] for place in kept)]
    return Cells(np.array(codes, np.int32), np.array(nominal)[kept])


def matching_rows(codes: np.ndarray) -> np.ndarray:
    """The pairs (2, pairs) of rows that have more equal cells than chance explains, given codes (columns, n)."""
    row_codes = value_codes(codes.T)
    _, distinct, repeats = np.unique(row_codes, return_index=True, return_counts=True)
    codes = codes[:, distinct]
    log_shares = np.array([_log_shares(column) for column in codes], np.float32)

    expected = len(distinct) * np.exp(log_shares.sum(0))
    copied = expected < _CHANCE_MATCHES * np.minimum(repeats - 1, _MOST_WEIGHED)
    copies = np.flatnonzero(copied[row_codes])
    exact = np.stack([copies, distinct[row_codes[copies]]])
    return np.concatenate([exact, distinct[_partial_matches(codes, log_shares)]], axis=1)


def _log_shares(column: np.ndarray) -> np.ndarray:
    """For each cell, the logarithm of the share of rows that have its value."""
    return np.log(np.bincount(column - _GAP)[column - _GAP] / len(column))


def _partial_matches(codes: np.ndarray, log_shares: np.ndarray) -> np.ndarray:
    """The pairs (2, pairs) of distinct rows that are copies but for gaps and a few differing cells."""
    pairs = _sorted_neighbours(codes)
    equal, differing = _compare(codes.take(pairs[0], axis=1), codes.take(pairs[1], axis=1))
    enough = (differing <= _MOST_DIFFERING) & (equal.sum(0) >= _EQUAL_PER_DIFFERING * np.maximum(differing, 1))
    pairs, equal, differing = pairs[:, enough], equal[:, enough], differing[enough]
    expected = codes.shape[1] * np.exp((log_shares[:, pairs[0]] * equal).sum(0))
    for allowed in range(_MOST_DIFFERING, -1, -1):
        matches = pairs[:, (expected < _CHANCE_MATCHES) & (differing <= allowed)]
        if matches.size and _stand_apart(np.unique(matches), codes, allowed):
            return matches
    return pairs[:, :0]


def _sorted_neighbours(codes: np.ndarray) -> np.ndarray:
    """The pairs (2, pairs) of rows that are adjacent when sorted by the columns in some random order."""
    rng, pairs = np.random.default_rng(0), []
    bits = np.ceil(np.log2(codes.max(1) - _GAP + 1)).astype(int)
    for _ in range(_SORTS):
        columns = rng.permutation(len(codes))
        key = np.zeros(codes.shape[1], np.int64)
        for column in columns[np.cumsum(bits[columns]) < np.iinfo(key.dtype).bits]:
            key = (key << bits[column]) + codes[column] - _GAP
        order = np.argsort(key)
        pairs.append(np.stack([order[:-1], order[1:]]))
    return np.concatenate(pairs, axis=1)


def _compare(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which cells (columns, pairs) are equal, and how many (pairs,) differ. A gap does neither."""
    filled = (first != _GAP) & (second != _GAP)
    same = first == second
    return filled & same, (filled & ~same).sum(0, dtype=np.int8)


def _stand_apart(matched: np.ndarray, codes: np.ndarray, allowed: int) -> bool:
    """Whether most of these rows have more matches than near misses, which differ in one cell too many.

    Correlated columns make look-alikes too, but those grow more numerous with each cell that may differ.
    """
    apart = []
    for row in matched[sample_rows(len(matched), _PROBE_ROWS)]:
        equal, differing = _compare(codes[:, [row]], codes)
        alike = equal.sum(0, dtype=np.int8) >= np.maximum(differing, 1)
        alike[row] = False
        apart.append(np.sum(alike & (differing <= allowed)) > np.sum(alike & (differing == allowed + 1)))
    return bool(np.mean(apart) > 0.5)
