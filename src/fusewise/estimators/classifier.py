"""The estimator: the one road from rows to answers."""

import os
import warnings
from collections.abc import Mapping
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from fusewise import methods, store
from fusewise.encoders.base import EncoderChoice
from fusewise.encoders.runtime import Runtime, plain_torch
from fusewise.errors import InputError, nearest, suggest
from fusewise.inference.conformal import check_coverage
from fusewise.inference.fitting import ClassWeight, fit_method
from fusewise.inference.predictor import Fitted
from fusewise.methods.training_set import TrainingSet
from fusewise.modalities.detection import Declared, recognise
from fusewise.modalities.rows import Rows, group_codes
from fusewise.modalities.status_counts import Tally
from fusewise.table.labels import label_codes, read_labels
from fusewise.table.objects import as_table
from fusewise.table.table import Table

PRESETS = ("fast", "default", "best")


class FusionClassifier(ClassifierMixin, BaseEstimator):
    """A classifier for tables of text, images, audio, video and numbers that survives a bad modality.

    `X` is a pandas or polars frame, a dict of name to column or 2-D array, a list of 2-D arrays, or one 2-D
    array. A blank cell, an absent column or an all-NaN vector is a missing modality.

    Parameters
    ----------
    modalities : dict, optional
        Overrides the guess for the columns that it names: a kind (`{"photo": "image"}`), a role, `"ignore"`,
        or a group of columns (`{"face": ["au1", "au2"]}`).
    method : str or fusewise.methods.Method
        A name, such as `"auto"`, `"pdf"` or `"only:text"`, or a configured method.
    encoders : dict, optional
        By modality name or by kind: a Hugging Face name, a folder, or a function or module that maps a batch
        of inputs to an (n, width) array.
    finetune : bool
        Train the encoders too.
    preset : {"fast", "default", "best"}
        Trades the encoders' speed against accuracy.
    class_weight : "balanced" or dict, optional
        Multiplies each class's odds.
    device : str
        Where the encoders run: `"auto"`, `"cpu"` or `"cuda"`.
    random_state : int, optional
    cache : bool
        Keep encoded media on disk, so that it is encoded only once.

    Attributes
    ----------
    classes_ : array of the labels, in the order of `predict_proba`'s columns.
    modalities_ : dict of each modality's name to its kind.
    columns_ : dict of each column to how it was read, or why it was left out.
    alpha_ : float, the trust in independent experts against a joint model; NaN for methods without it.
    held_out_ : dict of accuracies on held-out rows, or None if the rows were too few.
    problems_ : dict of modality to the training cells that could not be read, and why. It is not saved.
    history_ : dict of the scores per epoch, for methods that have epochs.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = FusionClassifier().fit({"sepal": X[:, :2], "petal": X[:, 2:]}, y)
    >>> model.predict({"sepal": [[np.nan, np.nan]], "petal": [[1.4, 0.2]]})
    array([0])
    """

    def __init__(
        self,
        modalities: Declared | None = None,
        method: str | methods.Method = "auto",
        encoders: Mapping[str, EncoderChoice] | None = None,
        finetune: bool = False,
        preset: str = "default",
        class_weight: ClassWeight = None,
        device: str = "auto",
        random_state: int | np.random.RandomState | None = 0,
        cache: bool = True,
    ) -> None:
        self.modalities = modalities
        self.method = method
        self.encoders = encoders
        self.finetune = finetune
        self.preset = preset
        self.class_weight = class_weight
        self.device = device
        self.random_state = random_state
        self.cache = cache

    @plain_torch()
    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Rows with equal `groups` stay in one fold. Rows with no label are left out."""
        method = methods.resolve(self.method)
        data, columns = self.prepare(X, y, groups, method)
        fitted = fit_method(method, data, self._seed(), self.finetune, self.class_weight)
        fitted.summary["columns"] = columns
        self.fitted_, self.problems_ = fitted, data.rows.problems
        return self

    def prepare(
        self, X: Any, y: Any, groups: Any = None, method: methods.Method | None = None
    ) -> tuple[TrainingSet, dict[str, str]]:
        """The labelled rows encoded for `method`, or for any method, and how each column was read."""
        if self.preset not in PRESETS:
            raise InputError(f"Unknown preset {self.preset!r}. {suggest(str(self.preset), PRESETS)}")
        for name, given in (("modalities", self.modalities), ("encoders", self.encoders)):
            if given is not None and not isinstance(given, Mapping):
                raise InputError(f"{name} must be a dict, keyed by name, not {given!r}.")
        table, labels = as_table(X), read_labels(y)
        _check_length("y", labels.codes, table)
        if groups is not None:
            groups = group_codes(_check_length("groups", np.asarray(groups), table))
        labelled = np.flatnonzero(labels.codes >= 0) if labels.unlabelled else slice(None)
        table, groups = table.take(labelled), None if groups is None else groups[labelled]

        plan = recognise(table, self.modalities, label=_own_column(y, table, labels.classes, labels.codes[labelled]))
        names = list(plan.modalities)
        modalities = plan.fit(method.uses(names) if method else names, table, self.encoders or {}, self.preset)
        codes = labels.codes[labelled]
        data = TrainingSet.encode(modalities, plan.roles, table, labels.classes, codes, groups, self.runtime())
        return data, plan.describe(table, modalities)

    @plain_torch()
    def predict_proba(self, X: Any) -> np.ndarray:
        return self.fitted().probabilities(self.encode(X))

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

    @plain_torch()
    def predict_set(self, X: Any, coverage: float = 0.9) -> list[list[Any]]:
        """For each row, the labels (likeliest first) among which the true one lies with about this probability."""
        check_coverage(coverage)
        return self.fitted().sets(self.fitted().answer(self.encode(X)), coverage)

    @plain_torch()
    def explain(self, X: Any) -> pd.DataFrame:
        """Each row's prediction, confidence and alpha, and each modality's weight, prediction and status."""
        frame = self.fitted().frame(self.fitted().answer(self.encode(X)))
        return frame.set_axis(X.index) if isinstance(X, pd.DataFrame) else frame

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy on the rows that have a label."""
        predicted, codes = self.predict_proba(X).argmax(1), label_codes(y, self.classes_)
        if len(codes) != len(predicted):
            raise InputError(f"X has {len(predicted)} rows, but y has {len(codes)}.")
        if (codes == -1).all():
            raise InputError("No row has a label to score against.")
        weights = (codes != -1) * (1.0 if sample_weight is None else np.asarray(sample_weight))
        return float(np.average(predicted == codes, weights=weights))

    def encode(self, X: Any) -> Rows:
        """Rows as the model reads them. Warns of each absent column, and refuses input that is wrong throughout."""
        fitted, table = self.fitted(), as_table(X)
        for notice in absent_columns(fitted, table):
            warnings.warn(notice, stacklevel=3)
        rows = Rows.encode(fitted.modalities, fitted.roles, table, self.runtime())
        Tally(fitted.names).add(rows.status, rows.problems).require_readable()
        return rows

    def save(self, folder: str | os.PathLike[str], bundle: bool = False) -> None:
        """Write a model folder. With `bundle` it carries its encoders, and loads with no network."""
        method = methods.resolve(self.method)
        weights = self.class_weight
        parameters = {
            "modalities": self.modalities
            and {str(k): v if isinstance(v, str) else list(map(str, v)) for k, v in self.modalities.items()},
            "method": {"name": method.name, "options": method.saved_options()},
            "finetune": bool(self.finetune),
            "preset": self.preset,
            "class_weight": self.fitted().class_weights.tolist() if isinstance(weights, Mapping) else weights,
            "random_state": int(self.random_state) if isinstance(self.random_state, Integral) else None,
        }
        store.save(Path(folder), self.fitted(), parameters, bundle)

    def fitted(self) -> Fitted:
        if not hasattr(self, "fitted_"):
            raise NotFittedError("This FusionClassifier is not fitted yet. Call fit first.")
        return self.fitted_

    def runtime(self) -> Runtime:
        return Runtime.choose(self.device, self.cache)

    @property
    def classes_(self) -> np.ndarray:
        return self.fitted().classes

    @property
    def modalities_(self) -> dict[str, str]:
        return {modality.name: modality.kind for modality in self.fitted().modalities}

    @property
    def columns_(self) -> dict[str, str]:
        return self.fitted().summary["columns"]

    @property
    def alpha_(self) -> float:
        return self.fitted().model.alpha

    @property
    def held_out_(self) -> dict[str, Any] | None:
        return self.fitted().summary["held_out"]

    @property
    def history_(self) -> dict[str, Any]:
        return self.fitted().summary["history"]

    @property
    def n_features_in_(self) -> int:
        wide = sum(getattr(modality, "features", 1) - 1 for modality in self.fitted().modalities)
        return len(self.columns_) + wide

    def _seed(self) -> int:
        if isinstance(self.random_state, np.random.RandomState):
            return int(self.random_state.randint(2**31))
        return int(np.random.default_rng(self.random_state).integers(2**31))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags


