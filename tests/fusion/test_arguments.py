"""The public functions refuse what cannot be right, and leave what is right as it is."""

import inspect
import pickle
import runpy
from pathlib import Path

import pytest
import torch

from fusewise import InputError, fusion

FUNCTIONS = [name for name in fusion.__all__ if inspect.isfunction(getattr(fusion, name))]
ONLY_LAST_AXIS_SHARED = ("hgr_probabilities", "hgr_scores", "routing_cost")


def arguments(name, dtype=torch.float32):
    """Right arguments for a function, with 5 rows, 2 modalities and 3 classes."""
    generator = torch.Generator().manual_seed(0)
    logits = torch.randn(5, 2, 3, generator=generator).to(dtype).requires_grad_()
    shares, scores, labels = logits.sigmoid()[..., 0], logits[:, 0], torch.arange(5) % 3
    right = {"logits": logits, "labels": labels, "predicted": labels, "alone": logits.argmax(-1), "modalities": 2}
    right |= dict.fromkeys(["confidence", "weights", "losses", "summed_losses", "difficulty", "shares"], shares)
    right |= dict.fromkeys(["before", "after", "gate"], shares)
    right |= dict.fromkeys(["scores", "real", "shuffled", "fused", "features"], scores)
    right |= dict.fromkeys(["present", "available"], torch.arange(10).reshape(5, 2) != 1)
    right |= {"joint": scores.softmax(-1), "independent": logits[:, 1].softmax(-1), "parameters": scores.exp() + 1}
    right |= {"prior": torch.tensor([0.2, 0.3, 0.5], dtype=dtype), "embeddings": logits[:3, 1], "alpha": 0.3}
    right |= {"costs": torch.ones(2), "covariances": shares[:, 0], "mask": labels > 0}
    right |= {
        "focal_loss": {"logits": scores},
        "masked_cross_entropy": {"logits": scores},
        "masked_softmax": {"scores": shares},
        "mean_relative_calibration": {"scores": logits},
        "out_of_fold_alpha": {"weights": shares[:, 0]},
        "relative_calibration": {"certainty": shares},
    }.get(name, {})
    return {key: right[key] for key in inspect.signature(getattr(fusion, name)).parameters if key in right}


@pytest.mark.filterwarnings("ignore:Converting a tensor with requires_grad")
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_checks_change_neither_a_result_nor_its_gradient(name, dtype):
    function, given, found = getattr(fusion, name), arguments(name, dtype), []
    inputs = [value for value in given.values() if getattr(value, "requires_grad", False)]
    for version in (function, function.__wrapped__):
        torch.manual_seed(0)
        result = version(**given)
        has_gradient = getattr(result, "requires_grad", False)
        gradients = torch.autograd.grad(result.sum(), inputs, retain_graph=True) if has_gradient else ()
        found.append([result, *gradients])
    torch.testing.assert_close(*found, rtol=0, atol=0, equal_nan=True)
    assert pickle.loads(pickle.dumps(function)) is function


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_array_is_checked_and_none_is_broadcast(name):
    given = arguments(name)
    arrays = {key: value for key, value in given.items() if torch.is_tensor(value)}
    for key, value in arrays.items():
        for wrong in (
            ["text", value[..., :1] if name in ONLY_LAST_AXIS_SHARED else value[:1], value[..., None]]
            if len(arrays) > 1
            else ["text"]
        ):
            with pytest.raises(InputError, match=name):
                getattr(fusion, name)(**given | {key: wrong})


@pytest.mark.parametrize(
    ("name", "key", "spoil", "message"),
    [
        ("out_of_fold_alpha", "joint", torch.log, "not scores"),
        ("out_of_fold_alpha", "independent", lambda right: right / 2, "sum to 1"),
        ("out_of_fold_alpha", "prior", lambda _: torch.tensor([0.0, 0.5, 0.5]), "above 0"),
        ("out_of_fold_alpha", "weights", torch.neg, "at least 0"),
        ("auto_codes_loss", "alpha", lambda _: 2, "from 0 to 1"),
        ("auto_codes_loss", "alpha", lambda _: torch.tensor(torch.nan), "from 0 to 1"),
        ("soft_hgr_loss", "prior", lambda right: right * 50, "counts"),
        ("soft_hgr_loss", "labels", lambda right: right + 1, "from 0 to 2"),
        ("modality_losses", "labels", lambda right: right - 1, "from 0 to 2"),
        ("tmc_loss", "labels", lambda right: right.float(), "integers"),
        ("tmc_loss", "annealing", lambda _: -1, "from 0 up"),
        ("focal_loss", "gamma", lambda _: float("inf"), "from 0 up"),
        ("evidential_loss", "parameters", torch.log, "at least 1"),
        ("pdf_weights", "confidence", lambda right: 100 * right, "from 0 to 1"),
        ("pdf_weights", "confidence", lambda right: right.detach().numpy(), "not both"),
        ("pdf_weights", "calibration", lambda _: "relatve", "Did you mean 'relative'"),
        ("pdf_weights", "certainty", lambda _: "mcp", "CERTAINTIES"),
        ("co_belief", "holo", lambda _: "false", "True or False"),
        ("dempster", "present", lambda right: right / 2, "true or false"),
        ("relative_calibration", "certainty", torch.neg, "at least 0"),
        ("qmf_ranking_loss", "difficulty", lambda right: right + 3, "from 0 to 1"),
        ("routing_cost", "shares", torch.log, "from 0 to 1"),
        ("shuffle_within_classes", "modalities", lambda _: 0, "from 1"),
        ("gdp", "covariances", lambda _: [-1, float("nan")], "NaN"),
    ],
)
def test_impossible_values_are_named(name, key, spoil, message):
    given = arguments(name)
    with pytest.raises(InputError, match=message):
        getattr(fusion, name)(**given | {key: spoil(given.get(key))})


def test_what_a_mask_hides_may_be_anything_and_an_overflow_passes():
    assert fusion.mono_confidence(torch.tensor([[0.5, -9]]), torch.tensor([[1, 0]])).tolist() == [[0.5, 0]]
    assert fusion.focal_loss(torch.zeros(2, 3), torch.tensor([1, -100]), torch.tensor([1, 0])) > 0
    assert fusion.mono_confidence(torch.tensor([[torch.nan]])).isnan()


def test_the_layer_checks_its_inputs():
    layer, features, logits = fusion.PredictiveFusion([4, 3]), [torch.ones(5, 4), torch.ones(5, 3)], torch.ones(5, 2, 3)
    for wrong in [(features[::-1], logits), (features, logits[:, :1]), (features, logits[:1]), (features[:1], logits)]:
        with pytest.raises(InputError, match="PredictiveFusion"):
            layer(*wrong)
    with pytest.raises(InputError, match="from 0 to 2"):
        layer.loss(layer(features, logits), torch.arange(5))
    for widths in (4, [], [4, 0]):
        with pytest.raises(InputError, match="width"):
            fusion.PredictiveFusion(widths)


def test_a_loss_can_be_vectorised():
    scores, labels, prior = arguments("soft_hgr_loss").values()
    losses = torch.vmap(fusion.soft_hgr_loss, (0, 0, None))(scores[:, None], labels[:, None], prior)
    torch.testing.assert_close(losses.mean(), fusion.soft_hgr_loss(scores, labels, prior))


def test_the_auto_codes_example_learns():
    with torch.random.fork_rng():
        found = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "auto_codes_loop.py"))
    assert 0 < found["alpha"] <= 1
    assert (found["predicted"] == found["labels"][found["test"]]).float().mean() > 0.8
