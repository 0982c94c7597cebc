"""Held-out rows in which modalities are clean, damaged, missing or from another row."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fusewise.methods.training_set import TrainingSet
from fusewise.modalities.rows import Context
from fusewise.models.base import FusionModel, Output

_CLEAN, _DAMAGED, _MISSING, _MISMATCHED = range(4)
_SHARES = [0, 0.55, 0.25, 0.2]  # of the troubles
_MIXED = 0.15  # the share of troubled scenarios in which each modality draws its own trouble


class Scenarios(NamedTuple):
    rows: Tensor  # (k,) whose label holds
    source: Tensor  # (k, M) each modality's place among the n training rows and then their copies
    present: Tensor  # (k, M)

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
    pool = np.union1d(clean, troubled)
    other = pool[_draw_among(folds[pool], folds[troubled].repeat(shape[1]), rng)].reshape(shape)
    trouble = _draw_trouble(shape, rng)
    source = np.where((trouble == _DAMAGED) & (copy >= 0)[:, None], len(data) + copy[:, None], troubled[:, None])
    source = np.where(trouble == _MISMATCHED, other, source)

    sources = torch.from_numpy(np.concatenate([np.repeat(clean[:, None], shape[1], 1), source]))
    present = torch.cat([data.rows.present, data.copies.rows.present]).gather(0, sources)
    present[len(clean) :] &= torch.from_numpy(trouble != _MISSING)
    return Scenarios(torch.from_numpy(np.concatenate([clean, troubled])), sources, present)


def _draw_trouble(shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """Troubles seldom come together, and a gate that expected them to would doubt every lone modality.

    Damage may hit all modalities, absence all but one, and a mismatch half, since only the rest can reveal it.
    """
    rows, count = shape
    kinds = np.where(rng.random((rows, 1)) < _MIXED, *(rng.choice(4, s, p=_SHARES) for s in (shape, (rows, 1))))
    most = np.array([0, count, count - 1, count // 2])[kinds]
    hits = np.ceil(most * rng.random((rows, 1)) ** np.where(kinds == _DAMAGED, 1.5, 1))
    return np.where(rng.permuted(np.tile(np.arange(count), (rows, 1)), axis=1) < hits, kinds, _CLEAN)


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
