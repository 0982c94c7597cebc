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
from torch import Tensor, nn

from fusewise.encoders import hub
from fusewise.encoders.base import Custom, Encoder, EncoderChoice, Pretrained
from fusewise.errors import InputError
from fusewise.inference.conformal import Conformal
from fusewise.inference.outliers import Sentry
from fusewise.inference.predictor import Fitted
from fusewise.modalities.base import Modality
from fusewise.modalities.media import Media
from fusewise.modalities.registry import KINDS
from fusewise.models.registry import MODELS
from fusewise.store import folder as model_folder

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
        encoder, sections[f"encoder{m}"] = _encoder_record(modality.encoder, bundle, files)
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
        own["encoder"] = _encoder(kind, own, section(f"encoder{m}"), folder, encoders)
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


def _encoder_record(
    encoder: Encoder | None, bundle: bool, files: dict[str, bytes | Path]
) -> tuple[dict[str, Any] | None, Tensors]:
    """An encoder from a local folder is always bundled: its path would mean nothing elsewhere."""
    if isinstance(encoder, Pretrained):
        home = f"encoder-{encoder.revision[:16]}" if bundle or encoder.folder else None
        if home:
            files |= {f"{home}/{file.name}": file for file in hub.model_files(encoder.files())}
        record = {"name": encoder.name, "revision": encoder.revision, "settings": encoder.settings, "folder": home}
        return record, encoder.weights
    if isinstance(encoder, Custom):
        function = encoder.function
        name = getattr(function, "__name__", type(function).__name__)
        return {"custom": name}, function.state_dict() if isinstance(function, nn.Module) else {}
    return None, {}


def _encoder(
    kind: type[Modality], own: dict[str, Any], weights: Tensors, folder: Path, given: Mapping[str, EncoderChoice]
) -> Encoder | None:
    record, name = own["encoder"], own["name"]
    if record is None:
        return None
    if "custom" not in record and issubclass(kind, Media):
        home = record["folder"] and (folder / record["folder"]).resolve()
        return Pretrained(kind.network, record["name"], record["revision"], record["settings"], home, weights)
    function = kind.encoder_among(name, given)
    if not callable(function) or (weights and not isinstance(function, nn.Module)):
        raise InputError(
            f"{folder} reads {name!r} with an encoder of your own, {record['custom']}, whose code is not saved. "
            f"Open it in Python with load(folder, encoders={{{name!r}: ...}})."
        )
    encoder = Custom.adopt(function)
    if isinstance(encoder.function, nn.Module):
        encoder.function.load_state_dict(weights)
    return encoder
