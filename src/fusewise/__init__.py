"""A multimodal classifier that keeps working when a modality is noisy or missing."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fusewise.errors import InputError

if TYPE_CHECKING:
    from fusewise.encoders.cluster import ray_cluster
    from fusewise.estimators.classifier import FusionClassifier, load
    from fusewise.evaluation import compare, evaluate
    from fusewise.io.files import read_views

__all__ = ["FusionClassifier", "InputError", "compare", "evaluate", "load", "ray_cluster", "read_views"]

_HOMES = {
    "FusionClassifier": "estimators.classifier",
    "load": "estimators.classifier",
    "read_views": "io.files",
    "ray_cluster": "encoders.cluster",
    "compare": "evaluation",
    "evaluate": "evaluation",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `fusewise --help` never loads PyTorch."""
    if name not in _HOMES:
        raise AttributeError(f"module 'fusewise' has no attribute {name!r}")
    return getattr(import_module(f"fusewise.{_HOMES[name]}"), name)
