"""A pretrained encoder as ONNX graphs, which run without PyTorch or transformers."""

import hashlib
import json
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from fusewise.encoders.base import MOST_LOADED, Architecture, Encoder, EncoderChoice, SavedEncoder
from fusewise.encoders.runtime import Runtime
from fusewise.errors import InputError


@dataclass
class Exported(Encoder):
    """What `conversion.convert` makes of a `Pretrained`. It runs on the processor, whatever the runtime's device."""

    architecture: Architecture
    hub_name: str | None  # of the original, unless that came from a folder
    digest: str  # of its files
    settings: dict[str, Any]
    folder: Path
    int8: bool

    def loaded(self, runtime: Runtime) -> Any:
        """The architecture's `exported` class on its files. Equal encoders share one."""
        return _open(self.architecture.exported, self.folder, self.digest, json.dumps(self.settings))

    def _output(self, inputs: list[Any] | np.ndarray, runtime: Runtime) -> np.ndarray:
        return self.loaded(runtime)(inputs)

    def precision(self, runtime: Runtime) -> str:
        """It was settled at the export."""
        return "ONNX int8" if self.int8 else "ONNX float32"

    def trainable(self) -> None:
        """A graph cannot be trained."""
        return None

    def record(self, bundle: bool = False) -> SavedEncoder:
        """What to save. Its files are always bundled."""
        subfolder = f"encoder-{self.digest[:16]}"
        files = {f"{subfolder}/{file.name}": file for file in sorted(_existing(self.folder).iterdir())}
        record = {"exported": self.hub_name, "digest": self.digest, "settings": self.settings, "int8": self.int8}
        return SavedEncoder(record | {"folder": subfolder}, {}, files)

    @property
    def choice(self) -> EncoderChoice:
        """The original's name on the hub. An original in a folder is lost, and a fit refuses this one's folder."""
        return self.hub_name or self.folder

    @property
    def fingerprint(self) -> str:
        """A digest of the architecture, the files and the settings."""
        description = json.dumps([self.architecture.name, self.digest, self.settings], sort_keys=True)
        return hashlib.sha256(description.encode()).hexdigest()


@lru_cache(MOST_LOADED)
def _open(location: str, folder: Path, digest: str, settings: str) -> Callable[[Any], np.ndarray]:
    """`digest` tells apart what the folder held at different times."""
    return pkgutil.resolve_name(location)(_existing(folder), json.loads(settings))


def _existing(folder: Path) -> Path:
    if not folder.is_dir():
        raise InputError(
            f"The files of an exported encoder are no longer in {folder}. They are read on first use, "
            "and the folder was moved, deleted or saved over before that. Load the model again."
        )
    return folder
