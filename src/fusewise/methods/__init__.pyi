from .auto.method import Auto, Only
from .base import Fit, Method
from .papers.early import AutoCODES, CrossEntropy, Focal, SoftHGR
from .papers.late import PDF, QMF, TMC, Concat, DynMM, Late
from .papers.method import GradientMethod
from .registry import METHODS, label, register, resolve
from .training_set import TrainingSet

__all__ = [
    "METHODS",
    "PDF",
    "QMF",
    "TMC",
    "Auto",
    "AutoCODES",
    "Concat",
    "CrossEntropy",
    "DynMM",
    "Fit",
    "Focal",
    "GradientMethod",
    "Late",
    "Method",
    "Only",
    "SoftHGR",
    "TrainingSet",
    "label",
    "register",
    "resolve",
]
