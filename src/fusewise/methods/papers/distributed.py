"""The processes that train one model together."""

import os
from itertools import compress
from typing import Any

import torch
from torch import Tensor, nn


class ProcessGroup:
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
    def is_main(self) -> bool:
        """Whether this is the first process, which alone reads and writes checkpoints."""
        return self.rank == 0

    def shard(self, items: Any) -> Any:
        """This process's part of a sequence."""
        return items[self.rank :: self.size]

    def broadcast(self, value: Any) -> Any:
        """The main process's value."""
        if self.size == 1:
            return value
        from accelerate.utils import broadcast_object_list

        return broadcast_object_list([value])[0]

    def sum(self, values: Tensor) -> Tensor:
        """The sum over the processes."""
        if self.size == 1:
            return values
        from accelerate.utils import reduce

        return reduce(values.to(self.device), "sum").to(values.device)

    def sum_gradients(self, parameters: list[nn.Parameter]) -> None:
        """A process may lack some, as when its rows miss a modality. One that all of them lack stays None."""
        if self.size == 1:
            return
        has_gradient = torch.tensor([float(parameter.grad is not None) for parameter in parameters])
        used = list(compress(parameters, self.sum(has_gradient).tolist()))
        gradients = [torch.zeros_like(parameter) if parameter.grad is None else parameter.grad for parameter in used]
        summed = self.sum(nn.utils.parameters_to_vector(gradients))  # one message for all of them
        sizes = [parameter.numel() for parameter in used]
        for parameter, gradient in zip(used, summed.split(sizes)):
            parameter.grad = gradient.view_as(parameter)
