"""Trains the gate and the mixer on the experts' out-of-fold opinions."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from fusewise.fusion import out_of_fold_alpha
from fusewise.methods.auto.gate import Gate, Judge, Mixer, Opinions
from fusewise.methods.auto.model import AutoFusion
from fusewise.threads import one_thread

_BATCH, _RATE = 256, 0.04


def train_gate(
    model: AutoFusion,
    opinions: Opinions,
    fallback: Tensor,
    present: Tensor,
    labels: Tensor,
    clean: int,
    draws: Tensor,
    size: int,
    seed: int,
) -> None:
    """`draws` says how often to use each scenario. The first `clean` are untouched rows, `size` of them independent."""
    generator = torch.Generator().manual_seed(seed)
    steps = 2 * min(200, max(75, size // 16))  # more rows can teach it more
    batches = torch.multinomial(draws, steps * _BATCH, replacement=True, generator=generator).view(steps, -1)
    pull = (0.6 + 50 / size) / size  # toward the starting values
    experts, joint = opinions.split(present.shape[1])
    signs, given = Gate.inputs(experts, present, model.log_prior), experts.log_probabilities

    def gate_loss(rows: Tensor) -> Tensor:
        fused = model.gate(signs[rows], given[rows], fallback[rows], present[rows], model.log_prior)
        p_true = fused.scores.detach()[torch.arange(len(rows)), :, labels[rows]].exp()
        error = ((fused.confidence - p_true).square() * present[rows]).mean()
        return nn.functional.nll_loss(fused.log_probabilities, labels[rows]) + error

    _start(model.gate.judge, signs, present, generator)
    _descend(model.gate, gate_loss, batches, pull)
    if present.shape[1] == 1:
        return

    fused = model.gate(signs, given, fallback, present, model.log_prior)
    independent, together = fused.log_probabilities.exp(), joint.log_probabilities[:, 0].exp()
    model.mixer.alpha = out_of_fold_alpha(together[:clean], independent[:clean], labels[:clean], model.log_prior.exp())
    inputs, mixed = Mixer.inputs(experts, joint, fused, present), present.sum(1) > 1
    first, second = (p.gather(1, labels[:, None])[:, 0] for p in (together, independent))

    def mixer_loss(rows: Tensor) -> Tensor:
        likelihood = torch.lerp(first[rows], second[rows], model.mixer(inputs[rows]))
        return -(likelihood.clamp(min=1e-9).log() * mixed[rows]).mean()

    _start(model.mixer.judge, inputs, torch.ones(len(inputs), 1, dtype=torch.bool), generator)
    _descend(model.mixer, mixer_loss, batches.view(steps // 2, -1), pull)


def _start(judge: Judge, inputs: Tensor, present: Tensor, generator: torch.Generator) -> None:
    seen = torch.where(present[..., None], inputs, torch.nan)
    judge.centre = seen.nanmean(0).nan_to_num()
    judge.scale = (seen - judge.centre).square().nanmean(0).nan_to_num().sqrt() + 0.05
    judge.first.normal_(std=len(judge.first) ** -0.5, generator=generator)


@one_thread()
def _descend(module: nn.Module, loss: Callable[[Tensor], Tensor], batches: Tensor, pull: float) -> None:
    """Adam with a rate that falls to 0. Its functional form spares the second that the class takes to import."""
    weights: list[Tensor] = list(module.parameters())
    starts = [weight.clone() for weight in weights]
    means, squares = ([torch.zeros_like(weight) for weight in weights] for _ in range(2))
    counts = [torch.zeros(()) for _ in weights]
    for step, rows in enumerate(batches):
        with torch.enable_grad():
            gradients = torch.autograd.grad(loss(rows), weights)
        pulled = [g.add(weight - start, alpha=2 * pull) for g, weight, start in zip(gradients, weights, starts)]
        rate = _RATE * (1 - step / len(batches))
        options: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0.0, "lr": rate}
        adam(weights, pulled, means, squares, [], counts, fused=True, amsgrad=False, maximize=False, **options)
