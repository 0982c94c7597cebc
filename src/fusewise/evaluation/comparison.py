"""Several methods, over seeds and training sizes, under each condition of a protocol."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from fusewise import limits, progress
from fusewise.errors import InputError, suggest
from fusewise.estimators.classifier import FusionClassifier
from fusewise.evaluation.protocols import Condition, Protocol, listed
from fusewise.evaluation.scored_rows import Labelled, ScoredRows, check_count, unreadable_notes
from fusewise.evaluation.scoring import Trial
from fusewise.evaluation.splits import Split, cross_validation, subset
from fusewise.fusion.measures import gdp
from fusewise.inference.fitting import fit_predictor
from fusewise.inference.predictor import Predictor
from fusewise.methods import Auto, Method, Only, label, resolve
from fusewise.methods.training_set import TrainingSet
from fusewise.modalities.rows import Rows, group_codes
from fusewise.modalities.status_counts import StatusCounts
from fusewise.table.labels import read_labels
from fusewise.tasks.metrics import LOWER_IS_BETTER, METRICS

_KEYS = ["method", "size", "condition", "modality", "damage", "level", "unit"]


@dataclass(frozen=True)
class Comparison:
    results: pd.DataFrame  # one row per method, size and condition
    runs: pd.DataFrame  # the same for each seed
    notes: list[str]
    source: str
    counted: str  # what a size counts: rows, groups or dialogues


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
    **parameters: Any,
) -> Comparison:
    """What `compare` returns, with all that its report needs."""
    plan, estimator, chosen = Protocol.named(protocol, levels), _estimator(parameters), _methods(methods)
    seeds, wanted = _seeds(seeds), listed("all" if sizes is None else sizes) or ["all"]
    check_count("folds", folds, 2)
    for size in (size for size in wanted if size != "all"):
        check_count("Each size", size, 1, "'all' or ")
    if test is not None and not (isinstance(test, tuple | list) and len(test) == 2):
        raise InputError("test must be a pair: (X, y).")
    labels = read_labels(y)
    held = None if test is None else Labelled.read(*test, labels.classes)

    data, _ = estimator.prepare(X, y, groups)
    names, codes = [modality.name for modality in data.modalities], data.y
    chosen = chosen or _methods([Auto(), *(Only(name) for name in names if len(names) > 1)])
    for method in chosen.values():
        method.uses(names)  # a mistyped modality is refused before any fit
    counted, members = "rows", None
    if data.rows.context:
        counted, members = "dialogues", data.rows.context.dialogue
    if groups is not None:
        members = data.groups if data.rows.context else group_codes(np.asarray(groups))[labels.codes >= 0]
        counted = "groups"

    notes = [f"Rows without a label are left out of training: {labels.unlabelled:,}."] if labels.unlabelled else []
    notes += unreadable_notes(data.rows)
    if held is None:
        bench, truth = ScoredRows(data.modalities, data.table, data.rows, data.runtime), codes
        splits = cross_validation(codes, data.groups, seeds, folds)
        how = f"Each seed holds out one of {folds} folds of {len(data):,} rows"
    else:
        bench, truth = _test_bench(data, held), held.truth
        splits = [Split(seed, np.arange(len(data)), np.arange(len(truth))) for seed in seeds]
        how = f"Each seed is scored on the same {len(truth):,} test rows"
        notes += [*held.notes, *unreadable_notes(bench.clean), *_overlap_notes(data.rows, bench.clean)]
    pools = [len(split.train if members is None else np.unique(members[split.train])) for split in splits]
    counts = _sizes(wanted, pools, counted)

    records, conditions = [], plan.conditions(data.modalities)
    with progress.task("Comparing", len(splits) * len(counts) * len(chosen)) as advance:
        for split, size in product(splits, counts):
            rows = subset(split, size, codes, members)
            train = data if len(rows) == len(data) else data.take(rows)
            for name, method in chosen.items():
                fitted = fit_predictor(method, train, split.seed, estimator.finetune)
                run = {"method": name, "size": size, "seed": split.seed}
                records += [run | record for record in _score(fitted, bench, truth, split, conditions)]
                advance(1)
    runs = pd.DataFrame(records)
    runs = runs.astype({"modality": "str", "unit": "str"}).where(runs.notna())  # pandas 2 gives "None"
    results = summarise(runs)
    results.attrs["notes"] = notes = [f"{how}. Seeds: {len(seeds)}.", *notes]
    return Comparison(results, runs, notes, data.table.source, counted)


def summarise(runs: pd.DataFrame) -> pd.DataFrame:
    """Means over the seeds, each metric's spread and worst, and GDP: the share of seeds with negative covariance."""
    grouped = runs.drop(columns="seed").groupby(_KEYS, sort=False, dropna=False)
    means, columns = grouped.mean(), {"seeds": grouped.size()}
    for name in means:
        columns[name] = means[name]
        if name == "aggregate_covariance":
            columns["gdp"] = grouped[name].agg(lambda covariances: gdp(covariances.dropna().tolist()))
        if name in METRICS or name == "conflict_accuracy":
            columns[f"{name}_std"] = grouped[name].std()
            columns[f"{name}_worst"] = grouped[name].agg("max" if name in LOWER_IS_BETTER else "min")
    return pd.DataFrame(columns).reset_index()


