"""The parts of a table's row: each column, and each tag in a column of tags."""

from functools import cached_property
from typing import Any

import numpy as np

from fusewise.modalities.base import Originals, Part
from fusewise.modalities.feature_parts import QUANTILES, FeatureParts
from fusewise.modalities.features import Features
from fusewise.modalities.tabular.fields import Field
from fusewise.table.lists import cell_tags
from fusewise.table.table import cell_array

_SLOPES = np.linspace(-10, 10, 2001)  # the candidates for how fast the log share falls from one category to the next
_MOST_LEVELS = 256  # of a column's commonest categories, whose shares are estimated


class Cells(FeatureParts):
    """A column's cell is one part, whatever number of values it gives."""

    def __init__(self, modality: Features, originals: Originals, fields: list[Field]) -> None:
        super().__init__(modality, originals)
        self.fields = fields

    def of_row(self, row: int) -> list[Part]:
        """The columns that the table has."""
        parts = []
        for column, field, features in self._columns:
            if field.type == "tags":
                parts += self._tags(row, column, field, features)
            else:
                parts.append(Part(row, column, {"column": column}, features))
        return parts

    def columns(self) -> dict[str, Any]:
        """Those that the table has. A column of tags is one."""
        return {column: features for column, _, features in self._columns}

    def estimated_background(self) -> np.ndarray:
        """Numbers are taken to be normal. Of a category, only the mean of its codes is known."""
        background = super().estimated_background()
        level_counts = [levels for field in self.fields for _, levels in field.parts]
        for place in np.flatnonzero(level_counts):
            shares = _level_shares(self.modality.centre[place], min(level_counts[place], _MOST_LEVELS))
            background[:, place] = np.searchsorted(shares.cumsum(), QUANTILES)
        return background

    @cached_property
    def _columns(self) -> list[tuple[str, Field, tuple[int, ...]]]:
        """Each column that the table has, with its field and the places of its values."""
        columns, start = [], 0
        for column, field in zip(self.modality.columns, self.fields):
            stop = start + len(field.parts)
            if self.originals.table.find(column) is not None:
                columns.append((column, field, tuple(range(start, stop))))
            start = stop
        return columns

    def _tags(self, row: int, column: str, field: Field, features: tuple[int, ...]) -> list[Part]:
        """A part for each known tag in the cell, and one for all the tags that it lacks."""

        def is_known(text: str) -> bool:
            return bool(field.tag_places(cell_array([text]))[0] >= 0)

        has_tags = (self.values[row, features] == 1).any()
        cell = self.originals.table.column(column)[row]
        tags = cell_tags(cell, str(field.format), is_known) if has_tags else []
        parts = {}
        for tag, place in zip(tags, field.tag_places(cell_array(tags))):
            if place >= 0:
                feature = features[place]
                parts[feature] = Part(row, f"{column}: {tag}", {"column": column, "tag": str(tag)}, (feature,))
        lacking = tuple(feature for feature in features if feature not in parts)
        others = Part(row, f"{column}: no other tag" if parts else column, {"column": column}, lacking)
        return [*parts.values(), others] if lacking else list(parts.values())


def _level_shares(mean_code: float, levels: int) -> np.ndarray:
    """The evenest shares (levels,) whose mean code is this one: a geometric series. For two levels they are exact."""
    codes = np.arange(levels)
    log_shares = -_SLOPES[:, None] * codes
    shares = np.exp(log_shares - log_shares.max(1, keepdims=True))
    shares /= shares.sum(1, keepdims=True)
    return shares[np.abs(shares @ codes - mean_code).argmin()]
