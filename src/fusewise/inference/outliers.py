"""Marks inputs that are unlike anything seen in training, whatever the method."""

import torch
from torch import Tensor, nn


class Sentry(nn.Module):
    """An input is suspect if it lies far out, or if a linear probe finds it more damaged than clean rows look."""

    mean: Tensor
    precision: Tensor
    probe: Tensor
    limits: Tensor  # (2, M) of the radius and of the probe
    members: Tensor

    def __init__(self, widths: list[int]) -> None:
        super().__init__()
        for name in ("mean", "precision", "probe"):
            self.register_buffer(name, torch.zeros(sum(widths)))
        self.register_buffer("limits", torch.full((2, len(widths)), torch.finfo().max))
        members = torch.eye(len(widths)).repeat_interleave(torch.tensor(widths), 0)
        self.register_buffer("members", members, persistent=False)

    def forward(self, vectors: list[Tensor]) -> Tensor:
        """Which inputs (n, M) are suspect."""
        standard = ((torch.cat(vectors, 1) - self.mean) * self.precision).clamp(-1e6, 1e6)
        measures = torch.stack([standard.square(), standard * self.probe], 1) @ self.members
        return (measures > self.limits).any(1)
