"""The Predictor that skips encoders where its `Cascade` allows."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace

import numpy as np

from fusewise.encoders.runtime import Runtime
from fusewise.inference.cascade import Cascade, known_scores
from fusewise.inference.predictor import Answers, Predictor
from fusewise.inference.stages import Stage
from fusewise.methods.auto.model import AutoModel
from fusewise.modalities.base import Encoded, Modality, Status
from fusewise.modalities.media.base import Media
from fusewise.modalities.rows import Rows
from fusewise.table.table import Table


def lazily(predictor: Predictor) -> Predictor:
    """A `LazyPredictor`. If no encoder can be skipped it is the predictor itself, and a warning says why."""
    if predictor.cascade:
        own = {one.name: getattr(predictor, one.name) for one in fields(predictor)}
        return replace(LazyPredictor(**own, in_full=predictor), conformal=predictor.cascade.conformal)
    if any(modality.has_costly_encoder for modality in predictor.modalities):
        if not isinstance(predictor.model, AutoModel):
            why = "only the default method has cheap learners to answer from"
        elif predictor.baseline is None:
            why = "the model is in the format of an earlier fusewise. Fit it again"
        else:
            why = "the held-out rows were too few, or without the encoders too many of their answers changed"
        warnings.warn(f"Lazy prediction skips nothing here, since {why}.", stacklevel=5)
    return predictor


@dataclass(frozen=True, eq=False)
class LazyPredictor(Predictor):
    """Its rows have the status SKIPPED where they did without an encoder. It is made when needed, and never saved."""

    model: AutoModel
    cascade: Cascade = field(kw_only=True)
    in_full: Predictor = field(kw_only=True)  # the one that it was made from

    def encode(self, tables: Sequence[Table], runtime: Runtime) -> Rows:
        """Each costly encoder reads only the rows that are still in doubt."""
        skimmed, joined = super().encode(tables, runtime), Table.concat(tables)

        def encode(m: int, rows: np.ndarray) -> Encoded:
            return self.modalities[m].encode(joined.take(rows), runtime)

        parts = self.cascade.encode(skimmed.parts, encode, self.model.experts, self.outliers, self.task)
        return replace(Rows.of(dict(zip(self.names, parts)), self.roles, joined), warnings=skimmed.warnings)

    def estimate(self, rows: Rows) -> np.ndarray:
        return self.answer(rows).estimates

    def answer(self, rows: Rows) -> Answers:
        """A row in which something was skipped is answered by the stage that it reached, and any other by the model."""
        stages, reached = self.cascade.stages, self.cascade.stages_reached(rows.status)
        parts = []
        for place in np.unique(reached):
            own = rows.take(np.flatnonzero(reached == place))
            parts.append(self._early_answers(stages[place], own) if place < len(stages) else super().answer(own))
        back_in_order = np.argsort(np.argsort(reached, kind="stable"))
        return Answers.concat(parts).take(back_in_order) if parts else super().answer(rows)

    def _encode_modality(self, modality: Modality, table: Table, runtime: Runtime) -> Encoded:
        if isinstance(modality, Media) and self.names.index(modality.name) in self.cascade.order:
            return modality.skim(table)
        return modality.encode(table, runtime)

    def _early_answers(self, stage: Stage, rows: Rows) -> Answers:
        output = stage.explained_output(known_scores(rows), rows.status == Status.MISSING)
        assert output.scores is not None and output.weights is not None and output.alpha is not None
        estimates = stage.task.estimates(output.probabilities, output.moments)
        alone = self._alone(output.scores, output.own_moments)
        return Answers(estimates, output.weights, output.scores, alone, output.alpha, rows.status)
