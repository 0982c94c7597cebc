from .base import Copies, Damage, Encoded, Modality, Part, Parts, Status
from .features import Features
from .media.base import Media
from .registry import KINDS, register

__all__ = [
    "KINDS",
    "Copies",
    "Damage",
    "Encoded",
    "Features",
    "Media",
    "Modality",
    "Part",
    "Parts",
    "Status",
    "register",
]
