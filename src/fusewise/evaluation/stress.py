"""One fitted model under each condition of a protocol."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fusewise import progress
from fusewise.encoders.runtime import Runtime
from fusewise.errors import InputError
from fusewise.estimators.base import FusionEstimator
from fusewise.evaluation.decisions import TradeOffs, chosen_precision
from fusewise.evaluation.evaluation_set import (
    EvaluationSet,
    LabelledRows,
    check_count,
    read_test_rows,
    unreadable_notes,
)
from fusewise.evaluation.protocols import MISMATCHED, MISSING, Condition, Perturbation, Protocol
from fusewise.evaluation.scoring import ScoredPredictions, score
from fusewise.evaluation.tables import results_frame
from fusewise.tasks.metrics import Outcomes, Resamples

CHEAP_SAMPLE = 2000  # rows for a condition that needs no encoder


@dataclass(frozen=True)
class Evaluation:
    """The results of a stress test, and the clean rows' predictions, which its report shows."""

    results: pd.DataFrame  # one row per condition, the clean one first
    notes: list[str]
    test: LabelledRows
    runtime: Runtime  # of the encoders, which the mistakes' reasons need
    clean: ScoredPredictions
    show_rows: bool  # the notes and the report may carry rows' content
    trade_offs: TradeOffs


def stress_test(
    model: FusionEstimator,
    X: Any,
    y: Any,
    groups: Any,
    protocol: str,
    levels: Sequence[float] | None,
    sample: int | str,
    seed: int,
    show_rows: bool,
    precision: float | None = None,
) -> Evaluation:
    """What `evaluate` returns, with all that its report needs."""
    if not isinstance(model, FusionEstimator):
        raise InputError(
            f"evaluate takes a FusionClassifier or a FusionRegressor, not a {type(model).__name__}. "
            "`load` opens a saved one."
        )
    plan = Protocol.named(protocol, levels)
    predictor = model.fitted()
    precision = chosen_precision(precision, predictor.task)
    check_count("seed", seed, 0)
    if sample not in ("auto", "all"):
        check_count("sample", sample, 2, "'auto', 'all' or ")
    test, groups = read_test_rows(predictor, X, y, groups)
    test_set = EvaluationSet(predictor.modalities, test.table, model.encode(test.table), model.runtime(), seed)
    clean = score(predictor, test_set.clean, test.truth)
    row_count = len(test.truth)
    context = test_set.clean.context
    dialogues = context.dialogue if context else np.arange(row_count)
    resampled_units = dialogues if groups is None else groups

    conditions = plan.conditions(predictor.modalities)
    records = []
    references = {}  # by modality and size of sample, since conditions share them
    with progress.task("Evaluating", len(conditions)) as advance:
        for condition in conditions:
            size = _sample_size(condition, plan, test_set, sample) or row_count
            at = _sample(dialogues, size, seed)
            scored = clean
            if condition.perturbations:
                scored = score(predictor, test_set.under(condition, at, seed), test.truth[at])
            key = (condition.modality, len(at))
            if key not in references:
                references[key] = _reference(clean, test_set, condition.modality, at)
            scores = _scores(scored.outcomes, clean.outcomes.take(at), Resamples.draw(resampled_units[at], seed))
            records.append(condition.describe() | scores | references[key] | scored.behaviour())
            advance(1)
    results = results_frame(records)
    notes = [*test.notes, *predictor.absent_columns(test.table), *unreadable_notes(test_set, test.kept, show_rows)]
    notes += _sampling_notes(results)
    results.attrs["notes"] = notes
    return Evaluation(results, notes, test, test_set.runtime, clean, show_rows, TradeOffs(clean, precision))


def _sample_size(condition: Condition, plan: Protocol, test_set: EvaluationSet, sample: int | str) -> int | None:
    """None for all rows."""
    if not condition.perturbations or sample == "all" or (sample == "auto" and plan.name != "stress"):
        return None
    if sample != "auto":
        return int(sample)
    if condition.damage in (MISSING, MISMATCHED):
        return CHEAP_SAMPLE
    return test_set.modalities[test_set.names.index(condition.perturbations[0].modality)].stress_rows


def _sample(dialogues: np.ndarray, size: int, seed: int) -> np.ndarray:
    """Random whole dialogues, as few as hold `size` rows. A smaller sample lies within a larger one."""
    priority = np.random.default_rng(seed).random(dialogues.max() + 1)[dialogues]
    last_taken = np.sort(priority)[:size][-1]
    return np.flatnonzero(priority <= last_taken)


def _scores(outcomes: Outcomes, clean: Outcomes, resamples: Resamples) -> dict[str, float]:
    """Each metric and the main one's change from the same rows when clean, with their intervals."""
    scores = outcomes.scores()
    columns: dict[str, float] = {"rows": len(outcomes.truth)}
    for name, (low, high) in outcomes.intervals(resamples).items():
        columns |= {name: scores[name], f"{name}_low": low, f"{name}_high": high}
    change, low, high = outcomes.change_from(clean, resamples)
    return columns | {"change": change, "change_low": low, "change_high": high}


def _reference(
    clean: ScoredPredictions, test_set: EvaluationSet, modality: str | None, at: np.ndarray
) -> dict[str, float]:
    """What a sample's score is to be set against: the same rows clean, and without the modality."""
    without_modality = np.nan
    if modality is not None:
        rows = test_set.under(Condition(perturbations=(Perturbation(modality, MISSING),)), at, seed=0)
        task = clean.predictor.task
        without_modality = task.score(task.decide(clean.predictor.estimate(rows)), clean.truth[at])
    metric = clean.outcomes.metrics[0]
    return {f"clean_{metric}": clean.outcomes.take(at).main_score(), f"missing_{metric}": without_modality}


def _sampling_notes(results: pd.DataFrame) -> list[str]:
    total = results["rows"].iloc[0]
    sampled = results[results["rows"] < total].fillna({"modality": "all modalities"})
    if sampled.empty:
        return []
    sizes = sampled.groupby("modality", sort=False)["rows"].min()
    parts = [f"{size:,} for {', '.join(names.index)}" for size, names in sizes.groupby(sizes)]
    return [
        f"Damaged conditions use a sample of the {total:,} rows: {'; '.join(parts)}. "
        "Each change is against the same rows when clean. Set sample to 'all' to use every row."
    ]
