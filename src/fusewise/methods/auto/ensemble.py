"""All the experts of one fit, with their fold models."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fusewise import progress
from fusewise.learners.ridge import EXACT_ROWS
from fusewise.methods.auto.expert import CrossFitExpert, ExpertOutput
from fusewise.methods.auto.gaps import given_presence, telling_gaps
from fusewise.methods.auto.gate import Mixer, untrained_gate, untrained_network
from fusewise.methods.auto.joint import CrossFitJoint, Seen
from fusewise.methods.auto.model import AutoModel
from fusewise.methods.auto.signals import GATE_SIGNALS, MIXER_SIGNALS, Signals
from fusewise.methods.base import Unfused
from fusewise.methods.examples import modality_examples
from fusewise.methods.folds import assign_folds
from fusewise.methods.scenarios import Scenarios, gather_sources
from fusewise.methods.training_set import TrainingSet
from fusewise.modalities.base import Status
from fusewise.modalities.text.kind import HashedText
from fusewise.sampling import chunks, rows_at_once

_FOLDS, _FOLDS_IF_MANY_ROWS = 20, 5  # up to EXACT_ROWS, every fold's kernel comes from one factorisation
_COMMON_GAPS = 0.1  # the share of the rows from which a modality's absence is taken at its word


def draw_folds(data: TrainingSet, rng: np.random.Generator) -> np.ndarray:
    """Each row's fold."""
    count = _FOLDS if len(data) <= EXACT_ROWS else _FOLDS_IF_MANY_ROWS
    return assign_folds(data.task.strata(data.y), data.groups, count, rng)


@dataclass(frozen=True)
class Ensemble:
    data: TrainingSet
    folds: np.ndarray
    experts: list[CrossFitExpert]  # one for each modality
    joint: CrossFitJoint | None

    @classmethod
    def fit(
        cls,
        data: TrainingSet,
        folds: np.ndarray,
        rng: np.random.Generator,
        advance: progress.Advance = lambda done: None,
        with_copies: bool = True,
    ) -> Self:
        """`with_copies` lets media experts learn from the damaged copies too."""
        experts, reads_gaps = [], telling_gaps(data.rows.present, data.task.strata(data.y))
        for m in range(len(data.modalities)):
            examples = modality_examples(data, m, folds, with_copies)
            if reads_gaps[m]:
                clean = examples.clean()
                examples = replace(examples, task=given_presence(data.task, clean.y, clean.weights))
            if examples.columns:
                fitted = CrossFitExpert.of_table(examples, len(data), rng)
            elif isinstance(data.modalities[m], HashedText):
                fitted = CrossFitExpert.of_hashed_text(examples, rng)
            else:
                fitted = CrossFitExpert.of_vectors(examples, rng)
            presence = examples.task.log_prior - data.task.log_prior
            experts.append(replace(fitted, expert=replace(fitted.expert, presence=presence)))
            advance(1)
        joint = CrossFitJoint.fit(data, folds, experts, reads_gaps, rng)
        advance(1)
        return cls(data, folds, experts, joint)

    def with_reliance(self, rng: np.random.Generator) -> Self:
        """With how far the joint expert relies on each modality. Some rows must be in a fold."""
        return replace(self, joint=self.joint and self.joint.with_reliance(self.data, self.folds, self.experts, rng))

    def untrained_model(self) -> AutoModel:
        """These experts under a gate that is plain Co-Belief, and an alpha of one half."""
        gate = untrained_gate(len(self.experts), len(GATE_SIGNALS))
        mixer = Mixer(untrained_network(1, len(MIXER_SIGNALS), 1), np.array(0.5, np.float32))
        joint = self.joint.expert if self.joint else None
        return AutoModel([fitted.expert for fitted in self.experts], joint, Signals(), gate, mixer)

    def without_hidden_damage(self, scenarios: Scenarios) -> Scenarios:
        """The scenarios, with each fault undone that looks just like evidence. A gate would learn to doubt both.

        Noise can make an ordinary amount look like a fraud, and a lost modality looks like a common, telling gap.
        """
        data, source = self.data, scenarios.source.copy()
        for m, fitted in enumerate(self.experts):
            if data.modalities[m].column_layout():
                hidden = fitted.expert.scale(data.copies.rows.parts[m].inputs).damage == 0
                replaced = np.isin(source[:, m], len(data) + np.flatnonzero(hidden & data.copies.rows.present[:, m]))
                source[replaced, m] = scenarios.rows[replaced]
        if self.joint is None:
            return scenarios._replace(source=source)
        has = data.rows.present[scenarios.rows]
        evidence = self.joint.expert.joiner.reads_gaps & (1 - data.rows.present.mean(0) >= _COMMON_GAPS)
        undone = evidence & (scenarios.present != has)
        source = np.where(undone, scenarios.rows[:, None], source)
        return Scenarios(scenarios.rows, source, np.where(undone, has, scenarios.present))

    def unfused(self, rows: np.ndarray, outputs: ExpertOutput) -> Unfused:
        """For some training rows, from their experts' stacked outputs out of fold."""
        task, present = self.data.task, self.data.rows.present[rows, :, None]
        scores = np.stack([outputs.of_expert(m).scores(task) for m in range(len(self.experts))], 1)
        ngram_scores = np.zeros_like(scores)
        for m, fitted in enumerate(self.experts):
            if fitted.ngrams:
                inputs = self.data.rows.parts[m].take(rows).inputs
                ngram_scores[:, m] = fitted.ngrams.out_of_fold(inputs, self.folds[rows]).scores
        ngrams = [fitted.ngrams.learner if fitted.ngrams else None for fitted in self.experts]
        return Unfused(scores * present, ngram_scores * present, ngrams)

    def out_of_fold(self, scenarios: Scenarios) -> tuple[ExpertOutput, ExpertOutput | None]:
        """The stacked outputs of the modalities' experts, and of the joint one."""
        step = rows_at_once(len(scenarios.rows), self.data.rows.width)
        if step == len(scenarios.rows):
            return self._out_of_fold(scenarios)
        order = np.lexsort((scenarios.rows, self.folds[scenarios.rows]))  # so that a chunk shares inputs and a model
        parts = [self._out_of_fold(scenarios.take(order[some])) for some in chunks(len(order), step)]
        back_in_order = np.argsort(order)
        own = ExpertOutput.concat([part for part, _ in parts]).take(back_in_order)
        joint = [part for _, part in parts if part is not None]
        return own, ExpertOutput.concat(joint).take(back_in_order) if joint else None

    def _out_of_fold(self, scenarios: Scenarios) -> tuple[ExpertOutput, ExpertOutput | None]:
        data, folds = self.data, self.folds[scenarios.rows]
        scaled, outputs = [], []
        for m, fitted in enumerate(self.experts):
            # Scenarios share inputs, so each distinct one is scored once.
            sources, first, again = np.unique(scenarios.source[:, m], return_index=True, return_inverse=True)
            distinct = fitted.scale(gather_sources(data, m, sources).inputs, folds[first])
            outputs.append(fitted.out_of_fold(distinct, folds[first], data.task).take(again))
            if self.joint:
                scaled.append(distinct.for_joint().take(again))
        if self.joint is None:
            return ExpertOutput.stack(outputs), None
        seen = Seen(scaled, outputs, np.where(scenarios.present, Status.OK, Status.MISSING))
        return ExpertOutput.stack(outputs), ExpertOutput.stack([self.joint.out_of_fold(seen, folds, data.task)])
