"""A network with its loss."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from fusewise.methods.papers.reader import Batch, Reader
from fusewise.methods.papers.team import Team
from fusewise.models.network import Network


class Objective(nn.Module):
    """Whatever a subclass must remember between epochs belongs in a buffer, which a checkpoint then holds."""

    def __init__(self, network: Network, loss: Callable[[Any, Batch], Tensor]) -> None:
        super().__init__()
        self.network, self.loss = network, loss

    def start_epoch(self, rows: Tensor, labels: Tensor, generator: torch.Generator) -> None:
        """`rows` are all that train, and `labels` those of the whole set. Every process has the same generator."""

    def forward(self, reader: Reader, rows: Tensor) -> Tensor:
        return self.loss(self.network, reader(rows))

    def end_epoch(self, team: Team) -> None:
        """Leave the buffers the same in every process."""
