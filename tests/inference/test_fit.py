"""What each step of the default method's fit must achieve, measured on new rows."""

import re
from dataclasses import replace

import numpy as np
import pytest
from miniature import make_views

from fusewise import FusionClassifier
from fusewise.methods.scenarios import draw_scenarios

SHAPE = {"widths": (6, 6, 6), "classes": 4, "signal": 0.5}


def test_labels_that_are_noise_score_at_chance_and_give_no_confidence():
    (views, y), (new, _) = make_views(300, signal=0), make_views(300, signal=0, seed=1)
    model = FusionClassifier().fit(views, y)
    assert max(model.held_out_["fusion"], *model.held_out_["alone"].values()) < 0.43
    assert model.predict_proba(new).max(1).mean() < 0.43


@pytest.mark.parametrize("used", [[0, 0, 0], [0, 1, 2]])
def test_the_gate_learns_whether_views_repeat_each_other(used):
    """Three copies of a view tell no more than one. The joint expert would hide a gate that counted them thrice."""
    (views, y), (new, truth) = make_views(400, **SHAPE), make_views(2000, seed=1, **SHAPE)
    model, X = FusionClassifier().fit([views[m] for m in used], y), [new[m] for m in used]
    model.predictor_ = replace(model.predictor_, model=replace(model.predictor_.model, joint=None))
    assert model.predict_proba(X).max(1).mean() == pytest.approx(model.score(X, truth), abs=0.08)


def test_the_mixer_trusts_the_joint_expert_less_when_a_view_that_it_needs_is_ruined():
    def rows(count, seed):
        """The first two views tell the class only together. The third tells it weakly alone."""
        rng = np.random.default_rng(seed)
        first, second = rng.integers(2, size=(2, count, 1))
        views = [4 * first, 4 * second, first ^ second]
        return [view + rng.standard_normal((count, 3)) for view in views], (first ^ second).ravel()

    model, ((first, *rest), _) = FusionClassifier().fit(*rows(400, 0)), rows(500, 1)
    noise = 10 * np.random.default_rng(2).standard_normal(first.shape)
    clean, ruined = (model.explain([own, *rest])["alpha"].mean() for own in (first, first + noise))
    assert clean < 0.3 and ruined > clean + 0.05


@pytest.fixture(scope="module")
def scenarios():
    """60 clean scenarios, and 3,000 with faults. Each modality's source is given as its row, and whether a copy."""
    data, _ = FusionClassifier().prepare(*make_views(60))
    rows, folds = np.arange(60), np.arange(60) % 5
    drawn = draw_scenarios(data, rows, np.tile(rows, 50), folds, np.random.default_rng(0))
    source_rows = np.concatenate([rows, data.copies.of])[drawn.source]
    return drawn, source_rows, drawn.source >= 60, folds


def test_scenarios_hold_damaged_missing_and_mismatched_inputs(scenarios):
    drawn, source_rows, damaged, _ = scenarios
    mismatched = source_rows != drawn.rows[:, None]
    for fault in (damaged, ~drawn.present, mismatched):
        assert not fault[:60].any() and fault[60:].any(1).mean() > 0.1
    assert not (damaged & mismatched).any()


def test_every_input_of_a_scenario_is_from_its_own_fold(scenarios):
    """A fold's model has trained on all other rows, and would be too sure of them."""
    drawn, source_rows, _, folds = scenarios
    assert (folds[source_rows] == folds[drawn.rows, None]).all()


def test_damage_that_an_encoder_hides_is_still_suspect():
    """The encoder puts damaged text no further out than clean text, and only its last feature tells them apart."""

    def encode(texts):
        vectors = np.array([np.random.default_rng(list(text.encode())).normal(size=40) for text in texts])
        damaged = np.array([not re.fullmatch(r"it is note \d+ of many", text) for text in texts])
        vectors[damaged] /= 2
        vectors[:, -1] = vectors[:, 0] / 4 + 1.5 * damaged
        return vectors

    notes = [f"it is note {row} of many" for row in range(900)]
    model = FusionClassifier(encoders={"text": encode}).fit({"note": notes[:300]}, np.arange(300) % 2)
    ruined = [f"qx zzv {row} kkw" for row in range(600)]
    assert model.explain({"note": notes[300:]})["status_note"].eq("suspect").mean() < 0.05
    assert model.explain({"note": ruined})["status_note"].eq("suspect").mean() > 0.6
