"""A folder in which each file is a row, and each subfolder a class."""

import re
import warnings
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fusewise.errors import InputError
from fusewise.io.paths import tables_in
from fusewise.io.readers.text import NotText, holds_numbers, open_text
from fusewise.table.naming import pad_numbers, parse_name
from fusewise.table.table import Table, cell_array

_TEXTS = {".txt", ".text", ".md", ".rst", ".eml", ""}
_SERIES = {".csv", ".tsv", ".npy"}
_ANNOTATIONS = {".json", ".jsonl", ".xml", ".yaml", ".yml", ".ini", ".db", ".html", ".py", ".ipynb", ".log", ".zip"}
_NO_SAMPLE = re.compile(r"[.~].*|__MACOSX|__pycache__|@eaDir", re.IGNORECASE)
_NOTICE = re.compile(r"(readme|licen[cs]e)(\.\w+)?", re.IGNORECASE)  # a file; a folder of that name is a class
_SPLIT_SUFFIX = re.compile(r"(set|data|images|\d+)$", re.IGNORECASE)  # TrainSet, test1, val2017
_OTHER_SPLIT_NAMES = {"eval": "validation", "evaluation": "validation", "holdout": "test"}
_PEEKED_FILES, _PEEKED_BYTES = 8, 256
_SPLITS_TRIED = {"train": ["train"], "validation": ["validation"], "test": ["test", "validation"]}


class _Sample(NamedTuple):
    path: Path
    label: str | None


def split_folders(folder: Path, split: str | None) -> list[Path]:
    """The folders that hold a folder's data: itself, the one that it wraps, or the subfolders of a split."""
    subfolders = _subfolders(folder)
    if tables_in(folder) or not subfolders:
        return [folder]
    by_split: dict[str | None, list[Path]] = {}
    for subfolder in subfolders:
        by_split.setdefault(_split_of(subfolder), []).append(subfolder)
    others = by_split.pop(None, [])

    # "train" may be a class, beside "car" and "bus".
    has_classes_in_train = any(map(_subfolders, by_split.get("train", [])))
    has_classes_in_splits = has_classes_in_train and (len(by_split) > 1 or _are_unlabelled(others))
    if len(subfolders) == 1 and _subfolders(subfolders[0]):
        chosen = subfolders
    elif has_classes_in_splits or (len(by_split) > 1 and not others):
        found = [name for name in _SPLITS_TRIED.get(split, []) if name in by_split] if split else list(by_split)
        if not found:
            raise InputError(f"The folder {folder} has no split {split!r}, only {' and '.join(map(str, by_split))}.")
        chosen = [subfolder for name in (found[:1] if split else found) for subfolder in by_split[name]]
    else:
        return [folder]
    return [inner for subfolder in chosen for inner in split_folders(subfolder, split)]


def _split_of(folder: Path) -> str | None:
    name = _SPLIT_SUFFIX.sub("", folder.name).lower()
    return parse_name(folder.name)[1] or parse_name(name)[1] or _OTHER_SPLIT_NAMES.get(name.strip("-_. "))


def _are_unlabelled(folders: list[Path]) -> bool:
    """Whether the folders beside a training split hold loose files, which have no class."""
    return bool(folders) and not any(map(_subfolders, folders))


def read_folders(folders: Sequence[Path], rows: int, split: str | None) -> Iterator[Table]:
    """The folders' files in parts of `rows` rows: a `path`, the `file` or its `text`, and a `label` if any has one."""
    samples = []
    for folder in folders:
        is_class = len(folders) > 1 and not all(map(_split_of, folders))
        samples += _samples(folder, folder.resolve().name if is_class else None, split)
    samples = _of_commonest_kind(samples)
    if not samples:
        raise InputError(f"The folder {folders[0]} holds no tables, views or media. Name a file, such as a CSV.")
    # Files of numbers are series, whatever their suffix.
    are_texts = _kind(samples[0].path) == "text" and not all(holds_numbers(one.path) for one in samples[:_PEEKED_FILES])
    has_labels = any(sample.label for sample in samples)

    for start in range(0, len(samples), rows):
        part = samples[start : start + rows]
        paths = cell_array(sample.path.as_posix() for sample in part)
        columns = {"path": paths}
        if are_texts:
            columns["text"] = cell_array(_read_text(sample.path) for sample in part)
        else:
            columns["file"] = paths
        if has_labels:
            columns["label"] = cell_array(sample.label for sample in part)
        lines = start + 1 + np.arange(len(part))
        yield Table(columns, str(folders[0]), lines=lines, place=f"{folders[0]} file", id_column="path")


def _entries(folder: Path) -> list[Path]:
    entries = [entry for entry in folder.iterdir() if not _NO_SAMPLE.fullmatch(entry.name)]
    entries = [entry for entry in entries if not _NOTICE.fullmatch(entry.name) or entry.is_dir()]
    return sorted(entries, key=lambda entry: (pad_numbers(entry.name), entry.name))


def _subfolders(folder: Path) -> list[Path]:
    return [entry for entry in _entries(folder) if entry.is_dir()]


def _files_below(folder: Path) -> Iterator[Path]:
    for entry in _entries(folder):
        yield from _files_below(entry) if entry.is_dir() else [entry]


def _samples(folder: Path, label: str | None, split: str | None) -> list[_Sample]:
    """The files below each subfolder, or below its `split`, with its name. A file that is in none has `label`."""
    samples = []
    for entry in _entries(folder):
        if entry.is_dir():
            for inner in split_folders(entry, split) if _holds_splits(entry) else [entry]:
                samples += [_Sample(path, entry.name) for path in _files_below(inner)]
        else:
            samples.append(_Sample(entry, label))
    return samples


def _holds_splits(folder: Path) -> bool:
    splits = set(map(_split_of, _subfolders(folder)))
    return len(splits) > 1 and None not in splits


def _kind(path: Path) -> str | None:
    suffix = path.suffix.lower()
    if suffix in _ANNOTATIONS:
        return None
    if not suffix and _is_binary(path):
        return "media"
    if suffix in _TEXTS or suffix[1:].isdigit():
        return "text"
    return "series" if suffix in _SERIES else "media"


def _is_binary(path: Path) -> bool:
    """Whether a file has a zero byte at its start, as pictures and sounds have, and is no text in UTF-16."""
    with suppress(OSError), path.open("rb") as file:
        start = file.read(_PEEKED_BYTES)
        return b"\0" in start and not start.startswith((BOM_UTF16_LE, BOM_UTF16_BE))
    return False


def _of_commonest_kind(samples: list[_Sample]) -> list[_Sample]:
    """Media, texts or series. A text that is named after a picture annotates it, and may give its class away."""
    by_kind: dict[str | None, list[_Sample]] = {"media": [], "text": [], "series": [], None: []}
    for sample in samples:
        by_kind[_kind(sample.path)].append(sample)
    media = {sample.path.with_suffix("") for sample in by_kind["media"]}
    texts = [sample for sample in by_kind["text"] if sample.path.with_suffix("") not in media]
    kept = max(by_kind["media"], texts, by_kind["series"], key=len)
    if kept and len(kept) < len(samples):
        example = min(set(samples) - set(kept), key=lambda sample: sample.path).path
        warnings.warn(
            f"Passed over {len(samples) - len(kept):,} file(s) of another kind, such as {example}.", stacklevel=2
        )
    return kept


def _read_text(path: Path) -> str:
    try:
        with open_text(path) as file:
            return file.read().replace("\r\n", "\n").strip()
    except (NotText, UnicodeError, OSError):
        raise InputError(f"{path} cannot be read as text, as the files beside it are. Remove or rename it.") from None
