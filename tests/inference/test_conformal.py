"""Which held-out scenarios a row's threshold rests on."""

import numpy as np
import pytest

from fusewise.inference.conformal import Conformal

NONE, FIRST, SECOND, BOTH = [False, False], [True, False], [False, True], [True, True]


def calibrated(highest):
    """1,000 scenarios of each pattern, with scores spread evenly from 0 to its highest."""
    scores = np.outer(highest, np.linspace(0, 1, 1000)).ravel()
    return Conformal(scores, np.repeat([NONE, FIRST, SECOND], 1000, axis=0), clean=1000)


def test_a_row_is_judged_by_the_scenarios_with_its_own_faults():
    thresholds = calibrated([1, 0.2, 0.6]).thresholds(np.array([SECOND, NONE, FIRST, SECOND]), 0.9)
    assert thresholds == pytest.approx([0.06, 0.1, 0.02, 0.06], abs=1e-3)


def test_faults_that_no_scenario_had_take_the_nearest():
    conformal = calibrated([1, 0.2, 0.6])
    nearest = np.quantile(conformal.scores[1000:], 0.1)
    assert conformal.thresholds(np.array([BOTH]), 0.9) == pytest.approx([nearest], abs=1e-3)


def test_a_fault_never_makes_a_set_smaller():
    assert calibrated([0.5, 1, 1]).thresholds(np.array([FIRST]), 0.9) == pytest.approx([0.05], abs=1e-3)
