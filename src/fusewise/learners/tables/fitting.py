"""Fits the learners of a table: trees, then a Laplace kernel on the columns that the trees found useful."""

from dataclasses import replace

import numpy as np

from fusewise.learners.base import CrossFit, Examples
from fusewise.learners.blend import CrossFitBlend
from fusewise.learners.distance import mutual_squared_distances
from fusewise.learners.kernel import Kernel
from fusewise.learners.kernel_search import LAPLACE, search, search_sample
from fusewise.learners.scaling import POINTS
from fusewise.learners.tables.scaling import TableScaler
from fusewise.learners.tables.trees import Trees, fit_trees
from fusewise.learners.terms import Levels
from fusewise.modalities.base import COLUMNS
from fusewise.sampling import sample_rows
from fusewise.tasks.weights import weighted

# A column's size in the kernel is its share of the trees' gain, to one of these powers. The first is the default.
_GAIN_POWERS = (0.3, 0.0, 0.6)
_LEAST_GAIN = 1e-3  # of the mean, added to each column's
_STATISTICS_ROWS = 4096
_IMPORTANCE_ROWS, _IMPORTANCE_COLUMNS = 1024, 32  # that are shuffled to see what matters
_CLEAR_LOSS = 2.0  # standard errors by which shuffling a column that matters raises the loss
_LEAST_IMPORTANCE = 0.02  # its share of all the columns' importance


def fit_table(examples: Examples, rows: int, rng: np.random.Generator) -> tuple[TableScaler, CrossFitBlend]:
    """`rows` counts the rows that lack the modality too."""
    raw = examples.inputs[COLUMNS]
    scaler = TableScaler.fit(raw, list(examples.columns), rows)
    mended = replace(examples, inputs={COLUMNS: scaler.mended(raw)})
    members, gain = [], None
    if Trees.suits(mended):
        trees, gain = fit_trees(mended, rng)
        members.append(trees)
    if Levels.suits(mended):
        members.append(Levels.fit(mended, rng))

    statistics = raw[sample_rows(len(raw), _STATISTICS_ROWS)]
    scalers = {name: scaler.weighted(statistics, sizes) for name, sizes in _column_sizes(gain, raw.shape[1]).items()}
    sample = search_sample(examples, raw.shape[1], rng)
    candidates = {name: [mutual_squared_distances(own(sample.inputs).inputs[POINTS])] for name, own in scalers.items()}
    best = search(candidates, sample, LAPLACE)
    scaler = scalers[best.scaling]
    scaled = replace(examples, inputs=scaler(examples.inputs).inputs)
    blend = CrossFitBlend.fit([*members, Kernel.fit(scaled, rng, best.settings)], scaled, rng)
    if gain is not None:
        leader = blend.members[int(np.argmax(blend.blend.weights))]
        scaler = replace(scaler, importance=_importance(leader, scaler, examples, gain, rng))
    return scaler, blend


def _column_sizes(gain: np.ndarray | None, columns: int) -> dict[str, np.ndarray]:
    """The candidates, by name."""
    if gain is None or not gain.any():
        return {"alike": np.ones(columns)}
    return {f"gain ** {power}": (gain / gain.mean() + _LEAST_GAIN) ** power for power in _GAIN_POWERS}


def _importance(
    leader: CrossFit, scaler: TableScaler, examples: Examples, gain: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Each column's share (k,) of the loss that shuffling it causes out of fold; 0 where that is not clear.

    The gain will not do for this, since trees gain from fitting noise too.
    """
    sample = examples.take(_balanced_sample(examples, rng))
    values = sample.inputs[COLUMNS]

    def losses(cells: np.ndarray) -> np.ndarray:
        inputs = {COLUMNS: scaler.mended(cells)} if leader.learner.reads == COLUMNS else scaler({COLUMNS: cells}).inputs
        return sample.task.loss(leader.out_of_fold(inputs, sample.folds).scores, sample.y)[0]

    unshuffled, importance = losses(values), np.zeros(len(gain))
    for column in np.argsort(-gain)[:_IMPORTANCE_COLUMNS]:
        shuffled = values.copy()
        shuffled[:, column] = rng.permutation(values[:, column])
        rises = weighted(losses(shuffled) - unshuffled, sample.weights)
        if rises.mean() > _CLEAR_LOSS * rises.std() / len(rises) ** 0.5:
            importance[column] = rises.mean()
    importance *= importance >= _LEAST_IMPORTANCE * importance.sum()
    return importance / (importance.sum() or 1)


def _balanced_sample(examples: Examples, rng: np.random.Generator) -> np.ndarray:
    """Scored rows, with as many of a rare class as of a common one while they last."""
    rows = rng.permutation(np.flatnonzero(examples.folds >= 0))
    strata = examples.task.strata(examples.y)[rows]
    rows, strata = rows[np.argsort(strata, kind="stable")], np.sort(strata)
    place_in_stratum = np.arange(len(rows)) - np.searchsorted(strata, strata)
    return rows[np.argsort(place_in_stratum, kind="stable")[:_IMPORTANCE_ROWS]]
