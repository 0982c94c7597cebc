"""A linear fallback for each modality: heavy noise drowns a kernel expert long before it hides the class means."""

import torch
from torch import Tensor, nn


class Discriminant(nn.Module):
    """Gaussian classes in standard scores. Whatever variance a row has beyond that of training is taken as noise.

    The classes share a covariance: `variances` along a few `axes`, and `rest` in every other direction.
    """

    means: Tensor
    axes: Tensor
    variances: Tensor
    rest: Tensor
    along: Tensor  # the means, along the axes

    def __init__(self, width: int, classes: int, axes: int) -> None:
        super().__init__()
        shapes = {"means": (width, classes), "axes": (width, axes), "variances": (axes,), "along": (axes, classes)}
        for name, shape in (shapes | {"rest": ()}).items():
            self.register_buffer(name, torch.ones(shape))

    def forward(self, standard: Tensor, means: Tensor | None = None) -> Tensor:
        """Log-likelihood ratios (n, C) against a class at the origin, for its own means or for others."""
        means, along = (self.means, self.along) if means is None else (means, self.axes.T @ means)
        noise = (standard.square().mean(1, keepdim=True) - 1).clamp(min=0)
        precision = (self.rest + noise).reciprocal()
        correction = (self.variances + noise).reciprocal() - precision
        spherical = torch.addmm(means.square().sum(0), standard, means, beta=-0.5) * precision
        return spherical.addmm(standard @ self.axes * correction, along).addmm(correction, along.square(), alpha=-0.5)
