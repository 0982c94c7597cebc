"""Running a comparison: reading its table, fitting each method, and scoring it under each condition."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np

from fusewise import progress
from fusewise.encoders.base import Pretrained
from fusewise.errors import InputError
from fusewise.estimators.base import FusionEstimator
from fusewise.estimators.choosing import task_name, task_of
from fusewise.evaluation.comparison import options
from fusewise.evaluation.comparison.fits import Fitted, Run, fit_all
from fusewise.evaluation.comparison.own_damage import Damages, OwnDamage, named_damages, with_training_columns
from fusewise.evaluation.comparison.results import Comparison, versions
from fusewise.evaluation.evaluation_set import EvaluationSet, LabelledRows, check_count, unreadable_notes
from fusewise.evaluation.protocols import WITH_LEVELS, Condition
from fusewise.evaluation.scoring import score
from fusewise.evaluation.splits import Split, cross_validation, subset
from fusewise.evaluation.tables import results_frame
from fusewise.methods import label
from fusewise.methods.duplicates import value_codes
from fusewise.methods.training_set import TrainingSet
from fusewise.modalities.base import Modality
from fusewise.modalities.rows import Rows, group_codes
from fusewise.modalities.status_counts import StatusCounts
from fusewise.table.matching.rows import aligned
from fusewise.table.table import Table
from fusewise.tasks.metrics import OUTCOMES


def compare_methods(
    X: Any,
    y: Any,
    methods: options.Methods | None,
    *,
    task: str | None,
    test: tuple[Any, Any] | None,
    groups: Any,
    seeds: int | Sequence[int],
    folds: int,
    sizes: Sequence[int | str] | None,
    protocol: str | None,
    levels: Sequence[float] | None,
    damage: Damages | None,
    metric: str | None,
    reference: str | None,
    n_jobs: int | None,
    **parameters: Any,
) -> Comparison:
    """What `compare` returns, with all that its reports need."""
    damages = named_damages(damage)
    plan = options.read_protocol(protocol, levels, bool(damages))
    chosen = options.read_methods(methods)
    seeds = options.read_seeds(seeds)
    wanted_sizes = options.read_sizes(sizes)
    options.check_jobs(n_jobs)
    check_count("folds", folds, 2)
    if test is not None and not (isinstance(test, tuple | list) and len(test) == 2):
        raise InputError("test must be a pair: (X, y).")
    y, groups = aligned(X, y, "y"), aligned(X, groups, "groups")
    task = task_name(task) if task else task_of(y)
    metric = options.read_metric(metric, OUTCOMES[task].metrics)
    estimator = options.read_estimator(task, parameters)
    target = estimator.read_target(X, y, list(chosen.values()))
    if target.task.name != task:
        raise InputError(
            f"The task is {task}, but y has the form of {target.task.name}. Tags are lists or a 0/1 matrix."
        )
    test_rows = None if test is None else LabelledRows.read(*test, target.task)

    data, _ = estimator.prepare(X, y, groups)
    names = [modality.name for modality in data.modalities]
    chosen = chosen or options.default_methods(names)
    reference = options.read_reference(reference, list(chosen))
    for method in chosen.values():
        method.uses(names)  # a mistyped modality is refused before any fit
    labelled, strata = target.labelled, data.task.strata(data.y)
    size_unit, units = _size_units(data, groups, labelled)

    notes = [f"Rows without a label are left out of training: {(~labelled).sum():,}."] if not labelled.all() else []
    training_rows = EvaluationSet(data.modalities, data.table, data.rows, data.runtime)
    notes += unreadable_notes(training_rows, np.flatnonzero(labelled))
    if test is None or test_rows is None:
        test_set = training_rows
        truth = data.y
        own_damage = OwnDamage(damages, X, np.flatnonzero(labelled))
        splits = cross_validation(strata, data.groups, seeds, folds)
        design = f"Each seed holds out one of {folds} folds of {len(data):,} rows"
    else:
        test_set = _encode_test_rows(data, test_rows)
        truth = test_rows.truth
        own_damage = OwnDamage(damages, test[0], test_rows.kept)
        splits = [Split(seed, np.arange(len(data)), np.arange(len(truth))) for seed in seeds]
        design = f"Each seed is scored on the same {len(truth):,} test rows"
        notes += [*test_rows.notes, *unreadable_notes(test_set, test_rows.kept)]
        notes += _overlap_notes(data.rows, test_set.clean)
    available = [len(split.train if units is None else np.unique(units[split.train])) for split in splits]
    training_sizes = options.training_sizes(wanted_sizes, available, size_unit)

    notes.insert(0, f"{design}. Seeds: {len(seeds)}.")
    conditions = [*plan.conditions(data.modalities), *own_damage.conditions(plan.levels)]
    scorer = _Scorer(data, test_set, truth, conditions, own_damage)
    scorer.prepare(splits[0])

    runs = []
    for split, size in product(splits, training_sizes):
        rows = subset(split, size, strata, units)
        runs += [Run(name, method, split, size, rows) for name, method in chosen.items()]
    records: list[dict[str, Any]] = []
    with progress.task("Comparing", len(runs)) as advance:
        for run, fitted in zip(runs, fit_all(data, runs, estimator.finetune, n_jobs or 1), strict=True):
            records += scorer.records(run, fitted)
            advance(1)

    used_folds = folds if test is None else None
    settings = {
        "task": task,
        "methods": {name: label(method) for name, method in chosen.items()},
        "seeds": seeds,
        "folds": used_folds,
        "sizes": training_sizes,
        "size_unit": size_unit,
        "protocol": plan.name,
        "damage": list(damages),
        "levels": list(plan.levels) if damages or plan.name in WITH_LEVELS else [],
        "metric": metric,
        "reference": reference,
        **_model_settings(estimator, data),
        "versions": versions(),
    }
    scores = results_frame(records)
    return Comparison(scores, metric, reference, used_folds, notes, settings, data.table.source, size_unit)


@dataclass
class _Scorer:
    """Scores each model under each condition. It keeps the rows that the user's functions damaged for one seed."""

    data: TrainingSet
    test_set: EvaluationSet
    truth: np.ndarray
    conditions: list[Condition]
    own_damage: OwnDamage
    seed: int | None = None
    damaged: dict[Condition, tuple[Table, Rows]] = field(default_factory=dict)

    def prepare(self, split: Split) -> None:
        """Run the user's functions for a seed, unless that was the last one too."""
        if split.seed == self.seed:
            return
        self.seed = split.seed
        for condition in self.conditions:
            if condition.modality is None and condition.damage in self.own_damage.functions:
                table = self.own_damage.table(condition, split.seed, self.data).take(split.test)
                self.damaged[condition] = table, self._encode(self.data.modalities, table)

    def records(self, run: Run, fitted: Fitted) -> Iterator[dict[str, Any]]:
        """One for each condition."""
        self.prepare(run.split)
        predictor, truth = fitted.predictor, self.truth[run.split.test]
        for condition, rows in zip(self.conditions, self._rows(run.split, fitted)):
            scored = score(predictor, rows, truth)
            scores = scored.outcomes.scores() | scored.paper_measures() | scored.behaviour()
            keys = {"method": run.name, "size": run.size, "seed": run.split.seed}
            yield keys | condition.describe() | {"rows": len(truth)} | scores

    def _rows(self, split: Split, fitted: Fitted) -> Iterator[Rows]:
        """The test rows under each condition, as this model reads them."""
        test_set, at, modalities = self.test_set, split.test, fitted.predictor.modalities
        if fitted.has_own_encoders:
            table = test_set.table.take(at)
            test_set = EvaluationSet(modalities, table, self._encode(modalities, table), test_set.runtime)
            at = np.arange(len(table))
        used = [test_set.names.index(name) for name in fitted.predictor.names]
        for condition in self.conditions:
            if condition in self.damaged:
                table, rows = self.damaged[condition]
                yield self._encode(modalities, table) if fitted.has_own_encoders else rows.select(used)
            else:
                yield test_set.under(condition, at, split.seed).select(used)

    def _encode(self, modalities: Sequence[Modality], table: Table) -> Rows:
        table = table.with_settled(self.test_set.clean.settled)
        return Rows.encode(modalities, self.data.roles, table, self.data.runtime)


