"""Finds a column that alone gives the target away. It is often filled in after the outcome, and so unknown in time."""

import numpy as np

from fusewise.methods.training_set import TrainingSet
from fusewise.modalities.base import COLUMNS
from fusewise.sampling import sample_rows

_FEWEST_ROWS, _MOST_ROWS = 30, 20_000
_MOST_EXCEPTIONS = 0.03  # of the rows
_MOST_OF_MINORITY = 0.25  # the same, of the rows outside the commonest class; any column gets a rare class nearly right
_CHANGES_PER_EXCEPTION = 2  # a row among those of another class changes the class, and the next row changes it back


def giveaway_columns(data: TrainingSet) -> list[str]:
    """The columns in whose order the rows fall into their classes, with hardly an exception."""
    rows = np.random.default_rng(0).permutation(
        sample_rows(len(data), _MOST_ROWS)
    )  # ties must not keep the rows' order
    strata = data.task.strata(data.y)[rows]
    shares = np.bincount(strata) / len(rows)
    by_chance = (len(rows) - 1) * (1 - shares @ shares)
    unavoidable = np.count_nonzero(shares) - 1
    if len(rows) < _FEWEST_ROWS or by_chance < _FEWEST_ROWS / 2 + unavoidable:
        return []
    most_exceptions = len(rows) * min(_MOST_EXCEPTIONS, _MOST_OF_MINORITY * (1 - shares.max()))
    found: dict[str, None] = {}
    for modality, part in zip(data.modalities, data.rows.parts):
        for place, column in enumerate(modality.column_layout()):
            cells = part.representations[COLUMNS][rows, place]
            order = np.argsort(cells, kind="stable")
            changes = np.diff(strata[order]) != 0
            if column.type == "category":  # their order means nothing
                repeats = np.diff(np.nan_to_num(cells[order], nan=-2)) == 0
                surplus = changes[repeats].mean() * len(changes) if repeats.mean() > 0.5 else by_chance
            else:
                surplus = changes.sum() - unavoidable
            if surplus / _CHANGES_PER_EXCEPTION <= most_exceptions:
                found[column.name] = None
    return list(found)
