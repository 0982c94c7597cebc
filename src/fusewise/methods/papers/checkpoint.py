"""A training run's state on disk, as tensors and JSON."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from fusewise.errors import InputError
from fusewise.io.atomic import replacing


class Snapshot(NamedTuple):
    """What a checkpoint holds."""

    record: dict[str, Any]  # plain JSON
    sections: dict[str, dict[str, Tensor]]


def checkpoint_file(folder: Path, settings: Any, tensors: Iterable[Tensor]) -> Path:
    """Named after all that decides the run, so that no other run resumes from it or writes over it."""
    digest = hashlib.sha256(repr(settings).encode())
    for tensor in tensors:
        digest.update(repr(tensor.shape).encode())
        digest.update(tensor.detach().cpu().flatten().contiguous().view(torch.uint8).numpy().data)
    return folder / f"run-{digest.hexdigest()[:24]}.safetensors"


def write(file: Path, snapshot: Snapshot) -> None:
    """Replace the file in one step."""
    tensors = {}
    for section, named in snapshot.sections.items():
        for name, tensor in named.items():
            tensors[f"{section}/{name}"] = tensor.detach().to("cpu", copy=True).contiguous()
    with replacing(file) as temporary:
        safetensors.torch.save_file(tensors, temporary, {"record": json.dumps(snapshot.record)})


def read(file: Path) -> Snapshot | None:
    """The snapshot in a file; None if there is no file."""
    if not file.exists():
        return None
    try:
        with safetensors.safe_open(file, "pt") as stored:
            snapshot = Snapshot(json.loads(stored.metadata()["record"]), {})
            for key in stored.keys():  # noqa: SIM118
                section, _, name = key.partition("/")
                snapshot.sections.setdefault(section, {})[name] = stored.get_tensor(key).clone()
    except (safetensors.SafetensorError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"The checkpoint {file} is damaged. Delete it to train that part again.") from error
    return snapshot
