import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from fusewise.tasks.metrics import ClassOutcomes, Curve, NumberOutcomes, Resamples, TagOutcomes


def classified(probabilities, truth):
    return ClassOutcomes(probabilities, probabilities.argmax(1), truth)


def draw(rows, classes, seed):
    """Perfectly calibrated probabilities and their labels."""
    rng = np.random.default_rng(seed)
    probabilities = rng.dirichlet(np.ones(classes), rows)
    return probabilities, (probabilities.cumsum(1) < rng.random((rows, 1))).sum(1)


def areas(truth, scores, first=0):
    """The means over the columns, from `first` on, that have both outcomes."""
    mixed = [column for column in range(first, truth.shape[1]) if 0 < truth[:, column].mean() < 1]
    scorers = {"auc": metrics.roc_auc_score, "average_precision": metrics.average_precision_score}
    return {name: score(truth[:, mixed], scores[:, mixed]) if mixed else np.nan for name, score in scorers.items()}


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.integers(2, 60), st.integers(2, 9), st.integers(0, 99))
def test_scores_agree_with_scikit_learn(rows, classes, seed):
    probabilities, truth = draw(rows, classes, seed)
    predicted, confidence = probabilities.argmax(1), probabilities.max(1)
    bins = [(low / 10 <= confidence) & (confidence < (low + 1) / 10) for low in range(10)]
    gaps = [b.mean() * abs(confidence[b].mean() - (predicted == truth)[b].mean()) for b in bins if b.any()]
    assert classified(probabilities, truth).scores() == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(truth, predicted),
            "balanced_accuracy": metrics.balanced_accuracy_score(truth, predicted),
            "macro_f1": metrics.f1_score(truth, predicted, average="macro"),
            "weighted_f1": metrics.f1_score(truth, predicted, average="weighted"),
            **areas(truth[:, None] == range(classes), probabilities, first=int(classes == 2)),
            "log_loss": metrics.log_loss(truth, probabilities, labels=range(classes)),
            "calibration_error": sum(gaps),
        },
        nan_ok=True,
    )


@given(st.integers(1, 60), st.integers(2, 30), st.integers(0, 99))
def test_an_interval_holds_its_estimate(rows, classes, seed):
    outcomes = classified(*draw(rows, classes, seed))
    for name, (low, high) in outcomes.intervals(Resamples.draw(np.arange(rows), seed)).items():
        score = outcomes.scores()[name]
        assert 0 <= low <= score <= high or np.isnan([low, score, high]).all()


@pytest.mark.parametrize("rows", [400, 20_000])
def test_the_interval_of_a_mean_has_the_normal_width(rows):
    outcomes = classified(*draw(rows, 3, 0))
    low, high = outcomes.intervals(Resamples.draw(np.arange(rows), 0))["log_loss"]
    assert high - low == pytest.approx(2 * 1.96 * outcomes.loss.std() / rows**0.5, rel=0.12)


def test_repeating_the_rows_of_a_group_does_not_narrow_the_interval():
    probabilities, truth = draw(100, 3, 0)
    units = np.repeat(np.arange(100), 9)
    once = classified(probabilities, truth).intervals(Resamples.draw(np.arange(100), 0))
    repeated = classified(probabilities[units], truth[units]).intervals(Resamples.draw(units, 0))
    assert repeated["macro_f1"] == pytest.approx(once["macro_f1"])


def test_twenty_right_answers_do_not_prove_perfection():
    truth = np.arange(20) % 2
    low, high = classified(np.eye(2)[truth], truth).intervals(Resamples.draw(np.arange(20), 0))["accuracy"]
    assert (low, high) == pytest.approx((20 / (20 + 1.96**2), 1), abs=1e-3)


@given(st.integers(3, 60), st.sampled_from([1e-9, 1, 1e9]), st.sampled_from([0, 1e6]), st.integers(0, 99))
def test_scores_of_numbers_agree_with_scikit_learn(rows, unit, offset, seed):
    truth, predicted = unit * (offset + np.random.default_rng(seed).normal(size=(2, rows)))
    expected = {
        "r2": metrics.r2_score(truth, predicted),
        "rmse": metrics.mean_squared_error(truth, predicted) ** 0.5,
        "mae": metrics.mean_absolute_error(truth, predicted),
        "correlation": np.corrcoef(truth, predicted)[0, 1],
    }
    assert NumberOutcomes(predicted, predicted, truth).scores() == pytest.approx(expected, rel=1e-6, abs=0)


