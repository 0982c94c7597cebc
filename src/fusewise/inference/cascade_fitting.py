"""Fits a `Cascade` to the held-out rows. It encodes nothing and trains no learner, so every fit can afford it."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fusewise.inference.cascade import Cascade, TextPreview, has_usual_gaps, own_ngrams
from fusewise.inference.conformal import Conformal
from fusewise.inference.predictor import Answers
from fusewise.inference.stages import Stage
from fusewise.methods.auto.expert import Expert
from fusewise.methods.auto.model import AutoModel
from fusewise.methods.base import Fit, Unfused
from fusewise.methods.training_set import TrainingSet
from fusewise.modalities.base import TEXTS, Status
from fusewise.modalities.media.base import Media
from fusewise.modalities.text.ngrams import SAMPLED_FOR_RUNS, common_runs, common_share
from fusewise.sampling import sample_rows
from fusewise.table.values import blank_or_null
from fusewise.tasks.base import Task
from fusewise.tasks.classification import Classification
from fusewise.tasks.regression import CENTRE
from fusewise.tasks.weights import Weights, take_weights

_AGREEMENT = 0.99  # the score of the lazy answers, if the full ones are taken for the truth
# A rare class could be lost within that last 1%, so two more things must hold for classes.
_KEPT_OF_A_CLASS = 0.95  # the share of its rows that keep it, on average over the classes
_KEPT_VARIANCE = 0.9  # of the full probabilities, which a user may rank or give another threshold
_ROWS_WITH_GAPS = 30  # that must lack the same modalities, for such a row to be answered early
_KEPT_WITH_GAPS = 0.95  # as `_AGREEMENT`, among those rows alone; else that last 1% could all be theirs
_ODD_TEXTS = 0.005  # the share of the training texts that pass for garbage
_TINY = 1e-12
_FITTED_SCORES = 2**18  # rows times scores, on which a stage's weights are chosen


def fit_cascade(fit: Fit, task: Task, answers: Answers, calibrate: Callable[[Answers], Conformal]) -> Cascade | None:
    """None if the method has no cheap learners, or if no encoder can be skipped.

    `task` is tuned, `answers` are those of the held-out scenarios, and `calibrate` makes sets from such answers.
    """
    data, order = fit.data, _cheapest_first(fit.data)
    if not (order and fit.held_out and fit.unfused and isinstance(fit.model, AutoModel)):
        return None
    rows = fit.held_out.scenarios.rows[: fit.held_out.clean]
    status, full = answers.status[: len(rows)], answers.estimates[: len(rows)]
    held_out = _HeldOutRows(task, data.y[rows], take_weights(data.weights, rows), status == Status.MISSING, full)
    is_readable = (data.rows.status[rows] != Status.UNREADABLE).all(1)

    stages, estimates, doubts = [], [], []
    for place, m in enumerate(order):
        waiting = np.isin(np.arange(len(data.modalities)), order[place:])
        scores = np.where(waiting[:, None], fit.unfused.ngram_scores, fit.unfused.scores)
        stage, early = held_out.fit_stage(scores)
        may_stop = is_readable & ~held_out.missing[:, m] & (status[:, ~waiting] != Status.SUSPECT).all(1)
        stages.append(stage)
        estimates.append(early)
        doubts.append(np.where(may_stop, stage.doubts(early, task), np.inf))

    candidates = _Candidates(np.stack([*estimates, full]), np.stack(doubts))
    usual_gaps, most_doubt = _when_to_stop(candidates, held_out)
    if most_doubt is None:
        return None
    candidates = candidates.stopping_only(has_usual_gaps(held_out.missing, usual_gaps))
    lazy = replace(answers, estimates=answers.estimates.copy(), status=answers.status.copy())
    lazy.estimates[: len(rows)] = candidates.lazy_estimates(most_doubt)
    for place, m in enumerate(order):
        skipped = (candidates.stages_reached(most_doubt) <= place) & ~held_out.missing[:, m]
        lazy.status[np.flatnonzero(skipped), m] = Status.SKIPPED
    previews = [
        _preview(data, m, expert, fit.unfused) if m in order else None for m, expert in enumerate(fit.model.experts)
    ]
    return Cascade(order, stages, previews, usual_gaps, most_doubt, calibrate(lazy))


@dataclass(frozen=True)
class _HeldOutRows:
    task: Task
    y: np.ndarray
    weights: Weights
    missing: np.ndarray  # (n, M)
    full: np.ndarray  # the estimates with every encoder

    def fit_stage(self, scores: np.ndarray) -> tuple[Stage, np.ndarray]:
        """The stage that reads these scores (n, M, K), and its estimates."""
        some = sample_rows(len(scores), _FITTED_SCORES // scores.shape[-1])
        stage = Stage.fit(self.task, scores[some], self.missing[some], self.y[some], take_weights(self.weights, some))
        output = stage.output(scores, self.missing)
        task = self.task.tuned(output.probabilities, output.moments, self.y, self.weights)
        estimates = task.estimates(output.probabilities, output.moments)
        changes = np.abs(estimates - self.full)
        usual_change = changes[:, CENTRE].mean() if task.continuous else changes.mean()
        return replace(stage, task=task, usual_change=float(usual_change)), estimates

    def agree(self, lazy: np.ndarray) -> bool:
        """Whether estimates agree with the full ones, by so much that one more row could disagree."""
        task, needed = self.task, _AGREEMENT + 1 / len(lazy)
        decided, in_full = task.decide(lazy), task.decide(self.full)
        if task.score(decided, in_full, self.weights) < needed:
            return False
        if not isinstance(task, Classification):
            return True
        kept_of_a_class = task.score(decided, in_full, 1 / np.bincount(in_full)[in_full])
        lost_variance = np.square(lazy - self.full).mean() / max(self.full.var(0).mean(), _TINY)
        return bool(kept_of_a_class >= _KEPT_OF_A_CLASS and 1 - lost_variance >= _KEPT_VARIANCE)

    def agree_with_gaps(self, lazy: np.ndarray, gaps: np.ndarray) -> bool:
        """Whether estimates agree well enough, with one row to spare, in the rows that lack just these modalities."""
        own = np.flatnonzero((self.missing == gaps).all(1))
        decided, in_full = self.task.decide(lazy[own]), self.task.decide(self.full[own])
        return self.task.score(decided, in_full, take_weights(self.weights, own)) >= _KEPT_WITH_GAPS + 1 / len(own)


@dataclass(frozen=True)
class _Candidates:
    """What n held-out rows would be told at each of S stages."""

    estimates: np.ndarray  # (S + 1, n, ...) the last are the full ones
    doubts: np.ndarray  # (S, n) infinite where a row may not stop

    def stopping_only(self, may_stop: np.ndarray) -> "_Candidates":
        """The same, but all other rows than these (n,) are answered in full."""
        return replace(self, doubts=np.where(may_stop, self.doubts, np.inf))

    def stages_reached(self, most_doubt: float) -> np.ndarray:
        """See `Cascade.stages_reached`."""
        stops = self.doubts <= most_doubt
        return np.where(stops.any(0), stops.argmax(0), len(stops))

    def lazy_estimates(self, most_doubt: float) -> np.ndarray:
        """Each row's estimate from the stage that it reaches."""
        reached = self.stages_reached(most_doubt)
        return self.estimates[reached, np.arange(len(reached))]

    def most_doubt(self, agree: Callable[[np.ndarray], bool]) -> float | None:
        """The highest limit under which the estimates still agree; None if none will do."""
        limits = np.unique(self.doubts[np.isfinite(self.doubts)])
        passed = bisect_left(limits, True, key=lambda limit: not agree(self.lazy_estimates(limit)))
        return float(limits[passed - 1]) if passed else None


