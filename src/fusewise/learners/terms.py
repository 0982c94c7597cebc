"""Ridge regression on sparse terms: a text's hashed n-grams, or a table's categories where they are many."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from fusewise.learners.base import ALWAYS_TRAINED, MODEL_FOLDS, CrossFit, Examples, Learner, Prediction
from fusewise.modalities.base import COLUMNS, TEXTS, Inputs
from fusewise.modalities.text.ngrams import Terms, hash_ngrams
from fusewise.tasks.weights import Weights, take_weights

_FEWEST_ROWS = 100  # held-out rows; on fewer, too few terms repeat
# A term of one row, or of one row and its copies, teaches nothing and would give away that it occurred. It would also
# dilute the held-out rows' features, so that the scores would be scaled up too far.
_FEWEST_GROUPS_WITH_TERM = 2
_MOST_SCORES = 64  # a row; the coefficients grow with terms times scores
_MOST_COEFFICIENTS = 2**22
_RIDGE = 1.0
_LOW_QUANTILE = 0.05  # of the training rows' shares of known terms
_ITERATIONS, _TOLERANCE = 30, 0.02  # of the conjugate gradients, and the share of the residual at which they stop
_MANY_LEVELS = 24  # categories in one column, past which trees and kernels learn each one's effect poorly


@dataclass(frozen=True, eq=False)
class TermRidge(Learner):
    """A linear model of sublinear TF-IDF weights. A subclass says what the terms are."""

    keys: np.ndarray  # (F,) the terms that it knows, in rising order
    rarity: np.ndarray  # (F,) their inverse document frequencies
    coefficients: np.ndarray  # (F, K)
    # A row of which a smaller share is known fades, or a chance term in garbage would speak for all of it.
    least_known: float = field(default=0.0, kw_only=True)
    known_margin: ClassVar[float] = 0.0  # `least_known` over the share that is low for a training row

    @classmethod
    def suits(cls, examples: Examples) -> bool:
        scores = examples.task.least_squares_targets(examples.y)[0].shape[1]
        return (examples.folds >= 0).sum() >= _FEWEST_ROWS and scores <= _MOST_SCORES

    @classmethod
    def fit(cls, examples: Examples, rng: np.random.Generator) -> CrossFit:
        return cls._unfitted(examples)._fit(examples, rng)

    @classmethod
    def _unfitted(cls, examples: Examples) -> "TermRidge":
        return cls(np.zeros(0), np.zeros(0), np.zeros(0))

    def terms(self, cells: np.ndarray) -> Terms:
        raise NotImplementedError

    def predict(self, inputs: Inputs) -> Prediction:
        return Prediction(self._features(inputs) @ self.coefficients)

    def _fit(self, examples: Examples, rng: np.random.Generator) -> CrossFit:
        targets, balance = examples.task.least_squares_targets(examples.y, examples.weights)
        counted = _count(self.terms(examples.inputs[self.reads]))
        keys, rows_with = np.unique(counted.keys, return_counts=True)
        commonest = np.sort(np.argsort(-rows_with, kind="stable")[: _MOST_COEFFICIENTS // targets.shape[1]])
        kept = commonest[_groups_with(counted, examples)[commonest] >= _FEWEST_GROUPS_WITH_TERM]
        rarity = 1 + np.log((1 + len(examples)) / (1 + rows_with[kept]))
        shares = _known_shares(counted, np.isin(counted.keys, keys[kept]), len(examples))
        least_known = self.known_margin * float(np.quantile(shares, _LOW_QUANTILE))
        known = replace(self, keys=keys[kept], rarity=rarity.astype(np.float32), least_known=least_known)

        features = known._weighted(counted, len(examples))
        trains = [~examples.in_model_fold(fold) for fold in range(MODEL_FOLDS)]
        scaled, targets = _scaled_by_weight(features, targets, examples.weights)
        without_fold = np.stack([_solve(scaled[rows], targets[rows], balance[rows]) for rows in trains])

        def scores(features: Any, folds: np.ndarray) -> np.ndarray:
            found = np.zeros((len(folds), targets.shape[1]), np.float32)
            for fold, coefficients in enumerate(without_fold):
                rows = folds % MODEL_FOLDS == fold
                found[rows] = features[rows] @ coefficients
            return found

        scored = examples.folds >= 0
        held_out = scores(features[scored], examples.folds[scored])
        weights = take_weights(examples.weights, scored)
        without_fold *= examples.task.calibrate(held_out, examples.y[scored], weights).multiplier
        averaged = replace(known, coefficients=without_fold.mean(0))
        return CrossFit(averaged, lambda inputs, folds: Prediction(scores(known._features(inputs), folds)))

    def _features(self, inputs: Inputs) -> Any:
        cells = inputs[self.reads]
        return self._weighted(_count(self.terms(cells)), len(cells))

    def _weighted(self, counted: "_Counted", rows: int) -> Any:
        """A sparse matrix (rows, F) of the terms that it knows. Each family of terms has unit length."""
        from scipy.sparse import csr_array

        places = np.searchsorted(self.keys, counted.keys)
        known = np.append(self.keys, 0)[places] == counted.keys
        known &= places < len(self.keys)
        row, place = counted.rows[known], places[known]
        values = (1 + np.log(counted.times[known], dtype=np.float32)) * self.rarity[place]
        family = 2 * row + (self.keys[place] & 1)
        values /= np.sqrt(np.bincount(family, values**2))[family]
        if self.least_known:
            values *= np.square(_known_shares(counted, known, rows) / self.least_known).clip(max=1)[row]
        return csr_array((values, place, np.searchsorted(row, np.arange(rows + 1))), (rows, len(self.keys)))


@dataclass(frozen=True, eq=False)
class NGrams(TermRidge):
    """Words and pairs of words, and runs of a few characters within a word. Only their hashes are kept."""

    reads = TEXTS
    known_margin = 0.6

    shortest_run: int = 2
    longest_run: int = 4
    longest_text: int = 10_000  # characters that are read

    def terms(self, cells: np.ndarray) -> Terms:
        found = list(hash_ngrams(cells, range(self.shortest_run, self.longest_run + 1), self.longest_text))
        return Terms(np.concatenate([one.rows for one in found]), np.concatenate([one.keys for one in found]))


@dataclass(frozen=True, eq=False)
class Levels(TermRidge):
    """An effect for each category of the columns that have many."""

    reads = COLUMNS

    columns: list[int]

    @classmethod
    def suits(cls, examples: Examples) -> bool:
        return any(column.levels > _MANY_LEVELS for column in examples.columns) and super().suits(examples)

    @classmethod
    def _unfitted(cls, examples: Examples) -> "Levels":
        columns = [place for place, column in enumerate(examples.columns) if column.levels > _MANY_LEVELS]
        return cls(np.zeros(0), np.zeros(0), np.zeros(0), columns)

    def terms(self, cells: np.ndarray) -> Terms:
        codes = cells[:, self.columns]
        rows, column = np.nonzero(codes >= 0)
        return Terms(rows, 2 * (codes[rows, column] * len(self.columns) + column).astype(np.uint32))


class _Counted(NamedTuple):
    """Each distinct term of each row, sorted by row and then by key."""

    rows: np.ndarray
    keys: np.ndarray
    times: np.ndarray


def _count(terms: Terms) -> _Counted:
    pairs, times = np.unique(terms.rows.astype(np.int64) << 32 | terms.keys, return_counts=True)
    return _Counted(pairs >> 32, pairs.astype(np.uint32), times)


def _known_shares(counted: _Counted, is_known: np.ndarray, rows: int) -> np.ndarray:
    """The share (rows,) of each row's distinct terms that a mask marks."""
    return np.bincount(counted.rows, is_known, rows) / np.bincount(counted.rows, minlength=rows).clip(min=1)


