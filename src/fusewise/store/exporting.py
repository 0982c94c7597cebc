"""Saves a model with its encoders as ONNX graphs, after comparing its answers with the original's."""

from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import numpy as np

from fusewise import progress
from fusewise.encoders.base import Pretrained
from fusewise.encoders.exported import Exported
from fusewise.encoders.runtime import Runtime
from fusewise.errors import InputError, require_modules
from fusewise.inference.predictor import Answers, Predictor
from fusewise.methods.auto.model import AutoModel
from fusewise.modalities.rows import Rows
from fusewise.store.folder import check_destination
from fusewise.store.made_up import made_up_rows
from fusewise.store.records import load, save
from fusewise.table.table import Table
from fusewise.tasks.base import Task

if TYPE_CHECKING:
    from fusewise.encoders.conversion import Conversion

_SAME_NUMBER = 0.1  # two predicted numbers agree if they differ by less than this share of the prediction's spread


@dataclass(frozen=True)
class Agreement:
    """How far an exported model agrees with the original in float32. Printed, it says so in words.

    Attributes
    ----------
    rows : int
        How many rows were compared.
    made_up : bool
        Whether they were made up, for want of real ones.
    share : float
        The share of them with the same prediction: the same class, the same tags, or a number within a tenth of the
        original's spread.
    largest_difference : float
        In any probability or, for a regression, in any predicted number.
    vector_errors : dict of str to float
        For each modality with an encoder, the largest difference between the two vectors of a made-up input, as a
        share of the original's length.
    """

    rows: int
    made_up: bool
    share: float
    largest_difference: float
    vector_errors: dict[str, float]

    def __str__(self) -> str:
        same, kind = round(self.share * self.rows), "made-up rows" if self.made_up else "rows"
        lines = [
            f"It agrees with the original on {same:,} of {self.rows:,} {kind} ({self.share:.1%}). "
            f"The largest difference is {self.largest_difference:.2g}."
        ]
        lines += [f"The vectors of {name!r} differ by up to {error:.2%}." for name, error in self.vector_errors.items()]
        return "\n".join(lines)


def export(folder: Path, predictor: Predictor, int8: bool, table: Table | None, runtime: Runtime) -> Agreement:
    """Write a model folder that needs no PyTorch. It is checked on the table's rows, or else on made-up ones."""
    originals = _encoders_to_convert(predictor)
    check_destination(folder)
    runtime = replace(runtime, allow_bfloat16=False)
    given = None if table is None else _read(predictor, table, runtime)  # first, so that a bad table stops it early
    with TemporaryDirectory(prefix="fusewise-") as scratch:
        conversions = _convert(originals, Path(scratch), int8)
        save(Path(scratch, "model"), _with_encoders(predictor, conversions), bundle=True)
        exported = load(Path(scratch, "model"), {})  # the model as its users will get it
        if table is None or given is None:
            before, after = _made_up_pair(predictor, conversions)
        else:
            before, after = given, exported.encode([exported.match(table)], replace(runtime, cache=None))
        same, differences = _compare(predictor.task, predictor.answer(before), exported.answer(after))
        save(folder, exported, bundle=True)
    errors = {name: conversion.error for name, conversion in conversions.items()}
    return Agreement(len(same), table is None, float(same.mean()), float(differences.max()), errors)


def _encoders_to_convert(predictor: Predictor) -> dict[str, Pretrained]:
    """The encoders by their modalities' names. Raises `InputError` for a model that cannot be exported."""
    if type(predictor.model) is not AutoModel:
        method = predictor.summary.parameters["method"]["name"]
        raise InputError(f"Only the default method can be exported, not {method!r}. Use save, or fit with 'auto'.")
    encoders = {}
    for modality in predictor.modalities:
        encoder = modality.encoder
        if isinstance(encoder, Exported):
            raise InputError("This model is exported already. Use save to copy it, or export the original again.")
        if isinstance(encoder, Pretrained) and encoder.architecture.exported:
            encoders[modality.name] = encoder
        elif encoder is not None:
            raise InputError(
                f"{modality.name!r} is read by code of your own, which cannot be exported. "
                "Use save, or fit with a pretrained encoder."
            )
    if encoders:
        require_modules("onnx", "onnxruntime")
    return encoders


def _read(predictor: Predictor, table: Table, runtime: Runtime) -> Rows:
    if len(table) == 0:
        raise InputError(f"{table.source} has no rows to check the export on.")
    return predictor.read(table, runtime)


def _convert(originals: dict[str, Pretrained], scratch: Path, int8: bool) -> dict[str, "Conversion"]:
    """Each modality's conversion. Modalities with equal encoders share one."""
    if not originals:
        return {}
    from fusewise.encoders.conversion import convert

    distinct = {encoder.fingerprint: encoder for encoder in originals.values()}
    converted = {}
    with progress.task("Exporting encoders", len(distinct)) as advance:
        for fingerprint, encoder in distinct.items():
            (scratch / fingerprint).mkdir()
            converted[fingerprint] = convert(encoder, scratch / fingerprint, int8)
            advance(1)
    return {name: converted[encoder.fingerprint] for name, encoder in originals.items()}


def _with_encoders(predictor: Predictor, conversions: dict[str, "Conversion"]) -> Predictor:
    modalities = list(predictor.modalities)
    for name, conversion in conversions.items():
        place = predictor.names.index(name)
        modalities[place] = replace(modalities[place], encoder=conversion.encoder)
    return replace(predictor, modalities=modalities)


def _made_up_pair(predictor: Predictor, conversions: dict[str, "Conversion"]) -> tuple[Rows, Rows]:
    """Made-up rows as the original encodes them, and as the export does. Their media is the made-up inputs."""
    rows, rng = made_up_rows(predictor), np.random.default_rng(0)
    before, after = list(rows.parts), list(rows.parts)
    for name, conversion in conversions.items():
        place = predictor.names.index(name)
        drawn = rng.integers(len(conversion.vectors), size=len(rows))
        present = rows.present[:, [place]]
        before[place] = replace(before[place], vectors=conversion.expected[drawn] * present)
        after[place] = replace(after[place], vectors=conversion.vectors[drawn] * present)
    return replace(rows, parts=before), replace(rows, parts=after)


def _compare(task: Task, before: Answers, after: Answers) -> tuple[np.ndarray, np.ndarray]:
    """Whether each row has the same prediction (n,), and the differences in the probabilities or the numbers."""
    expected, found = before.estimates, after.estimates
    if task.continuous:
        differences = np.abs(task.decide(found) - task.decide(expected))
        return differences <= _SAME_NUMBER * task.columns(expected)["spread"], differences
    same = task.decide(found) == task.decide(expected)
    return same.reshape(len(same), -1).all(1), np.abs(found - expected)
