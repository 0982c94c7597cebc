"""An encoder's record, and the network that it stands for."""

import copy
import hashlib
import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from fusewise.encoders import hub
from fusewise.encoders.fast_layers import pack_linear_layers
from fusewise.encoders.runtime import Runtime
from fusewise.errors import InputError

# A hub name, a folder, or a function or module from a batch of inputs to an (n, width) array.
EncoderChoice = str | os.PathLike[str] | Callable[[Any], Any]

_MOST_LOADED = 6
_loaded: dict[tuple[str, torch.device, torch.dtype], nn.Module] = {}
_loading = Lock()


class Encoder:
    def loaded(self, runtime: Runtime) -> Callable[[Any], Any]:
        """Its network, ready to run."""
        raise NotImplementedError

    def run(self, inputs: Any, runtime: Runtime) -> Tensor:
        """Float32 vectors on the CPU, without gradients."""
        network = self.loaded(runtime)
        with torch.no_grad():
            vectors = network(inputs)
        vectors = (vectors if isinstance(vectors, Tensor) else torch.tensor(np.asarray(vectors))).float().cpu()
        if vectors.ndim != 2 or len(vectors) != len(inputs):
            raise InputError(
                f"An encoder must return one vector per input: for {len(inputs)} inputs, "
                f"yours gave the shape {tuple(vectors.shape)}."
            )
        return vectors

    def trainable(self) -> nn.Module | None:
        """A float32 copy of the network to fine-tune, or None where there is nothing to train."""
        raise NotImplementedError

    def tuned(self, network: nn.Module) -> Self:
        """This encoder with the weights of a network that `trainable` gave."""
        raise NotImplementedError

    @property
    def choice(self) -> EncoderChoice:
        """What to pass in `encoders` to start from this one again."""
        raise NotImplementedError

    @property
    def fingerprint(self) -> str | None:
        """Names all that decides its vectors. None where that cannot be known, which rules out caching."""
        return None


@dataclass
class Pretrained(Encoder):
    """A Hugging Face model. Its network loads on first use, once a process, so a cached fit never needs it."""

    network: Callable[..., nn.Module]  # called with the model's folder and the settings
    name: str
    revision: str  # the hub's commit, or a digest of a local folder
    settings: dict[str, Any]  # preprocessing and pooling
    folder: Path | None = None  # where the files are, if not on the hub
    weights: dict[str, Tensor] = field(default_factory=dict, repr=False, compare=False)  # fine-tuned ones

    @classmethod
    def find(cls, network: Callable[..., nn.Module], source: str | os.PathLike[str]) -> Self:
        folder = Path(source).expanduser()
        if folder.is_dir():
            return cls(network, folder.resolve().name, hub.digest_folder(folder), {}, folder.resolve())
        return cls(network, str(source), hub.snapshot(str(source)).name, {})

    @property
    def choice(self) -> EncoderChoice:
        return self.folder or self.name

    def files(self) -> Path:
        return self.folder or hub.snapshot(self.name, self.revision)

    def read_json(self, name: str) -> dict[str, Any]:
        """One of the model's settings files; empty if it has none."""
        file = self.files() / name
        return json.loads(file.read_bytes()) if file.exists() else {}

    @cached_property
    def fingerprint(self) -> str:
        record = [self.network.__name__, self.revision, self.settings]
        digest = hashlib.sha256(json.dumps(record, sort_keys=True).encode())
        for name in sorted(self.weights):
            digest.update(self.weights[name].numpy().tobytes())
        return digest.hexdigest()

    def loaded(self, runtime: Runtime) -> nn.Module:
        key = (self.fingerprint, runtime.device, runtime.dtype)
        with _loading:
            if key not in _loaded:
                if len(_loaded) == _MOST_LOADED:
                    del _loaded[next(iter(_loaded))]
                network = self.trainable().eval().requires_grad_(False).to(runtime.device, runtime.dtype)
                _loaded[key] = pack_linear_layers(network)
            return _loaded[key]

    def trainable(self) -> nn.Module:
        with torch.random.fork_rng(devices=[]):  # layers that a checkpoint lacks draw their weights
            torch.default_generator.manual_seed(0)
            network = self.network(self.files(), **self.settings)
        network.load_state_dict(self.weights, strict=False)
        return network

    def tuned(self, network: nn.Module) -> Self:
        changed = {name for name, weight in network.named_parameters() if weight.requires_grad}
        weights = {k: v.detach().float().cpu().clone() for k, v in network.state_dict().items() if k in changed}
        return replace(self, weights=self.weights | weights)


@dataclass
class Custom(Encoder):
    """The user's own function or module. Its code cannot be saved; a module's weights are."""

    function: Callable[[Any], Any]

    @classmethod
    def adopt(cls, function: Callable[[Any], Any]) -> Self:
        """A module is copied, so that neither training nor a change of device touches the caller's."""
        return cls(copy.deepcopy(function).cpu().eval() if isinstance(function, nn.Module) else function)

    @property
    def choice(self) -> EncoderChoice:
        return self.function

    def loaded(self, runtime: Runtime) -> Callable[[Any], Any]:
        if not isinstance(self.function, nn.Module):
            return self.function
        # The stored module stays on the CPU, so that the model can be pickled and opened anywhere.
        module = self.function if runtime.device.type == "cpu" else copy.deepcopy(self.function).to(runtime.device)
        return lambda inputs: module(inputs.to(runtime.device) if isinstance(inputs, Tensor) else inputs)

    def trainable(self) -> nn.Module | None:
        return copy.deepcopy(self.function) if isinstance(self.function, nn.Module) else None

    def tuned(self, network: nn.Module) -> Self:
        return type(self)(network.cpu().eval())
