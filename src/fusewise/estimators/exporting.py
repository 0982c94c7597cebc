"""The estimators' method `export`."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fusewise import store
from fusewise.encoders.runtime import Runtime
from fusewise.inference.predictor import Predictor
from fusewise.table.objects import as_table


class Exportable:
    """Gives an estimator `export`."""

    _as_saved: Callable[[], Predictor]
    runtime: Callable[[], Runtime]

    def export(self, folder: str | os.PathLike[str], int8: bool = False, X: Any = None) -> store.Agreement:
        """Write the fitted model to a folder that `fusewise.load` opens without PyTorch, and check it.

        Parameters
        ----------
        folder : path
            A new or empty folder, or an earlier model, which is replaced in one step.
        int8 : bool
            Run the encoders' linear layers in 8-bit integers. That is faster and smaller, and changes a few answers.
        X : as for `predict`, optional
            Rows on which to compare the export with this model. They are not saved. By default, rows are made up.

        Returns
        -------
        Agreement
            `share` is the share of those rows with the same prediction. Print it to see the rest.

        Raises
        ------
        InputError
            If the model has another method than the default or an encoder of your own, or if an encoder gives other
            vectors in ONNX. Nothing is written then.

        Examples
        --------
        >>> import tempfile
        >>> from sklearn.datasets import load_iris
        >>> from fusewise import FusionClassifier
        >>> X, y = load_iris(return_X_y=True)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     print(FusionClassifier().fit(X, y).export(folder, X=X))
        It agrees with the original on 150 of 150 rows (100.0%). The largest difference is 0.
        """
        predictor, table = self._as_saved(), None if X is None else as_table(X)
        return store.export(Path(folder), predictor, bool(int8), table, self.runtime())
