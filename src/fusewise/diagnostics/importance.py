"""What each column and each modality is worth: how far the score falls when it comes from another row.

Rows are encoded once, by the caller. A shuffle only moves their vectors or their cells.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from fusewise import progress
from fusewise.encoders.runtime import Runtime
from fusewise.errors import InputError, suggest
from fusewise.inference.predictor import Predictor
from fusewise.modalities.base import Encoded, Originals
from fusewise.modalities.rows import Rows
from fusewise.sampling import other_rows
from fusewise.table.table import Table
from fusewise.tasks.metrics import LOWER_IS_BETTER, OUTCOMES, Outcomes, Resamples
from fusewise.tasks.metrics.bootstrap import interval

_SHUFFLED_ROWS, _MOST_SHUFFLES = 4000, 10  # a short table is shuffled several times, until so many rows are scored


class _Input(NamedTuple):
    """A column or a whole modality."""

    name: str
    modality: int
    among: np.ndarray  # (n,) true for the rows that exchange it
    taken_from: Callable[[np.ndarray], Encoded]  # the modality of all n rows, each with this input from its donor (n,)


def measure_importance(
    predictor: Predictor,
    table: Table,
    rows: Rows,
    truth: np.ndarray,
    runtime: Runtime,
    *,
    metric: str | None = None,
    groups: np.ndarray | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """What `fusewise.importance` returns, from a matched table, its encoded rows and their true values."""
    task, outcomes_of = predictor.task, OUTCOMES[predictor.task.name]
    metric = metric or outcomes_of.metrics[0]
    if metric not in outcomes_of.metrics:
        raise InputError(f"A {task.name} has no metric {metric!r}. {suggest(str(metric), outcomes_of.metrics)}")
    if groups is None:
        groups = rows.context.dialogue if rows.context else np.arange(len(rows))
    resamples = Resamples.draw(groups, seed)

    def scores(versions: Iterator[Rows]) -> tuple[float, np.ndarray]:
        """The metric over several versions of the rows together, and in each resample, which draws all of a row's."""
        estimates = np.concatenate([predictor.estimate(version) for version in versions])
        repeated = np.arange(len(estimates)) % len(rows)
        outcomes = outcomes_of(estimates, task.decide(estimates), truth[repeated])
        return _measure(outcomes, metric, replace(resamples, blocks=resamples.blocks[repeated]))

    score, drawn = scores(iter([rows]))
    sign = -1 if metric in LOWER_IS_BETTER else 1
    inputs, lines = _inputs(predictor, table.with_settled(rows.settled), rows, runtime), []
    with progress.task("Measuring importance", len(inputs)) as advance:
        for shuffled in inputs:
            shuffled_score, shuffled_drawn = scores(_shuffles(rows, shuffled, seed))
            loss = sign * (score - shuffled_score) + 0.0  # never -0
            lines.append((shuffled.name, loss, *interval(loss, sign * (drawn - shuffled_drawn))))
            advance(1)
    frame = pd.DataFrame(lines, columns=["column", "importance", "low", "high"])
    frame = frame.sort_values("importance", ascending=False, kind="stable", ignore_index=True)
    frame.attrs = {"metric": metric, "score": score}
    return frame


def _measure(outcomes: Outcomes, metric: str, resamples: Resamples) -> tuple[float, np.ndarray]:
    """A metric on all the rows, and in each resample."""
    drawn = outcomes.resampled(resamples)
    if metric in drawn:
        return float(outcomes.resampled(Resamples.whole(len(outcomes.truth)))[metric][0]), drawn[metric]
    area = outcomes.areas[metric]
    return area.value, area.value + resamples.total(area.influence)


def _inputs(predictor: Predictor, table: Table, rows: Rows, runtime: Runtime) -> list[_Input]:
    """Each modality and its columns. A model of one table has only its columns."""
    inputs = []
    for m, (modality, encoded) in enumerate(zip(predictor.modalities, rows.parts)):
        parts = modality.parts(Originals(table, encoded, runtime))
        columns = parts.columns()
        if len(predictor.modalities) > 1 or not columns:
            name = f"{modality.name} (all columns)" if modality.name in columns else modality.name
            inputs.append(_Input(name, m, np.ones(len(rows), bool), encoded.take))  # its absence may be evidence too
        for name, key in columns.items():
            inputs.append(_Input(name, m, rows.present[:, m], partial(parts.with_column_from, key)))
    return inputs


def _shuffles(rows: Rows, shuffled: _Input, seed: int) -> Iterator[Rows]:
    """The rows several times, each time with one input passed along a random cycle, so that no row keeps its own."""
    rng = np.random.default_rng(seed)  # the same cycles for every input, so that their differences are not luck
    for _ in range(min(_MOST_SHUFFLES, math.ceil(_SHUFFLED_ROWS / len(rows)))):
        parts = list(rows.parts)
        parts[shuffled.modality] = shuffled.taken_from(other_rows(shuffled.among, rng))
        yield replace(rows, parts=parts)
