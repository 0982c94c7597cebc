"""The kernel functions."""

from dataclasses import dataclass

import numpy as np

from fusewise.learners.distance import squared_distances


@dataclass(frozen=True)
class Similarity:
    """A kernel function of the distance d: "rbf" is exp(-gamma d²), and "laplace" is exp(-gamma d)."""

    shape: str = "rbf"
    gamma: float = 0.5
    smoothing: float = 1e-4  # added to d² under Laplace's root, which would otherwise magnify rounding near 0

    def __call__(self, points: np.ndarray, anchors: np.ndarray) -> np.ndarray:
        return self.of_squared(squared_distances(points, anchors))

    def of_squared(self, squared: np.ndarray) -> np.ndarray:
        """The kernel's values. It overwrites the squared distances."""
        if self.shape == "laplace":
            squared += self.smoothing
            np.sqrt(squared, out=squared)
        squared *= -self.gamma
        return np.exp(squared, out=squared)
