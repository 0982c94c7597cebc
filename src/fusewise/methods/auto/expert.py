"""One modality's expert: a blend of learners, and a linear model for input far from the training rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fusewise.learners.base import CrossFit, Examples, Prediction
from fusewise.learners.blend import Blend, CrossFitBlend
from fusewise.learners.distance import REACH, TrainingRange, radius
from fusewise.learners.kernel import Kernel
from fusewise.learners.kernel_search import STATISTICS_ROWS, choose_scaler
from fusewise.learners.linear import CrossFitFallback, LinearFallback, fit_fallback
from fusewise.learners.outliers import CrossFitDetector, OutlierDetector, fit_detector
from fusewise.learners.scaling import POINTS, STANDARD, Scaled, Scaler, Scaling
from fusewise.learners.tables.checks import ColumnChecks
from fusewise.learners.tables.fitting import fit_table
from fusewise.learners.tables.scaling import TableScaler
from fusewise.learners.terms import NGrams
from fusewise.methods.examples import Detector
from fusewise.modalities.base import VECTORS, Inputs, take_inputs
from fusewise.sampling import chunks, rows_at_once, sample_rows
from fusewise.tasks.base import Task
from fusewise.tasks.multilabel import MultiLabel

_FALLBACK_ROWS = 16_384
_SKETCH_PROBE_ROWS = 400  # clean ones; a sketch is narrow, so its probe needs few
_KNOWN_DAMAGE = 0.6  # on a scale from 0 for the clean rows to 1 for their damaged copies
_FEWEST_FAR_COPIES, _UNKNOWN_COPIES = 10, 0.05  # the second is the share of those that may pass for unknown damage
_GAIN_ROWS, _USEFUL_GAIN = 512, 0.15  # the share of the clean rows' gain over the prior that is worth listening to
_NO_LIMIT = 1e9
_OTHER_LEARNERS = (NGrams,)  # each joins the kernel where a modality has the representation that it reads

_Damage = Callable[[Inputs, np.ndarray], np.ndarray]  # see `CrossFitDetector.out_of_fold`


class ExpertOutput(NamedTuple):
    """What an expert says about n rows. `stack` adds an axis of experts: (n, T, E, O) and (n, 1, E)."""

    evidence: np.ndarray  # (n, T, O) log-likelihood ratios, already faded
    fallback: np.ndarray  # (n, T, O) those of the linear model
    damage: np.ndarray  # (n,) see `Scaled`
    distance: np.ndarray  # (n,) see `Prediction`
    radius: np.ndarray  # (n,) see `Measured`
    fade: np.ndarray  # (n,) see `Scaled`
    mean: np.ndarray  # (n,) the first score, which only a continuous task uses
    raw_radius: np.ndarray  # (n,) of a vector as it came, which `Pooling` reads; 0 for any other input

    @classmethod
    def of(
        cls, task: Task, blend: Blend, prediction: Prediction, scaled: Scaled, fallback: np.ndarray | None
    ) -> "ExpertOutput":
        """From a blend's prediction for some scaled rows, and the linear model's if there is one."""
        dispersion: float | np.ndarray = blend.dispersion
        if scaled.beyond is not None:  # such a number is read as the most extreme seen, which may be far from the truth
            dispersion = dispersion + (1 - dispersion) * scaled.beyond[:, None]
        evidence = task.evidence(prediction.scores, dispersion) * scaled.fade[:, None, None]
        unknown = np.zeros_like(scaled.fade)
        damage = prediction.damage if scaled.damage is None else scaled.damage
        return cls(
            evidence,
            evidence if fallback is None else fallback.reshape(evidence.shape),
            unknown if damage is None else damage,
            unknown if prediction.distance is None else prediction.distance,
            scaled.radius,
            scaled.fade,
            prediction.scores[:, 0],
            radius(scaled.inputs[STANDARD]) if STANDARD in scaled.inputs else unknown,
        )

    @classmethod
    def stack(cls, outputs: list["ExpertOutput"]) -> "ExpertOutput":
        stacked = []
        for name in cls._fields:
            own = [getattr(output, name) for output in outputs]
            stacked.append(np.stack(own, -2) if own[0].ndim == 3 else np.stack(own, -1)[:, None])
        return cls(*stacked)

    @classmethod
    def concat(cls, outputs: list["ExpertOutput"]) -> "ExpertOutput":
        return cls(*(np.concatenate([getattr(output, name) for output in outputs]) for name in cls._fields))

    def plus(self, evidence: np.ndarray | None) -> "ExpertOutput":
        """With further evidence (T, O) in every row."""
        if evidence is None:
            return self
        return self._replace(evidence=self.evidence + evidence, fallback=self.fallback + evidence)

    def scores(self, task: Task) -> np.ndarray:
        """The evidence of an output that is not stacked, as a learner's scores (n, K)."""
        if task.continuous:
            return (self.mean * self.fade)[:, None]
        return self.evidence[..., 1] - self.evidence[..., 0] if isinstance(task, MultiLabel) else self.evidence[:, 0]

    def of_expert(self, place: int) -> "ExpertOutput":
        """Of stacked outputs: one expert's, as it was before `stack`."""
        evidence, fallback, *of_rows = self
        return ExpertOutput(evidence[:, :, place], fallback[:, :, place], *(part[:, 0, place] for part in of_rows))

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
    scaler: Scaler | TableScaler
    blend: Blend
    fallback: LinearFallback | None = None  # a table has none: its extreme values count as the most extreme seen
    detector: OutlierDetector | None = None  # for media, whose damage the radius does not show
    presence: np.ndarray | None = None  # (T, O) the evidence of the modality's being there at all
    # An input is unfamiliar if it is past the first limit and under the second: far out, yet like no known damage.
    radius_limit: float = _NO_LIMIT
    damage_limit: float = _NO_LIMIT

    def scale(self, inputs: Inputs) -> Scaled:
        scaled = self.scaler(inputs)
        return scaled._replace(damage=self.detector.damage(inputs)) if self.detector else scaled

    def predict(self, scaled: Scaled, task: Task) -> ExpertOutput:
        fallback = self.fallback.predict(scaled.inputs[STANDARD]) if self.fallback else None
        return ExpertOutput.of(task, self.blend, self.blend.predict(scaled.inputs), scaled, fallback).plus(
            self.presence
        )


