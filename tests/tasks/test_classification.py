"""The classification task's mathematics, against scikit-learn and SciPy."""

import numpy as np
import pytest
from miniature import make_views
from scipy.optimize import approx_fprime
from scipy.special import softmax
from sklearn.metrics import log_loss
from sklearn.utils.class_weight import compute_class_weight

from fusewise import FusionClassifier
from fusewise.tasks.classification import Classification

PRIOR = np.array([0.6, 0.3, 0.1])


def drawn(rows):
    """Log-likelihood ratios, and labels that follow them."""
    rng = np.random.default_rng(0)
    y = rng.choice(3, rows, p=PRIOR)
    return (np.eye(3)[y] + rng.standard_normal((rows, 3))).astype(np.float32), y


@pytest.mark.parametrize("multiplier", [0.5, 3, 20])
def test_calibration_finds_the_factor_that_the_scores_lack(multiplier):
    scores, y = drawn(2000)
    calibration = Classification.read(y).task.calibrate(scores / multiplier, y)
    assert calibration.multiplier == pytest.approx(multiplier, rel=0.15)
    probabilities = softmax(scores / multiplier * calibration.multiplier + np.log(np.bincount(y)), 1)
    assert calibration.losses.mean() == pytest.approx(log_loss(y, probabilities), abs=1e-4)


def test_the_loss_is_the_log_loss_and_has_its_gradient():
    scores, y = drawn(40)

    def reference(flat):
        return log_loss(y, softmax(flat.reshape(40, 3) + np.log(np.bincount(y)), 1), normalize=False)

    losses, gradient = Classification.read(y).task.loss(scores, y)
    assert losses.sum() == pytest.approx(reference(scores), abs=1e-3)
    np.testing.assert_allclose(gradient.ravel(), approx_fprime(scores.ravel().astype(float), reference), atol=1e-4)


@pytest.mark.parametrize("class_weight", ["balanced", {"b": 4, "c": 0.5}])
def test_class_weights_multiply_the_odds(class_weight):
    (view,), codes = make_views(90, widths=(4,), classes=5, signal=0.5)
    y = np.array(list("aaabc"))[codes]
    plain, weighted = (
        FusionClassifier(class_weight=own).fit(view, y).predict_proba(view) for own in (None, class_weight)
    )
    odds = plain * compute_class_weight(class_weight, classes=np.unique(y), y=y)
    np.testing.assert_allclose(weighted, odds / odds.sum(1, keepdims=True), atol=1e-5)
