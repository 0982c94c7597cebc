"""A model folder that is always whole.

Its files are named after their content and never change. Replacing the manifest, which is one rename, is the moment at
which a new model takes over.
"""

import hashlib
import json
import re
import shutil
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from fusewise.encoders.hub import digest_file
from fusewise.errors import InputError
from fusewise.io.atomic import replacing
from fusewise.store.in_use import mark_in_use, remove_unless_in_use

FORMAT = 2
MANIFEST = "model.json"
_LOCK = ".saving"
_OURS = re.compile(r"weights-[0-9a-f]{16}\.safetensors|encoder-[0-9a-f]{16}|\.(model\.json|weights-).*\.tmp")
_ADVICE = "Copy the model again, or fit it again."


def check_destination(folder: Path) -> None:
    """Refuse to write over anything but a model, an empty folder or the remains of an interrupted save."""
    if not folder.exists():
        return
    if not folder.is_dir():
        raise InputError(f"{folder} is a file, and a model is a folder. Choose another name.")
    only_ours = all(_OURS.fullmatch(entry.name) or entry.name == _LOCK for entry in folder.iterdir())
    with suppress(OSError, ValueError, TypeError):
        if "fusewise_format" in json.loads((folder / MANIFEST).read_bytes()):
            return
    if not only_ours:
        raise InputError(f"{folder} holds files and is not a fusewise model. Choose a new or empty folder.")


def write(folder: Path, record: dict[str, Any], weights: bytes, copied: Mapping[str, Path]) -> None:
    """Save the manifest's JSON, the safetensors, and copies of other files under their names in the folder."""
    from filelock import FileLock

    check_destination(folder)
    weights_digest = hashlib.sha256(weights).hexdigest()
    weights_name = f"weights-{weights_digest[:16]}.safetensors"
    manifest = json.loads(json.dumps({"fusewise_format": FORMAT, **record, "weights": weights_name}))
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / _LOCK):
        digests = manifest["files"] = {weights_name: weights_digest}
        with replacing(folder / weights_name) as temporary:
            temporary.write_bytes(weights)
        for name, source in copied.items():
            with replacing(folder / name) as temporary:
                shutil.copyfile(source, temporary)
                digests[name] = digest_file(temporary)
        with replacing(folder / MANIFEST) as temporary:
            temporary.write_text(json.dumps(manifest | {"checksum": _checksum(manifest)}, indent=1), "utf-8")
        _remove_unused(folder, {name.partition("/")[0] for name in digests})


def read(folder: Path, in_use: ExitStack) -> tuple[dict[str, Any], bytes]:
    """The manifest and the safetensors, once they and every other file have been checked.

    A save that overlaps this removes the files of the manifest that it replaces, so the new one is then read.
    Encoders read their files only on first use, so no save removes those until `in_use` is closed.
    """
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder} is not a fusewise model: there is no {folder / MANIFEST}.")
    while True:
        version = _manifest_version(folder)
        manifest = _read_manifest(folder)
        for name in {name.partition("/")[0] for name in manifest["files"]}:
            if _OURS.fullmatch(name) and name != manifest["weights"]:
                mark_in_use(folder / name, in_use)
        try:
            return manifest, _read_files(folder, manifest)
        except InputError:
            if _manifest_version(folder) == version:
                raise


def _manifest_version(folder: Path) -> tuple[int, int]:
    """It changes with every save, even of an equal model."""
    facts = (folder / MANIFEST).stat()
    return facts.st_ino, facts.st_mtime_ns


def _read_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        newer = manifest["fusewise_format"] > FORMAT
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder / MANIFEST} is damaged, or is not a fusewise model's. {_ADVICE}") from error
    if newer:
        raise InputError(
            f"{folder} is in format {manifest['fusewise_format']}, newer than the format {FORMAT} "
            "that this fusewise reads. Upgrade fusewise."
        )
    if manifest.pop("checksum", None) != _checksum(manifest):
        raise InputError(f"{folder / MANIFEST} was altered after the model was saved. {_ADVICE}")
    return manifest


def _read_files(folder: Path, manifest: dict[str, Any]) -> bytes:
    """Check each file that the manifest lists, and return the safetensors."""
    weights = b""
    for name, expected in manifest["files"].items():
        digest = None
        if _OURS.fullmatch(name.partition("/")[0]) and ".." not in Path(name).parts:
            with suppress(FileNotFoundError, IsADirectoryError):
                if name == manifest["weights"]:
                    weights = (folder / name).read_bytes()
                    digest = hashlib.sha256(weights).hexdigest()
                else:
                    digest = digest_file(folder / name)
        if digest != expected:
            raise InputError(f"{folder / name} is missing, truncated or altered. {_ADVICE}")
    return weights


def _checksum(manifest: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(manifest, sort_keys=True).encode()).hexdigest()


def _remove_unused(folder: Path, used: set[str]) -> None:
    """Remove what earlier saves left. Anything else in the folder is the user's."""
    for entry in list(folder.iterdir()):
        if not _OURS.fullmatch(entry.name) or entry.name in used:
            continue
        if entry.is_dir():
            remove_unless_in_use(entry)
        else:
            entry.unlink()
