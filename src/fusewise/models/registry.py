"""The models that save themselves, by the name that a saved model gives them."""

from fusewise.models.base import Model
from fusewise.registry import Registry

MODELS: Registry[Model] = Registry(
    {
        "pdf": "fusewise.models.late:PDFNetwork",
        "late": "fusewise.models.late:LateNetwork",
        "concat": "fusewise.models.late:ConcatNetwork",
        "tmc": "fusewise.models.late:TMCNetwork",
        "qmf": "fusewise.models.late:QMFNetwork",
        "dynmm": "fusewise.models.late:DynMMNetwork",
        "early": "fusewise.models.early:EarlyNetwork",
        "hgr": "fusewise.models.early:HGRNetwork",
        "mixed": "fusewise.models.early:MixedNetwork",
    }
)
