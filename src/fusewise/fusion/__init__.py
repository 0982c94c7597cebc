"""The papers' mathematics, as pure PyTorch functions and modules."""

from fusewise.fusion.mixing import out_of_fold_alpha
from fusewise.fusion.pdf import (
    calibrated_co_belief,
    co_belief,
    distribution_uniformity,
    holo_confidence,
    masked_softmax,
    mono_confidence,
    pdf_weights,
    relative_calibration,
)

__all__ = [
    "calibrated_co_belief",
    "co_belief",
    "distribution_uniformity",
    "holo_confidence",
    "masked_softmax",
    "mono_confidence",
    "out_of_fold_alpha",
    "pdf_weights",
    "relative_calibration",
]
