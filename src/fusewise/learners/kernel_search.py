"""Chooses a kernel's scaling, width and ridge by the loss on held-out folds of a sample."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np

from fusewise.learners.base import Examples
from fusewise.learners.distance import TrainingRange, mutual_squared_distances
from fusewise.learners.kernel import KernelSettings
from fusewise.learners.ridge import held_out_residuals, regularised_inverse, safe_dtype
from fusewise.learners.scaling import Scaler, Scaling, relevance, unsupervised_scalings
from fusewise.modalities.base import VECTORS
from fusewise.sampling import rows_at_once
from fusewise.tasks.weights import take_weights, weighted
from fusewise.threads import one_blas_thread

STATISTICS_ROWS = 4096  # rows from which ranges and scalings are estimated
_SEARCH_ROWS = 640
_SEARCH_STRATA = 100  # with more classes, a sample of all of them would hold each only once
_FEWEST_ROWS = 4  # held-out rows; with fewer, the defaults stand
_FEWEST_FOR_THREADS = 400  # rows
_RIDGES = (1e-4, 1e-3, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0)
_GAMMAS = {"rbf": (0.125, 0.5, 2.0, 8.0), "laplace": (0.25, 0.7, 2.0, 5.0)}
RBF, LAPLACE = KernelSettings("rbf", 0.5, 0.1), KernelSettings("laplace", 0.7, 0.1)  # where a search starts
_KEY_SHARE = 0.1  # of all the features' relevance
RELEVANT = "relevant"  # the name of a candidate that was fitted to the labels
_RELEVANCE_VERSIONS = 3  # each is fitted without a third of the folds
# The gain, in standard errors, that another scaling must show. One fitted to the labels flatters its scores a little.
_CLEAR_GAIN, _CLEAR_GAIN_IF_RELEVANT = 0.25, 1.5


class Choice(NamedTuple):
    """One point of the search."""

    scaling: str  # a candidate's name
    settings: KernelSettings


def choose_scaler(examples: Examples, rng: np.random.Generator) -> tuple[Scaler, KernelSettings]:
    """The scaler of a modality's vectors under which a kernel does best, and that kernel's settings."""
    width = examples.inputs[VECTORS].shape[1]
    statistics = examples.take(rng.permutation(len(examples))[: rows_at_once(STATISTICS_ROWS, width)])
    vectors, strata = statistics.inputs[VECTORS], examples.task.strata(statistics.y)
    seen = TrainingRange.fit(vectors)
    standard = (seen.clip(vectors) - seen.mean) * seen.precision
    if (weights := relevance(standard, strata)) is not None:
        seen = seen.with_key_features(np.square(weights) >= _KEY_SHARE * np.square(weights).sum(), vectors)

    def relevant_scaling(rows: np.ndarray | slice) -> Scaling | None:
        weights = relevance(standard[rows], strata[rows])
        return None if weights is None else Scaling.fit(vectors, seen, "linear", seen.precision * weights)

    scalings = {name: [scaling] for name, scaling in unsupervised_scalings(vectors, seen).items()}
    parts = statistics.folds % _RELEVANCE_VERSIONS
    versions = [relevant_scaling(parts != part) for part in range(_RELEVANCE_VERSIONS)]
    if all(versions):
        scalings[RELEVANT] = list(filter(None, versions))

    sample = search_sample(examples, width, rng)
    inside = seen.measure(sample.inputs[VECTORS]).inside
    candidates = {}
    for name, own_versions in scalings.items():
        candidates[name] = [mutual_squared_distances(scaling(inside)) for scaling in own_versions]
    best = search(candidates, sample)
    refitted = relevant_scaling(slice(None)) if best.scaling == RELEVANT else None
    return Scaler(seen, refitted or scalings[best.scaling][0]), best.settings


def search_sample(examples: Examples, width: int, rng: np.random.Generator) -> Examples:
    """A few random clean rows, of the commonest strata. `width` is that of their points."""
    order = rng.permutation(np.flatnonzero(~examples.damaged))
    strata = examples.task.strata(examples.y[order])
    common = np.argsort(-np.bincount(strata), kind="stable")[:_SEARCH_STRATA]
    return examples.take(order[np.isin(strata, common)][: rows_at_once(_SEARCH_ROWS, width)])


def search(candidates: Mapping[str, Sequence[np.ndarray]], sample: Examples, start: KernelSettings = RBF) -> Choice:
    """Start from the first candidate and these settings, and change one thing at a time while the loss falls.

    A candidate is the squared distances among the sample's points under one scaling. A scaling that is fitted to the
    labels comes in k versions, and version i has not seen the folds that are i modulo k.
    """
    best = Choice(next(iter(candidates)), start)
    if (sample.folds >= 0).sum() < _FEWEST_ROWS:
        return best
    losses = _Losses(candidates, sample)
    with one_blas_thread() if len(sample) < _FEWEST_FOR_THREADS else nullcontext():
        best = losses.walk(best, "ridge", _RIDGES)
        rivals = [Choice(name, best.settings) for name in candidates]
        rival = max(rivals, key=lambda choice: losses.gain(best, choice))
        if losses.gain(best, rival) > 0:
            best = rival
        best = losses.walk(best, "gamma", _GAMMAS[start.shape])
        return losses.walk(best, "ridge", _RIDGES)


class _Losses:
    """The held-out loss of each row of a sample under any choice, each computed once."""

    def __init__(self, candidates: Mapping[str, Sequence[np.ndarray]], sample: Examples) -> None:
        self.candidates, self.folds, self.weights = candidates, sample.folds, sample.weights
        self.task, self.y = sample.task.for_sample(sample.y)
        self.targets, self.balance = self.task.least_squares_targets(self.y, self.weights)
        self._losses: dict[Choice, np.ndarray] = {}

    def walk(self, best: Choice, setting: str, values: tuple[float, ...]) -> Choice:
        """Step up through one setting's values while that gains, or else down."""
        start = values.index(getattr(best.settings, setting))
        for direction in (values[start + 1 :], values[:start][::-1]):
            for value in direction:
                change: dict[str, Any] = {setting: value}
                step = Choice(best.scaling, best.settings._replace(**change))
                if self.gain(best, step) <= 0:
                    break
                best = step
            if getattr(best.settings, setting) != values[start]:
                break
        return best

    def gain(self, best: Choice, rival: Choice) -> float:
        """How far the rival lowers the loss, less a margin for luck if it has another scaling."""
        change = self.of(best) - self.of(rival)
        if rival.scaling == best.scaling:
            return float(change.mean())
        needed = _CLEAR_GAIN_IF_RELEVANT if rival.scaling == RELEVANT else _CLEAR_GAIN
        return float(change.mean() - needed * change.std(ddof=1) / len(change) ** 0.5)

    def of(self, choice: Choice) -> np.ndarray:
        if choice not in self._losses:
            scored = self.folds >= 0
            weights = take_weights(self.weights, scored)
            losses = self.task.calibrate(self._scores(choice)[scored], self.y[scored], weights).losses
            self._losses[choice] = weighted(losses, weights)
        return self._losses[choice]

    def _scores(self, choice: Choice) -> np.ndarray:
        """Each row's scores from the model without its fold."""
        ridges = choice.settings.ridge / weighted(self.balance, self.weights)
        versions = self.candidates[choice.scaling]
        scores = self.targets.copy()
        for index, squared in enumerate(versions):
            gram = choice.settings.similarity.of_squared(squared.astype(safe_dtype(ridges)))
            inverse = regularised_inverse(gram, ridges)
            unseen_folds = np.where(self.folds % len(versions) == index, self.folds, -1)
            scores -= held_out_residuals(inverse, inverse @ self.targets, unseen_folds)
        return scores
