"""A multimodal classifier that keeps working when a modality is noisy or missing."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fusewise.errors import InputError

if TYPE_CHECKING:
    from fusewise.classifier import FusionClassifier, load
    from fusewise.data.files import read_views
    from fusewise.evaluation import compare, evaluate
    from fusewise.modalities.cluster import ray_cluster

__all__ = ["FusionClassifier", "InputError", "compare", "evaluate", "load", "ray_cluster", "read_views"]

_HOMES = {
    "FusionClassifier": "classifier",
    "load": "classifier",
    "read_views": "data.files",
    "ray_cluster": "modalities.cluster",
    "compare": "evaluation",
    "evaluate": "evaluation",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `fusewise --help` never loads PyTorch."""
    if name not in _HOMES:
        raise AttributeError(f"module 'fusewise' has no attribute {name!r}")
    return getattr(import_module(f"fusewise.{_HOMES[name]}"), name)
