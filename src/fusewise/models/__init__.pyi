from . import dialogue
from .base import Model, ModelOutput
from .dialogue import DialogueRNN
from .early import EarlyNetwork, HGRNetwork
from .late import ConcatNetwork, DynMMNetwork, LateNetwork, PDFNetwork, QMFNetwork, TMCNetwork, Towers
from .network import Network, Output

__all__ = [
    "ConcatNetwork",
    "DialogueRNN",
    "DynMMNetwork",
    "EarlyNetwork",
    "HGRNetwork",
    "LateNetwork",
    "Model",
    "ModelOutput",
    "Network",
    "Output",
    "PDFNetwork",
    "QMFNetwork",
    "TMCNetwork",
    "Towers",
    "dialogue",
]
