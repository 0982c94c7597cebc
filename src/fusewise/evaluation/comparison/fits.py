"""The fits of a comparison, in this process or in several."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from fusewise.evaluation.splits import Split
from fusewise.inference.fitting import fit_predictor
from fusewise.inference.predictor import Predictor
from fusewise.methods import Method
from fusewise.methods.training_set import TrainingSet
from fusewise.threads import one_torch_thread


class Run(NamedTuple):
    """One fit to make."""

    name: str
    method: Method
    split: Split
    size: int
    rows: np.ndarray  # to train on


class Fitted(NamedTuple):
    """The model of a run."""

    predictor: Predictor
    has_own_encoders: bool  # it is fine-tuned, and must encode the test rows itself


def fit_all(data: TrainingSet, runs: list[Run], finetune: bool, n_jobs: int) -> Iterator[Fitted]:
    """Each run's model, in order. Fine-tuning needs every core and much memory, so it makes one fit at a time."""
    from joblib import Parallel, delayed, effective_n_jobs

    if finetune or effective_n_jobs(n_jobs) == 1:
        return (_fit(data, run, finetune) for run in runs)
    _encode_damaged_copies(data, runs)
    data = replace(data, runtime=replace(data.runtime, cluster=None))  # a connection cannot go to another process
    # Processes, since fits seed global generators. Without `max_nbytes=None`, large arrays would arrive read-only.
    in_parallel = Parallel(n_jobs, backend="loky", return_as="generator", max_nbytes=None)
    return in_parallel(delayed(_fit_on_one_thread)(data, run) for run in runs)


def _encode_damaged_copies(data: TrainingSet, runs: list[Run]) -> None:
    """Fill the store that the subsets of `data` share, so that no process needs to run a pretrained encoder."""
    for run in runs:
        used = data.select(run.method.uses(data.names))
        if any(modality.is_media for modality in used.modalities):
            _ = used.take(run.rows).copies


def _fit_on_one_thread(data: TrainingSet, run: Run) -> Fitted:
    """The processes share the cores. With one thread each, their number does not change how sums round."""
    with one_torch_thread(), threadpool_limits(1):
        return _fit(data, run, finetune=False)


def _fit(data: TrainingSet, run: Run, finetune: bool) -> Fitted:
    train = data if len(run.rows) == len(data) else data.take(run.rows)
    predictor = fit_predictor(run.method, train, run.split.seed, finetune)
    shared = {modality.name: modality.encoder for modality in data.modalities}
    return Fitted(predictor, any(modality.encoder is not shared[modality.name] for modality in predictor.modalities))
