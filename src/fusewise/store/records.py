"""A Predictor as a tree of JSON and arrays, and back."""

import weakref
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from fusewise import __version__
from fusewise.encoders.base import Encoder, EncoderChoice
from fusewise.encoders.records import restore_encoder
from fusewise.errors import InputError, require_modules
from fusewise.inference.predictor import Predictor
from fusewise.modalities.base import Modality
from fusewise.modalities.registry import KINDS
from fusewise.models.base import Model
from fusewise.models.registry import MODELS
from fusewise.registry import Registry
from fusewise.store import folder as model_folder
from fusewise.store import format1, tree
from fusewise.store.made_up import made_up_rows
from fusewise.store.schema import PARTS

_PART_NAMES = {part.cls: name for name, part in PARTS.items()}


def save(folder: Path, predictor: Predictor, bundle: bool) -> None:
    """Write a model folder. What would not load as it is, is refused before anything is written."""
    writer = _Writer(bundle)
    saved = writer.write(predictor)
    plain, weights = tree.split(saved)
    if MODELS.name_of(type(predictor.model)) in MODELS.added:
        _require_same_answers(predictor, tree.join(plain["model"], weights), folder)
    model_folder.write(folder, {"written_by": __version__, "predictor": plain}, weights, writer.files)


def load(folder: Path, encoders: Mapping[str, EncoderChoice]) -> Predictor:
    """Open a model folder of any format. `encoders` supplies the user's own, whose code is not saved."""
    with ExitStack() as in_use:
        manifest, weights = model_folder.read(folder, in_use)
        if manifest["fusewise_format"] == 1:
            saved = format1.migrate(manifest, weights)
        else:
            saved = tree.join(manifest["predictor"], weights)
        predictor = _Reader(folder, encoders).read(saved)
        weakref.finalize(predictor.model, in_use.pop_all().close)
    return predictor


@dataclass
class _Writer:
    bundle: bool
    files: dict[str, Path] = field(default_factory=dict)  # the encoders' own, by their names in the folder

    def write(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            return value
        if isinstance(value, list):
            return [self.write(item) for item in value]
        if isinstance(value, tuple):
            return tree.part("tuple", items=self.write(list(value)))
        if isinstance(value, dict) and all(isinstance(key, str) for key in value):
            return {tree.escape(key): self.write(item) for key, item in value.items()}
        return self._part(value)

    def _part(self, value: Any) -> dict[str, Any]:
        if name := _PART_NAMES.get(type(value)):
            attributes = PARTS[name].attributes.items()
            return tree.part(name, **{saved: self.write(getattr(value, own)) for saved, own in attributes})
        if isinstance(value, Encoder):
            record, weights, files = value.record(self.bundle)
            self.files |= files
            return tree.part("encoder", record=self.write(record), weights=self.write(weights))
        if isinstance(value, Model):
            advice = f"Set `model = {type(value).__name__}` in its method, and call fusewise.methods.register on that."
            return tree.part("model", name=_name(MODELS, value, advice), record=self.write(value.record()))
        if isinstance(value, Modality):
            own = {one.name: getattr(value, one.name) for one in fields(value)}
            kind = _name(KINDS, value, "Call fusewise.modalities.register on it.")
            _require_only_fields(value)
            return tree.part("modality", kind=kind, fields=self.write(own))
        raise InputError(f"The model holds a {type(value).__name__}, which cannot be saved: {value!r:.60}.")


@dataclass
class _Reader:
    folder: Path
    encoders: Mapping[str, EncoderChoice]

    def read(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.read(item) for item in node]
        if not isinstance(node, dict):
            return node
        if tree.PART not in node:
            return {tree.unescape(key): self.read(item) for key, item in node.items()}
        return self._part(node[tree.PART], {key: self.read(item) for key, item in node.items() if key != tree.PART})

    def _part(self, name: str, saved: dict[str, Any]) -> Any:
        if name == "tuple":
            return tuple(saved["items"])
        if name == "encoder":
            return saved  # its modality restores it
        if name == "model":
            if saved["name"] in MODELS.built_in:  # these are the papers' networks
                require_modules("torch")
            return self._model(self._registered(MODELS, "method", saved["name"]), saved["record"])
        if name == "modality":
            return self._modality(self._registered(KINDS, "kind", saved["kind"]), saved["fields"])
        if name not in PARTS or saved.keys() != PARTS[name].attributes.keys():
            raise InputError(f"{self.folder} has a {name!r} that this fusewise cannot read. Upgrade fusewise.")
        cls, attributes = PARTS[name].cls, PARTS[name].attributes
        own = {attributes[key]: value for key, value in saved.items()}
        return self._modality(cls, own) if issubclass(cls, Modality) else cls(**own)

    def _model(self, cls: type[Model], record: dict[str, Any]) -> Model:
        try:
            return cls.restore(record)
        except (TypeError, KeyError, RuntimeError) as error:
            raise InputError(f"{cls.__name__} cannot be rebuilt from what it saved: {error}") from error

    def _modality(self, kind: type[Modality], own: dict[str, Any]) -> Modality:
        if saved := own["encoder"]:
            own["encoder"] = restore_encoder(
                saved["record"],
                saved["weights"],
                folder=self.folder,
                modality=own["name"],
                architecture=getattr(kind, "architecture", None),
                given=kind.encoder_among(own["name"], self.encoders),
            )
        return kind(**own)

    def _registered(self, registry: Registry[Any], what: str, name: str) -> Any:
        if name not in registry:
            raise InputError(
                f"{self.folder} uses the {what} {name!r}, which is not built in, and whose code is not saved. "
                "Import the module that registers it, or put --plugin before the command: "
                "fusewise --plugin FILE predict ..."
            )
        return registry[name]


def _name(registry: Registry[Any], value: Any, advice: str) -> str:
    if name := registry.name_of(type(value)):
        return name
    raise InputError(f"{type(value).__name__} is not registered, so the model could not be loaded again. {advice}")


def _require_only_fields(modality: Modality) -> None:
    """Any other attribute would be lost, or would silently fall back to its class's value."""
    kind, saved = type(modality), {one.name for one in fields(modality)}
    for name in vars(modality).keys() - saved:
        if not isinstance(getattr(kind, name, None), cached_property):
            raise InputError(f"{kind.__name__} keeps {name!r} outside its dataclass fields, so it cannot be saved.")


def _require_same_answers(predictor: Predictor, saved_model: dict[str, Any], folder: Path) -> None:
    """A model of the user's own may hold something that its record leaves out."""
    rows = made_up_rows(predictor)
    models = predictor.model, _Reader(folder, {}).read(saved_model)
    before, after = (model.predict(rows, predictor.task) for model in models)
    pairs = [(old, np.asarray(new, float)) for old, new in zip(before, after) if old is not None]
    if not all(np.allclose(old, new, atol=1e-5, equal_nan=True) for old, new in pairs):
        raise InputError(
            f"{type(predictor.model).__name__} would answer differently once loaded, so it was not saved. "
            "Keep all that it learns in its fields or, for a network, in `config`, parameters and buffers."
        )
