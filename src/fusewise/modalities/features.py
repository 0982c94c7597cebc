"""What the kinds that are already numbers share: gaps, wild values and damage."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from fusewise.encoders.base import Custom, EncoderChoice
from fusewise.encoders.runtime import Runtime
from fusewise.errors import InputError
from fusewise.modalities.base import Corruption, Damage, Encoded, Modality, Status
from fusewise.table.table import Table

LARGEST = 1e15  # its square is still a float32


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
    damages: ClassVar = {
        "noise": Damage(noise, (0.5, 1, 3, 10), "standard deviations"),
        "swapped cells": Damage(swap_cells, (0.2, 0.5, 1), "share of cells"),
        "lost cells": Damage(lose_cells, (0.2, 0.5, 0.9), "share of cells"),
        "drift": Damage(drift, (0.5, 2, 6), "standard deviations"),
    }

    centre: list[float]  # of each feature in training
    spread: list[float]

    def values(self, table: Table) -> np.ndarray:
        """One number per row and feature, NaN for a gap. A row of gaps is missing."""
        raise NotImplementedError

    def expand(self, values: np.ndarray) -> np.ndarray:
        """Finite vectors from values with gaps."""
        raise NotImplementedError

    def read(self, table: Table) -> Tensor:
        return self._tensor(self.values(table))

    def encode(self, table: Table, runtime: Runtime, corruption: Corruption | None = None) -> Encoded:
        values = self.values(table)
        if corruption:
            values = self._damaged(values, corruption)
        missing = np.isnan(values).all(1)
        vectors = self._tensor(values)
        if self.encoder:
            vectors = torch.cat(
                [torch.from_numpy(self.encoder.run(rows.numpy(), runtime)) for rows in vectors.split(1024)]
            )
        if missing.any():
            vectors = vectors.masked_fill(torch.from_numpy(missing)[:, None], 0)
        return Encoded(vectors, missing.astype(np.int8) * np.int8(Status.MISSING), {})

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(self.expand(values).clip(-LARGEST, LARGEST), np.float32))

    def _damaged(self, values: np.ndarray, corruption: Corruption) -> np.ndarray:
        rng = np.random.default_rng([corruption.seed, *self.name.encode()])
        spread = np.where(np.array(self.spread) > 0, self.spread, 1)
        rows = (values - self.centre) / spread
        names = [corruption.damage] if corruption.damage else list(self.damages)
        drawn = np.where(np.isnan(values).all(1), -1, rng.integers(len(names), size=len(rows)))
        for index, name in enumerate(names):
            damage, hit = self.damages[name], drawn == index
            level = damage.level(rng.random((hit.sum(), 1))) if corruption.level is None else corruption.level
            rows[hit] = damage.apply(rows[hit], level, rng)
        return rows * self.spread + self.centre


def centre_and_spread(values: np.ndarray) -> tuple[list[float], list[float]]:
    """Each feature's mean and standard deviation, without its gaps and with its extremes pulled in."""
    sample = torch.tensor(values[:: max(1, len(values) // 4096)], dtype=torch.float64)
    ordered, filled = sample.sort(0).values, (~sample.isnan()).sum(0, keepdim=True)
    trim = (filled >= 10) * (filled // 200).clamp(min=1)
    low, high = ordered.gather(0, trim), ordered.gather(0, (filled - 1 - trim).clamp(min=0))
    sample = torch.where(high > low, sample.clamp(2 * low - high, 2 * high - low), sample)
    centre = sample.nanmean(0).nan_to_num()
    return centre.tolist(), (sample - centre).square().nanmean(0).nan_to_num().sqrt().tolist()


def own_encoder(name: str, choice: EncoderChoice | None) -> Custom | None:
    if choice is not None and not callable(choice):
        raise InputError(f"{name!r} holds numbers: its encoder can be a function or a module, not {choice!r}.")
    return None if choice is None else Custom.adopt(choice)
