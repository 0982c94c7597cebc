"""How each column of a table was spread in training, read from the scaler that the default model already holds."""

import numpy as np

from fusewise.learners.distance import knot_shares
from fusewise.learners.tables.scaling import TableScaler
from fusewise.methods.auto.model import AutoModel
from fusewise.modalities.feature_parts import QUANTILES
from fusewise.models.base import Model


def background(model: Model, modality: int) -> np.ndarray | None:
    """Each raw column's values (draws, k) at evenly spaced quantiles; None if the model keeps no such record.

    Gaps come last, and only in a column whose gaps the model reads as evidence.
    """
    scaler = model.experts[modality].scaler if isinstance(model, AutoModel) else None
    if not isinstance(scaler, TableScaler):
        return None
    # The centre of a coordinate that marks a category or a gap is the share of the rows that had it.
    block_widths = np.maximum(scaler.one_hot, 1) + scaler.reads_gaps
    blocks = np.split(scaler.centre, block_widths.cumsum()[:-1])
    columns = []
    for column, block in enumerate(blocks):
        filled_share = 1 - block[-1] / scaler.gap_size if scaler.reads_gaps[column] else 1.0
        if levels := scaler.ranges.levels[column]:
            values = _categories(block[: scaler.one_hot[column]], levels, filled_share)
        else:
            values = _numbers(scaler, column, filled_share)
        columns.append(np.where(filled_share > QUANTILES, values, np.nan))
    return np.stack(columns, axis=1)


def _categories(known_shares: np.ndarray, levels: int, filled_share: float) -> np.ndarray:
    """Codes (draws,). The categories that are too rare to have a known share divide the rest equally."""
    rare = levels - len(known_shares)
    rare_share = max(0, filled_share - known_shares.sum()) / max(1, rare)
    shares = np.append(known_shares, np.full(rare, rare_share))
    return np.searchsorted(shares.cumsum(), QUANTILES).clip(max=levels - 1)


def _numbers(scaler: TableScaler, column: int, filled_share: float) -> np.ndarray:
    """Values (draws,). Each is one of the knots, so that a column of whole numbers mostly stays whole."""
    filled_rows = round(scaler.ranges.rows * (1 - scaler.ranges.blank_share[column]))
    shares = filled_share * knot_shares(filled_rows, scaler.knots.shape[1])
    return scaler.knots[column, np.abs(QUANTILES[:, None] - shares).argmin(1)]
