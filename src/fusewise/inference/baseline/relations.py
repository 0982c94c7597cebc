"""How a table's columns, and a model's modalities, go together. Damage that no single one shows weakens that."""

import numpy as np
import pandas as pd

from fusewise.fusion.arrays import softmax

_FEWEST_ROWS = 30  # that have both of a pair; with fewer, its relation is NaN


def rank_correlations(values: np.ndarray) -> np.ndarray:
    """Between each two columns (k, k) of values (n, k), over the rows that have both."""
    return pd.DataFrame(values).rank().corr(min_periods=_FEWEST_ROWS).to_numpy()


def agreements(scores: np.ndarray, present: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """The cosine (M, M) between each two modalities' departures from the prior, given their logits (n, M, T, O).

    It is not centred, so modalities still agree in a file that holds only one class.
    """
    departures = (softmax(scores) - prior) * present[:, :, None, None]
    products = np.einsum("nmto,nkto->mk", departures, departures, dtype=float)
    has = present.astype(float)
    lengths = np.sqrt(np.square(departures).sum((2, 3)).T @ has)  # of one modality, over the rows that have the other
    known = (has.T @ has >= _FEWEST_ROWS) & (lengths * lengths.T > 0)
    return products / np.where(known, lengths * lengths.T, np.nan)