@dataclass(frozen=True)
class CrossFitExpert:
    """An expert, with its fold models and the detector behind its modality's status."""

    expert: Expert
    detector: Detector
    blend: CrossFitBlend
    fallback: CrossFitFallback | None = None
    probe: CrossFitDetector | None = None
    ngrams: CrossFit | None = None  # of a text that an encoder reads, even if the blend dropped them

    @classmethod
    def of_table(cls, examples: Examples, rows: int, rng: np.random.Generator) -> "CrossFitExpert":
        """For a modality with raw columns. `rows` counts the rows that lack it too."""
        scaler, blend = fit_table(examples, rows, rng)
        checks = ColumnChecks([column.name for column in examples.columns], scaler.ranges, scaler.importance)
        return cls(Expert(scaler, blend.blend), checks, blend)

    @classmethod
    def of_vectors(cls, examples: Examples, rng: np.random.Generator) -> "CrossFitExpert":
        """For any other modality."""
        scaler, settings = choose_scaler(examples, rng)
        clean = examples.clean()
        sample = clean.take(rng.permutation(len(clean))[:_FALLBACK_ROWS])
        fallback = fit_fallback(replace(sample, inputs=scaler(sample.inputs).inputs))

        scaled = replace(examples, inputs=_in_chunks(scaler, examples.inputs, len(examples)))
        members = [Kernel.fit(scaled, rng, settings)]
        members += [one.fit(clean, rng) for one in _OTHER_LEARNERS if one.reads in clean.inputs and one.suits(clean)]
        blend = CrossFitBlend.fit(members, scaled, rng)
        expert, probe = Expert(scaler, blend.blend, fallback.fallback), fit_detector(examples)
        if probe.out_of_fold:
            radius_limit, damage_limit = _familiar_limits(scaled, scaler, blend, probe.out_of_fold, rng)
            expert = replace(expert, detector=probe.detector, radius_limit=radius_limit, damage_limit=damage_limit)
        ngrams = next((member for member in members if isinstance(member.learner, NGrams)), None)
        return cls(expert, probe.detector, blend, fallback, probe, ngrams)

    @classmethod
    def of_hashed_text(cls, examples: Examples, rng: np.random.Generator) -> "CrossFitExpert":
        """For text with no encoder. Its n-grams speak for it, and its vectors serve to tell damage."""
        clean = examples.clean()
        if not NGrams.suits(clean):
            return cls.of_vectors(examples, rng)
        vectors = clean.inputs[VECTORS][sample_rows(len(clean), STATISTICS_ROWS)]
        seen = TrainingRange.fit(vectors)
        scaler = Scaler(seen, Scaling.fit(vectors, seen, "linear", seen.precision))
        blend = CrossFitBlend.fit([NGrams.fit(clean, rng)], clean, rng)
        probe_rows = np.concatenate([sample_rows(len(clean), _SKETCH_PROBE_ROWS), np.flatnonzero(examples.damaged)])
        probe = fit_detector(examples.take(probe_rows))
        return cls(Expert(scaler, blend.blend, detector=probe.detector), probe.detector, blend, probe=probe)

    def scale(self, inputs: Inputs, folds: np.ndarray) -> Scaled:
        """As `Expert.scale`, but each row's damage is judged by the probe that never saw its fold."""
        scaled = self.expert.scaler(inputs)
        if self.probe and self.probe.out_of_fold:
            return scaled._replace(damage=self.probe.out_of_fold(inputs, folds))
        return scaled

    def out_of_fold(self, scaled: Scaled, folds: np.ndarray, task: Task) -> ExpertOutput:
        """As `Expert.predict`, but each row is scored by the models that never saw its fold."""
        fallback = self.fallback.out_of_fold(scaled.inputs[STANDARD], folds) if self.fallback else None
        output = ExpertOutput.of(
            task, self.expert.blend, self.blend.out_of_fold(scaled.inputs, folds), scaled, fallback
        )
        return output.plus(self.expert.presence)


