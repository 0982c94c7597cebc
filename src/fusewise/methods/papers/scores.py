"""Training a network's scores for a quantity or for tags, under the task's own loss."""

import numpy as np
import torch
from torch import Tensor

from fusewise.fusion.losses import masked_mean
from fusewise.methods.papers.batches import Batch
from fusewise.methods.training_set import TrainingSet
from fusewise.models.network import Network, Output, RowTensors
from fusewise.models.scores import QuantityCalibration

_CALIBRATION_DRAWS = 2048  # of a row and the modalities that it keeps
_FEWEST_ROWS = 8  # on which to calibrate
_REACH = 1.0  # how far an answer may pass the training rows' range, in standard scores


def score_loss(output: Output, batch: Batch) -> Tensor:
    """The task's mean loss of the fused scores, plus that of each modality's own in the rows that have it."""
    loss = _row_losses(output.task_scores(), batch).mean()
    if output.scores is not None:
        for own, present in zip(output.scores.unbind(1), batch.present.T):
            loss = loss + masked_mean(_row_losses(own, batch), present)
    return loss


def _row_losses(scores: Tensor, batch: Batch) -> Tensor:
    """Each row's loss (k,). The task works in NumPy, so its gradient reaches autograd in a term whose value is 0."""
    losses, gradient = batch.task.loss(scores.numpy(force=True), batch.labels.numpy())
    return scores.new_tensor(losses) + ((scores - scores.detach()) * scores.new_tensor(gradient)).sum(1)


@torch.no_grad()
def calibrate_quantity(network: Network, data: TrainingSet, validation: np.ndarray, seed: int) -> QuantityCalibration:
    """Fit a multiplier for each number of modalities, on validation rows from which the others are hidden.

    One multiplier would not do: the mean of several modalities' scores falls short, while a lone score does not.
    """
    task, rng = data.task, np.random.default_rng(seed)
    candidates = validation if len(validation) >= _FEWEST_ROWS else np.arange(len(data))
    available = data.rows.present[candidates].sum(1)
    multipliers, dispersions = [0.0], [1.0]  # with no modality, the prior
    for count in range(1, len(data.modalities) + 1):
        enough = candidates[available >= count]
        drawn = rng.choice(enough if len(enough) >= _FEWEST_ROWS else candidates, _CALIBRATION_DRAWS)
        vectors, present, _ = RowTensors.of(data.rows.take(drawn))
        priority = torch.from_numpy(rng.random(present.shape)) * present
        kept = present & (priority >= priority.topk(count).values[:, -1:])
        scores = network(vectors, kept).task_scores().numpy()
        multiplier = float(task.calibrate(scores, data.y[drawn]).multiplier)
        multipliers.append(multiplier)
        dispersions.append(task.dispersion(multiplier * scores, data.y[drawn]))
    standard, _ = task.least_squares_targets(data.y)
    limits = [standard.min() - _REACH, standard.max() + _REACH]
    return QuantityCalibration(np.array(multipliers), np.array(dispersions), np.array(limits))
