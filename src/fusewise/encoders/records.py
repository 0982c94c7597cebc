"""Restores an encoder from what `Encoder.record` gave."""

from pathlib import Path
from typing import Any

from fusewise.encoders.base import Architecture, Custom, Encoder, EncoderChoice, Pretrained, Weights
from fusewise.encoders.exported import Exported
from fusewise.errors import InputError, require_modules


def restore_encoder(
    record: dict[str, Any],
    weights: Weights,
    *,
    folder: Path,
    modality: str,
    architecture: Architecture | None,
    given: EncoderChoice | None,
) -> Encoder:
    """The encoder of the modality of this name, in the model that is saved in `folder`.

    `architecture` is that of the modality's kind, or None if the kind takes no pretrained encoder.
    `given` is what the user passed to `load` for this modality. Only an encoder of their own needs it.
    """
    if architecture is not None and architecture.needs_av:
        require_modules("av")
    if "exported" in record and architecture is not None:
        files = (folder / record["folder"]).resolve()
        return Exported(architecture, record["exported"], record["digest"], record["settings"], files, record["int8"])
    require_modules("torch")
    if "custom" not in record and architecture is not None:
        bundled = (folder / record["folder"]).resolve() if record["folder"] else None
        return Pretrained(architecture, record["name"], record["revision"], record["settings"], bundled, weights)

    about = f"{folder} reads {modality!r} with an encoder of your own, {record['custom']}"
    encoder = Custom.adopt(given, record["settings"]) if callable(given) else None
    if encoder is None or (weights and encoder.module is None):
        raise InputError(
            f"{about}, whose code is not saved. Open it in Python with load(folder, encoders={{{modality!r}: ...}})."
        )
    if encoder.module is not None:
        import torch

        try:
            encoder.module.load_state_dict({name: torch.tensor(weight) for name, weight in weights.items()})
        except RuntimeError as error:
            raise InputError(f"{about}, whose saved weights do not fit the module given. {error}") from error
    return encoder
