"""The joint expert, which sees all the modalities at once and so can find what only makes sense together."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from fusewise.learners.base import Examples
from fusewise.learners.blend import Blend, CrossFitBlend
from fusewise.learners.distance import mutual_squared_distances
from fusewise.learners.kernel import Kernel
from fusewise.learners.kernel_search import RELEVANT, STATISTICS_ROWS, search, search_sample
from fusewise.learners.scaling import POINTS, Scaled
from fusewise.learners.tables.trees import STACKED_TREES, Trees, fit_trees
from fusewise.methods.auto.expert import CrossFitExpert, ExpertOutput
from fusewise.methods.training_set import TrainingSet
from fusewise.modalities.base import COLUMNS, Status, concat_inputs, is_present
from fusewise.sampling import chunks, rows_at_once
from fusewise.tasks.base import Task

_WIDTH_POWER = 0.25  # a wide modality has more to tell than a narrow one, though not in proportion
_ALIGNMENT_ROWS = 400
_CLEAR_ALIGNMENT = 5  # standard errors
_RELIANCE_ROWS, _LEAST_RELIANCE = 256, 1e-4  # the second is in nats, so that the shares are always defined
_ROW = "row"  # stands in for the inputs while a sample is drawn


class Seen(NamedTuple):
    """What the joint expert is given of n rows."""

    scaled: list[Scaled]  # each modality's input
    outputs: list[ExpertOutput]  # each modality's expert's; none is needed unless the joint expert stacks them
    status: np.ndarray  # (n, M)

    @property
    def present(self) -> np.ndarray:
        return is_present(self.status)


@dataclass(frozen=True, eq=False)
class Joiner:
    """Puts the modalities together into the joint expert's input."""

    shares: np.ndarray  # (M,) each modality's size in the joint points
    reads_gaps: np.ndarray  # (M,) true where training showed that a modality's absence tells of the target
    stacks: bool = False  # it also gives columns for trees: the tables' own, and the other experts' scores
    gap_size: float = 0.7  # of the coordinate that marks an absence

    def __call__(self, seen: Seen, task: Task) -> Scaled:
        """A missing modality's points are zero, and a faded one's nearly so. The fade is 0 where it has no say."""
        present = seen.present
        blocks, radius = [], np.zeros(len(present), np.float32)
        for own, has, share in zip(seen.scaled, present.T, self.shares):
            blocks.append(own.inputs[POINTS] * (own.fade * has * share)[:, None])
            radius = np.maximum(radius, own.radius * has)
        gaps = ~present[:, self.reads_gaps]
        inputs = {POINTS: np.concatenate([*blocks, np.float32(self.gap_size) * gaps], axis=1)}
        if self.stacks:
            tables = [own.inputs[COLUMNS] for own in seen.scaled if COLUMNS in own.inputs]
            scores = [_stacked_scores(own, task) * has[:, None] for own, has in zip(seen.outputs, present.T)]
            inputs[COLUMNS] = np.concatenate([*tables, *scores, gaps], axis=1)
        return Scaled(inputs, radius, self._has_a_say(seen.status, present).astype(np.float32))

    def _has_a_say(self, status: np.ndarray, present: np.ndarray) -> np.ndarray:
        """It adds nothing to a lone modality, unless the others' absence is evidence. A file that failed is none."""
        telling_gaps = self.reads_gaps & (status == Status.MISSING)
        only_telling_gaps = telling_gaps.any(1) & (present | telling_gaps).all(1)
        failed = (self.reads_gaps & (status == Status.UNREADABLE)).any(1)
        return ((present.sum(1) > 1) | only_telling_gaps) & ~failed


@dataclass(frozen=True, eq=False)
class JointExpert:
    joiner: Joiner
    blend: Blend
    reliance: np.ndarray | None = None  # (M,) how far its loss rises when each modality is shuffled

    def predict(self, seen: Seen, task: Task) -> ExpertOutput:
        joined = self.joiner(seen, task)
        return ExpertOutput.of(task, self.blend, self.blend.predict(joined.inputs), joined, None)


