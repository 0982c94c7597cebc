"""Everything that a fit produces, and the answers that it gives for encoded rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from fusewise.inference.conformal import Conformal
from fusewise.inference.outliers import Sentry
from fusewise.modalities.base import Modality, Status
from fusewise.modalities.rows import Rows
from fusewise.models.base import FusionModel, Output

_CHUNK = 1024
_STATUS_NAMES = np.array([status.name.lower() for status in Status], dtype=object)


@dataclass(frozen=True)
class Answers:
    probabilities: np.ndarray  # (n, C)
    weights: np.ndarray  # (n, M), NaN for a method without weights
    scores: Tensor | None  # (n, M, C) each modality's logits, for a method that has them
    alone: np.ndarray  # (n, M) the class that each modality picks, or -1
    alpha: np.ndarray  # (n,)
    status: np.ndarray  # (n, M) of Status


@dataclass(frozen=True)
class Fitted:
    modalities: list[Modality]
    roles: dict[str, str]  # role to column
    classes: np.ndarray
    prior: Tensor  # (C,)
    class_weights: Tensor  # (C,)
    model: FusionModel
    sentry: Sentry
    conformal: Conformal
    summary: dict[str, Any]  # plain JSON: rows, held-out accuracies, training history

    @property
    def names(self) -> list[str]:
        return [modality.name for modality in self.modalities]

    @property
    def inputs(self) -> list[str]:
        """The columns that its modalities read."""
        return [column for modality in self.modalities for column in modality.columns]

    def probabilities(self, rows: Rows) -> np.ndarray:
        return self.finish(self._forward(rows).probabilities, rows.present)

    def answer(self, rows: Rows) -> Answers:
        output, present = self._forward(rows), rows.present
        unknown = np.full(present.shape, np.nan)
        suspect = torch.cat([self.sentry(list(part)) for part in zip(*(v.split(_CHUNK) for v in rows.vectors))])
        return Answers(
            self.finish(output.probabilities, present),
            unknown if output.weights is None else output.weights.double().numpy(),
            output.scores,
            self.alone(output, present),
            unknown[:, 0] if output.alpha is None else output.alpha.double().numpy(),
            np.where((suspect & present).numpy(), Status.SUSPECT, rows.status),
        )

    def alone(self, output: Output, present: Tensor) -> np.ndarray:
        if output.scores is None:
            return np.full(present.shape, -1)
        return torch.where(present, (output.scores + self.class_weights.log()).argmax(-1), -1).numpy()

    def finish(self, probabilities: Tensor, present: Tensor) -> np.ndarray:
        """A row with nothing usable gets the prior. Class weights scale the odds."""
        odds = (torch.where(present.any(1, keepdim=True), probabilities, self.prior) * self.class_weights).numpy()
        return odds / odds.sum(1, keepdims=True, dtype=np.float64)

    def sets(self, answers: Answers, coverage: float) -> list[list[Any]]:
        """Each row's plausible labels, the likeliest first."""
        inside = self.conformal.sets(answers.probabilities, answers.status != Status.OK, coverage)
        ranked = self.classes[np.argsort(-answers.probabilities, axis=1, kind="stable")]
        return [labels[:size].tolist() for labels, size in zip(ranked, inside.sum(1))]

    def frame(self, answers: Answers) -> pd.DataFrame:
        return pd.DataFrame(self.columns(answers))

    def columns(self, answers: Answers) -> dict[str, np.ndarray]:
        """What `explain` shows."""
        columns = {
            "prediction": self.classes[answers.probabilities.argmax(1)],
            "confidence": answers.probabilities.max(1),
            "alpha": answers.alpha,
        }
        labels = np.array([*self.classes.tolist(), None], dtype=object)
        for m, name in enumerate(self.names):
            columns[f"weight_{name}"] = answers.weights[:, m]
            columns[f"prediction_{name}"] = labels[answers.alone[:, m]]
            columns[f"status_{name}"] = _STATUS_NAMES[answers.status[:, m]]
        return columns

    @torch.inference_mode()
    def _forward(self, rows: Rows) -> Output:
        if self.model.uses_context or len(rows) <= _CHUNK:
            return self.model(rows.vectors, rows.present, rows.context)
        chunks = zip(rows.present.split(_CHUNK), *(vectors.split(_CHUNK) for vectors in rows.vectors))
        outputs = [self.model(vectors, present) for present, *vectors in chunks]
        return Output._make(None if part[0] is None else torch.cat(part) for part in zip(*outputs))
