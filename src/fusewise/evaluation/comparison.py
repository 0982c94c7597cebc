"""Several methods, over seeds and training sizes, under each condition of a protocol."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, product
from typing import Any

import numpy as np
import pandas as pd

from fusewise import fusion, limits, progress
from fusewise.errors import InputError, suggest
from fusewise.estimators.base import FusionEstimator
from fusewise.estimators.choosing import estimator_for, task_name, task_of
from fusewise.estimators.classifier import FusionClassifier
from fusewise.evaluation.evaluation_set import EvaluationSet, LabelledRows, check_count, unreadable_notes
from fusewise.evaluation.protocols import Condition, Protocol, listed
from fusewise.evaluation.scoring import score
from fusewise.evaluation.splits import Split, cross_validation, subset
from fusewise.evaluation.tables import results_frame
from fusewise.inference.fitting import fit_predictor
from fusewise.inference.predictor import Predictor
from fusewise.methods import Auto, Method, Only, label, resolve
from fusewise.methods.duplicates import value_codes
from fusewise.methods.training_set import TrainingSet
from fusewise.modalities.rows import Rows, group_codes
from fusewise.modalities.status_counts import StatusCounts
from fusewise.table.matching.columns import match_columns
from fusewise.table.matching.rows import aligned
from fusewise.tasks.metrics import LOWER_IS_BETTER, METRICS

_KEYS = ["method", "size", "condition", "modality", "damage", "level", "unit"]


@dataclass(frozen=True)
class Comparison:
    """The results of a comparison, and what its report says of them."""

    results: pd.DataFrame  # one row per method, size and condition
    runs: pd.DataFrame  # the same for each seed
    notes: list[str]
    source: str
    size_unit: str  # what a size counts: rows, groups or dialogues


def compare_methods(
    X: Any,
    y: Any,
    methods: Sequence[str | Method] | None,
    test: tuple[Any, Any] | None,
    groups: Any,
    seeds: int | Sequence[int],
    folds: int,
    sizes: Sequence[int | str] | None,
    protocol: str,
    levels: Sequence[float] | None,
    task: str | None,
    **parameters: Any,
) -> Comparison:
    """What `compare` returns, with all that its report needs."""
    plan = Protocol.named(protocol, levels)
    chosen = _methods(methods)
    seeds = _seeds(seeds)
    wanted_sizes = _wanted_sizes(sizes)
    check_count("folds", folds, 2)
    if test is not None and not (isinstance(test, tuple | list) and len(test) == 2):
        raise InputError("test must be a pair: (X, y).")
    y, groups = aligned(X, y, "y"), aligned(X, groups, "groups")
    task = task_name(task) if task else task_of(y)
    estimator = _estimator(task, parameters)
    target = estimator.read_target(X, y, list(chosen.values()))
    if target.task.name != task:
        raise InputError(
            f"The task is {task}, but y has the form of {target.task.name}. Tags are lists or a 0/1 matrix."
        )
    test_rows = None if test is None else LabelledRows.read(*test, target.task)

    data, _ = estimator.prepare(X, y, groups)
    names = [modality.name for modality in data.modalities]
    chosen = chosen or _default_methods(names)
    for method in chosen.values():
        method.uses(names)  # a mistyped modality is refused before any fit
    labelled, strata = target.labelled, data.task.strata(data.y)
    size_unit, units = _size_units(data, groups, labelled)

    notes = [f"Rows without a label are left out of training: {(~labelled).sum():,}."] if not labelled.all() else []
    training_rows = EvaluationSet(data.modalities, data.table, data.rows, data.runtime)
    notes += unreadable_notes(training_rows, np.flatnonzero(labelled))
    if test_rows is None:
        test_set = training_rows
        truth = data.y
        splits = cross_validation(strata, data.groups, seeds, folds)
        design = f"Each seed holds out one of {folds} folds of {len(data):,} rows"
    else:
        test_set = _encode_test_rows(data, test_rows)
        truth = test_rows.truth
        splits = [Split(seed, np.arange(len(data)), np.arange(len(truth))) for seed in seeds]
        design = f"Each seed is scored on the same {len(truth):,} test rows"
        notes += [*test_rows.notes, *unreadable_notes(test_set, test_rows.kept)]
        notes += _overlap_notes(data.rows, test_set.clean)
    available = [len(split.train if units is None else np.unique(units[split.train])) for split in splits]
    training_sizes = _sizes(wanted_sizes, available, size_unit)

    conditions = plan.conditions(data.modalities)
    records = []
    with progress.task("Comparing", len(splits) * len(training_sizes) * len(chosen)) as advance:
        for split, size in product(splits, training_sizes):
            rows = subset(split, size, strata, units)
            train = data if len(rows) == len(data) else data.take(rows)
            for name, method in chosen.items():
                predictor = fit_predictor(method, train, split.seed, estimator.finetune)
                run = {"method": name, "size": size, "seed": split.seed}
                records += [run | record for record in _score(predictor, test_set, truth, split, conditions)]
                advance(1)
    runs = results_frame(records)
    results = summarise(runs)
    notes.insert(0, f"{design}. Seeds: {len(seeds)}.")
    results.attrs["notes"] = notes
    return Comparison(results, runs, notes, data.table.source, size_unit)


def summarise(runs: pd.DataFrame) -> pd.DataFrame:
    """Means over the seeds, each metric's spread and worst, and GDP: the share of seeds with negative covariance."""
    grouped = runs.drop(columns="seed").groupby(_KEYS, sort=False, dropna=False)
    means = grouped.mean()
    columns = {"seeds": grouped.size()}
    for name in means:
        columns[name] = means[name]
        if name == "aggregate_covariance":
            columns["gdp"] = grouped[name].agg(lambda covariances: fusion.gdp(covariances.dropna().tolist()))
        if name in METRICS or name == "conflict_accuracy":
            columns[f"{name}_std"] = grouped[name].std()
            columns[f"{name}_worst"] = grouped[name].agg("max" if name in LOWER_IS_BETTER else "min")
    return pd.DataFrame(columns).reset_index()


