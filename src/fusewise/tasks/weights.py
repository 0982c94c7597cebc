"""Row weights: reading the user's, and sums that allow for them. None means that all rows weigh the same."""

import numpy as np

from fusewise.errors import InputError
from fusewise.table.quantities import column_numbers
from fusewise.table.table import Table

Weights = np.ndarray | None  # (n,)

_LEAST_WEIGHT = 1e-9  # after scaling; a ridge is divided by it, and must stay finite


def read_weights(table: Table, name: str, labelled: np.ndarray) -> np.ndarray:
    """A column of weights (n,), checked. A row that is not `labelled` needs none, and gets 0."""
    weights = np.where(labelled, column_numbers(table, name, advice="Give a smaller weight."), 0)
    if (invalid := ~(weights >= 0)).any():
        row = int(invalid.argmax())
        found = "is blank or NaN" if np.isnan(weights[row]) else f"is {weights[row]:g}"
        raise InputError(f"{table.where(row)}: the weight {name!r} {found}. Give a number that is 0 or more.")
    if not weights.any():
        raise InputError(f"The weight {name!r} is zero in every labelled row, so there is nothing to learn from.")
    return weights


def in_effective_rows(weights: np.ndarray) -> np.ndarray:
    """Positive weights, scaled so that they sum to Kish's effective number of rows, (Σw)² / Σw².

    Every penalty is set in rows' worth. This way the weights' unit does not matter, and next to weightless rows do
    not pass for more data.
    """
    shares = weights / weights.max()
    scaled = shares * shares.sum() / np.square(shares).sum()
    return scaled.clip(min=_LEAST_WEIGHT).astype(np.float32)


def take_weights(weights: Weights, rows: np.ndarray | slice) -> Weights:
    """The weights of some rows."""
    return None if weights is None else weights[rows]


def weighted(values: np.ndarray, weights: Weights) -> np.ndarray:
    """Values (n, ...), with each row multiplied by its weight."""
    return values if weights is None else (values.T * weights).T


def total_weight(values: np.ndarray, weights: Weights) -> float:
    """How many rows' worth the values (n, ...) are."""
    return len(values) if weights is None else float(weights.sum(dtype=float))


def weighted_variance(values: np.ndarray, weights: Weights) -> float:
    """Of values (n,), around their weighted mean."""
    return float(np.average(np.square(values - np.average(values, weights=weights)), weights=weights))
