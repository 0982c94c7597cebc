"""What a way of fitting is."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator

from fusewise.learners.base import Learner
from fusewise.methods.examples import Detector
from fusewise.methods.scenarios import HeldOut, Scenarios
from fusewise.methods.training_set import TrainingSet
from fusewise.models.base import Model, ModelOutput


class Unfused(NamedTuple):
    """Each modality's own scores (n, M, K) for the untouched held-out rows. They are zero where it has none."""

    scores: np.ndarray
    ngram_scores: np.ndarray  # from a text's n-grams alone
    ngrams: list[Learner | None]  # the learner behind those, for each modality


@dataclass(frozen=True)
class Fit:
    """What a method's `fit` returns.

    Parameters
    ----------
    model : Model
        Ready to predict: a network is on the CPU and in eval mode.
    data : TrainingSet
        The rows as the model reads them: after fine-tuning, through the tuned encoders.
    held_out : HeldOut, optional
        The answers for rows that the model did not train on. `held_out_` and the prediction sets rest on them.
    history : dict, optional
        Plain JSON, such as a score for each epoch. It becomes `history_`.
    detectors : list, optional
        Each modality's detector of suspect input, if the method has fitted them.
    out_of_fold : callable, optional
        Answers scenarios of any training rows, each by the models that never saw its row. `audit` needs it.
    unfused : Unfused, optional
        What the default method leaves for lazy prediction.
    """

    model: Model
    data: TrainingSet
    held_out: HeldOut | None = None
    history: dict[str, Any] = field(default_factory=dict)
    detectors: list[Detector] | None = None
    out_of_fold: Callable[[Scenarios], ModelOutput] | None = None
    unfused: Unfused | None = None


@dataclass
class Method(BaseEstimator):
    """A way of fitting a model to encoded rows.

    A subclass is a dataclass whose fields are its options, so `GridSearchCV` reaches them as `method__<option>`.

    Attributes
    ----------
    name : str
        What `method=` and `--method` call it.
    tasks : tuple of str
        Which of `"classification"`, `"regression"` and `"multilabel"` it can fit.
    takes_weights : bool
        Whether its `fit` heeds `TrainingSet.weights`. If not, `sample_weight` is refused.
    model : subclass of Model, optional
        The class of the model that it fits. `register` makes it known to saved models.
    """

    name: ClassVar[str]
    tasks: ClassVar[tuple[str, ...]] = ("classification",)
    takes_weights: ClassVar[bool] = False
    model: ClassVar[type[Model] | None] = None

    def uses(self, modalities: list[str]) -> list[str]:
        """Which modalities it reads.

        Parameters
        ----------
        modalities : list of str
            The names of all that the table has.

        Returns
        -------
        list of str
            Only these are encoded. By default, all of them.
        """
        return modalities

    def fit(self, data: TrainingSet, seed: int, finetune: bool) -> Fit:
        """Fit a model. The same seed gives the same model, and global random state is left as it was.

        Parameters
        ----------
        data : TrainingSet
        seed : int
        finetune : bool
            Whether the user asked for the encoders to be trained too.

        Returns
        -------
        Fit
        """
        raise NotImplementedError

    def changed_options(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        changed = {}
        for option in fields(self):
            value = getattr(self, option.name)
            default: Any = option.default
            if not np.array_equal(value, default):
                changed[option.name] = value.item() if isinstance(value, np.generic) else value
        return changed

    def saved_options(self) -> dict[str, Any]:
        """The options that a saved model records, as plain JSON."""
        return self.changed_options()

    @classmethod
    def from_saved_options(cls, options: dict[str, Any]) -> Self:
        """The method that gave these `saved_options`. JSON has no tuples, so an option's default says if it is one."""
        tuples = {option.name for option in fields(cls) if isinstance(option.default, tuple)}
        restored = dict(options)
        for name, value in options.items():
            if name in tuples and isinstance(value, list):
                restored[name] = tuple(value)
        return cls(**restored)