@plain_torch()
def load(
    folder: str | os.PathLike[str],
    encoders: Mapping[str, EncoderChoice] | None = None,
    device: str = "auto",
    cache: bool = True,
) -> FusionClassifier:
    """Open a saved model. `encoders` supplies the functions or modules of your own that it was fitted with."""
    fitted, parameters = store.load(Path(folder), encoders or {})
    method = methods.METHODS[parameters["method"]["name"]](**parameters["method"]["options"])
    parameters["method"] = method.name if method == type(method)() else method
    if isinstance(parameters["class_weight"], list):
        parameters["class_weight"] = dict(zip(fitted.classes.tolist(), parameters["class_weight"]))
    recorded = {m.name: m.encoder.choice for m in fitted.modalities if m.encoder}
    model = FusionClassifier(**parameters, encoders=recorded or None, device=device, cache=cache)
    model.fitted_ = fitted
    return model


def absent_columns(fitted: Fitted, table: Table) -> list[str]:
    """A notice for each fitted column that a table lacks. Raises if it has no modality's column at all."""
    read = fitted.inputs
    wanted = dict.fromkeys([*read, *(fitted.roles.values() if fitted.model.uses_context else ())])
    absent = [column for column in wanted if table.find(column) is None]
    if not absent:
        return []
    others = list(table.drop(wanted).columns)
    if set(read) <= set(absent):
        raise InputError(
            f"{table.source} has none of the model's columns, such as {absent[0]!r}. "
            f"It has {', '.join(map(repr, others[:8])) or 'none'}. Rename them, or check the header row."
        )
    return [
        f"{table.source} has no column {column!r}, so it counts as missing. {nearest(column, others)}".strip()
        for column in absent
    ]


def _own_column(y: Any, table: Table, classes: np.ndarray, codes: np.ndarray) -> str | None:
    """The column that a named `y` was taken from, if it is still in the table."""
    column = table.find(str(getattr(y, "name", None)))
    same = column and table.column(column).ndim == 1 and (label_codes(table.column(column), classes) == codes).all()
    return column if same else None


def _check_length(name: str, values: np.ndarray, table: Table) -> np.ndarray:
    if values.shape != (len(table),):
        raise InputError(
            f"Inconsistent numbers of samples: X has {len(table)} rows, and {name} must have one value for each, "
            f"but its shape is {values.shape}."
        )
    return values
