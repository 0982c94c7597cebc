"""From a training set to a fitted model: the method's own fit, then what all methods share."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fusewise.errors import InputError
from fusewise.inference.conformal import Conformal
from fusewise.inference.outliers_fit import fit_sentry
from fusewise.inference.predictor import Fitted
from fusewise.methods.base import Method
from fusewise.methods.training_set import TrainingSet
from fusewise.table.labels import label_codes

ClassWeight = str | Mapping[Any, float] | None


def fit_method(
    method: Method, data: TrainingSet, seed: int, finetune: bool = False, class_weight: ClassWeight = None
) -> Fitted:
    class_weights = _class_weights(class_weight, data)
    fit = method.fit(data.select(method.uses([m.name for m in data.modalities])), seed, finetune)
    data, sentry = fit.data, fit_sentry(fit.data)
    nothing = Conformal(np.zeros(0), np.zeros((0, len(data.modalities)), bool), 0)
    summary = {"rows": len(data), "held_out": None, "history": fit.history}
    model = fit.model.requires_grad_(False)
    fitted = Fitted(
        data.modalities, data.roles, data.classes, data.prior, class_weights, model, sentry, nothing, summary
    )
    if fit.held_out is None:
        return fitted

    scenarios, output, clean = fit.held_out
    labels, present = data.labels[scenarios.rows].numpy(), scenarios.present
    probabilities = fitted.finish(output.probabilities, present)
    trouble = (~present | sentry(scenarios.gather(data))).numpy()
    picked, has = fitted.alone(output, present)[:clean], present[:clean].numpy()
    alone = {
        name: float((picked[:, m] == labels[:clean])[has[:, m]].mean())
        for m, name in enumerate(fitted.names)
        if output.scores is not None and has[:, m].any()
    }
    summary["held_out"] = {
        "rows": clean,
        "fusion": float((probabilities.argmax(1) == labels)[:clean].mean()),
        "alone": alone,
        "commonest": float((labels[:clean] == int(data.prior.argmax())).mean()),
    }
    return replace(fitted, conformal=Conformal(probabilities[np.arange(len(labels)), labels], trouble, clean))


def _class_weights(class_weight: ClassWeight, data: TrainingSet) -> Tensor:
    weights = torch.ones(len(data.classes))
    if isinstance(class_weight, Mapping):
        codes = label_codes(np.array(list(class_weight), dtype=object), data.classes)
        for code, (label, weight) in zip(codes, class_weight.items()):
            if code < 0 or not 0 < weight < np.inf:
                raise InputError(f"class_weight needs known labels and positive weights, not {label!r}: {weight!r}.")
            weights[code] = weight
    elif class_weight == "balanced":
        weights = 1 / (len(weights) * data.prior).clamp(min=1 / len(data))
    elif class_weight is not None:
        raise InputError(f"class_weight must be None, 'balanced' or a dict of label to weight, not {class_weight!r}.")
    return weights
