import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from fusewise.tasks.metrics import Outcomes, Resamples


def draw(rows, classes, seed):
    """Perfectly calibrated probabilities and their labels."""
    rng = np.random.default_rng(seed)
    probabilities = rng.dirichlet(np.ones(classes), rows)
    return probabilities, (probabilities.cumsum(1) < rng.random((rows, 1))).sum(1)


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.integers(2, 60), st.integers(2, 9), st.integers(0, 99))
def test_scores_agree_with_scikit_learn(rows, classes, seed):
    probabilities, truth = draw(rows, classes, seed)
    predicted, confidence = probabilities.argmax(1), probabilities.max(1)
    bins = [(low / 10 <= confidence) & (confidence < (low + 1) / 10) for low in range(10)]
    gaps = [b.mean() * abs(confidence[b].mean() - (predicted == truth)[b].mean()) for b in bins if b.any()]
    assert Outcomes.of(probabilities, truth).scores() == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(truth, predicted),
            "balanced_accuracy": metrics.balanced_accuracy_score(truth, predicted),
            "macro_f1": metrics.f1_score(truth, predicted, average="macro"),
            "weighted_f1": metrics.f1_score(truth, predicted, average="weighted"),
            "log_loss": metrics.log_loss(truth, probabilities, labels=range(classes)),
            "calibration_error": sum(gaps),
        }
    )


@given(st.integers(1, 60), st.integers(2, 30), st.integers(0, 99))
def test_an_interval_holds_its_estimate(rows, classes, seed):
    outcomes = Outcomes.of(*draw(rows, classes, seed))
    for name, (low, high) in outcomes.intervals(Resamples.draw(np.arange(rows), seed)).items():
        assert 0 <= low <= outcomes.scores()[name] <= high


@pytest.mark.parametrize("rows", [400, 20_000])
def test_the_interval_of_a_mean_has_the_normal_width(rows):
    outcomes = Outcomes.of(*draw(rows, 3, 0))
    low, high = outcomes.intervals(Resamples.draw(np.arange(rows), 0))["log_loss"]
    assert high - low == pytest.approx(2 * 1.96 * outcomes.loss.std() / rows**0.5, rel=0.12)


def test_repeating_the_rows_of_a_group_does_not_narrow_the_interval():
    probabilities, truth = draw(100, 3, 0)
    units = np.repeat(np.arange(100), 9)
    once = Outcomes.of(probabilities, truth).intervals(Resamples.draw(np.arange(100), 0))
    repeated = Outcomes.of(probabilities[units], truth[units]).intervals(Resamples.draw(units, 0))
    assert repeated["macro_f1"] == pytest.approx(once["macro_f1"])


def test_twenty_right_answers_do_not_prove_perfection():
    truth = np.arange(20) % 2
    low, high = Outcomes.of(np.eye(2)[truth], truth).intervals(Resamples.draw(np.arange(20), 0))["accuracy"]
    assert (low, high) == pytest.approx((20 / (20 + 1.96**2), 1), abs=1e-3)
