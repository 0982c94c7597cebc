from . import discrete
from .certainty import CERTAINTIES
from .evidential import dempster, dirichlet, evidential_loss, tmc_loss
from .hgr import auto_codes_loss, hgr_probabilities, hgr_scores, shuffle_within_classes, soft_hgr_loss
from .late import equal_weights, weighted_logits
from .losses import focal_loss, fusion_loss, masked_cross_entropy, modality_losses
from .measures import (
    Conflict,
    aggregate_covariance,
    conflict_accuracy,
    gdp,
    mean_relative_calibration,
    weight_change,
)
from .mixing import out_of_fold_alpha
from .pdf import (
    calibrated_co_belief,
    co_belief,
    distribution_uniformity,
    holo_confidence,
    masked_softmax,
    mono_confidence,
    pdf_weights,
    relative_calibration,
)
from .predictive import Fused, PredictiveFusion
from .quality import qmf_difficulty, qmf_ranking_loss, qmf_weights
from .routing import route, routing_cost

__all__ = [
    "CERTAINTIES",
    "Conflict",
    "Fused",
    "PredictiveFusion",
    "aggregate_covariance",
    "auto_codes_loss",
    "calibrated_co_belief",
    "co_belief",
    "conflict_accuracy",
    "dempster",
    "dirichlet",
    "discrete",
    "distribution_uniformity",
    "equal_weights",
    "evidential_loss",
    "focal_loss",
    "fusion_loss",
    "gdp",
    "hgr_probabilities",
    "hgr_scores",
    "holo_confidence",
    "masked_cross_entropy",
    "masked_softmax",
    "mean_relative_calibration",
    "modality_losses",
    "mono_confidence",
    "out_of_fold_alpha",
    "pdf_weights",
    "qmf_difficulty",
    "qmf_ranking_loss",
    "qmf_weights",
    "relative_calibration",
    "route",
    "routing_cost",
    "shuffle_within_classes",
    "soft_hgr_loss",
    "tmc_loss",
    "weight_change",
    "weighted_logits",
]
