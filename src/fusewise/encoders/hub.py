"""Finds a pretrained model's files, in a folder or on the Hugging Face hub, and loads them."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from functools import cache
from pathlib import Path
from typing import Any

from fusewise.errors import InputError

# By name, since a local model's folder may also hold logs and training data.
_SETTINGS = [
    *("config.json", "*processor_config.json", "*.index.json"),
    *("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"),
    *("vocab.txt", "vocab.json", "merges.txt", "*piece*.model", "spm.model", "tokenizer.model"),
]
_WEIGHTS = ["model*.safetensors", "pytorch_model*.bin"]  # in order of preference


@cache
def snapshot(name: str, revision: str | None = None) -> Path:
    """The folder of a hub model, whose name is its revision. The network is used only if it is not cached."""
    from huggingface_hub import snapshot_download

    reason = "it has no PyTorch weights"
    for offline in (True, False):
        for weights in _WEIGHTS:
            try:
                folder = snapshot_download(
                    name,
                    revision=revision,
                    allow_patterns=[*_SETTINGS, weights],
                    ignore_patterns=["*/*"],
                    local_files_only=offline,
                )
            except Exception as error:  # the client raises OSError, ValueError and its HTTP library's errors
                reason = reason if offline else str(error).strip().partition("\n")[0]
                break
            if any(Path(folder).glob(weights)):
                return Path(folder)
    raise InputError(f"The encoder {name!r} is not a folder, is not cached and could not be downloaded: {reason}")


def model_files(folder: Path) -> list[Path]:
    """The files in a model's folder that loading it needs."""
    weights = next((pattern for pattern in _WEIGHTS if any(folder.glob(pattern))), None)
    if weights is None or not (folder / "config.json").is_file():
        raise InputError(f"{folder} holds no Hugging Face model: it needs config.json and model.safetensors.")
    return sorted(f for f in folder.iterdir() if any(fnmatch(f.name, p) for p in [*_SETTINGS, weights]))


def digest_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest_folder(folder: Path) -> str:
    listing = "".join(f"{file.name} {digest_file(file)}\n" for file in model_files(folder))
    return hashlib.sha256(listing.encode()).hexdigest()[:40]


def from_pretrained(auto_class: str, folder: Path, **options: Any) -> Any:
    """Load a model, tokenizer or feature extractor quietly. Code shipped with a model never runs."""
    import transformers

    with _quiet(transformers.logging):
        try:
            return getattr(transformers, auto_class).from_pretrained(folder, trust_remote_code=False, **options)
        except (OSError, ValueError) as error:
            reason = str(error).strip().partition("\n")[0]
            raise InputError(f"The encoder in {folder} does not load: {reason}") from error


@contextmanager
def _quiet(logging: Any) -> Iterator[None]:
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
