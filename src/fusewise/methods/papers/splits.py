"""Which rows train and which validate, and their batches. No split and no batch divides a dialogue."""

import numpy as np
import torch
from torch import Tensor

from fusewise.methods.folds import assign_folds
from fusewise.modalities.rows import Context
from fusewise.models.dialogue import batch_by_length, split_dialogues


def fold_masks(labels: np.ndarray, units: np.ndarray, folds: int, rng: np.random.Generator) -> list[np.ndarray]:
    """A mask (n,) of the rows that each fold holds out: whole units, and never all the rows of a class."""
    folds = min(folds, len(np.unique(units)))
    fold_of_row = assign_folds(labels, units, folds, rng)
    masks = []
    for fold in range(folds):
        held = fold_of_row == fold
        class_is_lost = ~np.isin(labels, labels[~held])  # training would have no row of this row's class
        must_train = np.isin(units, units[class_is_lost])
        masks.append(held & ~must_train)
    return masks


def validation_mask(labels: np.ndarray, units: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """The fold whose size is nearest to the share; nothing where the share is less than a row."""
    wanted = share * len(labels)
    if wanted < 1:
        return np.zeros(len(labels), bool)
    masks = fold_masks(labels, units, round(1 / share), rng)
    return min(masks, key=lambda held: (not held.any(), abs(held.sum() - wanted)))


def batches(rows: Tensor, context: Context | None, size: int) -> list[list[Tensor]]:
    """Batches of `size` rows in the given order, or of `size` dialogues of similar length: each a list of pieces."""
    if context is None:
        return [list(batch.split(1)) for batch in rows.split(size)]
    spoken_order, positions = rows.sort()
    dialogues = split_dialogues(context.dialogue[spoken_order])
    dialogues.sort(key=lambda turns: int(positions[turns[0]]))  # as their first turns come in `rows`
    return batch_by_length([spoken_order[turns] for turns in dialogues], size)


def shuffled_batches(
    rows: Tensor, context: Context | None, size: int, generator: torch.Generator
) -> list[list[Tensor]]:
    """As `batches`, with the rows and then the batches in a random order."""
    shuffled_rows = rows[torch.randperm(len(rows), generator=generator)]
    drawn = batches(shuffled_rows, context, size)
    order = torch.randperm(len(drawn), generator=generator)
    return [drawn[index] for index in order]
