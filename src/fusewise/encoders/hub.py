"""Finds a pretrained model's files, in a folder or on the Hugging Face hub, and loads them."""

import fnmatch
import hashlib
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from fusewise.errors import InputError

# The files beside the weights that a model needs. They are listed by name, since a local model's folder may also
# hold logs and training data.
_SUPPORT_FILES = [
    "config.json",
    "*processor_config.json",
    "*.index.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "vocab.txt",
    "vocab.json",
    "merges.txt",
    "*piece*.model",
    "spm.model",
    "tokenizer.model",
]
_WEIGHT_FILES = ["model*.safetensors", "pytorch_model*.bin"]  # in order of preference
_PARTS = {
    "AutoConfig": "encoder",
    "AutoModel": "encoder",
    "AutoTokenizer": "tokenizer",
    "AutoFeatureExtractor": "feature extractor",
}
_FETCH_KERNELS = ("mra", "rwkv", "sam3_video", "yoso")  # families that do so whatever `use_kernels` says
_REVISION_LENGTH = 40  # that of a commit on the hub


@cache
def snapshot(name: str, revision: str | None = None) -> Path:
    """The folder of a hub model, whose name is its revision. The network is used only if it is not cached."""
    from huggingface_hub import snapshot_download

    reason = "it has no PyTorch weights"
    for offline in (True, False):
        for weights in _WEIGHT_FILES:
            try:
                folder = snapshot_download(
                    name,
                    revision=revision,
                    allow_patterns=[*_SUPPORT_FILES, weights],
                    ignore_patterns=["*/*"],
                    local_files_only=offline,
                )
            except Exception as error:  # the client raises OSError, ValueError and its HTTP library's errors
                if not offline:
                    reason = first_line(error)
                break
            if any(Path(folder).glob(weights)):
                return Path(folder)
    raise InputError(f"The encoder {name!r} is not a folder, is not cached and could not be downloaded: {reason}")


def model_files(folder: Path) -> list[Path]:
    """The files in a model's folder that loading it needs."""
    weights = next((pattern for pattern in _WEIGHT_FILES if any(folder.glob(pattern))), None)
    if weights is None or not (folder / "config.json").is_file():
        raise InputError(f"{folder} holds no Hugging Face model: it needs config.json and model.safetensors.")
    names = [file.name for file in folder.iterdir()]
    needed = set()
    for pattern in [*_SUPPORT_FILES, weights]:
        needed.update(fnmatch.filter(names, pattern))
    return sorted(folder / name for name in needed)


def digest_file(path: Path) -> str:
    """A file's SHA-256, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest_folder(folder: Path) -> str:
    """A digest of a local model's files, which stands in for a revision."""
    return digest_files(model_files(folder))


def digest_files(files: list[Path]) -> str:
    """A digest of some files' names and contents."""
    listing = "".join(f"{file.name} {digest_file(file)}\n" for file in files)
    return hashlib.sha256(listing.encode()).hexdigest()[:_REVISION_LENGTH]


def optional_file(name: str, revision: str, file: str) -> Path | None:
    """One more file of a hub model, which is downloaded if need be. None if the model has no such file."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import RemoteEntryNotFoundError

    if known := try_to_load_from_cache(name, file, revision=revision):  # it also remembers that a file is absent
        return Path(known) if isinstance(known, str) else None
    try:
        return Path(hf_hub_download(name, file, revision=revision))
    except RemoteEntryNotFoundError:
        return None
    except Exception as error:  # as in `snapshot`
        warnings.warn(f"{name!r} is read without its {file}, if it has one: {first_line(error)}", stacklevel=2)
        return None


def load_model(folder: Path, **options: Any) -> Any:
    """A `transformers` model in float32. The weights that its checkpoint lacks are random: see `was_drawn`."""
    import torch

    if torch.cuda.is_available():
        _refuse_built_in_kernels(folder)
    # Kernels are code from the hub. By default `train` fetches them on a GPU, and config.json may name one to attend.
    options |= {"use_kernels": False, "attn_implementation": None}
    model, report = from_pretrained("AutoModel", folder, dtype=torch.float32, output_loading_info=True, **options)
    for name, weight in model.named_parameters():
        if name in report["missing_keys"]:
            weight.was_drawn = True
    return model


def _refuse_built_in_kernels(folder: Path) -> None:
    config = from_pretrained("AutoConfig", folder)
    if config.model_type in _FETCH_KERNELS or getattr(config, "quantization_config", None):
        raise InputError(
            f"The encoder in {folder} is quantised, or of a family that downloads code on a machine with a GPU. "
            "Choose another, or load it yourself and pass it as a function."
        )


def was_drawn(weight: Any) -> bool:
    """Whether `load_model` drew this parameter at random."""
    return hasattr(weight, "was_drawn")


def load_tokenizer(folder: Path) -> Any:
    """A model's tokenizer, as the `tokenizers` library has it, with no padding and no truncation."""
    loaded = from_pretrained("AutoTokenizer", folder)
    if not hasattr(loaded, "backend_tokenizer"):
        raise InputError(f"The encoder in {folder} needs a tokenizer.json: {type(loaded).__name__} is not supported.")
    tokenizer = loaded.backend_tokenizer
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def from_pretrained(auto_class: str, folder: Path, **options: Any) -> Any:
    """Load a model, tokenizer or feature extractor quietly. Code shipped with a model never runs."""
    import transformers

    with quiet():
        try:
            return getattr(transformers, auto_class).from_pretrained(folder, trust_remote_code=False, **options)
        except Exception as error:  # safetensors, pickle, tokenizers and each family of models raise their own
            reason = first_line(error)
            if "ignore_mismatched_sizes" in reason:
                reason = "its weights have other shapes than config.json states"
            raise InputError(f"The {_PARTS[auto_class]} in {folder} does not load: {reason}") from error


def first_line(error: Exception) -> str:
    """The first line of an error's message."""
    return str(error).strip().partition("\n")[0] or type(error).__name__


@contextmanager
def quiet() -> Iterator[None]:
    """Keep the reports and progress bars of `transformers` off the screen."""
    from transformers import logging

    verbosity = logging.get_verbosity()
    had_bars = logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
