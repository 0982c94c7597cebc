"""Encoders turn a batch of inputs into vectors. One is a pretrained model, the user's own function, or `Exported`.

PyTorch is imported inside the methods that need it, so that a model with no encoder never loads it.
"""

import copy
import hashlib
import json
import os
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any, NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np

from fusewise.encoders import hub
from fusewise.encoders.runtime import Runtime, plain_torch
from fusewise.errors import InputError

if TYPE_CHECKING:
    import torch
    from torch import nn

# A hub name, a folder, or a function or module from a batch of inputs to an (n, width) array.
EncoderChoice = str | os.PathLike[str] | Callable[[Any], Any]
Weights = dict[str, np.ndarray]  # by their names in the network's state dict

MOST_LOADED = 6  # pretrained networks that a process keeps in memory
_loaded: dict[tuple[str, "torch.device", "torch.dtype"], "nn.Module"] = {}
_loading = Lock()
_moved: WeakKeyDictionary["nn.Module", dict["torch.device", "nn.Module"]] = WeakKeyDictionary()  # users' own, on GPUs


class Architecture(NamedTuple):
    """Names the network that a kind builds around a pretrained model, without importing it.

    Fine-tuned weights are saved under their names in the network's state dict, so its layers must keep their names.
    The network has a method `trial`, which gives its vectors for a made-up input.

    A network that can be exported has a method `export`, which writes its files into a folder. The class `exported`
    is built from that folder like the network, is called like it, and has a method `made_up_inputs`.
    """

    name: str  # part of the cache's keys, so it stays the same when the class is renamed or moved
    location: str  # "module:Class"; the class is called with the model's folder and the encoder's settings
    exported: str | None = None  # "module:Class" that stands in for the network without PyTorch
    needs_av: bool = False  # PyAV decodes its inputs, and the light install has that only as an extra


class SavedEncoder(NamedTuple):
    """All that a saved model keeps of an encoder. `records.restore_encoder` reads it back."""

    record: dict[str, Any]  # plain JSON
    weights: Weights
    files: dict[str, Path]  # to copy, by their paths within the saved model's folder


class Encoder:
    """What every encoder can do: run, be fine-tuned and be saved."""

    settings: dict[str, Any]  # how its input is prepared and its output pooled. None leaves a setting unset

    def run(self, inputs: list[Any] | np.ndarray, runtime: Runtime) -> np.ndarray:
        """Encode a list of decoded media, or an array of numbers (n, features), as float32 vectors (n, width)."""
        vectors = np.array(self._output(inputs, runtime), np.float32)
        if vectors.ndim != 2 or len(vectors) != len(inputs):
            raise InputError(
                f"An encoder must return one vector per input: for {len(inputs)} inputs, "
                f"yours gave the shape {vectors.shape}."
            )
        return vectors

    def _output(self, inputs: list[Any] | np.ndarray, runtime: Runtime) -> Any:
        import torch

        with plain_torch():
            network = self.loaded(runtime)
            batch = torch.tensor(inputs, dtype=torch.float32) if isinstance(inputs, np.ndarray) else inputs
            output = network(batch)
            return output.detach().float().cpu().numpy() if isinstance(output, torch.Tensor) else output

    def precision(self, runtime: Runtime) -> object:
        """The arithmetic that it runs in. Its `repr` keeps the cached vectors of each back end and precision apart."""
        return runtime.dtype

    def loaded(self, runtime: Runtime) -> Callable[[Any], Any]:
        """Its network, ready to run."""
        raise NotImplementedError

    def trainable(self) -> "nn.Module | None":
        """A copy of the network to fine-tune, or None where there is nothing to train."""
        raise NotImplementedError

    def tuned(self, network: "nn.Module") -> Self:
        """This encoder with the weights of a network that `trainable` gave."""
        raise NotImplementedError

    def record(self, bundle: bool = False) -> SavedEncoder:
        """What to save. With `bundle`, that includes the files of a model from the hub."""
        raise NotImplementedError

    @property
    def choice(self) -> EncoderChoice:
        """What to pass in `encoders` to start from this one again."""
        raise NotImplementedError

    @property
    def fingerprint(self) -> str | None:
        """A digest of all that decides its vectors. None where that cannot be known, which rules out caching."""
        return None


