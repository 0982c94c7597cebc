"""The processes that train one model together."""

import os
from typing import Any

import torch
from torch import Tensor, nn


class Team:
    """One process, or all that `accelerate launch` started. Each holds the whole model and takes part of a batch."""

    def __init__(self, device: torch.device) -> None:
        self.device, self.rank, self.size = device, 0, 1
        # Accelerate's state is global and can be set only once, so a lone process leaves it to the caller.
        if int(os.environ.get("WORLD_SIZE", 1)) > 1:
            from accelerate import PartialState

            state = PartialState(cpu=device.type == "cpu")
            self.device = device if device.type == "cpu" else state.device
            self.rank, self.size = state.process_index, state.num_processes

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def share(self, items: Any) -> Any:
        """This process's part of a sequence."""
        return items[self.rank :: self.size]

    def agree(self, value: Any) -> Any:
        """The leader's value."""
        if self.size == 1:
            return value
        from accelerate.utils import broadcast_object_list

        return broadcast_object_list([value])[0]

    def total(self, values: Tensor) -> Tensor:
        """The sum over the processes."""
        if self.size == 1:
            return values
        from accelerate.utils import reduce

        return reduce(values.to(self.device), "sum").to(values.device)

    def sum_gradients(self, parameters: list[nn.Parameter]) -> None:
        """A process may lack some, as when its rows miss a modality. One that all of them lack stays None."""
        if self.size == 1:
            return
        used = self.total(torch.tensor([float(p.grad is not None) for p in parameters])).tolist()
        parameters = [p for p, users in zip(parameters, used) if users]
        flat = torch.cat([(torch.zeros_like(p) if p.grad is None else p.grad).flatten() for p in parameters])
        for parameter, gradient in zip(parameters, self.total(flat).split([p.numel() for p in parameters])):
            parameter.grad = gradient.view_as(parameter)
