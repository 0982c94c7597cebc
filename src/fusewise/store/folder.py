"""A model folder that is always whole.

Its files are named after their content and never change. Replacing the manifest, which is one rename, is
the moment at which a new model takes over.
"""

import hashlib
import json
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from fusewise.encoders.hub import digest_file
from fusewise.errors import InputError
from fusewise.io.atomic import replacing

FORMAT = 1
MANIFEST = "model.json"
_LOCK = ".saving"
_OURS = re.compile(r"weights-[0-9a-f]{16}\.safetensors|encoder-[0-9a-f]{16}|\.(model\.json|weights-).*\.tmp")


def check_destination(folder: Path) -> None:
    """Refuse to write over anything but a model, an empty folder or the remains of an interrupted save."""
    if not folder.exists():
        return
    if not folder.is_dir():
        raise InputError(f"{folder} is a file, and a model is a folder. Choose another name.")
    with suppress(OSError, ValueError, TypeError):
        if "fusewise_format" in json.loads((folder / MANIFEST).read_bytes()):
            return
    if not all(_OURS.fullmatch(entry.name) or entry.name == _LOCK for entry in folder.iterdir()):
        raise InputError(f"{folder} holds files and is not a fusewise model. Choose a new or empty folder.")


def write(folder: Path, record: dict[str, Any], files: Mapping[str, bytes | Path]) -> None:
    """`files` maps a name in the folder to its content, or to a file to copy."""
    check_destination(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / _LOCK):
        digests = {}
        for name, content in files.items():
            with replacing(folder / name) as temporary:
                if isinstance(content, bytes):
                    temporary.write_bytes(content)
                else:
                    shutil.copyfile(content, temporary)
                digests[name] = digest_file(temporary)
        manifest = json.loads(json.dumps({"fusewise_format": FORMAT, **record, "files": digests}))
        with replacing(folder / MANIFEST) as temporary:
            temporary.write_text(json.dumps(manifest | {"checksum": _checksum(manifest)}, indent=1), "utf-8")
        for stale in _unused(folder, {name.partition("/")[0] for name in files}):
            shutil.rmtree(stale) if stale.is_dir() else stale.unlink()


def read(folder: Path) -> dict[str, Any]:
    """The manifest, once it and every file that it lists have been checked."""
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder} is not a fusewise model: there is no {folder / MANIFEST}.")
    mend = "Copy the model again, or fit it again."
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        newer = manifest["fusewise_format"] > FORMAT
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder / MANIFEST} is damaged, or is not a fusewise model's. {mend}") from error
    if newer:
        raise InputError(
            f"{folder} is in format {manifest['fusewise_format']}, newer than the format {FORMAT} "
            "that this fusewise reads. Upgrade fusewise."
        )
    if manifest.pop("checksum", None) != _checksum(manifest):
        raise InputError(f"{folder / MANIFEST} was altered after the model was saved. {mend}")
    for name, digest in manifest["files"].items():
        inside = _OURS.fullmatch(name.partition("/")[0]) and ".." not in Path(name).parts
        if not inside or not (folder / name).is_file() or digest_file(folder / name) != digest:
            raise InputError(f"{folder / name} is missing, truncated or altered. {mend}")
    return manifest


def _checksum(manifest: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(manifest, sort_keys=True).encode()).hexdigest()


def _unused(folder: Path, used: set[str]) -> Iterator[Path]:
    """What earlier saves left. Anything else in the folder is the user's."""
    return (entry for entry in list(folder.iterdir()) if _OURS.fullmatch(entry.name) and entry.name not in used)
