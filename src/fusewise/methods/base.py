"""What a way of fitting is."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

from sklearn.base import BaseEstimator

from fusewise.methods.scenarios import HeldOut
from fusewise.methods.training_set import TrainingSet
from fusewise.models.base import FusionModel


@dataclass(frozen=True)
class Fit:
    model: FusionModel  # on the CPU, in eval mode
    data: TrainingSet  # as the model reads it: after fine-tuning, through the tuned encoders
    held_out: HeldOut | None  # None where the rows are too few to hold any out
    history: dict[str, Any] = field(default_factory=dict)  # plain JSON, such as a score per epoch


@dataclass
class Method(BaseEstimator):
    """A method's fields are its options, so `GridSearchCV` reaches them as `method__<option>`."""

    name: ClassVar[str]

    def uses(self, modalities: list[str]) -> list[str]:
        """Which of these modalities it reads."""
        return modalities

    def fit(self, data: TrainingSet, seed: int, finetune: bool) -> Fit:
        """The same seed gives the same model, and global random state is left as it was."""
        raise NotImplementedError

    def saved_options(self) -> dict[str, Any]:
        """The options that a saved model records, as plain JSON."""
        return dict(self.get_params(deep=False))