def _score(
    fitted: Predictor, bench: ScoredRows, truth: np.ndarray, split: Split, conditions: list[Condition]
) -> Iterator[dict[str, Any]]:
    at, truth, used = split.test, truth[split.test], [bench.names.index(name) for name in fitted.names]
    if any(own.encoder is not bench.modalities[m].encoder for own, m in zip(fitted.modalities, used)):  # fine-tuned
        table = bench.table.take(at)
        clean = Rows.encode(fitted.modalities, fitted.roles, table, bench.runtime)
        bench, at, used = (
            ScoredRows(fitted.modalities, table, clean, bench.runtime),
            np.arange(len(at)),
            [*range(len(used))],
        )
    for condition in conditions:
        trial = Trial(fitted, bench.rows(condition, at, split.seed).select(used), truth)
        scores = trial.outcomes.scores() | trial.paper_measures() | trial.behaviour()
        yield condition.describe() | {"rows": len(at)} | scores


def _test_bench(data: TrainingSet, held: Labelled) -> ScoredRows:
    for column in [*(column for modality in data.modalities for column in modality.columns), *data.roles.values()]:
        held.table.column(column)  # names a column that the test table lacks
    rows = Rows.encode(data.modalities, data.roles, held.table, data.runtime)
    bench = ScoredRows(data.modalities, held.table, rows, data.runtime)
    StatusCounts(bench.names).add(rows.status, rows.problems).require_readable()
    return bench


def _overlap_notes(train: Rows, test: Rows) -> list[str]:
    shared = np.isin(test.fingerprints(), train.fingerprints()).sum()
    return [f"{shared:,} of {len(test):,} test rows also occur in training, which can inflate scores."] * bool(shared)


def _estimator(parameters: dict[str, Any]) -> FusionClassifier:
    known = [name for name in FusionClassifier().get_params() if name not in ("method", "random_state")]
    for name in parameters.keys() - known:
        mend = "Use seeds." if name == "random_state" else suggest(name, ["methods", "seeds", "sizes", *known])
        raise InputError(f"compare has no parameter {name!r}. {mend}")
    return FusionClassifier(**parameters)


def _methods(methods: Sequence[str | Method] | None) -> dict[str, Method]:
    return {label(method): method for method in map(resolve, listed([] if methods is None else methods))}


def _seeds(seeds: Any) -> list[int]:
    if not isinstance(seeds, Sequence | np.ndarray):
        check_count("seeds", seeds, 1, "a list or ")
        seeds = range(seeds)
    if not 0 < len(seeds) <= limits.MAX_SEEDS:
        raise InputError(f"Give from 1 to {limits.MAX_SEEDS:,} seeds, not {len(seeds):,}.")
    for seed in seeds:
        check_count("Each seed", seed, 0)
    return list(dict.fromkeys(map(int, seeds)))


def _sizes(wanted: list[Any], pools: list[int], counted: str) -> list[int]:
    """The size `all` becomes the most that any seed has to train on."""
    for size in wanted:
        if size != "all" and size > min(pools):
            raise InputError(f"A size of {size:,} is more than the {min(pools):,} training {counted}. Write 'all'.")
    return sorted({max(pools) if size == "all" else int(size) for size in wanted})
