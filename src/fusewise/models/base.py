"""What every method's fit produces, so that predicting, explaining and saving are written once."""

from dataclasses import fields, is_dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from fusewise.errors import InputError
from fusewise.modalities.rows import Rows
from fusewise.tasks.base import Task


class ModelOutput(NamedTuple):
    """A model's answer for n rows, M modalities, T targets and O outcomes. It leaves out what it does not have."""

    probabilities: np.ndarray  # (n, T, O)
    scores: np.ndarray | None = None  # (n, M, T, O) the logits of each modality alone
    weights: np.ndarray | None = None  # (n, M), 0 where missing; they sum to 1 where any is present
    alpha: np.ndarray | None = None  # (n,)
    # For a continuous task, the mean and the variance of the target's standard score: 0 and 1 if nothing is known.
    moments: np.ndarray | None = None  # (n, 2)
    own_moments: np.ndarray | None = None  # (n, M, 2) from each modality alone

    def take(self, rows: np.ndarray | slice) -> "ModelOutput":
        """Some of its rows."""
        return self._replace(**{name: part[rows] for name, part in self._asdict().items() if part is not None})

    @classmethod
    def concat(cls, parts: list["ModelOutput"]) -> "ModelOutput":
        """The rows of several outputs of one model, one after another."""
        joined: dict[str, Any] = {}
        for name in cls._fields:
            arrays = [getattr(part, name) for part in parts]
            joined[name] = None if arrays[0] is None else np.concatenate(arrays)
        return cls(**joined)


class Model:
    """A fitted model.

    A subclass writes `predict`. If it is a dataclass of arrays and plain values, it can be saved as it is.
    """

    uses_context: bool = False  # if so, a dialogue must reach `predict` whole
    reads_absence: bool = False  # if so, its joint part may answer a row with nothing usable, which else gets the prior
    ignores_damage: bool = False  # if so, a quantity's spread is widened for it wherever an input is suspect

    @property
    def alpha(self) -> float:
        """How far the model trusts independence of the modalities over a joint model; NaN if it has no such figure."""
        return float("nan")

    def predict(self, rows: Rows, task: Task) -> ModelOutput:
        """Answer encoded rows. A modality's values must be ignored where `rows.present` is false."""
        raise NotImplementedError

    def record(self) -> dict[str, Any]:
        """All that `restore` needs, as arrays and plain JSON under names that will not change."""
        if not is_dataclass(self):
            raise InputError(
                f"{type(self).__name__} cannot be saved: make it a dataclass, or write record and restore."
            )
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def restore(cls, record: dict[str, Any]) -> Self:
        """The model that gave this record."""
        return cls(**record)
