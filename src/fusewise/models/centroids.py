"""A linear fallback for each modality: heavy noise drowns a kernel expert long before it hides the class means."""

import torch
from torch import Tensor, nn


class Centroids(nn.Module):
    """Gaussian classes in standard scores. Whatever variance a row has beyond that of training is taken as noise."""

    means: Tensor  # (width, C)
    variance: Tensor  # of the training rows about their class means, along those means

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.register_buffer("means", torch.zeros(width, classes))
        self.register_buffer("variance", torch.ones(()))

    def forward(self, standard: Tensor, means: Tensor | None = None) -> Tensor:
        """Log-likelihood ratios (n, C)."""
        means = self.means if means is None else means
        noise = (standard.square().mean(1, keepdim=True) - 1).clamp(min=0)
        return torch.addmm(means.square().sum(0), standard, means, beta=-0.5) / (self.variance + noise)
