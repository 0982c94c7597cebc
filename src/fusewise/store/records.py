"""A fitted model as JSON and named tensors, and back."""

import hashlib
from collections.abc import Mapping
from dataclasses import fields
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from fusewise.encoders.base import EncoderChoice
from fusewise.encoders.records import restore_encoder
from fusewise.errors import InputError
from fusewise.inference.conformal import Conformal
from fusewise.inference.outliers import Sentry
from fusewise.inference.predictor import Fitted
from fusewise.modalities.media import Media
from fusewise.modalities.registry import KINDS
from fusewise.models.registry import MODELS
from fusewise.store import folder as model_folder
from fusewise.store.format1_encoders import with_format1_settings

Tensors = dict[str, Tensor]


def save(folder: Path, fitted: Fitted, parameters: dict[str, Any], bundle: bool) -> None:
    files: dict[str, bytes | Path] = {}
    sections: dict[str, Mapping[str, Tensor]] = {
        "model": fitted.model.state_dict(),
        "sentry": fitted.sentry.state_dict(),
        "classes": {"prior": fitted.prior, "weights": fitted.class_weights},
        "held_out": {name: torch.tensor(getattr(fitted.conformal, name)) for name in ("scores", "trouble")},
    }
    modalities = []
    for m, modality in enumerate(fitted.modalities):
        encoder = None
        if modality.encoder:
            encoder, arrays, encoder_files = modality.encoder.record(bundle)
            sections[f"encoder{m}"] = {name: torch.tensor(array) for name, array in arrays.items()}
            files |= encoder_files
        own = {field.name: getattr(modality, field.name) for field in fields(modality)}
        modalities.append({"kind": modality.kind, **own, "encoder": encoder})

    tensors = {f"{section}.{k}": v for section, part in sections.items() for k, v in part.items()}
    weights = safetensors.torch.save({k: v.cpu().contiguous().clone() for k, v in tensors.items()})
    name = f"weights-{hashlib.sha256(weights).hexdigest()[:16]}.safetensors"
    record = {
        "written_by": version("fusewise"),
        "task": "classification",
        "classes": {"labels": fitted.classes.tolist(), "dtype": fitted.classes.dtype.str},
        "parameters": parameters,
        "summary": fitted.summary,
        "model": {"name": fitted.model.name, "config": fitted.model.config},
        "held_out": {"clean": fitted.conformal.clean},
        "roles": fitted.roles,
        "modalities": modalities,
        "weights": name,
    }
    model_folder.write(folder, record, files | {name: weights})


def load(folder: Path, encoders: Mapping[str, EncoderChoice]) -> tuple[Fitted, dict[str, Any]]:
    """The model and its estimator's parameters."""
    record = model_folder.read(folder)
    tensors = safetensors.torch.load((folder / record["weights"]).read_bytes())

    def section(name: str) -> Tensors:
        return {k.removeprefix(f"{name}."): v for k, v in tensors.items() if k.startswith(f"{name}.")}

    modalities = []
    for m, own in enumerate(record["modalities"]):
        kind = _known(KINDS, own.pop("kind"), folder)
        if own["encoder"]:
            saved = section(f"encoder{m}")
            own["encoder"] = restore_encoder(
                with_format1_settings(kind.kind, own["encoder"]),
                {k: (v.float() if v.dtype == torch.bfloat16 else v).numpy() for k, v in saved.items()},
                folder=folder,
                modality=own["name"],
                architecture=kind.architecture if issubclass(kind, Media) else None,
                given=kind.encoder_among(own["name"], encoders),
            )
        modalities.append(kind(**own))
    with torch.random.fork_rng(devices=[]):
        model = _known(MODELS, record["model"]["name"], folder)(**record["model"]["config"])
    model.load_state_dict(section("model"))
    sentry = Sentry([modality.width for modality in modalities])
    sentry.load_state_dict(section("sentry"))
    fitted = Fitted(
        modalities,
        record["roles"],
        np.array(record["classes"]["labels"], record["classes"]["dtype"]),
        tensors["classes.prior"],
        tensors["classes.weights"],
        model.eval().requires_grad_(False),
        sentry,
        Conformal(tensors["held_out.scores"].numpy(), tensors["held_out.trouble"].numpy(), **record["held_out"]),
        record["summary"],
    )
    return fitted, record["parameters"]


def _known(registry: Mapping[str, Any], name: str, folder: Path) -> Any:
    if name not in registry:
        raise InputError(f"{folder} uses {name!r}, which this fusewise does not have. Upgrade fusewise.")
    return registry[name]
