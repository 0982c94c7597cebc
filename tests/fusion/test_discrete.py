import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2_contingency

from fusewise.errors import InputError
from fusewise.fusion import discrete

U = [[[0.4, 0.1], [0.1, 0.4]], [[0.1, 0.2], [0.3, 0.4]]]
MARKOV = [np.outer([0.25, 0.75], [0.4, 0.6]), np.outer([0.5, 0.5], [0.2, 0.8])]


def random_tables(shape, seed):
    return np.random.default_rng(seed).dirichlet(np.full(math.prod(shape[1:]), 2.0), shape[0]).reshape(shape)


def samples(table, rows):
    """Every table of counts with so many rows, and its probability."""
    for cells in itertools.combinations_with_replacement(range(table.size), rows):
        counts = np.bincount(cells, minlength=table.size)
        ways = math.factorial(rows) / math.prod(map(math.factorial, counts))
        yield counts.reshape(table.shape), ways * (table.ravel() ** counts).prod()


@pytest.mark.parametrize(
    ("tables", "sizes", "random", "at_0", "at_1", "best"),
    [
        (U, [2, 2], False, 1.5, 1.395833333, 0.631578947),
        (U, [5, 5], False, 0.6, 0.642133333, 0.441826215),
        (U, [4, 12], False, 0.375, 0.369086372, 0.514607344),
        (U, [50, 50], False, 0.06, 0.314826133, 0.066660741),
        (U, [5, 5], True, 0.7, 0.769923188, 0.410355189),
        (MARKOV, [5, 5], False, 0.6, 0.44, 1),
    ],
)
def test_golden_values(tables, sizes, random, at_0, at_1, best):
    losses = [discrete.testing_loss(tables, sizes, alpha, random).total for alpha in (0, 1)]
    assert [*losses, discrete.optimal_alpha(tables, sizes, random)] == pytest.approx([at_0, at_1, best], abs=1e-9)


@pytest.mark.parametrize("random", [False, True])
@pytest.mark.parametrize(("shape", "sizes"), [((2, 2, 3), [3, 1]), ((2, 2, 2, 2), [1, 2]), ((1, 2, 2, 2, 2), [3])])
def test_the_exact_loss_and_its_parts_equal_enumeration(shape, sizes, random):
    tables = random_tables(shape, 0)
    truth = (tables.T * sizes).T / sum(sizes)
    if random:
        outcomes = list(samples(truth, sum(sizes)))
    else:
        joint = (tuple(zip(*each)) for each in itertools.product(*map(samples, tables, sizes)))
        outcomes = [(np.stack(counts), math.prod(chances)) for counts, chances in joint]
    estimates = [(discrete.combined_estimator(counts, 0.7), chance) for counts, chance in outcomes]
    mean = sum(chance * estimate for estimate, chance in estimates)

    def divergence(centre):
        return sum(chance * ((estimate - centre) ** 2 / truth).sum() for estimate, chance in estimates)

    expected = divergence(truth), ((mean - truth) ** 2 / truth).sum(), divergence(mean)
    assert discrete.testing_loss(tables, sizes, 0.7, random) == pytest.approx(expected, abs=1e-10)


@given(st.integers(0, 999), st.lists(st.integers(1, 10_000), min_size=2, max_size=2), st.floats(0, 1))
def test_no_alpha_gains_more_than_the_optimal_one(seed, sizes, alpha):
    tables = random_tables((2, 3, 4), seed)
    plain, mixed = (discrete.testing_loss(tables, sizes, a).total for a in (0, alpha))
    assert plain == pytest.approx(2 * 11 / sum(sizes))
    assert plain - mixed <= discrete.gain(tables, sizes) + 1e-11


def test_the_gain_is_that_of_corollary_4():
    at_0, at_1, best = 0.6, 0.642133333, 0.441826215
    curvature = (at_1 - at_0) / (1 - 2 * best)
    assert discrete.gain(U, [5, 5]) == pytest.approx(curvature * best**2, abs=1e-7)
    assert discrete.optimal_alpha(U, [1, 1]) == 0


def test_alpha_from_counts():
    counts = [[[8, 2], [2, 8]], [[2, 4], [6, 8]]]
    pearson = sum(chi2_contingency(table, correction=False).statistic for table in counts)
    assert discrete.estimate_alpha(counts) == pytest.approx(0.286090550) == 2 * 20 / 19 / pearson
    assert discrete.estimate_alpha([*counts, [[1, 0], [0, 0]], [[0, 0], [0, 0]]]) == pytest.approx(0.286090550)
    assert discrete.estimate_alpha([[[3, 4], [0, 0]]]) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: discrete.optimal_alpha(U, [5]), "2 whole numbers"),
        (lambda: discrete.optimal_alpha(np.array(U) * 2, [5, 5]), "sum to 1"),
        (lambda: discrete.optimal_alpha(random_tables((1, 2, 2, 2, 2, 2), 0), [5]), "at most 4"),
        (lambda: discrete.estimate_alpha([[8, 2], [2, 8]]), "an axis for the class"),
        (lambda: discrete.estimate_alpha(U), "whole numbers"),
        (lambda: discrete.testing_loss(U, [5, 5], 2), "from 0 to 1"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
