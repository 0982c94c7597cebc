"""One modality's expert: a blend of learners, and a linear model for input far from the training rows."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fusewise.learners.base import Examples, Prediction
from fusewise.learners.blend import Blend, CrossFitBlend
from fusewise.learners.distance import REACH
from fusewise.learners.kernel import Kernel
from fusewise.learners.kernel_search import STATISTICS_ROWS, choose_scaler
from fusewise.learners.linear import CrossFitFallback, LinearFallback, fit_fallback
from fusewise.learners.scaling import POINTS, STANDARD, Scaled, Scaler
from fusewise.modalities.base import Inputs, take_inputs
from fusewise.tasks.base import Task

_FALLBACK_ROWS = 16_384
_KNOWN_DAMAGE = 0.6  # on a scale from 0 for the clean rows to 1 for their damaged copies


class ExpertOutput(NamedTuple):
    """What an expert says about n rows. `stack` adds an axis of experts: (n, T, E, O) and (n, 1, E)."""

    evidence: np.ndarray  # (n, T, O) log-likelihood ratios, already faded
    fallback: np.ndarray  # (n, T, O) those of the linear model
    damage: np.ndarray  # (n,) see `Prediction`
    distance: np.ndarray  # (n,)
    radius: np.ndarray  # (n,) see `Measured`
    fade: np.ndarray  # (n,)
    mean: np.ndarray  # (n,) the first score, which only a continuous task uses

    @classmethod
    def of(
        cls, task: Task, blend: Blend, prediction: Prediction, scaled: Scaled, fallback: np.ndarray | None
    ) -> "ExpertOutput":
        """From a blend's prediction for some scaled rows, and the linear model's if there is one."""
        evidence = task.evidence(prediction.scores, blend.dispersion) * scaled.fade[:, None, None]
        unknown = np.zeros_like(scaled.fade)
        return cls(
            evidence,
            evidence if fallback is None else fallback.reshape(evidence.shape),
            unknown if prediction.damage is None else prediction.damage,
            unknown if prediction.distance is None else prediction.distance,
            scaled.radius,
            scaled.fade,
            prediction.scores[:, 0],
        )

    @classmethod
    def stack(cls, outputs: list["ExpertOutput"]) -> "ExpertOutput":
        stacked = []
        for name in cls._fields:
            own = [getattr(output, name) for output in outputs]
            stacked.append(np.stack(own, -2) if own[0].ndim == 3 else np.stack(own, -1)[:, None])
        return cls(*stacked)

    def take(self, rows: np.ndarray | slice) -> "ExpertOutput":
        return ExpertOutput(*(part[rows] for part in self))

    def at(self, rows: np.ndarray, targets: np.ndarray) -> "ExpertOutput":
        """Of stacked outputs: one target of each of some rows, as if it were the only target."""
        evidence, fallback, *of_rows = self
        return ExpertOutput(
            evidence[rows, targets, None], fallback[rows, targets, None], *(part[rows] for part in of_rows)
        )


@dataclass(frozen=True, eq=False)
class Expert:
    scaler: Scaler
    blend: Blend
    fallback: LinearFallback
    # An input is unfamiliar if it is past the first limit and under the second: far out, yet like no known damage.
    radius_limit: float = 1e9
    damage_limit: float = 1e9

    def predict(self, scaled: Scaled, task: Task) -> ExpertOutput:
        """`scaled` comes from its scaler."""
        prediction = self.blend.predict(scaled.inputs)
        return ExpertOutput.of(task, self.blend, prediction, scaled, self.fallback.predict(scaled.inputs[STANDARD]))


@dataclass(frozen=True)
class CrossFitExpert:
    """An expert, with its fold models."""

    expert: Expert
    blend: CrossFitBlend
    fallback: CrossFitFallback

    @classmethod
    def fit(cls, examples: Examples, rng: np.random.Generator) -> "CrossFitExpert":
        scaler, settings = choose_scaler(examples, rng)
        clean = np.flatnonzero(~examples.damaged)
        sample = examples.take(rng.permutation(clean)[:_FALLBACK_ROWS])
        fallback = fit_fallback(replace(sample, inputs=scaler(sample.inputs).inputs))

        scaled = replace(examples, inputs=_in_chunks(scaler, examples.inputs, len(examples)))
        kernel = Kernel.fit(scaled, rng, settings)
        blend = CrossFitBlend.fit([kernel], scaled)
        expert = Expert(scaler, blend.blend, fallback.fallback)
        if examples.damaged.any():
            radii = scaler(take_inputs(examples.inputs, clean[:STATISTICS_ROWS])).radius
            damage_limit = _KNOWN_DAMAGE - float(examples.damaged.mean())  # the damage estimate is centred
            expert = replace(expert, radius_limit=REACH.limit(radii), damage_limit=damage_limit)
        return cls(expert, blend, fallback)

    def out_of_fold(self, scaled: Scaled, folds: np.ndarray, task: Task) -> ExpertOutput:
        """As `Expert.predict`, but each row is scored by the models that never saw its fold."""
        prediction = self.blend.out_of_fold(scaled.inputs, folds)
        fallback = self.fallback.out_of_fold(scaled.inputs[STANDARD], folds)
        return ExpertOutput.of(task, self.expert.blend, prediction, scaled, fallback)


def _in_chunks(scaler: Scaler, inputs: Inputs, rows: int) -> Inputs:
    """The inputs with their points. Scaling makes several copies, so it takes a few rows at a time."""
    chunks = (take_inputs(inputs, slice(start, start + STATISTICS_ROWS)) for start in range(0, rows, STATISTICS_ROWS))
    return inputs | {POINTS: np.concatenate([scaler(chunk).inputs[POINTS] for chunk in chunks])}
