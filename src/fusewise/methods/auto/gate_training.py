"""Trains the gate and the mixer on the experts' out-of-fold outputs. No other step of the method needs PyTorch."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam  # the class Adam would import the compiler, which takes a second

from fusewise.encoders.runtime import plain_torch
from fusewise.fusion.mixing import out_of_fold_alpha
from fusewise.methods.auto.gate import Gate, GateInputs, Mixer, Perceptron
from fusewise.tasks.weights import Weights
from fusewise.threads import one_torch_thread

Part = TypeVar("Part", Gate, Mixer)

_SCALE_OFFSET = 0.05  # added to each signal's spread, so that a nearly constant one is not magnified
_ADAM: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0.0}
_ADAM |= {"amsgrad": False, "maximize": False, "fused": True}
_BATCH, _LEARNING_RATE = 256, 0.04
_ROWS_PER_STEP, _FEWEST_STEPS, _MOST_STEPS = 16, 75, 200  # of the mixer; the gate takes twice as many, half as large
# The penalty on moving from the starting values is (_PULL + _FEW_ROWS_PULL / rows) / rows.
_PULL, _FEW_ROWS_PULL = 0.6, 50
_NETWORK_WEIGHTS = ("hidden_weights", "hidden_bias", "output_weights", "output_bias")


@dataclass
class GateTrainer:
    """Each of its k examples is one target of one scenario.

    Parameters
    ----------
    outcomes : the true outcome (k,) of each example.
    frequencies : how often (k,) to draw each.
    rows : how many independent training rows are behind them. The fewer, the less the networks may learn.
    """

    outcomes: np.ndarray
    frequencies: np.ndarray
    rows: int
    seed: int

    @plain_torch()
    def __post_init__(self) -> None:
        self.generator = torch.Generator().manual_seed(self.seed)
        self.steps = min(_MOST_STEPS, max(_FEWEST_STEPS, self.rows // _ROWS_PER_STEP))
        frequencies = torch.from_numpy(self.frequencies)
        self.draws = torch.multinomial(frequencies, 2 * self.steps * _BATCH, replacement=True, generator=self.generator)

    @plain_torch()
    def train_gate(self, gate: Gate, inputs: GateInputs) -> Gate:
        """Minimise the fused log-loss, plus the error of each modality's predicted probability of the truth."""
        tensors = [torch.from_numpy(part) for part in inputs]
        outcomes = torch.from_numpy(self.outcomes)[:, None, None, None]

        def loss(gate: Gate, batch: Tensor) -> Tensor:
            own = GateInputs(*(part.index_select(0, batch) for part in tensors))
            fused, truth = gate(own), outcomes[batch]
            p_true = fused.alone.detach().take_along_dim(truth, -1)[..., 0].exp()
            confidence_error = ((fused.confidence - p_true).square() * own.present).mean()
            return confidence_error - fused.log_probabilities.take_along_dim(truth, -1).mean()

        gate = replace(gate, network=self._started(gate.network, inputs.signals, inputs.present))
        return self._minimise(loss, gate, ("log_sharpness", "overlap"), 2 * self.steps)

    @plain_torch()
    def best_alpha(
        self, joint: np.ndarray, fused: np.ndarray, prior: np.ndarray, clean: np.ndarray, weights: Weights = None
    ) -> np.ndarray:
        """auto-CODES's alpha, from the probabilities (k, O) of the examples that `clean` (k,) marks."""
        arguments = (torch.from_numpy(part[clean]) for part in (joint, fused, self.outcomes, prior))
        counts = None if weights is None else torch.from_numpy(weights[clean])
        return out_of_fold_alpha(*arguments, weights=counts).numpy()

    @plain_torch()
    def train_mixer(
        self, mixer: Mixer, signals: np.ndarray, joint: np.ndarray, fused: np.ndarray, mixed: np.ndarray
    ) -> Mixer:
        """Minimise the mixture's log-loss, on the examples (k,) in which the joint expert takes part."""
        truth = np.arange(len(self.outcomes)), self.outcomes
        inputs, joint_likelihood, fused_likelihood, counted = map(
            torch.from_numpy, (signals, joint[truth], fused[truth], mixed)
        )

        def loss(mixer: Mixer, batch: Tensor) -> Tensor:
            alpha = mixer(inputs[batch]).flatten()
            likelihood = torch.lerp(joint_likelihood[batch], fused_likelihood[batch], alpha)
            return -(likelihood.clamp(min=1e-9).log() * counted[batch]).mean()

        mixer = replace(mixer, network=self._started(mixer.network, signals, np.ones(signals.shape[:-1], bool)))
        return self._minimise(loss, mixer, (), self.steps)

    def _started(self, network: Perceptron, signals: np.ndarray, present: np.ndarray) -> Perceptron:
        """The network with the signals' centres and scales, and a random hidden layer. It still gives zeros."""
        counted = present[..., None]
        count = counted.sum((0, 1)).clip(min=1)
        centre = (signals * counted).sum((0, 1), dtype=float) / count
        scale = np.sqrt((np.square(signals - centre) * counted).sum((0, 1)) / count) + _SCALE_OFFSET
        shape = network.hidden_weights.shape
        weights = torch.empty(shape).normal_(std=shape[0] ** -0.5, generator=self.generator).numpy()
        return replace(
            network, centre=centre.astype(np.float32), scale=scale.astype(np.float32), hidden_weights=weights
        )

    @one_torch_thread()
    def _minimise(
        self, loss: Callable[[Part, Tensor], Tensor], part: Part, scalars: tuple[str, ...], steps: int
    ) -> Part:
        """Train the part's network and the named scalars by Adam, with a rate that falls to 0."""
        part = _converted(part, np.ndarray, torch.tensor)
        weights = [getattr(part.network, name) for name in _NETWORK_WEIGHTS] + [getattr(part, name) for name in scalars]
        starts = [weight.clone() for weight in weights]
        pull = (_PULL + _FEW_ROWS_PULL / self.rows) / self.rows
        means, squares = ([torch.zeros_like(weight.requires_grad_()) for weight in weights] for _ in range(2))
        counts = [torch.zeros(()) for _ in weights]
        for step, batch in enumerate(self.draws.view(steps, -1)):
            with torch.enable_grad():
                gradients = torch.autograd.grad(loss(part, batch), weights)
            pulled = [own.add(weight - start, alpha=2 * pull) for own, weight, start in zip(gradients, weights, starts)]
            adam(weights, pulled, means, squares, [], counts, lr=_LEARNING_RATE * (1 - step / steps), **_ADAM)
        return _converted(part, Tensor, lambda tensor: tensor.numpy(force=True))


def _converted(part: Any, kind: type, convert: Callable[[Any], Any]) -> Any:
    """A gate, a mixer or a network with each array of one kind converted to the other."""
    changes = {name: convert(value) for name, value in vars(part).items() if isinstance(value, kind)}
    if not isinstance(part, Perceptron):
        changes["network"] = _converted(part.network, kind, convert)
    return replace(part, **changes)