def _familiar_limits(
    examples: Examples, scaler: Scaler, blend: CrossFitBlend, damage: _Damage, rng: np.random.Generator
) -> tuple[float, float]:
    """An expert's `radius_limit` and `damage_limit`."""

    def radii(rows: np.ndarray) -> np.ndarray:
        return scaler.seen.measure(examples.inputs[VECTORS][rows]).radius

    clean = np.flatnonzero(~examples.damaged)
    radius_limit = REACH.limit(radii(clean[sample_rows(len(clean), STATISTICS_ROWS)]))
    copies = np.flatnonzero(examples.damaged & (examples.folds >= 0))
    far_out = examples.take(copies[radii(copies) > radius_limit])
    return radius_limit, _known_damage(far_out, examples.scored_sample(_GAIN_ROWS, rng), blend, damage)


def _known_damage(far_out: Examples, clean: Examples, blend: CrossFitBlend, damage: _Damage) -> float:
    """The damage score from which a far-out input is still listened to, as judged on the copies that lie far out.

    If those copies tell nothing clear, like covered pictures and blanked texts, then no score is enough.
    """

    def gains(rows: Examples) -> np.ndarray:
        scores = blend.out_of_fold(rows.inputs, rows.folds).scores
        return rows.task.loss(np.zeros_like(scores), rows.y)[0] - rows.task.loss(scores, rows.y)[0]

    if len(far_out) < _FEWEST_FAR_COPIES:
        return _KNOWN_DAMAGE
    found = gains(far_out)
    if found.mean() - found.std() / len(found) ** 0.5 < _USEFUL_GAIN * gains(clean).mean():
        return _NO_LIMIT
    return max(_KNOWN_DAMAGE, float(np.quantile(damage(far_out.inputs, far_out.folds), _UNKNOWN_COPIES)))


def _in_chunks(scaler: Scaler, inputs: Inputs, rows: int) -> Inputs:
    """The inputs with their points. Scaling makes several copies, so it takes a few rows at a time."""
    parts = chunks(rows, rows_at_once(STATISTICS_ROWS, inputs[VECTORS].shape[1]))
    return inputs | {POINTS: np.concatenate([scaler(take_inputs(inputs, some)).inputs[POINTS] for some in parts])}
