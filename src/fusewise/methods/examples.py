"""One modality of a training set, as a learner or a detector of damage trains on it."""

import numpy as np

from fusewise.learners.base import Examples
from fusewise.learners.outliers import OutlierDetector, fit_detector
from fusewise.learners.tables.checks import ColumnChecks
from fusewise.learners.tables.ranges import ColumnRanges
from fusewise.methods.scenarios import gather_sources
from fusewise.methods.training_set import TrainingSet
from fusewise.modalities.base import COLUMNS
from fusewise.tasks.weights import take_weights

Detector = OutlierDetector | ColumnChecks
_DETECTOR_FOLDS = 10


def modality_examples(data: TrainingSet, m: int, folds: np.ndarray, with_copies: bool = True) -> Examples:
    """The rows that have a modality. Media adds its damaged copies, since an encoder maps those to ordinary places."""
    modality, rows = data.modalities[m], np.flatnonzero(data.rows.present[:, m])
    if len(rows) == 0:  # a subset can lack a modality; an expert on one blank row says nothing
        rows = np.zeros(1, int)
    encoded, clean = data.rows.parts[m].take(rows), len(rows)
    if modality.is_media and with_copies:
        copies = np.flatnonzero(data.copies.rows.present[:, m])
        encoded = gather_sources(data, m, np.concatenate([rows, len(data) + copies]))
        rows = np.concatenate([rows, data.copies.of[copies]])
    damaged, layout = np.arange(len(rows)) >= clean, modality.column_layout()
    weights = take_weights(data.weights, rows)
    return Examples(
        data.task,
        encoded.inputs,
        data.y[rows],
        folds[rows],
        folds.max() + 1,
        damaged,
        layout,
        data.keep_rows,
        weights,
        data.groups[rows],
    )


def plain_detector(data: TrainingSet, m: int) -> Detector:
    """For a method that brings no detectors of its own. It does not know which columns matter, so all of them do."""
    examples = modality_examples(data, m, data.groups % _DETECTOR_FOLDS)
    if not examples.columns:
        return fit_detector(examples).detector
    ranges = ColumnRanges.fit(examples.inputs[COLUMNS], list(examples.columns), len(data))
    return ColumnChecks([column.name for column in examples.columns], ranges, np.ones(len(examples.columns)))
