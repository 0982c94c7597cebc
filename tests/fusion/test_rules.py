"""Each rule and loss against a reference that follows its paper's own form."""

import math
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from torch.distributions import Dirichlet, kl_divergence
from torch.nn import functional

from fusewise import fusion
from fusewise.errors import InputError

seeds, modalities, classes = st.integers(0, 9999), st.integers(2, 6), st.integers(2, 9)


def draw(seed, *shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


@given(seeds, modalities, classes, st.sampled_from([0, 1, 30, 1e4]))
def test_pdf_weights_are_bounded(seed, count, classes, scale):
    confidence, logits = (scale * draw(seed, 20, count)).float().sigmoid(), scale * draw(seed + 1, 20, count, classes)
    weights = fusion.pdf_weights(confidence, logits.float())
    assert torch.allclose(weights.sum(1), torch.ones(20))
    assert weights.min() >= 1 / (1 + (count - 1) * math.e**2) - 1e-6
    assert weights.max() <= math.e**2 / (math.e**2 + count - 1) + 1e-6


@given(seeds, modalities)
def test_aggregate_covariance_is_m_times_the_own_covariances(seed, count):
    weights, losses = draw(seed, 30, count).softmax(1).numpy(), draw(seed + 1, 30, count).exp().numpy()
    own = sum(np.cov(w, loss, bias=True)[0, 1] for w, loss in zip(weights.T, losses.T))
    assert fusion.aggregate_covariance(weights, losses) == pytest.approx(count * own)
    assert fusion.aggregate_covariance(np.full_like(weights, 1 / count), losses) == 0


def test_the_other_measures():
    alone = [[0, 0, 0], [0, 1, -1], [2, -1, 2], [1, 2, 2], [-1, -1, -1]]
    assert fusion.conflict_accuracy([0, 1, 2, 2, 0], alone, [0, 1, 2, 0, 0]) == (0.5, 2)
    assert math.isnan(fusion.conflict_accuracy([0], [[0, 0]], [0]).accuracy)
    assert fusion.gdp([-0.1, 0, 0.2, -3]) == 0.5
    assert fusion.weight_change([[0.5, 0.5], [1, 0]], [[0.75, 0.25], [0.75, 0.25]]).tolist() == [0.25, 0.25]
    scores = torch.tensor([[[0.9, 0.1], [0.6, 0.4]], [[0.7, 0.3], [0.5, 0.5]]]).log()
    relative = fusion.mean_relative_calibration(scores, [[True, True], [True, False]])
    assert relative.tolist() == pytest.approx([(4 + 1) / 2, 1 / 4])


@pytest.mark.parametrize("calibration", ["asymmetric", "relative", "absolute", "none"])
@pytest.mark.parametrize(("mono", "holo"), [(True, True), (True, False), (False, True), (False, False)])
def test_pdf_variants_follow_the_formulas(mono, holo, calibration):
    layer = fusion.PredictiveFusion([4] * 3, mono, holo, calibration).eval()
    features, logits = list(draw(0, 3, 5, 4).float()), draw(1, 5, 3, 4).float()
    fused = layer(features, logits)
    q, du = fused.estimates.detach(), (logits.softmax(-1) - 1 / 4).abs().mean(-1)
    others = q.prod(1, keepdim=True)
    belief = mono * q + holo * (others / q).log() / others.log() if mono or holo else torch.ones_like(q)
    rc = 2 * du / (du.sum(1, keepdim=True) - du)
    k = {"asymmetric": rc.clamp(max=1), "relative": rc, "absolute": du, "none": 1}[calibration]
    assert torch.allclose(fused.weights, (belief * k).softmax(1), atol=1e-5)
    assert torch.allclose(layer.train()(features, logits).weights, belief.softmax(1), atol=1e-5)


@pytest.mark.parametrize(("target", "distance"), [("p_true", "mse"), ("p_true", "l1"), ("loss", "mse")])
def test_pdf_loss_and_its_stopped_gradients(target, distance):
    layer = fusion.PredictiveFusion([4, 4], target=target, distance=distance)
    features, logits = draw(0, 2, 6, 4).float().requires_grad_(), draw(1, 6, 2, 3).float().requires_grad_()
    labels, fused = torch.arange(6) % 3, layer(list(features), logits)
    own = torch.stack([functional.cross_entropy(z, labels, reduction="none") for z in logits.unbind(1)], 1)
    task = functional.cross_entropy((fused.weights.detach()[..., None] * logits).sum(1), labels) + own.mean(0).sum()
    error = getattr(functional, f"{distance}_loss")(fused.estimates, own if target == "loss" else (-own).exp())
    loss = layer.loss(fused, labels)
    assert torch.allclose(loss, task + 2 * error)
    loss.backward(retain_graph=True)
    assert features.grad is None
    assert torch.allclose(logits.grad, torch.autograd.grad(task, logits)[0], atol=1e-6)


@pytest.mark.parametrize("name", fusion.CERTAINTIES)
def test_certainties_rise_from_no_less_than_zero(name):
    scores = fusion.CERTAINTIES[name](torch.tensor([[-9.0, -9, -9], [0, -9, -9], [9, -9, -9]]))
    assert 0 <= scores[0] < scores[1] < scores[2]
    layer, logits = fusion.PredictiveFusion([2] * 3, certainty=name).eval(), draw(0, 1, 3, 4).float()
    logits[:, 1] = torch.nan
    fused = layer([torch.ones(1, 2)] * 3, logits, torch.tensor([[True, False, True]]))
    assert fused.weights[0, 1] == 0
    assert fused.logits.isfinite().all()


def test_an_unknown_variant_is_refused():
    with pytest.raises(InputError, match="'entropy'"):
        fusion.PredictiveFusion([2], certainty="entropi")


@given(seeds, modalities, classes)
def test_dempster_equals_the_rule_folded_pair_by_pair(seed, count, classes):
    logits = 3 * draw(seed, count + 1, classes)
    belief, doubt = torch.zeros(classes), 1
    for evidence in functional.softplus(logits[:-1]):
        b, u = evidence / (evidence + 1).sum(), classes / (evidence + 1).sum()
        agreed = 1 - (belief.sum() * b.sum() - (belief * b).sum())
        belief, doubt = (belief * b + belief * u + b * doubt) / agreed, doubt * u / agreed
    fused = fusion.dempster(logits[None], torch.arange(count + 1)[None] < count).exp()
    assert torch.allclose(fused[0], belief * classes / doubt + 1)


def test_the_evidential_loss_uses_the_dirichlet_divergence():
    parameters = torch.tensor([[2.0, 5, 1.5]])
    divergence = kl_divergence(Dirichlet(torch.tensor([2, 1, 1.5])), Dirichlet(torch.ones(3)))
    expected = torch.tensor(8.5).digamma() - torch.tensor(5.0).digamma() + 0.3 * divergence
    assert torch.allclose(fusion.evidential_loss(parameters, torch.tensor([1]), 0.3), expected)
    assert fusion.tmc_loss(1e4 * draw(0, 4, 30, 3).float(), torch.arange(4) % 3).isfinite()


def test_qmf_penalises_only_a_hard_row_that_outweighs_an_easy_one():
    difficulty = fusion.qmf_difficulty(torch.tensor([[2.0, 1], [4, 1], [10, 1]]))
    assert difficulty.tolist() == [[0, 0], [0.25, 0], [1, 0]]
    weights = torch.tensor([[0.0, 5], [0.75, 0], [0.75, 9]])
    assert fusion.qmf_ranking_loss(weights, difficulty) == pytest.approx(0.5 / 3)
    assert fusion.qmf_ranking_loss(-weights, difficulty) == 0
    assert fusion.qmf_weights(torch.zeros(1, 1, 4)) == pytest.approx(math.log(4) / 10)


def test_a_hard_route_skips_missing_experts_and_has_the_soft_gradient():
    gate, available = torch.tensor([[3.0, 1, 2]], requires_grad=True), torch.tensor([[False, True, True]])
    routes = [fusion.route(gate, available, hard) for hard in (True, False)]
    assert routes[0].tolist() == [[0, 0, 1]]
    hard, soft = (torch.autograd.grad(fusion.routing_cost(r, torch.tensor([0, 0, 1])), gate)[0] for r in routes)
    assert hard.any()
    assert torch.equal(hard, soft)


def test_masked_losses_ignore_padding():
    logits, mask = draw(0, 2, 4, 3), torch.tensor([[1, 1, 1, 1], [1, 1, 0, 0]]).bool()
    labels = torch.where(mask, torch.arange(4) % 3, -100)
    expected = functional.cross_entropy(logits.mT, labels, reduction="none")[mask]
    logits[~mask] = torch.nan
    assert torch.allclose(fusion.masked_cross_entropy(logits, labels, mask), expected.mean())
    assert torch.allclose(fusion.focal_loss(logits, labels, mask), ((1 - (-expected).exp()) ** 2 * expected).mean())


def test_soft_hgr_is_the_negated_correlation_less_half_the_trace():
    labels, f, g = torch.tensor([0, 0, 0, 1, 1, 2]), draw(0, 6, 4), draw(1, 3, 4)
    prior, own = labels.bincount().double() / 6, g[labels] - g[labels].mean(0)
    expected = (f.T @ f / 6 @ own.T.cov(correction=0)).trace() / 2 - (f * own).sum(1).mean()
    scores = fusion.hgr_scores(f, g, prior)
    assert torch.allclose(fusion.soft_hgr_loss(scores, labels, prior), expected)
    assert torch.allclose(fusion.auto_codes_loss(scores, 0 * scores, labels, prior, 0.25), 0.75 * expected)


@given(seeds, classes, st.sampled_from([0.01, 1, 50]))
def test_hgr_probabilities_are_valid_and_keep_the_map_rule(seed, classes, scale):
    prior = draw(seed, classes).softmax(0)
    scores = fusion.hgr_scores(scale * draw(seed + 1, 9, 8), draw(seed + 2, classes, 8), prior)
    raw, valid = prior * (1 + scores), fusion.hgr_probabilities(scores, prior)
    assert (valid >= 0).all()
    assert valid.sum(1).tolist() == pytest.approx([1] * 9)
    assert torch.equal(valid.argmax(1), raw.argmax(1))
    sound = (raw >= 0).all(1)
    assert torch.allclose(valid[sound], raw[sound], atol=1e-3)


@given(seeds, modalities)
def test_shuffling_permutes_each_modality_within_classes(seed, count):
    labels = draw(seed, 60, 3).argmax(1)
    source = fusion.shuffle_within_classes(labels, count, torch.Generator().manual_seed(seed))
    assert (labels[source] == labels[:, None]).all()
    assert (source.sort(0).values == torch.arange(60)[:, None]).all()
    assert (source[:, 0] != source[:, 1]).sum() > 30


@given(seeds)
def test_out_of_fold_alpha_minimises_the_weighted_brier_score(seed):
    (joint, independent), labels = draw(seed, 2, 12, 3).softmax(-1), torch.arange(12) % 3
    prior, truth = draw(seed, 3).softmax(0), functional.one_hot(labels)
    best = minimize_scalar(lambda a: float(((joint.lerp(independent, a) - truth) ** 2 / prior).sum()), bounds=(0, 1))
    assert fusion.out_of_fold_alpha(joint, independent, labels, prior) == pytest.approx(best.x, abs=1e-4)


def test_the_example_learns(capsys):
    with torch.random.fork_rng():
        runpy.run_path(str(Path(__file__).parents[2] / "examples" / "own_training_loop.py"))
    assert float(capsys.readouterr().out.split()[-1]) > 0.9
