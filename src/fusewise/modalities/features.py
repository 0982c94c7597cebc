"""What the kinds that are already numbers share: gaps, scale and damage."""

from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from fusewise.encoders.base import Custom, EncoderChoice
from fusewise.encoders.runtime import Runtime
from fusewise.errors import InputError
from fusewise.modalities.base import COLUMNS, Corruption, Damage, Encoded, Modality, Status
from fusewise.sampling import sample_rows
from fusewise.table.table import Table

LARGEST = 1e15  # values are clipped here, so that their squares are still float32 numbers
_STATISTICS_CELLS, _FEWEST_STATISTICS_ROWS = 2**22, 2048  # from which the centre and the spread are estimated
_TRIMMED_SHARE = 200  # one value in this many at each end may be an outlier
_FEWEST_TO_TRIM = 10  # values
_ENCODED_AT_ONCE = 1024  # rows that the user's own encoder gets in one call


# Each damage takes standardised rows (n, d) and their levels (n, 1).


def noise(rows: np.ndarray, std: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return rows + std * rng.standard_normal(rows.shape)


def swap_cells(rows: np.ndarray, share: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.where(rng.random(rows.shape) < share, rng.permuted(rows, axis=0), rows)


def lose_cells(rows: np.ndarray, share: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.where(rng.random(rows.shape) < share, np.nan, rows)


def drift(rows: np.ndarray, shift: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return rows + shift * rng.choice([-1, 1], (len(rows), 1))


@dataclass
class Features(Modality):
    """A kind whose cells become numbers with no pretrained encoder.

    A subclass sets `kind` and writes `values`. It may write `recognises`, so that its columns need not be declared.

    Examples
    --------
    >>> class Colour(Features):
    ...     kind = "colour"
    ...
    ...     def values(self, table):
    ...         cells = table.column(self.columns[0])
    ...         return np.array([list(bytes.fromhex(cell[1:])) if cell else [np.nan] * 3 for cell in cells], float)
    """

    damages: ClassVar = {
        "noise": Damage(noise, (0.5, 1, 3, 10), "standard deviations"),
        "swapped cells": Damage(swap_cells, (0.2, 0.5, 1), "share of cells"),
        "lost cells": Damage(lose_cells, (0.2, 0.5, 0.9), "share of cells"),
        "drift": Damage(drift, (0.5, 2, 6), "standard deviations"),
    }

    centre: np.ndarray = field(default_factory=lambda: np.zeros(0), kw_only=True)  # of each feature in training
    spread: np.ndarray = field(default_factory=lambda: np.zeros(0), kw_only=True)

    @classmethod
    def fit(cls, name: str, columns: list[str], table: Table, encoder: EncoderChoice | None, preset: str) -> Self:
        unscaled = cls(name, columns, encoder=own_encoder(name, encoder))
        return unscaled.scaled_to(unscaled.values(table))

    def scaled_to(self, values: np.ndarray) -> Self:
        """This modality with the centre and the spread of these training values."""
        if np.ndim(values) != 2:
            raise InputError(f"{type(self).__name__}.values must give (rows, features), not {np.shape(values)}.")
        centre, spread = centre_and_spread(values)
        return replace(self, centre=centre, spread=spread)

    def values(self, table: Table) -> np.ndarray:
        """One number for each row and feature, NaN for a gap. A row of gaps is missing."""
        raise NotImplementedError

    def expand(self, values: np.ndarray) -> np.ndarray:
        """Finite vectors from values with gaps. A gap counts as the training mean."""
        gaps = np.isnan(values)
        return np.where(gaps, self.centre.astype(values.dtype), values) if gaps.any() else values

    def read(self, table: Table) -> np.ndarray:
        return self._vectors(self.values(table))

    def encode(self, table: Table, runtime: Runtime, corruption: Corruption | None = None) -> Encoded:
        absent = all(table.find(column) is None for column in self.columns)
        values = np.full((len(table), len(self.centre)), np.nan, np.float32) if absent else self.values(table)
        return self.encode_values(values, runtime, corruption)

    def encode_values(self, values: np.ndarray, runtime: Runtime, corruption: Corruption | None) -> Encoded:
        """As `encode`, from what `values` gave."""
        if corruption:
            values = self._damaged(values, corruption)
        missing = np.isnan(values).all(1)
        status, problems = missing * np.int8(Status.MISSING), {}
        vectors = self._vectors(values)
        if self.encoder:
            batches = np.split(vectors, range(_ENCODED_AT_ONCE, len(vectors), _ENCODED_AT_ONCE))
            vectors = np.concatenate([self.encoder.run(batch, runtime) for batch in batches])
            failed = ~np.isfinite(vectors).all(1) & ~missing
            status[failed] = Status.UNREADABLE
            problems = dict.fromkeys(np.flatnonzero(failed).tolist(), "the encoder gave values that are not finite")
            vectors = vectors.clip(-LARGEST, LARGEST)
        vectors[status != Status.OK] = 0
        raw = {COLUMNS: self.raw_columns(values).clip(-LARGEST, LARGEST)} if self.column_layout() else {}
        return Encoded(vectors, status, problems, raw)

    def raw_columns(self, values: np.ndarray) -> np.ndarray:
        """The representation COLUMNS, for a kind that has a `column_layout`."""
        return values.astype(np.float64)

    def _vectors(self, values: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(self.expand(values).clip(-LARGEST, LARGEST), np.float32)

    def _damaged(self, values: np.ndarray, corruption: Corruption) -> np.ndarray:
        rng = np.random.default_rng([corruption.seed, *self.name.encode()])
        standard = (values - self.centre) / np.where(self.spread > 0, self.spread, 1)
        names = [corruption.damage] if corruption.damage else list(self.damages)
        drawn = rng.integers(len(names), size=len(standard))
        filled = ~np.isnan(values).all(1)
        for index, name in enumerate(names):
            damage, hit = self.damages[name], filled & (drawn == index)
            level = damage.level(rng.random((hit.sum(), 1))) if corruption.level is None else corruption.level
            standard[hit] = damage.apply(standard[hit], level, rng)
        return standard * self.spread + self.centre


def own_encoder(name: str, choice: EncoderChoice | None) -> Custom | None:
    """The user's encoder for a modality of numbers, if they gave one."""
    if choice is not None and not callable(choice):
        raise InputError(f"{name!r} holds numbers: its encoder can be a function or a module, not {choice!r}.")
    return None if choice is None else Custom.adopt(choice)


def statistics_rows(features: int) -> int:
    """How many rows to estimate from. A narrow table is read whole, so that a rare value is not missed."""
    return max(_FEWEST_STATISTICS_ROWS, _STATISTICS_CELLS // features)


def centre_and_spread(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's mean and standard deviation, without its gaps and with its extremes pulled in."""
    sample = values[sample_rows(len(values), statistics_rows(values.shape[1]))].astype(np.float64)
    ordered = np.sort(sample, axis=0)  # gaps come last
    filled = (~np.isnan(sample)).sum(0, keepdims=True)
    trim = (filled >= _FEWEST_TO_TRIM) * np.maximum(filled // _TRIMMED_SHARE, 1)
    low = np.take_along_axis(ordered, trim, 0)
    high = np.take_along_axis(ordered, np.maximum(filled - 1 - trim, 0), 0)
    with np.errstate(over="ignore", invalid="ignore"):  # a value may be as large as a float can be
        sample = np.where(high > low, sample.clip(2 * low - high, 2 * high - low), sample)
        count = np.maximum(filled[0], 1)
        centre = np.nan_to_num(np.nansum(sample, 0) / count)
        return centre, np.sqrt(np.nan_to_num(np.nansum(np.square(sample - centre), 0) / count))
