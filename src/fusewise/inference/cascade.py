"""Lazy prediction: the encoders run one after another, each only on the rows that are still in doubt.

Shapes are for n rows, M modalities and K scores.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fusewise.inference.conformal import Conformal
from fusewise.inference.stages import Stage
from fusewise.learners.base import Learner
from fusewise.learners.terms import NGrams
from fusewise.methods.auto.expert import Expert
from fusewise.methods.examples import Detector
from fusewise.modalities.base import TEXTS, Encoded, Status, is_present
from fusewise.modalities.rows import Rows
from fusewise.modalities.text.ngrams import common_share
from fusewise.sampling import chunks, rows_at_once
from fusewise.tasks.base import Task

_CHUNK = 1024  # rows that a learner scores at once
_SCORES = "scores"  # (n, K) the representation that carries a modality's scores from `encode` to the answer
Encode = Callable[[int, np.ndarray], Encoded]  # encodes the modality at this place, in these rows


@dataclass(frozen=True, eq=False)
class TextPreview:
    """Reads a text while its encoder has not run."""

    ngrams: Learner | None  # None if the text's expert holds them, or if there are none
    common: np.ndarray  # see `common_runs`
    least_share: float  # a text with a lower `common_share` may be garbage


@dataclass(frozen=True, eq=False)
class Cascade:
    """When a row may do without an encoder, and how it is then answered."""

    order: list[int]  # the places of the modalities whose encoders can be skipped, the cheapest first
    stages: list[Stage]  # one before each of those encoders
    previews: list[TextPreview | None]  # one for each modality
    usual_gaps: np.ndarray  # (P, M) the sets of missing modalities with which a row may be answered early
    most_doubt: float  # up to which a row is answered early: see `Stage.doubts`
    conformal: Conformal  # of the lazy answers

    def encode(
        self, skimmed: Sequence[Encoded], encode: Encode, experts: list[Expert], detectors: list[Detector], task: Task
    ) -> list[Encoded]:
        """Each modality of some rows, with the status SKIPPED where it was not needed.

        In `skimmed`, the modalities of `order` come from `Media.skim`, and the others are encoded.
        """
        count, width = len(skimmed[0].status), self.stages[0].offsets.shape[1]
        known = _Known(list(skimmed), np.zeros((count, len(skimmed), width), np.float32), np.ones(count, bool), task)
        for m, preview in enumerate(self.previews):
            if preview:
                known.add_preview(m, preview, experts[m])
            elif m not in self.order:
                known.add_expert(m, np.arange(count), experts[m], detectors[m])

        is_open = np.ones(count, bool)  # the row has not been answered
        for stage, m in zip(self.stages, self.order):
            status = Rows(known.parts).status
            missing = status == Status.MISSING
            is_faulty = np.isin(status, (Status.SUSPECT, Status.UNREADABLE)).any(1)
            may_stop = known.is_sound & ~is_faulty & has_usual_gaps(missing, self.usual_gaps) & ~missing[:, m]
            is_open &= ~may_stop | (stage.doubts(stage.estimates(known.scores, missing), task) > self.most_doubt)
            rows = np.flatnonzero(is_open & np.isin(status[:, m], (Status.SKIPPED, Status.SUSPECT)))
            if len(rows):
                known.parts[m] = known.parts[m].with_rows(rows, encode(m, rows))
            if m != self.order[-1]:
                known.add_expert(m, rows, experts[m], detectors[m])
        return known.parts_with_scores()

    def stages_reached(self, status: np.ndarray) -> np.ndarray:
        """The place (n,) of the stage that answered each row; the number of stages if nothing was skipped."""
        skipped = status[:, self.order] == Status.SKIPPED
        return np.where(skipped.any(1), skipped.argmax(1), len(self.stages))


@dataclass(frozen=True)
class _Known:
    """What has been learned of n rows so far."""

    parts: list[Encoded]
    scores: np.ndarray  # (n, M, K) zero where a modality has none yet
    is_sound: np.ndarray  # (n,) no input looks damaged
    task: Task

    def add_preview(self, m: int, preview: TextPreview, expert: Expert) -> None:
        """Note what a text's n-grams say, and whether it looks like garbage."""
        ngrams = preview.ngrams or own_ngrams(expert)
        for rows, part in self._in_chunks(m, np.flatnonzero(self.parts[m].status == Status.SKIPPED)):
            self.is_sound[rows] &= common_share(part.inputs[TEXTS], preview.common) >= preview.least_share
            if ngrams:
                self.scores[rows, m] = ngrams.predict(part.inputs).scores

    def add_expert(self, m: int, encoded_rows: np.ndarray, expert: Expert, detector: Detector) -> None:
        """Note what a modality's expert and its detector say of some rows."""
        for rows, part in self._in_chunks(m, encoded_rows[is_present(self.parts[m].status[encoded_rows])]):
            self.is_sound[rows] &= ~detector(part.inputs)
            self.scores[rows, m] = expert.predict(expert.scale(part.inputs), self.task).scores(self.task)

    def parts_with_scores(self) -> list[Encoded]:
        """For `known_scores`."""
        return [
            replace(part, representations=part.representations | {_SCORES: self.scores[:, m]})
            for m, part in enumerate(self.parts)
        ]

    def _in_chunks(self, m: int, rows: np.ndarray) -> Iterator[tuple[np.ndarray, Encoded]]:
        step = rows_at_once(_CHUNK, self.parts[m].vectors.shape[1] + self.task.prior.size)
        for some in chunks(len(rows), step):
            yield rows[some], self.parts[m].take(rows[some])


def known_scores(rows: Rows) -> np.ndarray:
    """The scores (n, M, K) from which rows that `Cascade.encode` gave were answered."""
    return np.stack([part.representations[_SCORES] for part in rows.parts], 1)


def own_ngrams(expert: Expert) -> Learner | None:
    """The n-grams among an expert's learners."""
    return next((learner for learner in expert.blend.learners if isinstance(learner, NGrams)), None)


def has_usual_gaps(missing: np.ndarray, usual_gaps: np.ndarray) -> np.ndarray:
    """Which rows (n,) lack just the modalities of one of the usual sets."""
    return np.asarray((missing[:, None] == usual_gaps).all(2).any(1))
