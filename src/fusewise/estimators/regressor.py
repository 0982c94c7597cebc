"""The regressor."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from fusewise.encoders.base import EncoderChoice
from fusewise.estimators.base import FusionEstimator, scoring_weights
from fusewise.inference.conformal import check_coverage
from fusewise.methods.base import Method
from fusewise.modalities.detection import Declared
from fusewise.table.matching.rows import aligned
from fusewise.table.table import Table
from fusewise.tasks.base import Target
from fusewise.tasks.regression import Regression


class FusionRegressor(RegressorMixin, FusionEstimator):
    """A regressor for tables of text, images, audio, video and numbers that survives a bad modality.

    `X` is as for `FusionClassifier`. `y` holds numbers, or text such as `"$1,200"`. A skewed quantity needs no
    logarithm: predictions are means on the scale of `y`.

    Parameters
    ----------
    modalities, method, encoders, finetune, preset, device, random_state, cache, keep_rows, lazy
        As for `FusionClassifier`

    Attributes
    ----------
    held_out_ : dict or None
        R² on held-out rows, or None if the rows were too few.
    modalities_, columns_, alpha_, problems_, history_, n_unlabelled_, feature_names_in_ : as for `FusionClassifier`

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = FusionRegressor().fit({"body": X[:, :4], "blood": X[:, 4:]}, y)
    >>> model.held_out_["fusion"] > 0.4
    True
    """

    def __init__(
        self,
        modalities: Declared | None = None,
        method: str | Method = "auto",
        encoders: Mapping[str, EncoderChoice] | None = None,
        finetune: bool = False,
        preset: str = "default",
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
        self.device = device
        self.random_state = random_state
        self.cache = cache
        self.keep_rows = keep_rows
        self.lazy = lazy

    def predict(self, X: Any) -> np.ndarray:
        """Predict each row's expected value. A row with nothing usable gets the training mean.

        Parameters
        ----------
        X : as for `fit`

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        predictor, rows = self._read(X)
        return predictor.task.decide(predictor.estimate(rows))

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Predict a range for each row. It widens where an input is missing, damaged or unfamiliar.

        Parameters
        ----------
        X : as for `fit`
        coverage : float
            About this share of the intervals hold the true value. They are unbounded if there were too few training
            rows to vouch for it: 0.9 needs 9, and 0.99 needs 99.

        Returns
        -------
        ndarray of shape (n_samples, 2)
            The low and the high end.

        Examples
        --------
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True)
        >>> low, high = FusionRegressor().fit(X[:300], y[:300]).predict_interval(X[300:], coverage=0.9).T
        >>> bool(np.mean((low <= y[300:]) & (y[300:] <= high)) > 0.85)
        True
        """
        check_coverage(coverage)
        predictor, rows = self._read(X)
        return predictor.in_sets(predictor.answer(rows), coverage)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measure R² on the rows that have a value.

        Parameters
        ----------
        X, y : as for `fit`
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        float
        """
        y, sample_weight = aligned(X, y, "y"), aligned(X, sample_weight, "sample_weight")
        predicted, truth = self.predict(X), cast(Regression, self.fitted().task).truth(y)
        labelled = ~np.isnan(truth)
        weights = scoring_weights(len(predicted), labelled, sample_weight)
        return float(r2_score(truth[labelled], predicted[labelled], sample_weight=weights[labelled]))

    def _read_target(self, table: Table, y: Any) -> Target:
        return Regression.read(y, table)
