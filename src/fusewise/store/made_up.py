"""Made-up rows, on which two forms of one model can be compared when no real rows are at hand."""

import numpy as np

from fusewise.inference.predictor import Predictor
from fusewise.learners.outliers import OutlierDetector
from fusewise.modalities.base import COLUMNS, TEXTS, Encoded, Status
from fusewise.modalities.rows import Context, Rows

_TRIAL_ROWS = 32
_TRIAL_MISSING = 0.25  # the share of their modalities that are missing


def made_up_rows(predictor: Predictor) -> Rows:
    """Encoded rows of random numbers, always the same ones."""
    rng, parts = np.random.default_rng(0), []
    for modality, detector in zip(predictor.modalities, predictor.outliers):
        vectors = rng.standard_normal((_TRIAL_ROWS, modality.width))
        if isinstance(detector, OutlierDetector):  # on the scale of the training rows
            vectors = detector.mean + vectors / np.where(detector.precision > 0, detector.precision, 1)
        missing = rng.random(_TRIAL_ROWS) < _TRIAL_MISSING
        others = {
            COLUMNS: rng.integers(2, size=(_TRIAL_ROWS, len(modality.column_layout()))).astype(float),
            TEXTS: np.full(_TRIAL_ROWS, "a trial text", object),
        }
        parts.append(Encoded((vectors * ~missing[:, None]).astype(np.float32), missing * Status.MISSING, {}, others))
    context = Context(*rng.integers(2, size=(2, _TRIAL_ROWS))) if predictor.roles else None
    return Rows(parts, context)