@given(st.integers(5, 60), st.integers(2, 9), st.integers(0, 99))
def test_scores_of_tags_agree_with_scikit_learn(rows, tags, seed):
    truth, given = np.random.default_rng(seed).random((2, rows, tags + 1)) < 0.3
    truth[0, 0], given[:, -1] = True, False  # the model lacks the last tag
    used = np.flatnonzero((truth | given).any(0))
    outcomes = TagOutcomes(given[:, :-1] * 1.0, given[:, :-1], truth)
    assert outcomes.scores() == pytest.approx(
        {
            "micro_f1": metrics.f1_score(truth, given, average="micro"),
            "macro_f1": metrics.f1_score(truth, given, average="macro", labels=used, zero_division=0),
            "precision": metrics.precision_score(truth, given, average="micro", zero_division=0),
            "recall": metrics.recall_score(truth, given, average="micro"),
            **areas(truth[:, :-1], given[:, :-1]),
            "exact_match": metrics.accuracy_score(truth, given),
        },
        nan_ok=True,
    )


def test_the_interval_of_a_change_in_r2_matches_a_paired_bootstrap():
    rng = np.random.default_rng(0)
    truth, error, damage = rng.normal(size=(3, 400))
    clean, damaged = truth + error / 2, truth + error / 2 + damage / 4
    before, after = NumberOutcomes(clean, clean, truth), NumberOutcomes(damaged, damaged, truth)
    _, low, high = after.change_from(before, Resamples.draw(np.arange(400), 0))
    samples = rng.integers(400, size=(500, 400))
    drawn = [metrics.r2_score(truth[at], damaged[at]) - metrics.r2_score(truth[at], clean[at]) for at in samples]
    assert (low, high) == pytest.approx(np.quantile(drawn, [0.025, 0.975]), abs=0.006)


def test_no_share_of_all_right_rows_has_an_interval_without_width():
    truth = np.arange(40)[:, None] % [2, 4] == 0
    resamples = Resamples.draw(np.arange(40), 0)
    tags = TagOutcomes(truth * 1.0, truth, truth).intervals(resamples)
    assert tags["exact_match"] == pytest.approx((40 / (40 + 1.96**2), 1))
    assert tags["recall"] == tags["precision"] == tags["micro_f1"] == pytest.approx((20 / (20 + 1.96**2), 1))
    classes = classified(np.eye(2)[truth[:, 0] * 1], truth[:, 0] * 1).intervals(resamples)
    del classes["log_loss"], classes["calibration_error"]
    assert all(0.8 < low < 0.92 and high == 1 for low, high in [*tags.values(), *classes.values()])


def test_the_intervals_of_the_areas_match_a_plain_bootstrap():
    probabilities, truth = draw(400, 2, 0)
    probabilities = probabilities.round(1)  # with ties
    found = classified(probabilities, truth).intervals(Resamples.draw(np.arange(400), 0))
    samples = np.random.default_rng(0).integers(400, size=(200, 400))
    for name, score in (("auc", metrics.roc_auc_score), ("average_precision", metrics.average_precision_score)):
        deviation = np.std([score(truth[at], probabilities[at, 1]) for at in samples])
        assert found[name][1] - found[name][0] == pytest.approx(2 * 1.96 * deviation, rel=0.12)


@given(st.integers(2, 60), st.sampled_from([1, 2, 9]), st.sampled_from([0.3, 0.6, 0.9, 1]), st.integers(0, 99))
def test_curves_agree_with_scikit_learn_and_a_threshold_gives_its_step(rows, decimals, wanted, seed):
    probabilities, truth = draw(rows, 2, seed)
    scores, truth[:2] = probabilities[:, 1].round(decimals), [0, 1]
    curve = Curve.of(scores, truth)
    precision, recall, levels = metrics.precision_recall_curve(truth, scores)
    np.testing.assert_allclose(
        [curve.precision, curve.recall, curve.levels], np.flip([precision[:-1], recall[:-1], levels], 1)
    )
    false_alarms = metrics.roc_curve(truth, scores, drop_intermediate=False)[0]
    np.testing.assert_allclose(curve.false_positive_rate, false_alarms[1:])

    step, recalls = curve.step_reaching(wanted), recall[:-1][precision[:-1] >= wanted]
    assert (step is None) == (len(recalls) == 0)
    if step is not None:
        picked = scores >= curve.threshold(step)
        assert truth[picked].mean() == curve.precision[step] >= wanted and curve.recall[step] == recalls.max()


def test_a_threshold_is_short_and_never_splits_scores_that_differ_by_rounding():
    curve = Curve.of(np.array([0.93, 0.81234567, 0.81234566, 0.2]), np.array([1, 1, 0, 0]))
    assert curve.threshold(curve.step_reaching(1)) == 0.9
