from .auto.method import Auto, Only
from .base import Fit, Method
from .papers.batches import Batch
from .papers.early import AutoCODES, CrossEntropy, Focal, SoftHGR
from .papers.late import PDF, QMF, TMC, Concat, DynMM, Late
from .papers.method import GradientMethod
from .papers.objective import Objective
from .papers.trainer import Trainer
from .registry import METHODS, label, register, resolve
from .scenarios import hold_out
from .training_set import TrainingSet

__all__ = [
    "METHODS",
    "PDF",
    "QMF",
    "TMC",
    "Auto",
    "AutoCODES",
    "Batch",
    "Concat",
    "CrossEntropy",
    "DynMM",
    "Fit",
    "Focal",
    "GradientMethod",
    "Late",
    "Method",
    "Objective",
    "Only",
    "SoftHGR",
    "Trainer",
    "TrainingSet",
    "hold_out",
    "label",
    "register",
    "resolve",
]