@dataclass
class Pretrained(Encoder):
    """A Hugging Face model. Its network loads on first use, once a process, so a cached fit never needs it."""

    architecture: Architecture
    name: str
    revision: str  # the hub's commit, or a digest of a local folder
    settings: dict[str, Any]
    folder: Path | None = None  # where the files are, if not on the hub
    weights: Weights = field(default_factory=dict, repr=False, compare=False)  # those not in its files, in float32
    is_untried: bool = field(default=False, compare=False)  # if so, `checks` tries its network when that is built

    @classmethod
    def find(cls, architecture: Architecture, source: str | os.PathLike[str]) -> Self:
        """The model in a folder, or else the one of this name on the hub. Its settings are still empty."""
        folder = Path(source).expanduser()
        if folder.is_dir():
            return cls(architecture, folder.resolve().name, hub.digest_folder(folder), {}, folder.resolve())
        return cls(architecture, str(source), hub.snapshot(str(source)).name, {})

    def files(self) -> Path:
        """The folder with the model's files, which are downloaded if need be."""
        if self.folder and not self.folder.is_dir():
            raise InputError(
                f"The files of the encoder {self.name!r} are no longer in {self.folder}. They are read on first use, "
                "and the folder was moved, deleted or saved over before that. Load the model again."
            )
        return self.folder or hub.snapshot(self.name, self.revision)

    def optional_file(self, name: str) -> Path | None:
        """A file that `files` does not download; None if the model has no such file."""
        file = self.files() / name
        if file.is_file():
            return file
        return None if self.folder else hub.optional_file(self.name, self.revision, name)

    def read_json(self, name: str, download: bool = False) -> Any:
        """One of the model's settings files; empty if it has none. With `download`, it may be an `optional_file`."""
        file = self.optional_file(name) if download else self.files() / name
        try:
            return json.loads(file.read_bytes()) if file and file.exists() else {}
        except ValueError as error:
            raise InputError(f"The {name} of the encoder {self.name!r} is damaged: {error}") from error

    def read_processor(self, part: str) -> dict[str, Any]:
        """The settings of its "image_processor" or "feature_extractor", from either file that may hold them."""
        return self.read_json("processor_config.json").get(part) or self.read_json("preprocessor_config.json")

    def loaded(self, runtime: Runtime) -> "nn.Module":
        """The frozen network on the runtime's device. Equal encoders share one."""
        from fusewise.encoders.fast_layers import pack_linear_layers

        key = (self.fingerprint, runtime.device, runtime.dtype)
        with _loading:
            if key not in _loaded:
                if len(_loaded) == MOST_LOADED:
                    oldest = next(iter(_loaded))
                    del _loaded[oldest]
                with plain_torch():
                    frozen = self.trainable().eval().requires_grad_(False)
                    _loaded[key] = pack_linear_layers(frozen.to(runtime.device, runtime.dtype))
            return _loaded[key]

    def trainable(self) -> "nn.Module":
        """A new float32 network, with the fine-tuned weights if there are any."""
        import torch

        from fusewise.encoders.checks import check_network
        from fusewise.encoders.tuned_weights import load_weights

        network_class = pkgutil.resolve_name(self.architecture.location)
        with plain_torch(), torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)  # layers that a checkpoint lacks draw their weights
            network = network_class(self.files(), self.settings)
            unknown = load_weights(network, self.weights)
            if self.is_untried:
                check_network(network, self.name)
        if unknown:
            raise InputError(
                f"The encoder {self.name!r} has no place for {len(unknown)} of its fine-tuned weights, such as "
                f"{unknown[0]!r}. Use the version of transformers that the model was fitted with, or fit it again."
            )
        return network

    def tuned(self, network: "nn.Module") -> Self:
        """This encoder with a copy of each weight that was trained."""
        trained = {name: _as_array(weight) for name, weight in network.named_parameters() if weight.requires_grad}
        return replace(self, weights=self.weights | trained)

    def record(self, bundle: bool = False) -> SavedEncoder:
        """What to save. A model from a local folder is always bundled: its path would mean nothing elsewhere."""
        subfolder, files = None, {}
        if bundle or self.folder:
            subfolder = f"encoder-{self.revision[:16]}"
            files = {f"{subfolder}/{file.name}": file for file in hub.model_files(self.files())}
        record = {"name": self.name, "revision": self.revision, "settings": self.settings, "folder": subfolder}
        return SavedEncoder(record, self.weights, files)

    @property
    def choice(self) -> EncoderChoice:
        """Its folder, or its name on the hub."""
        return self.folder or self.name

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the architecture, the revision, the settings and the fine-tuned weights."""
        in_force = {name: value for name, value in self.settings.items() if value is not None}
        description = json.dumps([self.architecture.name, self.revision, in_force], sort_keys=True)
        digest = hashlib.sha256(description.encode())
        for name in sorted(self.weights):
            digest.update(name.encode())
            digest.update(self.weights[name].tobytes())
        return digest.hexdigest()


@dataclass
class Custom(Encoder):
    """The user's own function or module. Its code cannot be saved; a module's weights are."""

    function: Callable[[Any], Any]
    settings: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def adopt(cls, function: Callable[[Any], Any], settings: dict[str, Any] | None = None) -> Self:
        """Wrap a function. A module is copied, so that neither training nor a change of device touches the caller's."""
        module = cls(function).trainable()
        return cls(function if module is None else module.cpu().eval(), settings or {})

    @property
    def module(self) -> "nn.Module | None":
        """The function if it is a PyTorch module, else None."""
        from torch import nn

        return self.function if isinstance(self.function, nn.Module) else None

    def loaded(self, runtime: Runtime) -> Callable[[Any], Any]:
        """The function, or the module on the runtime's device."""
        import torch

        module = self.module
        if module is None or runtime.device.type == "cpu":
            return self.function
        # The stored module stays on the CPU, so that the model can be pickled and opened anywhere.
        with _loading, plain_torch():
            copies = _moved.setdefault(module, {})
            if runtime.device not in copies:
                copies[runtime.device] = copy.deepcopy(module).to(runtime.device)
        moved = copies[runtime.device]
        return lambda inputs: moved(inputs.to(runtime.device) if isinstance(inputs, torch.Tensor) else inputs)

    def trainable(self) -> "nn.Module | None":
        """A copy of the module, or None for a function."""
        with plain_torch():
            return copy.deepcopy(self.module)

    def tuned(self, network: "nn.Module") -> Self:
        """An encoder that holds the trained module."""
        return replace(self, function=network.cpu().eval())

    def record(self, bundle: bool = False) -> SavedEncoder:
        """What to save: the function's name, with which to ask for it again, and a module's weights."""
        name = getattr(self.function, "__name__", type(self.function).__name__)
        state = {} if self.module is None else self.module.state_dict()
        weights = {key: _as_array(weight) for key, weight in state.items()}
        return SavedEncoder({"custom": name, "settings": self.settings}, weights, {})

    @property
    def choice(self) -> EncoderChoice:
        """The function itself."""
        return self.function


def _as_array(weight: "torch.Tensor") -> np.ndarray:
    """A copy in NumPy. NumPy has no bfloat16 or 8-bit floats, and float32 holds each of their values exactly."""
    import torch

    if weight.is_floating_point() and weight.dtype not in (torch.float16, torch.float64):
        weight = weight.float()
    return weight.numpy(force=True).copy()
