"""The kind `vector`: a view of features or an embedding, dense or sparse."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from numbers import Real
from typing import Any, Self

import numpy as np
import scipy.sparse
from torch import Tensor

from fusewise.encoders.base import EncoderChoice
from fusewise.errors import InputError
from fusewise.modalities import sources
from fusewise.modalities.features import LARGEST, Features, centre_and_spread, own_encoder
from fusewise.table.table import Table
from fusewise.table.values import blank

SKETCH_WIDTH = 4096  # a wider sparse view is folded into this many features, and never made dense itself
_LISTED = re.compile(r"\[\s*[-\d]([-+\d\s.,eE]|nan|inf)*\]")  # as pandas writes a list or an array into a CSV file


@dataclass
class Vector(Features):
    kind = "vector"

    features: int  # as given
    headers: list[str] | None  # their names, if they came with any
    sketched: bool
    zero_is_missing: bool  # a row of zeros, where training had none, is a dead sensor

    @classmethod
    def recognises(cls, table: Table, column: str) -> bool:
        return table.column(column).ndim == 2 or sources.mostly(table, column, _is_vector)

    @classmethod
    def fit(cls, name: str, columns: list[str], table: Table, encoder: EncoderChoice | None, preset: str) -> Self:
        matrix = _matrix(name, table, columns[0])
        sketched = scipy.sparse.issparse(matrix) and matrix.shape[1] > SKETCH_WIDTH
        headers, own = table.headers.get(columns[0]), own_encoder(name, encoder)
        vector = cls(name, columns, [], [], matrix.shape[1], headers, sketched, False, encoder=own)
        vector.centre, vector.spread = centre_and_spread(vector._dense(matrix[:: max(1, len(table) // 4096)]))
        vector.zero_is_missing = matrix.shape[1] >= 4 and bool((matrix != 0).sum(1).all())
        return vector

    def values(self, table: Table) -> np.ndarray:
        if table.find(self.columns[0]) is None:
            return np.full((len(table), len(self.centre)), np.nan, np.float32)
        values = self._dense(_matrix(self.name, table, self.columns[0], self.features, self.headers))
        if self.zero_is_missing and not (alive := values.any(1, keepdims=True)).all():
            values = np.where(alive, values, np.nan)
        return values

    def expand(self, values: np.ndarray) -> np.ndarray:
        gaps = np.isnan(values)
        return np.where(gaps, self._fill, values) if gaps.any() else values

    def describe(self, column: str) -> str:
        return f"vector of {self.features}"

    @cached_property
    def _fill(self) -> np.ndarray:
        return np.array(self.centre, np.float32)

    def _dense(self, matrix: Any) -> np.ndarray:
        """Float32 rows, in which an infinity is a gap."""
        if self.sketched:
            matrix = scipy.sparse.csr_array(matrix) @ _sketch(self.features)
        if scipy.sparse.issparse(matrix):
            matrix = matrix.astype(np.float32).toarray()
        if np.isinf(matrix).any():
            matrix = np.where(np.isinf(matrix), np.nan, matrix)
        return matrix if matrix.dtype == np.float32 else matrix.clip(-LARGEST, LARGEST).astype(np.float32)


def _is_vector(cell: Any) -> bool:
    if isinstance(cell, np.ndarray | Tensor):
        return cell.ndim == 1
    if isinstance(cell, str):
        return bool(_LISTED.fullmatch(cell))
    return isinstance(cell, list | tuple) and all(value is None or isinstance(value, Real) for value in cell)


def _matrix(name: str, table: Table, column: str, features: int | None = None, headers: list[str] | None = None) -> Any:
    """A column as (n, features), whether it is a matrix or holds a vector in each cell."""
    cells = table.column(column, headers)
    if cells.ndim == 2:
        if features and cells.shape[1] != features:
            raise InputError(  # in the words that scikit-learn's users know
                f"For {name!r}, {table.source} has {cells.shape[1]} features, "
                f"but FusionClassifier is expecting {features} features as input."
            )
        return cells if cells.dtype.kind == "f" else cells.astype(np.float32)
    rows = {}
    for row in np.flatnonzero(~blank(cells)).tolist():
        try:
            cell = cells[row].strip("[] ").replace(",", " ").split() if isinstance(cells[row], str) else cells[row]
            vector = np.asarray(cell, np.float64).ravel()
        except (TypeError, ValueError) as error:
            raise InputError(f"{table.where(row)}: {name!r} must hold a list of numbers.") from error
        if len(vector):
            rows[row], features = vector, features or len(vector)
            if len(vector) != features:
                raise InputError(f"{table.where(row)}: {name!r} has {len(vector)} features, not {features}.")
    matrix = np.full((len(cells), features or 1), np.nan)
    for row, vector in rows.items():
        matrix[row] = vector
    return matrix


@lru_cache(maxsize=8)
def _sketch(features: int) -> scipy.sparse.csr_array:
    """A count sketch, which nearly keeps distances. Its hash is spelled out, as saved models depend on it."""
    mixed = np.arange(1, features + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9) >> np.uint64(32)
    signs = np.where(mixed // SKETCH_WIDTH % 2, np.float32(1), np.float32(-1))
    layout = (signs, (mixed % SKETCH_WIDTH).astype(np.int64), np.arange(features + 1))
    return scipy.sparse.csr_array(layout, shape=(features, SKETCH_WIDTH))