def _model_settings(estimator: FusionEstimator, data: TrainingSet) -> dict[str, Any]:
    """How the table was read and weighted. An encoder's folder is left out, since reports are passed on."""
    modalities = {}
    for modality in data.modalities:
        modalities[modality.name] = modality.kind
        if isinstance(modality.encoder, Pretrained):
            modalities[modality.name] += f" by {modality.encoder.name} at {modality.encoder.revision}"
        elif modality.encoder is not None:
            modalities[modality.name] += " by an encoder of your own"
    parameters = estimator.get_params()
    chosen = {name: str(parameters.get(name)) for name in ("preset", "finetune", "class_weight")}
    arithmetic = {"device": str(data.runtime.device), "encoder_precision": str(data.runtime.dtype)}
    return {"modalities": modalities, **chosen, **arithmetic}


def _size_units(data: TrainingSet, groups: Any, labelled: np.ndarray) -> tuple[str, np.ndarray | None]:
    """What a training size counts, and each row's group or dialogue if it counts those."""
    context = data.rows.context
    if groups is not None:
        return "groups", data.groups if context else group_codes(np.asarray(groups))[labelled]
    return ("dialogues", context.dialogue) if context else ("rows", None)


def _encode_test_rows(data: TrainingSet, test: LabelledRows) -> EvaluationSet:
    table = with_training_columns(test.table, data)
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
