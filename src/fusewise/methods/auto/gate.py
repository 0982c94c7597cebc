"""The gate weighs the modalities' experts, and the mixer weighs their fusion against the joint expert.

Both are written against the array API: they hold PyTorch tensors while they train, and NumPy arrays afterwards.
Shapes are for n rows, T targets, M modalities and O outcomes.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fusewise.fusion.arrays import Array, detached, log_softmax, logit, namespace, sigmoid, softplus
from fusewise.fusion.pdf import calibrated_co_belief, masked_softmax
from fusewise.methods.auto.signals import GATE_SIGNALS

# What the gate's network gives for each expert, in order. Each is 0 until it is trained.
GATE_OUTPUTS = ("confidence", "weight", "strength", "floor", "fallback")
_TOP, _FADE = GATE_SIGNALS.index("top"), GATE_SIGNALS.index("fade")
_HIDDEN_UNITS = 16
_START_LOG_SHARPNESS, _START_OVERLAP = -1.5, 0.25
_SOFTPLUS_OF_ONE = math.log(math.e - 1)  # so that an untrained strength is 1


@dataclass(frozen=True, eq=False)
class Perceptron:
    """A network with one hidden layer. It is shared by M members, each with its own input scales and biases."""

    centre: Array  # (M, inputs)
    scale: Array  # (M, inputs)
    hidden_weights: Array  # (inputs, hidden)
    hidden_bias: Array  # (M, hidden)
    output_weights: Array  # (hidden, outputs)
    output_bias: Array  # (M, outputs)
    largest_input: float = 6.0  # in standard deviations

    def __call__(self, inputs: Array) -> Array:
        """From (..., M, inputs) to (..., M, outputs)."""
        xp = namespace(inputs)
        standard = xp.clip((inputs - self.centre) / self.scale, -self.largest_input, self.largest_input)
        hidden = xp.tanh(_product(standard, self.hidden_weights) + self.hidden_bias)
        return _product(hidden, self.output_weights) + self.output_bias


class GateInputs(NamedTuple):
    signals: Array  # (n, T, M, len(GATE_SIGNALS))
    experts: Array  # (n, T, M, O) their log-probabilities
    fallbacks: Array  # (n, T, M, O) the log-likelihood ratios of their linear models
    present: Array  # (n, 1, M)
    log_prior: Array  # (T, 1, O), or (n, 1, 1, O) where each row stands for one target


class Fused(NamedTuple):
    log_probabilities: Array  # (n, T, 1, O)
    contributions: Array  # (n, T, M, O) what each modality adds to them
    confidence: Array  # (n, T, M) each modality's predicted probability of the true outcome
    alone: Array  # (n, T, M, O) each modality's own log-probabilities


@dataclass(frozen=True, eq=False)
class Gate:
    """PDF's Calibrated Co-Belief, with a learned sharpness, and for each expert a weight, strength and floor."""

    network: Perceptron
    log_sharpness: Array  # it multiplies Co-Belief, whose plain softmax cannot take one weight of two below 0.12
    overlap: Array  # 0 if the experts' evidence is independent, and 1 if they repeat each other
    fallback_bias: float = 10.0  # the log-odds of using the linear model where the expert has faded to nothing
    fallback_slope: float = 13.5  # how far those log-odds fall for an expert that has not faded at all
    floor_bias: float = -3.0  # the log-odds that an expert is talking nonsense, before training
    least_floor: float = 1e-6
    confidence_margin: float = 0.01  # an expert's top probability is kept this far from 0 and 1

    def __call__(self, inputs: GateInputs, familiarity: Array | float = 1.0) -> Fused:
        """Fuse the experts. `familiarity` (n, 1, M) scales each one's evidence."""
        xp, present, log_prior = namespace(inputs.signals), inputs.present, inputs.log_prior
        learned = dict(zip(GATE_OUTPUTS, xp.moveaxis(self.network(inputs.signals), -1, 0)))

        # Far from the training rows the expert's scores fall to zero, so its linear model is used there.
        fallback_odds = learned["fallback"] + self.fallback_bias - self.fallback_slope * inputs.signals[..., _FADE]
        toward_fallback = inputs.fallbacks + log_prior - inputs.experts
        alone = log_softmax(inputs.experts + sigmoid(fallback_odds)[..., None] * toward_fallback)

        confidence = sigmoid(logit(inputs.signals[..., _TOP], self.confidence_margin) + learned["confidence"])
        belief = calibrated_co_belief(detached(confidence), detached(alone), present)
        shares = masked_softmax(xp.exp(self.log_sharpness) * belief + learned["weight"], present)

        count = xp.clip(xp.sum(xp.astype(present, shares.dtype), axis=-1, keepdims=True), min=1)
        strengths = softplus(learned["strength"] + _SOFTPLUS_OF_ONE) * present
        total_strength = xp.sum(strengths, axis=-1, keepdims=True) / count**self.overlap

        # A floor under each likelihood ratio keeps one expert that is confidently wrong from ruling an outcome out.
        floor = xp.clip(sigmoid(learned["floor"] + self.floor_bias), min=self.least_floor)[..., None]
        evidence = xp.log(floor + (1 - floor) * xp.exp(alone - log_prior))
        contributions = evidence * (shares * total_strength * familiarity)[..., None]
        fused = log_softmax(xp.sum(contributions, axis=-2, keepdims=True) + log_prior)
        return Fused(fused, contributions, confidence, alone)


@dataclass(frozen=True, eq=False)
class Mixer:
    """Adjusts alpha row by row, because the joint expert fails when any modality does."""

    network: Perceptron
    alpha: Array  # the share of the fused experts that is best over all the clean rows
    alpha_margin: float = 0.02  # it is kept this far from 0 and 1, so that a row can still move it

    def __call__(self, signals: Array) -> Array:
        """Each row's alpha (n, T, 1), from signals (n, T, 1, len(MIXER_SIGNALS))."""
        return sigmoid(logit(self.alpha, self.alpha_margin) + self.network(signals)[..., 0])


def untrained_network(members: int, inputs: int, outputs: int) -> Perceptron:
    """One that gives zeros."""
    return Perceptron(
        centre=np.zeros((members, inputs), np.float32),
        scale=np.ones((members, inputs), np.float32),
        hidden_weights=np.zeros((inputs, _HIDDEN_UNITS), np.float32),
        hidden_bias=np.zeros((members, _HIDDEN_UNITS), np.float32),
        output_weights=np.zeros((_HIDDEN_UNITS, outputs), np.float32),
        output_bias=np.zeros((members, outputs), np.float32),
    )


def untrained_gate(modalities: int, inputs: int) -> Gate:
    network = untrained_network(modalities, inputs, len(GATE_OUTPUTS))
    return Gate(network, np.array(_START_LOG_SHARPNESS, np.float32), np.array(_START_OVERLAP, np.float32))


def _product(values: Array, matrix: Array) -> Array:
    """`values @ matrix` as one large product. NumPy would make a small one for each row."""
    rows = values.reshape(-1, values.shape[-1])
    # In float32, a row's last digit would depend on its place in the batch.
    product = (rows.astype(float) @ matrix).astype(rows.dtype) if isinstance(rows, np.ndarray) else rows @ matrix
    return product.reshape(*values.shape[:-1], -1)
