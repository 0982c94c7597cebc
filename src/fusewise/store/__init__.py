"""The saved model: a folder of versioned JSON and safetensors, described in docs/saved-models.md.

Predictor  <-- records, by schema -->  a tree of JSON and arrays  <-- folder -->  files
                                       format1 turns an older tree into today's
"""

from fusewise.store.exporting import Agreement, export
from fusewise.store.folder import check_destination
from fusewise.store.records import load, save

__all__ = ["Agreement", "check_destination", "export", "load", "save"]
