"""The kind `vector`: a view of features or an embedding, dense or sparse."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np

from fusewise.encoders.base import EncoderChoice
from fusewise.errors import InputError
from fusewise.modalities.base import Column, Originals, Parts
from fusewise.modalities.feature_parts import Entries, NamedFeatures
from fusewise.modalities.features import LARGEST, Features, own_encoder, statistics_rows
from fusewise.modalities.media import sources
from fusewise.modalities.tabular.infinities import fit_stand_ins, without_infinities
from fusewise.sampling import sample_rows
from fusewise.table.lists import are_uneven, is_vector, to_vector
from fusewise.table.table import Table
from fusewise.table.values import blank_or_null

SKETCH_WIDTH = 4096  # a wider sparse view is hashed into this many features, and never made dense itself
_WIDEST_TABLE = 127  # features; a wider array is taken for an embedding
# A row of zeros is a dead sensor only if the training rows had this many features, few zeros, and no short row.
_FEWEST_FOR_DEAD_SENSOR, _RARE_ZEROS, _SHORTEST_ROW = 4, 0.01, 0.4  # features; share of cells; share of median length


@dataclass
class Vector(Features):
    kind = "vector"
    request_form = "vector"

    features: int  # as given
    headers: list[str] | None  # their names, if they came with any
    sketch_width: int | None  # the width that they are hashed into, if they are
    zero_is_missing: bool  # a row of zeros is a dead sensor
    is_table: bool = False  # it is all the input, and narrow: a table as scikit-learn takes one, with unnamed columns
    stand_ins: np.ndarray | None = None  # (2, features) for a table's infinities; in any other vector, they are gaps

    @classmethod
    def recognises(cls, table: Table, column: str) -> bool:
        cells = table.column(column)
        if not sources.mostly(table, column, is_vector):
            return cells.ndim == 2
        has_no_brackets = sources.mostly(table, column, lambda cell: isinstance(cell, str) and "[" not in cell)
        return not (has_no_brackets and are_uneven(cells))  # runs of numbers of any length may be anything

    @classmethod
    def fit(cls, name: str, columns: list[str], table: Table, encoder: EncoderChoice | None, preset: str) -> Self:
        matrix = _matrix(name, table, columns[0])
        features = matrix.shape[1]
        sketch_width = SKETCH_WIDTH if _is_sparse(matrix) and features > SKETCH_WIDTH else None
        own, headers = own_encoder(name, encoder), table.headers.get(columns[0])
        is_table = len(table.columns) == 1 and features <= _WIDEST_TABLE and not own
        vector = cls(name, columns, features, headers, sketch_width, False, is_table, encoder=own)
        if is_table:
            vector.stand_ins = fit_stand_ins(matrix.toarray() if _is_sparse(matrix) else matrix)
        sample = vector._dense(matrix[sample_rows(len(table), statistics_rows(sketch_width or features))])
        no_zero_row = bool((matrix != 0).sum(1).all())
        vector.zero_is_missing = no_zero_row and not is_table and _far_from_zero(sample)
        return vector.scaled_to(sample)

    def values(self, table: Table) -> np.ndarray:
        values = self._dense(_matrix(self.name, table, self.columns[0], self.features, self.headers))
        if self.zero_is_missing and not (alive := values.any(1, keepdims=True)).all():
            values = np.where(alive, values, np.nan)
        return values

    def describe(self, column: str) -> str:
        return f"vector of {self.features}"

    def column_layout(self) -> list[Column]:
        if not self.is_table:
            return []
        return [Column(name, "number") for name in self.headers or (f"{self.name}[{n}]" for n in range(self.features))]

    def parts(self, originals: Originals) -> Parts:
        """The features of a dense vector, or the entries that a sparse one has."""
        if originals.table.find(self.columns[0]) is None:
            return super().parts(originals)
        matrix = _matrix(self.name, originals.table, self.columns[0], self.features, self.headers)
        if self.sketch_width or (_is_sparse(matrix) and not self.is_table):
            return Entries(self, originals, self.headers, matrix, self._dense)
        return NamedFeatures(self, originals, self.headers)

    def _dense(self, matrix: Any) -> np.ndarray:
        """Float32 rows, with no infinity."""
        if self.sketch_width:
            from scipy.sparse import csr_array

            matrix = csr_array(matrix) @ _sketch(self.features, self.sketch_width)
        if _is_sparse(matrix):
            matrix = matrix.astype(np.float32).toarray()
        matrix = without_infinities(matrix, self.stand_ins)
        return matrix if matrix.dtype == np.float32 else matrix.astype(float).clip(-LARGEST, LARGEST).astype(np.float32)


def _far_from_zero(values: np.ndarray) -> bool:
    """Whether a row of zeros would be unlike all these rows. Counts, and values that spread around 0, may be all 0."""
    values = values[~np.isnan(values).any(1)].astype(float)
    if len(values) == 0 or values.shape[1] < _FEWEST_FOR_DEAD_SENSOR or (values == values.round()).all():
        return False
    lengths = np.linalg.norm(values, axis=1)
    return bool((values == 0).mean() < _RARE_ZEROS and lengths.min() > _SHORTEST_ROW * np.median(lengths))


def _is_sparse(matrix: Any) -> bool:
    return not isinstance(matrix, np.ndarray)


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
    for row in np.flatnonzero(~blank_or_null(cells)).tolist():
        try:
            vector = to_vector(cells[row])
        except (TypeError, ValueError) as error:
            raise InputError(f"{table.where(row)}: {name!r} must hold a list of numbers: {error!s:.100}.") from error
        if len(vector):
            rows[row], features = vector, features or len(vector)
            if len(vector) != features:
                raise InputError(f"{table.where(row)}: {name!r} has {len(vector)} features, not {features}.")
    matrix = np.full((len(cells), features or 1), np.nan)
    for row, vector in rows.items():
        matrix[row] = vector
    return matrix


@lru_cache(maxsize=8)
def _sketch(features: int, width: int) -> Any:
    """A count sketch (features, width), which nearly keeps distances. Saved models depend on this very hash."""
    from scipy.sparse import csr_array

    mixed = np.arange(1, features + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9) >> np.uint64(32)
    signs = np.where(mixed // width % 2, np.float32(1), np.float32(-1))
    places = (mixed % width).astype(np.int64)
    return csr_array((signs, places, np.arange(features + 1)), shape=(features, width))
