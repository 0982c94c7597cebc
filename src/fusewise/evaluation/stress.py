"""One fitted model under each condition of a protocol."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fusewise import progress
from fusewise.errors import InputError
from fusewise.estimators.classifier import FusionClassifier
from fusewise.evaluation.protocols import MISMATCHED, MISSING, Condition, Hit, Protocol
from fusewise.evaluation.scored_rows import Labelled, ScoredRows, check_count, unreadable_notes
from fusewise.evaluation.scoring import Trial
from fusewise.modalities.rows import group_codes
from fusewise.tasks.metrics import Resamples, interval

CHEAP_SAMPLE = 2000  # rows for a condition that needs no encoder


@dataclass(frozen=True)
class Evaluation:
    results: pd.DataFrame  # one row per condition, the clean one first
    notes: list[str]
    test: Labelled
    clean: Trial


def stress_test(
    model: FusionClassifier,
    X: Any,
    y: Any,
    groups: Any,
    protocol: str,
    levels: Sequence[float] | None,
    sample: int | str,
    seed: int,
) -> Evaluation:
    """What `evaluate` returns, with all that its report needs."""
    if not isinstance(model, FusionClassifier):
        raise InputError(f"evaluate takes a FusionClassifier, not a {type(model).__name__}. `load` opens a saved one.")
    plan, fitted = Protocol.named(protocol, levels), model.fitted()
    check_count("seed", seed, 0)
    if sample not in ("auto", "all"):
        check_count("sample", sample, 2, "'auto', 'all' or ")
    test = Labelled.read(X, y, model.classes_)
    if groups is not None:
        if np.shape(groups) != (len(y),):
            raise InputError(f"There are {len(y)} labels, but groups has the shape {np.shape(groups)}.")
        groups = group_codes(np.asarray(groups))[test.kept]
    bench = ScoredRows(fitted.modalities, test.table, model.encode(test.table), model.runtime(), seed)
    everything = np.arange(len(test.truth))
    dialogues = bench.clean.context.dialogue if bench.clean.context else everything
    units = dialogues if groups is None else groups
    clean = Trial(fitted, bench.clean, test.truth)

    records, conditions, references = [], plan.conditions(fitted.modalities), {}
    with progress.task("Evaluating", len(conditions)) as advance:
        for condition in conditions:
            at = _sample(dialogues, _sample_size(condition, plan, bench, sample) or len(everything), seed)
            trial = Trial(fitted, bench.rows(condition, at, seed), test.truth[at]) if condition.hits else clean
            if (key := (condition.modality, len(at))) not in references:
                references[key] = _reference(clean, bench, condition.modality, at)
            scores = _scores(trial, clean.outcomes.right[at], Resamples.draw(units[at], seed))
            records.append(condition.describe() | scores | references[key] | trial.behaviour())
            advance(1)
    results = pd.DataFrame(records)
    results = results.astype({"modality": "str", "unit": "str"}).where(results.notna())  # pandas 2 gives "None"
    notes = [*test.notes, *fitted.absent_columns(test.table), *unreadable_notes(bench.clean)]
    results.attrs["notes"] = notes = notes + _sampling_notes(results)
    return Evaluation(results, notes, test, clean)


def _sample_size(condition: Condition, plan: Protocol, bench: ScoredRows, sample: int | str) -> int | None:
    """None for all rows."""
    if not condition.hits or sample == "all" or (sample == "auto" and plan.name != "stress"):
        return None
    if sample != "auto":
        return int(sample)
    if condition.damage in (MISSING, MISMATCHED):
        return CHEAP_SAMPLE
    return bench.modalities[bench.names.index(condition.hits[0].modality)].stress_rows


def _sample(dialogues: np.ndarray, size: int, seed: int) -> np.ndarray:
    """Random whole dialogues, as few as hold `size` rows. A smaller sample lies within a larger one."""
    turn = np.random.default_rng(seed).random(dialogues.max() + 1)[dialogues]
    return np.flatnonzero(turn <= np.sort(turn)[:size][-1])


def _scores(trial: Trial, right_when_clean: np.ndarray, resamples: Resamples) -> dict[str, float]:
    """Each metric and the change in accuracy, with their intervals."""
    change = trial.outcomes.right.astype(float) - right_when_clean
    scores = trial.outcomes.scores() | {"change": change.mean()}
    intervals = trial.outcomes.intervals(resamples) | {"change": interval(change.mean(), resamples.mean(change), -1, 1)}
    found: dict[str, float] = {"rows": len(change)}
    for name, (low, high) in intervals.items():
        found |= {name: scores[name], f"{name}_low": low, f"{name}_high": high}
    return found


def _reference(clean: Trial, bench: ScoredRows, modality: str | None, at: np.ndarray) -> dict[str, float]:
    """What a sample's accuracy is to be set against: the same rows clean, and without the modality."""
    missing = np.nan
    if modality is not None:
        rows = bench.rows(Condition(hits=(Hit(modality, MISSING),)), at, 0)
        missing = (clean.fitted.estimate(rows).argmax(1) == clean.truth[at]).mean()
    return {"clean_accuracy": clean.outcomes.right[at].mean(), "missing_accuracy": missing}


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
