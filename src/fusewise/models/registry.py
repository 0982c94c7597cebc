"""The networks that a saved model may name."""

from fusewise.models.auto import AutoFusion
from fusewise.models.base import FusionModel

_ALL: list[type[FusionModel]] = [
    AutoFusion,
]
MODELS = {model.name: model for model in _ALL}
