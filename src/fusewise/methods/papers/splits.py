"""Which rows train and which validate, and their batches. No split and no batch divides a dialogue."""

import numpy as np
import torch
from torch import Tensor

from fusewise.methods.folds import assign_folds
from fusewise.modalities.rows import Context
from fusewise.models.dialogue import batch_by_length, split_dialogues


def deal(labels: np.ndarray, units: np.ndarray, folds: int, rng: np.random.Generator) -> list[np.ndarray]:
    """A mask (n,) of the rows that each fold holds out: whole units, and never all the rows of a class."""
    folds = min(folds, len(np.unique(units)))
    dealt, masks = assign_folds(labels, units, folds, rng), []
    for fold in range(folds):
        held = dealt == fold
        masks.append(held & ~np.isin(units, units[~np.isin(labels, labels[~held])]))
    return masks


def validation_mask(labels: np.ndarray, units: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """The fold whose size is nearest to the share; nothing where the share is less than a row."""
    wanted = share * len(labels)
    if wanted < 1:
        return np.zeros(len(labels), bool)
    return min(deal(labels, units, round(1 / share), rng), key=lambda held: (not held.any(), abs(held.sum() - wanted)))


def batches(rows: Tensor, context: Context | None, size: int) -> list[list[Tensor]]:
    """Batches of `size` rows in the given order, or of `size` dialogues of similar length: each a list of pieces."""
    if context is None:
        return [list(batch.split(1)) for batch in rows.split(size)]
    first = rows.argsort()
    dialogues = sorted(split_dialogues(context.dialogue[rows[first]]), key=lambda own: int(first[own[0]]))
    return batch_by_length([rows[first[own]] for own in dialogues], size)


def shuffled_batches(
    rows: Tensor, context: Context | None, size: int, generator: torch.Generator
) -> list[list[Tensor]]:
    drawn = batches(rows[torch.randperm(len(rows), generator=generator)], context, size)
    return [drawn[place] for place in torch.randperm(len(drawn), generator=generator)]
