"""Training rows as a network's input: the cached vectors, or those of encoders that are being tuned."""

from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from fusewise.encoders.base import Pretrained
from fusewise.methods.training_set import TrainingSet
from fusewise.modalities.rows import Context
from fusewise.models.network import RowTensors
from fusewise.models.scores import has_classes
from fusewise.tasks.base import Task

_ENCODED_AT_ONCE = 64  # rows in one call of an encoder that is being tuned


class Batch(NamedTuple):
    """k training rows of M modalities, as a method's `loss` gets them.

    Attributes
    ----------
    rows : Tensor of shape (k,)
        Their indices in the training set, on the CPU.
    vectors : list of M tensors of shape (k, width)
    present : Tensor of shape (k, M)
        False where a modality is missing.
    context : Context or None
        Each row's dialogue and speaker, for a method that uses them.
    labels : Tensor of shape (k,)
        The indices of the true classes. For a regression they are the true numbers, and for T tags a boolean (k, T);
        those stay on the CPU.
    task : Task
    """

    rows: Tensor
    vectors: list[Tensor]
    present: Tensor
    context: Context | None
    labels: Tensor
    task: Task


class BatchLoader(nn.Module):
    """Makes a batch from row indices. Its parameters are those of the encoders being tuned: none until `unfreeze`."""

    def __init__(self, data: TrainingSet, context: Context | None, device: torch.device) -> None:
        super().__init__()
        self.data, self.context, self.device = data, context, device
        self.frozen, self.labels = RowTensors.of(data.rows), torch.from_numpy(data.y)
        self.encoders = nn.ModuleDict()  # by the modality's index

    def unfreeze(self, top_blocks: int | None) -> None:
        """Start tuning every encoder that can be trained: all of it, or only its last `top_blocks`."""
        for m, modality in enumerate(self.data.modalities):
            network = modality.encoder.trainable() if modality.encoder else None
            if network is not None and any(parameter.requires_grad for parameter in network.parameters()):
                if top_blocks:
                    _freeze_below(network, top_blocks)
                self.encoders[str(m)] = network

    def forward(self, rows: Tensor, source: Tensor | None = None) -> Batch:
        """The batch of these rows. `source` (k, M) names another row to take each modality from."""
        count = len(self.data.modalities)
        if source is None:
            source = rows[:, None].expand(-1, count)
        present = self.frozen.present.gather(0, source)
        vectors = [self._vectors(m, source[:, m], present[:, m]) for m in range(count)]
        context = self.context and self.context.take(rows)
        labels = self.labels[rows].to(self.device if has_classes(self.data.task) else "cpu")
        return Batch(rows, vectors, present.to(self.device), context, labels, self.data.task)

    def train(self, mode: bool = True) -> "BatchLoader":
        """Batch normalisation keeps its statistics: batches are small, and differ between processes."""
        super().train(mode)
        for module in self.modules():
            if isinstance(module, nn.modules.batchnorm._BatchNorm):
                module.eval()
        return self

    def tuned_data(self) -> TrainingSet:
        """The rows as the tuned encoders read them."""
        self.zero_grad()
        modalities = list(self.data.modalities)
        for m, modality in enumerate(modalities):
            if modality.encoder and str(m) in self.encoders:
                modalities[m] = replace(modality, encoder=modality.encoder.tuned(self.encoders[str(m)]))
        return self.data.read_by(modalities)

    def _vectors(self, m: int, rows: Tensor, present: Tensor) -> Tensor:
        vectors = self.frozen.vectors[m][rows].to(self.device)
        if str(m) in self.encoders and present.any():
            vectors[present] = torch.cat([self._encode(m, part) for part in rows[present].split(_ENCODED_AT_ONCE)])
        return vectors

    def _encode(self, m: int, rows: Tensor) -> Tensor:
        modality = self.data.modalities[m]
        inputs = modality.read(self.data.table.take(rows.numpy()))
        inputs = torch.from_numpy(inputs).to(self.device) if isinstance(inputs, np.ndarray) else inputs
        # The user's own module predicts in float32, so it trains in float32.
        use_bfloat16 = self.data.runtime.dtype == torch.bfloat16 and isinstance(modality.encoder, Pretrained)
        # Within a caller's autocast, cached casts would outlive this block, and so the optimiser's step.
        with torch.autocast(self.device.type, torch.bfloat16, enabled=use_bfloat16, cache_enabled=False):
            return self.encoders[str(m)](inputs).float().to(self.device)


def _freeze_below(network: nn.Module, blocks: int) -> None:
    """Freeze all that comes before the last few blocks of the network's largest stack of layers."""
    stacks = [module for module in network.modules() if isinstance(module, nn.ModuleList | nn.Sequential)]
    if not stacks:
        return
    stack = max(stacks, key=lambda layers: sum(parameter.numel() for parameter in layers.parameters()))
    weighted = [block for block in stack if list(block.parameters())]
    if weighted:
        first = next(weighted[-blocks:][0].parameters())
        for parameter in takewhile(lambda parameter: parameter is not first, network.parameters()):
            parameter.requires_grad_(False)
