"""A network with its loss."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from fusewise.methods.papers.batches import Batch, BatchLoader
from fusewise.methods.papers.distributed import ProcessGroup
from fusewise.models.network import Network


class Objective(nn.Module):
    """A network with its loss, and hooks at the start and the end of each epoch.

    Whatever a subclass must remember between epochs belongs in a buffer, which a checkpoint then holds.

    Parameters
    ----------
    network : Network
    loss : callable
        From the network and a `Batch` to a scalar tensor.
    """

    def __init__(self, network: Network, loss: Callable[[Any, Batch], Tensor]) -> None:
        super().__init__()
        self.network, self.loss = network, loss

    def start_epoch(self, rows: Tensor, labels: Tensor, generator: torch.Generator) -> None:
        """`rows` are all that train, and `labels` those of the whole set. Every process has the same generator."""

    def forward(self, loader: BatchLoader, rows: Tensor) -> Tensor:
        """The mean loss of these training rows."""
        return self.loss(self.network, loader(rows))

    def end_epoch(self, processes: ProcessGroup) -> None:
        """Leave the buffers the same in every process."""