def _score(
    predictor: Predictor, test_set: EvaluationSet, truth: np.ndarray, split: Split, conditions: list[Condition]
) -> Iterator[dict[str, Any]]:
    """One record for each condition."""
    at = split.test
    truth = truth[at]
    if _has_own_encoders(predictor, test_set):
        table = test_set.table.take(at)
        clean = Rows.encode(predictor.modalities, predictor.roles, table, test_set.runtime)
        test_set = EvaluationSet(predictor.modalities, table, clean, test_set.runtime)
        at = np.arange(len(table))
    used = [test_set.names.index(name) for name in predictor.names]
    for condition in conditions:
        rows = test_set.under(condition, at, split.seed).select(used)
        scored = score(predictor, rows, truth)
        scores = scored.outcomes.scores() | scored.paper_measures() | scored.behaviour()
        yield condition.describe() | {"rows": len(at)} | scores


def _has_own_encoders(predictor: Predictor, test_set: EvaluationSet) -> bool:
    """True for a fine-tuned model, which must encode the test rows itself."""
    shared = {modality.name: modality.encoder for modality in test_set.modalities}
    return any(modality.encoder is not shared[modality.name] for modality in predictor.modalities)


def _size_units(data: TrainingSet, groups: Any, labelled: np.ndarray) -> tuple[str, np.ndarray | None]:
    """What a training size counts, and each row's group or dialogue if it counts those."""
    context = data.rows.context
    if groups is not None:
        return "groups", data.groups if context else group_codes(np.asarray(groups))[labelled]
    return ("dialogues", context.dialogue) if context else ("rows", None)


def _encode_test_rows(data: TrainingSet, test: LabelledRows) -> EvaluationSet:
    inputs = [*chain.from_iterable(modality.columns for modality in data.modalities), *data.roles.values()]
    widths = {name: cells.shape[1] for name, cells in data.table.columns.items() if cells.ndim == 2}
    table = match_columns(test.table, inputs, [list(data.table.columns)], widths)
    for column in inputs:
        table.column(column)  # names a column that the test table lacks
    rows = Rows.encode(data.modalities, data.roles, table, data.runtime)
    test_set = EvaluationSet(data.modalities, table, rows, data.runtime)
    StatusCounts(test_set.names).add(rows.status, rows.problems).require_readable()
    return test_set


def _overlap_notes(train: Rows, test: Rows) -> list[str]:
    codes = value_codes(np.vstack([np.hstack(train.vectors), np.hstack(test.vectors)]))
    shared = np.isin(codes[len(train) :], codes[: len(train)]).sum()
    if not shared:
        return []
    return [f"{shared:,} of {len(test):,} test rows also occur in training, which can inflate scores."]


def _estimator(task: str, parameters: dict[str, Any]) -> FusionEstimator:
    known = [name for name in FusionClassifier().get_params() if name not in ("method", "random_state")]
    for name in parameters.keys() - known:
        advice = "Use seeds." if name == "random_state" else suggest(name, ["methods", "seeds", "sizes", *known])
        raise InputError(f"compare has no parameter {name!r}. {advice}")
    return estimator_for(task, **parameters)


def _methods(methods: Sequence[str | Method] | None) -> dict[str, Method]:
    return {label(method): method for method in map(resolve, listed([] if methods is None else methods))}


def _default_methods(modalities: list[str]) -> dict[str, Method]:
    each_alone = [Only(name) for name in modalities] if len(modalities) > 1 else []
    return _methods([Auto(), *each_alone])


def _wanted_sizes(sizes: Sequence[int | str] | None) -> list[Any]:
    wanted = listed("all" if sizes is None else sizes) or ["all"]
    for size in wanted:
        if size != "all":
            check_count("Each size", size, 1, "'all' or ")
    return wanted


def _seeds(seeds: Any) -> list[int]:
    if not isinstance(seeds, Sequence | np.ndarray):
        check_count("seeds", seeds, 1, "a list or ")
        seeds = range(seeds)
    if not 0 < len(seeds) <= limits.MAX_SEEDS:
        raise InputError(f"Give from 1 to {limits.MAX_SEEDS:,} seeds, not {len(seeds):,}.")
    for seed in seeds:
        check_count("Each seed", seed, 0)
    return list(dict.fromkeys(map(int, seeds)))


def _sizes(wanted: list[Any], available: list[int], size_unit: str) -> list[int]:
    """The size `all` becomes the most that any seed has to train on."""
    for size in wanted:
        if size != "all" and size > min(available):
            raise InputError(
                f"A size of {size:,} is more than the {min(available):,} training {size_unit}. Write 'all'."
            )
    return sorted({max(available) if size == "all" else int(size) for size in wanted})
