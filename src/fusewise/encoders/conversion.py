"""Converts a pretrained encoder to ONNX, and checks the graphs against it."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx

from fusewise.encoders import hub
from fusewise.encoders.base import Pretrained
from fusewise.encoders.exported import Exported
from fusewise.encoders.int8 import quantise
from fusewise.encoders.runtime import Runtime, plain_torch
from fusewise.errors import InputError

# The most that a graph's vector may differ from the original's, as a share of its length.
_FLOAT32_ERROR = 1e-3  # rounding gives a hundredth of this, and a fault in the trace far more
_INT8_ERROR = 0.5  # the default encoders stay under half of this


class Conversion(NamedTuple):
    """An exported encoder, and the vectors (n, width) for a few made-up inputs."""

    encoder: Exported
    expected: np.ndarray  # the original's, in float32
    vectors: np.ndarray  # its own

    @property
    def error(self) -> float:
        """The largest difference between the two vectors of an input, as a share of the original's length."""
        differences = np.linalg.norm(self.vectors - self.expected, axis=1)
        return float((differences / np.linalg.norm(self.expected, axis=1)).max())


def convert(original: Pretrained, folder: Path, int8: bool) -> Conversion:
    """Write an encoder's graphs under an empty folder. Raises `InputError` unless they give its vectors."""
    network = original.trainable().eval().requires_grad_(False)
    traced = folder / "traced"
    traced.mkdir()
    try:
        with plain_torch():
            network.export(traced)  # type: ignore[operator]
        conversion = _tried(_packed(original, traced, folder / "float32", int8=False), network)
    except OSError:
        raise
    except Exception as error:  # the exporter, ONNX Runtime and each family of models raise their own
        raise InputError(f"The encoder {original.name!r} cannot be exported: {hub.first_line(error)}") from error
    if not conversion.error < _FLOAT32_ERROR:
        raise InputError(
            f"The encoder {original.name!r} cannot be exported: in ONNX its vectors differ by {conversion.error:.1%}."
        )
    if int8:
        conversion = _tried(_packed(original, traced, folder / "int8", int8=True), network)
        if not conversion.error < _INT8_ERROR:
            raise InputError(
                f"In int8 the vectors of the encoder {original.name!r} differ by {conversion.error:.0%}. "
                "Export it without int8."
            )
    return conversion


def _packed(original: Pretrained, traced: Path, folder: Path, int8: bool) -> Exported:
    """The traced files in a new folder. Each graph's weights get a file of their own, since a graph may hold 2 GB."""
    folder.mkdir()
    for file in traced.glob("*.json"):
        (folder / file.name).write_bytes(file.read_bytes())
    for file in traced.glob("*.onnx"):
        model = onnx.load(file)
        if int8:
            quantise(model)
        onnx.save(model, folder / file.name, save_as_external_data=True, location=f"{file.stem}.weights")
    hub_name = None if original.folder else original.name
    digest = hub.digest_files(sorted(folder.iterdir()))
    return Exported(original.architecture, hub_name, digest, original.settings, folder, int8)


def _tried(encoder: Exported, network: Any) -> Conversion:
    runtime = Runtime()
    inputs = encoder.loaded(runtime).made_up_inputs()
    with plain_torch():
        expected = network(inputs).numpy()
    return Conversion(encoder, expected, encoder.run(inputs, runtime))
