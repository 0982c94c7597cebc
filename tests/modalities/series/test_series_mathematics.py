"""The kernels, the filling of gaps and the damages, against SciPy, pandas and their definitions."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import correlate

from fusewise.modalities.series import damages
from fusewise.modalities.series.kernels import RandomKernels
from fusewise.modalities.series.kind import fill_gaps

SEEDS = st.integers(0, 1000)


def fitted_kernels(channels, steps):
    return RandomKernels.fit(list(np.random.default_rng(0).standard_normal((5, channels, steps))))


def reference_outputs(kernels, series, group, kernel):
    signals = np.concatenate([series, np.diff(series, prepend=series[:, :1])])
    dilation, total = kernels.dilations[group], 0
    for channel, taps in zip(kernels.channels[group], kernels.weights[group, :, :, kernel]):
        dilated = np.zeros(8 * dilation + 1)
        dilated[::dilation] = taps
        total += correlate(signals[channel], dilated, mode="same", method="direct")
    return total


@pytest.mark.parametrize(("channels", "steps", "stride"), [(1, 60, 1), (3, 3, 1), (12, 41, 1), (2, 250, 3)])
def test_the_vector_pools_dilated_correlations(channels, steps, stride):
    kernels = replace(fitted_kernels(channels, 60), most_positions=100)
    series = np.random.default_rng(1).standard_normal((channels, steps))
    shares, maxima = kernels(series).reshape(2, *kernels.thresholds.shape)
    for group, kernel in list(np.ndindex(shares.shape))[::7]:
        expected = reference_outputs(kernels, series, group, kernel)[::stride]
        assert maxima[group, kernel] == pytest.approx(expected.max(), abs=1e-4)
        assert shares[group, kernel] == pytest.approx(np.mean(expected > kernels.thresholds[group, kernel]))


@pytest.mark.parametrize("channels", [1, 7, 300, 512])
def test_every_channel_is_read(channels):
    kernels = fitted_kernels(channels, 10)
    assert set(kernels.channels[kernels.weights.any((2, 3))] % channels) == set(range(channels))


@given(SEEDS, st.floats(0, 1))
def test_gaps_are_filled_as_pandas_interpolates(seed, share):
    rng = np.random.default_rng(seed)
    series = np.where(rng.random((3, 12)) < share, np.nan, rng.standard_normal((3, 12)))
    expected = pd.DataFrame(series.T).interpolate(limit_direction="both").fillna(0)
    np.testing.assert_allclose(fill_gaps(series), expected.T, atol=1e-12)


@given(SEEDS, st.floats(0.01, 1), st.integers(3, 50))
def test_each_damage_does_what_its_level_says(seed, share, steps):
    rng = np.random.default_rng(seed)
    series = rng.standard_normal((4, steps))
    series.flags.writeable = False

    lost = np.isnan(damages.lose_stretches(series, share, rng))
    assert (lost == lost[0]).all() and lost[0].sum() == round(share * steps)
    assert (np.diff(lost[0].astype(int), prepend=0) == 1).sum() <= 3
    assert np.isnan(damages.drop_channels(series, share, rng)).all(1).sum() == np.ceil(4 * share)
    stuck = damages.stick_channels(series, share, rng)
    assert (np.ptp(stuck[:, steps // 2 :], axis=1) == 0).sum() == np.ceil(4 * share)
    drifted = damages.drift(series, share, rng) - series
    np.testing.assert_allclose(np.abs(drifted[:, [0, -1]]), [[0, share]] * 4, atol=1e-12)


def test_noise_has_its_deviation():
    assert damages.noise(np.zeros((4, 5000)), 3, np.random.default_rng(0)).std() == pytest.approx(3, rel=0.02)
