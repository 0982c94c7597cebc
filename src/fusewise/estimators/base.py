"""What the estimators share: fitting, explaining and saving. A subclass adds its task."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, _safe_indexing, indexable

from fusewise import store
from fusewise.diagnostics.reasons import always, as_frame, find_reasons
from fusewise.encoders.base import EncoderChoice
from fusewise.encoders.runtime import Runtime
from fusewise.errors import InputError, require_modules, suggest
from fusewise.estimators.display import NotebookDisplay
from fusewise.estimators.exporting import Exportable
from fusewise.inference.fitting import fit_predictor
from fusewise.inference.lazy import lazily
from fusewise.inference.predictor import Predictor
from fusewise.methods.base import Method
from fusewise.methods.registry import METHODS, resolve
from fusewise.methods.training_set import TrainingSet
from fusewise.modalities.detection import Declared, recognise
from fusewise.modalities.rows import Rows, group_codes
from fusewise.table.matching.columns import for_fitting
from fusewise.table.matching.leaks import label_columns
from fusewise.table.matching.rows import aligned
from fusewise.table.objects import as_table
from fusewise.table.table import Table
from fusewise.tasks.base import Target
from fusewise.tasks.classification import Classification
from fusewise.tasks.weights import in_effective_rows, read_weights

PRESETS = ("instant", "fast", "default", "best")


class FusionEstimator(Exportable, NotebookDisplay, BaseEstimator):
    """The base of the estimators. `FusionClassifier` describes the parameters."""

    modalities: Declared | None
    method: str | Method
    encoders: Mapping[str, EncoderChoice] | None
    finetune: bool
    preset: str
    device: str
    random_state: int | np.random.RandomState | None
    cache: bool
    keep_rows: bool
    lazy: bool

    # With metadata routing on, the groups that a splitter is given reach `fit` too.
    __metadata_request__fit: ClassVar = {"groups": True}

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Guess what each column is, encode the rows, and fit the method.

        Parameters
        ----------
        X : data frame, dict of columns, list of 2-D arrays or one 2-D array
            A blank cell, an absent column or an all-NaN vector is a missing modality.
        y : array-like of shape (n_samples,) or, for tags, (n_samples, n_tags)
            Rows whose value is blank are left out, and counted in `n_unlabelled_`.
        groups : array-like of shape (n_samples,), optional
            Rows with equal groups, such as one patient's, stay in one fold, so that the held-out scores are honest.
        sample_weight : array-like of shape (n_samples,), optional
            How much each row counts, in the fit and in `held_out_`. Only the ratios matter. A row of weight 0 is
            left out.

        Returns
        -------
        self
        """
        method, table = resolve(self.method), as_table(X)
        y, groups = aligned(X, y, "y"), aligned(X, groups, "groups")
        data, columns = self.prepare(table, y, groups, method, aligned(X, sample_weight, "sample_weight"))
        predictor = fit_predictor(method, data, self._seed(), self.finetune)
        name = getattr(y, "name", None)
        label = name if isinstance(name, str) else None
        summary = replace(
            predictor.summary,
            columns=columns,
            label=label,
            parameters=self._saved_parameters(method, data),
            feature_names=_feature_names(X),
            unlabelled=data.unlabelled,
        )
        self.predictor_, self.problems_ = replace(predictor, summary=summary), data.rows.problems
        self._method_class = type(method)
        return self

    def explain(self, X: Any) -> pd.DataFrame:
        """Predict each row, and say how far each modality was trusted.

        Parameters
        ----------
        X : as for `fit`

        Returns
        -------
        DataFrame
            `prediction`, `confidence` (for a regression, `spread`) and `alpha`, then for each modality
            `weight_<name>` (its share of the evidence), `prediction_<name>` (its own answer) and `status_<name>`
            (ok, missing, unreadable, suspect or, if `lazy`, skipped).

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from fusewise import FusionClassifier
        >>> X, y = load_iris(return_X_y=True)
        >>> model = FusionClassifier().fit({"sepal": X[:, :2], "petal": X[:, 2:]}, y)
        >>> told = model.explain({"sepal": [[np.nan, np.nan]], "petal": [[1.4, 0.2]]})
        >>> told[["prediction", "weight_petal", "status_sepal"]]
           prediction  weight_petal status_sepal
        0           0           1.0      missing
        """
        predictor, rows = self._read(X)
        columns = predictor.columns(predictor.answer(rows))
        return pd.DataFrame(columns, index=X.index if isinstance(X, pd.DataFrame) else None)

    def reasons(self, X: Any, top: int = 3, label: Any = None) -> pd.DataFrame:
        """Find the columns, words, picture regions or stretches of time that moved each row's answer most.

        Parameters
        ----------
        X : as for `fit`
        top : int
            The most reasons for one row.
        label : optional
            The class or tag to explain in every row. By default, each row's own prediction.

        Returns
        -------
        DataFrame
            `row`, `modality`, `part` and `effect`, with each row's strongest reason first. The effect is the answer
            minus the answer without the part: in the prediction's probability or, for a regression, in its units.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from fusewise import FusionClassifier
        >>> X, y = load_iris(return_X_y=True, as_frame=True)
        >>> reasons = FusionClassifier(random_state=0).fit(X, y).reasons(X.iloc[[7]], top=1)
        >>> reasons[["row", "modality", "part"]]
           row modality               part
        0    7  tabular  petal length (cm)
        """
        predictor, table, runtime = self.fitted(), as_table(X), self.runtime()
        rows = predictor.read(table, runtime)
        predictions = None if label is None else always(label, predictor.task, len(rows))
        found = find_reasons(predictor, table, rows, runtime, top, predictions)
        return as_frame(found, X.index if isinstance(X, pd.DataFrame) else None)

    def save(self, folder: str | os.PathLike[str], bundle: bool = False) -> None:
        """Write the fitted model to a folder, which `fusewise.load` opens.

        Parameters
        ----------
        folder : path
            A new or empty folder, or an earlier model, which is replaced in one step.
        bundle : bool
            Save the pretrained encoders too, so that the model loads with no network.
        """
        predictor, method = self._as_saved(), getattr(self, "_method_class", None)
        if method and METHODS.name_of(method) is None:
            raise InputError(
                f"The method {method.__name__} is not registered, so the model could not be loaded as it is. "
                "Give the method a name of its own, and call fusewise.methods.register on it before you fit."
            )
        store.save(Path(folder), predictor, bundle)

    def prepare(
        self, X: Any, y: Any, groups: Any = None, method: Method | None = None, sample_weight: Any = None
    ) -> tuple[TrainingSet, dict[str, str]]:
        """The first half of `fit`: encode the labelled rows.

        Parameters
        ----------
        X, y, groups, sample_weight : as for `fit`
        method : Method, optional
            Encode only the modalities that it reads.

        Returns
        -------
        The encoded rows, and how each column was read.
        """
        require_modules("torch")
        self._check_parameters()
        y, groups = aligned(X, y, "y"), aligned(X, groups, "groups")
        table, target = for_fitting(as_table(X), self.modalities or {}), self.read_target(X, y, [method])
        _check_length("y", target.labelled, table)
        labels = label_columns(y, table, self.modalities or {})
        kept, weights, unlabelled = target.labelled, None, int((~target.labelled).sum())
        if sample_weight is not None:
            self._check_takes_weights(method)
            given = _given_weights(aligned(X, sample_weight, "sample_weight"), table, target.labelled)
            kept = given > 0
            if (kept != target.labelled).any():  # a class or a tag may go with its rows
                target = self._read_target(table.take(kept), _safe_indexing(indexable(y)[0], np.flatnonzero(kept)))
                kept[kept] = target.labelled
            weights = in_effective_rows(given[kept])
            target = target._replace(task=target.task.for_rows(target.y, weights))
        rows = slice(None) if kept.all() else np.flatnonzero(kept)
        if groups is not None:
            groups = group_codes(_check_length("groups", np.asarray(groups), table))[rows]
        table = table.take(rows)

        plan = recognise(table, self.modalities, labels, target.task.strata(target.y))
        names = list(plan.modalities)
        modalities = plan.fit(method.uses(names) if method else names, table, self.encoders or {}, self.preset)
        data = TrainingSet.encode(target.task, modalities, plan.roles, table, target.y, groups, self.runtime())
        data = replace(data, keep_rows=bool(self.keep_rows), weights=weights, unlabelled=unlabelled)
        return data, plan.describe(table, modalities)

    def read_target(self, X: Any, y: Any, methods: Sequence[Method | None]) -> Target:
        """The task that `y` describes. It refuses any of the methods that cannot do that task."""
        target = self._read_target(as_table(X), y)
        for method in methods:
            self._check_task(target.task.name, method)
        return target

    def encode(self, X: Any) -> Rows:
        """Encode rows as the fitted model reads them. It warns of each absent column."""
        return self.fitted().read(as_table(X), self.runtime())

    def fitted(self) -> Predictor:
        """All that the fit produced. Raises `NotFittedError` before a fit."""
        if not hasattr(self, "predictor_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.predictor_

    def answering(self) -> Predictor:
        """The fitted predictor, made lazy if `lazy` is now set."""
        return lazily(self.fitted()) if self.lazy else self.fitted()

    def runtime(self) -> Runtime:
        """Where and how the encoders run."""
        return Runtime.choose(self.device, self.cache)

    @property
    def modalities_(self) -> dict[str, str]:
        """Each modality's kind, by its name."""
        return {modality.name: modality.kind for modality in self.fitted().modalities}

    @property
    def columns_(self) -> dict[str, str]:
        """How each column was read, or why it was left out."""
        return self.fitted().summary.columns

    @property
    def alpha_(self) -> float:
        """The trust in independent experts against a joint model; NaN for a method without it."""
        return self.fitted().model.alpha

    @property
    def held_out_(self) -> dict[str, Any] | None:
        """Scores on held-out rows, or None if the rows were too few."""
        return self.fitted().summary.held_out

    @property
    def giveaways_(self) -> list[str]:
        """The columns that alone give the target away, as one that is filled in after the outcome does."""
        return self.fitted().summary.giveaways

    @property
    def history_(self) -> dict[str, Any]:
        """The scores of each epoch, for a method that has epochs."""
        return self.fitted().summary.history

    @property
    def n_features_in_(self) -> int:
        """The number of columns at fit, with each feature of a vector counted."""
        further = sum(getattr(modality, "features", 1) - 1 for modality in self.fitted().modalities)
        return len(self.columns_) + further

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The columns at fit. As in scikit-learn, it exists only if `X` was a frame whose columns have text names."""
        names = self.fitted().summary.feature_names
        if names is None:
            raise AttributeError(f"This {type(self).__name__} was not fitted on a frame with named columns.")
        return np.array(names, dtype=object)

    @property
    def n_unlabelled_(self) -> int:
        """How many rows had a blank target at fit."""
        return self.fitted().summary.unlabelled

    def _read(self, X: Any) -> tuple[Predictor, Rows]:
        """As `encode`, but lazily if `lazy` is set, and with the predictor that answers the rows."""
        predictor = self.answering()
        return predictor, predictor.read(as_table(X), self.runtime())

    def _read_target(self, table: Table, y: Any) -> Target:
        raise NotImplementedError

    def _as_saved(self) -> Predictor:
        """The fitted predictor. It records `lazy` as that is now, since no fit depends on it."""
        predictor = self.fitted()
        parameters = predictor.summary.parameters | {"lazy": bool(self.lazy)}
        return replace(predictor, summary=replace(predictor.summary, parameters=parameters))

    def _saved_parameters(self, method: Method, data: TrainingSet) -> dict[str, Any]:
        """The parameters that a saved model records, as plain JSON."""
        declared: dict[str, Any] = {}
        for name, choice in (self.modalities or {}).items():
            declared[str(name)] = choice if isinstance(choice, str) else list(map(str, choice))
        return {
            "modalities": None if self.modalities is None else declared,
            "method": {"name": method.name, "options": method.saved_options()},
            "finetune": bool(self.finetune),
            "preset": self.preset,
            "keep_rows": bool(self.keep_rows),
            "random_state": int(self.random_state) if isinstance(self.random_state, Integral) else None,
        }

    def _check_parameters(self) -> None:
        if self.preset not in PRESETS:
            raise InputError(f"Unknown preset {self.preset!r}. {suggest(str(self.preset), PRESETS)}")
        for name, given in (("modalities", self.modalities), ("encoders", self.encoders)):
            if given is not None and not isinstance(given, Mapping):
                raise InputError(f"{name} must be a dict, keyed by name, not {given!r}.")

    def _check_task(self, task: str, method: Method | None) -> None:
        if method and task not in method.tasks:
            raise InputError(f"The method {method.name!r} does {' and '.join(method.tasks)}, not {task}. Use 'auto'.")
        if self.finetune and task != Classification.name:
            raise InputError(f"Encoders can be fine-tuned only for classification, not {task}. Set finetune=False.")

    def _check_takes_weights(self, method: Method | None) -> None:
        if method and not method.takes_weights:
            raise InputError(f"The method {method.name!r} cannot weigh rows. Use 'auto', or leave the weights out.")
        if self.finetune:
            raise InputError("Encoders cannot be fine-tuned on weighted rows. Leave out finetune or the weights.")

    def _seed(self) -> int:
        if isinstance(self.random_state, np.random.RandomState):
            return int(self.random_state.randint(2**31))
        return int(np.random.default_rng(self.random_state).integers(2**31))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags


def scoring_weights(rows: int, labelled: np.ndarray, sample_weight: Any) -> np.ndarray:
    """The weight in a score of each of X's rows: 0 where `labelled` is false."""
    if len(labelled) != rows:
        raise InputError(f"X has {rows} rows, but y has {len(labelled)}.")
    if not labelled.any():
        raise InputError("No row has a label to score against.")
    return labelled * (1.0 if sample_weight is None else np.asarray(sample_weight))


def _given_weights(sample_weight: Any, table: Table, labelled: np.ndarray) -> np.ndarray:
    cells = _check_length("sample_weight", np.asarray(sample_weight), table)
    return read_weights(replace(table, columns={"sample_weight": cells}), "sample_weight", labelled)


def _feature_names(X: Any) -> list[str] | None:
    names = [] if isinstance(X, Table) else list(getattr(X, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None


def _check_length(name: str, values: np.ndarray, table: Table) -> np.ndarray:
    if values.shape != (len(table),):
        raise InputError(
            f"Inconsistent numbers of samples: X has {len(table)} rows, and {name} must have one value for each, "
            f"but its shape is {values.shape}."
        )
    return values
