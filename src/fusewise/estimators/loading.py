"""A saved model as an estimator."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fusewise import store
from fusewise.encoders.base import EncoderChoice
from fusewise.estimators.classifier import FusionClassifier
from fusewise.estimators.regressor import FusionRegressor
from fusewise.methods.base import Method
from fusewise.methods.registry import METHODS


def load(
    folder: str | os.PathLike[str],
    encoders: Mapping[str, EncoderChoice] | None = None,
    device: str = "auto",
    cache: bool = True,
) -> FusionClassifier | FusionRegressor:
    """Open a model that `save` or `fusewise fit` wrote. No code from the folder runs.

    Parameters
    ----------
    folder : path
    encoders : dict, optional
        The functions or modules of your own that the model was fitted with, since their code is not saved.
    device, cache : as for `FusionClassifier`

    Returns
    -------
    The fitted estimator, with the parameters that it was fitted with.

    Examples
    --------
    >>> import tempfile
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     FusionClassifier().fit(X, y).save(folder)
    ...     load(folder).predict(X[:2])
    array([0, 0])
    """
    predictor = store.load(Path(folder), encoders or {})
    parameters = dict(predictor.summary.parameters)
    parameters["method"] = _method(**parameters["method"])
    recorded = {modality.name: modality.encoder.choice for modality in predictor.modalities if modality.encoder}
    estimator = FusionRegressor if predictor.task.continuous else FusionClassifier
    model = estimator(**parameters, encoders=recorded or None, device=device, cache=cache)
    model.predictor_ = predictor
    if isinstance(model, FusionClassifier) and isinstance(model.class_weight, list):
        model.class_weight = dict(zip(model.classes_.tolist(), model.class_weight))
    return model


def _method(name: str, options: dict[str, Any]) -> str | Method:
    """The parameter `method`. Only another fit needs its class, so a model loads even if that is not registered."""
    if not options or name not in METHODS:
        return name
    method = METHODS[name].from_saved_options(options)
    return method if method.changed_options() else name