def _when_to_stop(candidates: _Candidates, held_out: _HeldOutRows) -> tuple[np.ndarray, float | None]:
    """The `usual_gaps` and `most_doubt` of a `Cascade`. A set of gaps is left out if its rows' answers change often."""
    patterns, counts = np.unique(held_out.missing, axis=0, return_counts=True)
    usual_gaps = patterns[counts >= _ROWS_WITH_GAPS]
    while True:
        candidates = candidates.stopping_only(has_usual_gaps(held_out.missing, usual_gaps))
        most_doubt = candidates.most_doubt(held_out.agree)
        if most_doubt is None:
            return usual_gaps, None
        lazy = candidates.lazy_estimates(most_doubt)
        agreeing = [held_out.agree_with_gaps(lazy, gaps) for gaps in usual_gaps]
        if all(agreeing):
            return usual_gaps, most_doubt
        usual_gaps = usual_gaps[agreeing]


def _cheapest_first(data: TrainingSet) -> list[int]:
    """The places of the modalities whose encoders can be skipped."""
    costs = {}
    for m, (modality, part) in enumerate(zip(data.modalities, data.rows.parts)):
        if isinstance(modality, Media) and modality.has_costly_encoder:
            # Only decoding shows that a clip has no sound, and such a gap may be evidence.
            cells = data.table.column(modality.columns[0])[part.status == Status.MISSING]
            if not any(modality.items(cell, data.table) for cell in cells[~blank_or_null(cells)]):
                costs[m] = modality.cost(part)
    return sorted(costs, key=costs.__getitem__)


def _preview(data: TrainingSet, m: int, expert: Expert, unfused: Unfused) -> TextPreview | None:
    if TEXTS not in data.rows.parts[m].inputs:
        return None
    texts = data.rows.parts[m].inputs[TEXTS][data.rows.present[:, m]]
    texts = texts[sample_rows(len(texts), SAMPLED_FOR_RUNS)]
    common = common_runs(texts)
    spare_ngrams = None if own_ngrams(expert) else unfused.ngrams[m]
    return TextPreview(spare_ngrams, common, float(np.quantile(common_share(texts, common), _ODD_TEXTS)))
