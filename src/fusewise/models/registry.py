"""The networks that a saved model may name."""

from fusewise.methods.auto.model import AutoFusion
from fusewise.models.base import FusionModel
from fusewise.models.early import EarlyNetwork, HGRNetwork, MixedNetwork
from fusewise.models.late import ConcatNetwork, DynMMNetwork, LateNetwork, PDFNetwork, QMFNetwork, TMCNetwork

_ALL: list[type[FusionModel]] = [
    AutoFusion,
    PDFNetwork,
    LateNetwork,
    ConcatNetwork,
    TMCNetwork,
    QMFNetwork,
    DynMMNetwork,
    EarlyNetwork,
    HGRNetwork,
    MixedNetwork,
]
MODELS = {model.name: model for model in _ALL}
