"""The kernel's settings follow the data."""

import numpy as np

from fusewise.learners.base import Examples
from fusewise.learners.distance import mutual_squared_distances as among
from fusewise.learners.kernel import KernelSettings
from fusewise.learners.kernel_search import search
from fusewise.tasks.classification import Classification

POINTS = np.random.default_rng(0).uniform(-1, 1, (300, 2)).astype(np.float32)


def sample(y):
    return Examples(Classification.read(y).task, {}, y, np.arange(300) % 10, 10, np.zeros(300, bool))


def test_a_chequerboard_gets_a_narrower_kernel():
    y = np.floor(2 * POINTS).sum(1).astype(int) % 2
    assert search({"only": [among(POINTS)]}, sample(y)).settings.gamma > KernelSettings().gamma


def test_a_noisy_straight_boundary_gets_a_smoother_fit():
    y = (POINTS[:, 0] + np.random.default_rng(1).standard_normal(300) > 0).astype(int)
    settings = search({"only": [among(2 * POINTS)]}, sample(y)).settings
    assert settings.gamma <= KernelSettings().gamma and settings.ridge > KernelSettings().ridge


def test_a_scaling_that_shows_the_classes_replaces_the_default():
    y = (POINTS[:, 0] > 0).astype(int)
    assert (
        search({"default": [among(POINTS[:, 1:])], "telling": [among(POINTS[:, :1])]}, sample(y)).scaling == "telling"
    )
