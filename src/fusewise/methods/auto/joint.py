"""The joint expert, which sees all the modalities at once and so can find what only makes sense together."""

from dataclasses import dataclass, replace

import numpy as np

from fusewise.learners.base import Examples
from fusewise.learners.blend import Blend, CrossFitBlend
from fusewise.learners.kernel import Kernel
from fusewise.learners.kernel_search import RELEVANT, STATISTICS_ROWS, search, search_sample
from fusewise.learners.scaling import POINTS, Scaled, Scaler
from fusewise.methods.auto.expert import ExpertOutput
from fusewise.modalities.rows import Rows
from fusewise.tasks.base import Task

_WIDTH_POWER = 0.25  # a wide modality has more to tell than a narrow one, though not in proportion
_ALIGNMENT_ROWS = 400
_CLEAR_ALIGNMENT = 5  # standard errors
_ROW = "row"  # stands in for the inputs while a sample is drawn


@dataclass(frozen=True, eq=False)
class JointExpert:
    shares: np.ndarray  # (M,) each modality's size in the joint input
    blend: Blend

    def predict(self, scaled: list[Scaled], present: np.ndarray, task: Task) -> ExpertOutput:
        """From each modality's scaled input."""
        joined = join(scaled, present, self.shares)
        return ExpertOutput.of(task, self.blend, self.blend.predict(joined.inputs), joined, None)


@dataclass(frozen=True)
class CrossFitJoint:
    """A joint expert, with its fold models."""

    expert: JointExpert
    blend: CrossFitBlend

    @classmethod
    def fit(cls, examples: Examples, rows: Rows, scalers: list[Scaler], rng: np.random.Generator) -> "CrossFitJoint":
        """`examples` gives the true values and the folds of `rows`."""

        def scale(some: np.ndarray | slice) -> list[Scaled]:
            return [scaler(part.take(some).inputs) for scaler, part in zip(scalers, rows.parts)]

        sample = search_sample(replace(examples, inputs={_ROW: np.arange(len(rows))}), rng)
        scaled, present = scale(sample.inputs[_ROW]), rows.present[sample.inputs[_ROW]]
        shares = _candidate_shares(scaled, present, sample.task.strata(sample.y))
        best = search({name: [join(scaled, present, own).inputs[POINTS]] for name, own in shares.items()}, sample)

        points = []
        for start in range(0, len(rows), STATISTICS_ROWS):
            chunk = slice(start, start + STATISTICS_ROWS)
            points.append(join(scale(chunk), rows.present[chunk], shares[best.scaling]).inputs[POINTS])
        examples = replace(examples, inputs={POINTS: np.concatenate(points)})
        blend = CrossFitBlend.fit([Kernel.fit(examples, rng, best.settings)], examples)
        return cls(JointExpert(shares[best.scaling], blend.blend), blend)

    def out_of_fold(self, scaled: list[Scaled], present: np.ndarray, folds: np.ndarray, task: Task) -> ExpertOutput:
        """As `JointExpert.predict`, but each row is scored by the models that never saw its fold."""
        joined = join(scaled, present, self.expert.shares)
        return ExpertOutput.of(task, self.expert.blend, self.blend.out_of_fold(joined.inputs, folds), joined, None)


def join(scaled: list[Scaled], present: np.ndarray, shares: np.ndarray) -> Scaled:
    """The modalities' points side by side. A missing modality's block is zero, and a faded one is nearly so."""
    blocks, radius = [], np.zeros(len(present), np.float32)
    for own, has, share in zip(scaled, present.T, shares):
        blocks.append(own.inputs[POINTS] * (own.fade * has * share)[:, None])
        radius = np.maximum(radius, own.radius * has)
    return Scaled({POINTS: np.concatenate(blocks, axis=1)}, radius, np.ones_like(radius))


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
