from .base import Damage, Encoded, Modality, Status
from .features import Features
from .media.base import Media
from .registry import KINDS, register

__all__ = ["KINDS", "Damage", "Encoded", "Features", "Media", "Modality", "Status", "register"]
