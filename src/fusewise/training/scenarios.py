"""Held-out rows in which modalities are clean, damaged, missing or from another row."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fusewise.modalities.rows import Context
from fusewise.models.base import FusionModel, Output
from fusewise.training.dataset import TrainingSet

_SHARES = np.array([0.35, 0.2, 0.12])  # of damaged, missing and mismatched modalities in a troubled scenario


class Scenarios(NamedTuple):
    rows: Tensor  # (k,) whose label holds
    source: Tensor  # (k, M) each modality's place among the n training rows and then their copies
    present: Tensor  # (k, M)

    @property
    def intact(self) -> Tensor:
        """Which scenarios (k,) use nothing but their own row, though perhaps not all of it."""
        return (self.source == self.rows[:, None]).all(1)

    def gather(self, data: TrainingSet) -> list[Tensor]:
        """Each modality's vectors (k, width)."""
        gathered = []
        for source, clean, damaged in zip(self.source.T, data.rows.vectors, data.copies.rows.vectors):
            copied = (source >= len(data))[:, None]
            own, copy = clean[source.clamp(max=len(data) - 1)], damaged[(source - len(data)).clamp(min=0)]
            gathered.append(torch.where(copied, copy, own))
        return gathered


class HeldOut(NamedTuple):
    """A model's answers for scenarios of rows that it did not train on. The first `clean` are untouched rows."""

    scenarios: Scenarios
    output: Output
    clean: int


def draw_scenarios(
    data: TrainingSet, clean: np.ndarray, troubled: np.ndarray, folds: np.ndarray, rng: np.random.Generator
) -> Scenarios:
    """The `clean` rows as they are, then the `troubled` ones with random trouble. A mismatch stays in its fold."""
    shape = (len(troubled), len(data.modalities))
    copy = _draw_among(data.copies.of.numpy(), troubled, rng)
    other = clean[_draw_among(folds[clean], folds[troubled].repeat(shape[1]), rng)].reshape(shape)
    trouble = np.searchsorted(_SHARES.cumsum(), rng.random(shape) * rng.choice([0.4, 1, 1, 1, 2], (len(troubled), 1)))
    source = np.where((trouble == 0) & (copy >= 0)[:, None], len(data) + copy[:, None], troubled[:, None])
    swapped = (trouble == 2) & (shape[1] > 1)
    source = np.where(swapped, other, source)

    source = torch.from_numpy(np.concatenate([np.repeat(clean[:, None], shape[1], 1), source]))
    present = torch.cat([data.rows.present, data.copies.rows.present]).gather(0, source)
    present[len(clean) :] &= torch.from_numpy((trouble != 1) | (trouble == 1).all(1, keepdims=True))
    return Scenarios(torch.from_numpy(np.concatenate([clean, troubled])), source, present)


def _draw_among(keys: np.ndarray, wanted: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each wanted key, a random place at which `keys` holds it, or -1."""
    order = np.argsort(keys, kind="stable")
    start, stop = (np.searchsorted(keys[order], wanted, side) for side in ("left", "right"))
    drawn = (start + rng.random(len(wanted)) * (stop - start)).astype(int).clip(max=len(keys) - 1)
    return np.where(stop > start, order[drawn], -1)


@torch.no_grad()
def hold_out(model: FusionModel, data: TrainingSet, validation: np.ndarray, seed: int) -> HeldOut | None:
    """Run a model, on the CPU and in eval mode, over a validation split: once clean, then with trouble."""
    if len(validation) == 0:
        return None
    rows, rng = np.sort(validation), np.random.default_rng(seed)
    passes = int(np.clip(2048 // len(rows), 1, 16))
    scenarios = draw_scenarios(data, rows, np.tile(rows, passes), np.zeros(len(data), int), rng)
    context = data.rows.context and data.rows.context.take(scenarios.rows)
    if context:  # each pass is a dialogue of its own
        turn = torch.arange(len(scenarios.rows)) // len(rows)
        context = Context(context.dialogue * (passes + 1) + turn, context.speaker)
    return HeldOut(scenarios, model(scenarios.gather(data), scenarios.present, context), len(rows))
