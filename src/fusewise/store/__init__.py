"""The saved model: a folder of versioned JSON and safetensors, described in docs/saved-models.md."""

from fusewise.store.folder import check_destination
from fusewise.store.records import load, save

__all__ = ["check_destination", "load", "save"]