def _groups_with(counted: _Counted, examples: Examples) -> np.ndarray:
    """How many groups have each term, in the order of the keys. Each row that is never held out counts as a group."""
    if examples.groups is not None:
        alone = examples.groups.max() + 1 + np.arange(len(examples))
        groups = np.where(examples.folds == ALWAYS_TRAINED, alone, examples.groups)
        counted = _count(Terms(groups[counted.rows], counted.keys))
    return np.unique(counted.keys, return_counts=True)[1]


def _scaled_by_weight(features: Any, targets: np.ndarray, weights: Weights) -> tuple[Any, np.ndarray]:
    """Each row times the root of its weight. Very unequal ridges would say the same, but stall the solver."""
    if weights is None:
        return features, targets
    roots = np.sqrt(weights)[:, None]
    return features.multiply(roots).tocsr(), targets * roots


def _solve(features: Any, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Weighted ridge regression's coefficients (F, K), by conjugate gradients on its dual.

    SciPy's solvers take one target at a time, and so would read the features K times as often.
    """
    ridges, transposed = (_RIDGE / weights)[:, None], features.T
    dual, residual, direction = np.zeros_like(targets), targets.copy(), targets.copy()
    size = start = np.square(residual).sum(0) + 1e-20
    for _ in range(_ITERATIONS):
        product = features @ (transposed @ direction) + ridges * direction
        step = size / ((direction * product).sum(0) + 1e-20)
        dual += step * direction
        residual -= step * product
        size, before = np.square(residual).sum(0) + 1e-20, size
        if size.sum() < _TOLERANCE**2 * start.sum():
            break
        direction = residual + size / before * direction
    return transposed @ dual
