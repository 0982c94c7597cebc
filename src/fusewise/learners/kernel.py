"""Kernel ridge regression onto centred one-hot labels. Away from the training rows its scores fade to zero."""

import torch
from torch import Tensor, nn


def squared_distances(points: Tensor, anchors: Tensor, anchor_norms: Tensor | None = None) -> Tensor:
    norms = anchors.square().sum(1) if anchor_norms is None else anchor_norms
    return torch.addmm(norms, points, anchors.T, alpha=-2).add_(points.square().sum(1, keepdim=True)).clamp_(min=0)


def kernel(squared: Tensor, gamma: float) -> Tensor:
    """Overwrites the squared distances."""
    return squared.mul_(-gamma).exp_()


class Expert(nn.Module):
    """The first `clean` anchors are undamaged rows. The last output estimates whether the input is damaged."""

    anchors: Tensor
    norms: Tensor
    coefficients: Tensor

    def __init__(self, anchors: int, clean: int, width: int, classes: int, gamma: float, precise: bool = False) -> None:
        """`precise` computes in float64, for coefficients so large that they would magnify float32's rounding."""
        super().__init__()
        self.clean, self.gamma = clean, gamma
        shapes = {"anchors": (anchors, width), "norms": (anchors,), "coefficients": (anchors, classes + 1)}
        for name, shape in shapes.items():
            self.register_buffer(name, torch.zeros(shape, dtype=torch.float64 if precise else torch.float32))

    def forward(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """The outputs (n, C + 1), and the squared distance to the nearest clean anchor (n,)."""
        distances = squared_distances(points.to(self.anchors.dtype), self.anchors, self.norms)
        nearest = distances[:, : self.clean].amin(1)
        return (kernel(distances, self.gamma) @ self.coefficients).float(), nearest.float()
