"""The classifier."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from fusewise.encoders.base import EncoderChoice
from fusewise.errors import InputError
from fusewise.estimators.base import FusionEstimator, scoring_weights
from fusewise.inference.conformal import check_coverage
from fusewise.methods.base import Method
from fusewise.methods.training_set import TrainingSet
from fusewise.modalities.detection import Declared
from fusewise.table.labels import label_codes
from fusewise.table.matching.rows import aligned
from fusewise.table.table import Table
from fusewise.table.tags import holds_tags
from fusewise.tasks.base import Target
from fusewise.tasks.classification import Classification, ClassWeight
from fusewise.tasks.multilabel import MultiLabel, micro_f1


class FusionClassifier(ClassifierMixin, FusionEstimator):
    """A classifier for tables of text, images, audio, video and numbers that survives a bad modality.

    `X` is a pandas or polars frame, a dict of name to column or 2-D array, a list of 2-D arrays, or one 2-D
    array. A blank cell, an absent column or an all-NaN vector is a missing modality.

    `y` holds one label for each row. For any number of tags a row, it is a 0/1 matrix or frame, or lists of tags.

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
    preset : {"instant", "fast", "default", "best"}
        Trades the encoders' speed against accuracy. `"instant"` reads text as n-grams, with no encoder and no
        download, and pictures, sound and video as `"fast"` does.
    class_weight : "balanced" or dict, optional
        Multiplies each class's odds. It does not apply to tags.
    device : str
        Where the encoders run: `"auto"`, `"cpu"` or `"cuda"`.
    random_state : int, optional
        The same value gives the same model.
    cache : bool
        Keep encoded media on disk, so that it is encoded only once.
    keep_rows : bool
        Let the default method keep training rows, for the last fraction of a point. They can then be read back from a
        saved model.
    lazy : bool
        Run each encoder only on the rows whose answer it may change. About 99% of the answers stay the same. It can be
        switched on a fitted model, with `set_params`.

    Attributes
    ----------
    classes_ : ndarray
        The labels or tags, in the order of `predict_proba`'s columns.
    modalities_ : dict
        Each modality's kind, by its name.
    columns_ : dict
        How each column was read, or why it was left out.
    alpha_ : float
        The trust in independent experts against a joint model; NaN for a method without it.
    held_out_ : dict or None
        Accuracy (for tags, micro F1) on held-out rows, with its standard error; None if the rows were too few.
    giveaways_ : list of str
        The columns that alone give the label away.
    n_unlabelled_ : int
        How many rows were left out because their label was blank.
    feature_names_in_ : ndarray
        The columns of `X`, if it was a frame whose columns have text names.
    problems_ : dict
        By modality, the training cells that could not be read, and why. It is not saved.
    history_ : dict
        The scores of each epoch, for a method that has epochs.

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
        method: str | Method = "auto",
        encoders: Mapping[str, EncoderChoice] | None = None,
        finetune: bool = False,
        preset: str = "default",
        class_weight: ClassWeight = None,
        device: str = "auto",
        random_state: int | np.random.RandomState | None = 0,
        cache: bool = True,
        keep_rows: bool = False,
        lazy: bool = False,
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
        self.keep_rows = keep_rows
        self.lazy = lazy

    def predict(self, X: Any) -> Any:
        """Predict each row's likeliest label, or its tags.

        Parameters
        ----------
        X : as for `fit`

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels, in the type and spelling that `fit` was given. Tags come in the form of `y`: a matrix, a frame or
            a list of lists.

        Examples
        --------
        >>> X = np.random.default_rng(0).normal(size=(200, 2))
        >>> y = [["right"] * bool(x > 0) + ["top"] * bool(height > 0) for x, height in X]
        >>> FusionClassifier().fit(X, y).predict([[1, 1], [1, -1], [-1, -1]])
        [['right', 'top'], ['right'], []]
        """
        task = self.fitted().task
        decided = task.decide(self.predict_proba(X))
        if isinstance(task, MultiLabel):
            return task.as_given(decided, X.index if isinstance(X, pd.DataFrame) else None)
        return self.classes_[decided]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict each class's or tag's probability. A row with nothing usable gets their shares in training.

        Parameters
        ----------
        X : as for `fit`

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The columns are in the order of `classes_`.
        """
        predictor, rows = self._read(X)
        return predictor.estimate(rows)

    def predict_set(self, X: Any, coverage: float = 0.9) -> list[list[Any]]:
        """Predict the labels that a person should choose from. Sets grow where an input is missing or suspect.

        Parameters
        ----------
        X : as for `fit`
        coverage : float
            About this share of the sets hold the true label, or all the true tags.

        Returns
        -------
        list of lists
            Each row's labels, the likeliest first.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> FusionClassifier().fit(X, y).predict_set(X[:1], coverage=0.9)
        [[0]]
        """
        check_coverage(coverage)
        predictor, rows = self._read(X)
        return predictor.sets(predictor.answer(rows), coverage)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measure the accuracy, or for tags the micro F1, on the rows that have a label.

        Parameters
        ----------
        X, y : as for `fit`
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        float
        """
        y, sample_weight = aligned(X, y, "y"), aligned(X, sample_weight, "sample_weight")
        task = self.fitted().task
        predicted = task.decide(self.predict_proba(X))
        if isinstance(task, MultiLabel):
            truth, labelled = task.truth(y)
            return micro_f1(predicted, truth, scoring_weights(len(predicted), labelled, sample_weight))
        codes = label_codes(y, self.classes_)
        weights = scoring_weights(len(predicted), codes != -1, sample_weight)
        return float(np.average(predicted == codes, weights=weights))

    @property
    def classes_(self) -> np.ndarray:
        """The labels or tags, in the order of `predict_proba`'s columns."""
        return cast(Classification | MultiLabel, self.fitted().task).classes

    def _read_target(self, table: Table, y: Any) -> Target:
        if not holds_tags(y):
            return Classification.read(y, self.class_weight)
        if self.class_weight is not None:
            raise InputError("class_weight does not apply to tags: each has a threshold that allows for its rarity.")
        return MultiLabel.read(y)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _saved_parameters(self, method: Method, data: TrainingSet) -> dict[str, Any]:
        """A dict of class weights is saved as a list in the order of the classes, since JSON's keys are all text."""
        weights: Any = self.class_weight
        if isinstance(weights, Mapping):
            weights = cast(Classification, data.task).class_weights.tolist()
        return super()._saved_parameters(method, data) | {"class_weight": weights}
