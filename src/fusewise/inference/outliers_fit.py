"""Sets the sentry's limits so that about one clean input in a hundred passes them."""

import numpy as np
import torch
from torch import Tensor

from fusewise.inference.outliers import Sentry
from fusewise.learners.ridge import held_out_residuals, regularised_inverse
from fusewise.learners.scaling_fit import standardise
from fusewise.methods.training_set import TrainingSet

_ROWS, _PROBE_ROWS = 2048, 1024
_FEWEST = 8  # rows from which anything can be called unusual


def fit_sentry(data: TrainingSet) -> Sentry:
    sentry, order = Sentry(data.widths), torch.from_numpy(np.random.default_rng(0).permutation(len(data)))
    blocks = zip(*(buffer.split(data.widths) for buffer in (sentry.mean, sentry.precision, sentry.probe)))
    for m, (mean, precision, probe) in enumerate(blocks):
        rows = order[data.rows.present[order, m]][:_ROWS]
        if len(rows) < _FEWEST:
            continue
        vectors = data.rows.vectors[m][rows]
        _, _, mean[:], precision[:] = standardise(vectors)
        standard = (vectors - mean) * precision
        # These rows set the mean and the spread, so new rows lie somewhat further out.
        margin = (1.06 if data.modalities[m].is_media else 1.2) + 30 / len(rows)  # an encoder's radii vary little
        sentry.limits[0, m] = standard.square().sum(1).quantile(0.995) * margin
        if data.modalities[m].is_media:
            kept = data.copies.rows.present[:, m]
            damaged = (data.copies.rows.vectors[m][kept] - mean) * precision
            units = torch.from_numpy(data.units)[torch.cat([rows[:_PROBE_ROWS], data.copies.of[kept]])]
            probe[:], sentry.limits[1, m] = _probe(standard[:_PROBE_ROWS], damaged, units % 10)
    return sentry


def _probe(clean: Tensor, damaged: Tensor, folds: Tensor) -> tuple[Tensor, Tensor]:
    """Ridge regression onto 0 for clean and 1 for damaged, and the limit that its held-out clean scores set."""
    for _ in range(2):  # the second time without the copies that look clean, which only blur the boundary
        points = torch.cat([clean, damaged]).double()
        targets = (torch.arange(len(points)) >= len(clean)).double()
        inverse = regularised_inverse(points @ points.T / points.shape[1], 0.3)
        coefficients = inverse @ targets
        scores = targets - held_out_residuals(inverse, coefficients, folds)
        kept = (scores > 0.3) | (targets == 0)
        damaged, folds = damaged[kept[len(clean) :]], folds[kept]
    return coefficients @ points / points.shape[1], scores[: len(clean)].quantile(0.995).clamp(min=0.4)