@dataclass(frozen=True)
class CrossFitJoint:
    """A joint expert, with its fold models."""

    expert: JointExpert
    blend: CrossFitBlend

    @classmethod
    def fit(
        cls,
        data: TrainingSet,
        folds: np.ndarray,
        experts: list[CrossFitExpert],
        reads_gaps: np.ndarray,
        rng: np.random.Generator,
    ) -> Self | None:
        """None if there is one modality, and its absence tells nothing."""
        task = data.task
        if len(experts) == 1 and not reads_gaps.any():
            return None
        examples = _row_examples(data, folds)
        columns = [column for modality in data.modalities for column in modality.column_layout()]
        stacks = bool(columns or reads_gaps.any()) and Trees.suits(examples)

        sample = search_sample(examples, data.rows.width, rng)
        seen = _see(data, folds, experts, sample.inputs[_ROW], stacks=False)
        shares = _candidate_shares(seen.scaled, seen.present, task.strata(sample.y))
        candidates = {}
        for name, own in shares.items():
            candidates[name] = [mutual_squared_distances(Joiner(own, reads_gaps)(seen, task).inputs[POINTS])]
        best = search(candidates, sample)
        joiner = Joiner(shares[best.scaling], reads_gaps, stacks)

        parts = chunks(len(data), rows_at_once(STATISTICS_ROWS, data.rows.width))
        inputs = [joiner(_see(data, folds, experts, rows, stacks), task).inputs for rows in parts]
        joined = replace(examples, inputs=concat_inputs(inputs), columns=columns)
        members = [Kernel.fit(joined, rng, best.settings)]
        if stacks:  # a row in no fold has no out-of-fold scores to stack
            members.append(fit_trees(joined.take(np.flatnonzero(folds >= 0)), rng, STACKED_TREES).cross_fit)
        blend = CrossFitBlend.fit(members, joined, rng)
        return cls(JointExpert(joiner, blend.blend), blend)

    def out_of_fold(self, seen: Seen, folds: np.ndarray, task: Task) -> ExpertOutput:
        """As `JointExpert.predict`, but each row is scored by the models that never saw its fold."""
        joined = self.expert.joiner(seen, task)
        return ExpertOutput.of(task, self.expert.blend, self.blend.out_of_fold(joined.inputs, folds), joined, None)

    def with_reliance(
        self, data: TrainingSet, folds: np.ndarray, experts: list[CrossFitExpert], rng: np.random.Generator
    ) -> Self:
        """With `JointExpert.reliance`, which only the weights need."""
        sample = _row_examples(data, folds).scored_sample(_RELIANCE_ROWS, rng)
        seen = _see(data, folds, experts, sample.inputs[_ROW], self.expert.joiner.stacks)

        def loss(seen: Seen) -> float:
            scores = self.blend.out_of_fold(self.expert.joiner(seen, sample.task).inputs, sample.folds).scores
            return float(np.average(sample.task.loss(scores, sample.y)[0], weights=sample.weights))

        unshuffled, rises = loss(seen), []
        for m, has in enumerate(seen.present.T):
            order = np.arange(len(sample))
            order[has] = rng.permutation(order[has])
            scaled = [own.take(order) if place == m else own for place, own in enumerate(seen.scaled)]
            outputs = [own.take(order) if place == m else own for place, own in enumerate(seen.outputs)]
            rises.append((loss(Seen(scaled, outputs, seen.status)) - unshuffled) / max(has.mean(), 1 / len(has)))
        reliance = np.maximum(rises, _LEAST_RELIANCE).astype(np.float32)
        return replace(self, expert=replace(self.expert, reliance=reliance))


def _row_examples(data: TrainingSet, folds: np.ndarray) -> Examples:
    """The training rows, with each one's place as its only input."""
    places, damaged = {_ROW: np.arange(len(data))}, np.zeros(len(data), bool)
    return Examples(data.task, places, data.y, folds, folds.max() + 1, damaged, (), data.keep_rows, data.weights)


def _see(
    data: TrainingSet, folds: np.ndarray, experts: list[CrossFitExpert], rows: np.ndarray | slice, stacks: bool
) -> Seen:
    """Some training rows, as the experts that never saw their folds pass them on."""
    own, own_folds = data.rows.take(rows), folds[rows]
    scaled = [expert.scale(part.inputs, own_folds) for expert, part in zip(experts, own.parts)]
    outputs = [expert.out_of_fold(one, own_folds, data.task) for expert, one in zip(experts, scaled) if stacks]
    return Seen(scaled, outputs, own.status)


def _stacked_scores(output: ExpertOutput, task: Task) -> np.ndarray:
    """An expert's output in as few columns as hold it."""
    if task.continuous:
        return (output.mean * output.fade)[:, None]
    evidence = output.evidence
    return evidence[..., 1] - evidence[..., 0] if evidence.shape[-1] == 2 else evidence.reshape(len(evidence), -1)


def _candidate_shares(scaled: list[Scaled], present: np.ndarray, strata: np.ndarray) -> dict[str, np.ndarray]:
    """Ways to size the modalities against each other, by name. The first is the default."""
    by_width = np.array([own.inputs[POINTS].shape[1] for own in scaled], np.float32) ** _WIDTH_POWER
    candidates = {"by width": by_width, "equal": np.ones_like(by_width)}
    useful = _useful(scaled, present, strata)
    if useful.any() and not useful.all():
        candidates[RELEVANT] = by_width * useful
    return {name: shares / np.linalg.norm(shares) for name, shares in candidates.items()}


def _useful(scaled: list[Scaled], present: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Which modalities (M,) tell of the target, alone or in a pair.

    The statistic is the alignment of the target's kernel with a modality's, or with the product of two.
    """
    rows = slice(_ALIGNMENT_ROWS)
    same = (strata[rows, None] == strata[rows]).astype(np.float32)
    target = same - same.mean(0) - same.mean(1, keepdims=True) + same.mean()
    np.fill_diagonal(target, 0)
    blocks = [own.inputs[POINTS][rows] * has[rows, None] for own, has in zip(scaled, present.T)]
    kernels = np.stack([np.ones_like(target), *(block @ block.T for block in blocks)]).reshape(len(blocks) + 1, -1)
    aligned = kernels * target.ravel()
    standard_errors = np.sqrt(2 * np.square(aligned) @ np.square(kernels).T).clip(min=1e-12)
    return ((aligned @ kernels.T / standard_errors)[1:] > _CLEAR_ALIGNMENT).any(1)
