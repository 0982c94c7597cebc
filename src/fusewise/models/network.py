"""What the networks that train by gradient descent share."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from fusewise.encoders.runtime import plain_torch
from fusewise.errors import InputError
from fusewise.modalities.rows import Context, Rows
from fusewise.models.base import Model, ModelOutput
from fusewise.models.saved_names import saved_name
from fusewise.models.scores import QuantityCalibration, has_classes, output_from_scores
from fusewise.models.seeds import seeded
from fusewise.tasks.base import Task

_MAX_DEVIATIONS = 1e6  # from the mean: it keeps the arithmetic finite, and leaves noise as it is


class Output(NamedTuple):
    """A network's answer for n rows, M modalities and C classes. It leaves out what it does not have.

    For a quantity or for tags, `logits` and `scores` hold the task's scores, and `probabilities` is not read.
    """

    probabilities: Tensor  # (n, C)
    scores: Tensor | None = None  # (n, M, C) logits of each modality alone
    weights: Tensor | None = None  # (n, M), 0 where missing; they sum to 1 where any is present
    alpha: Tensor | None = None  # (n,)
    logits: Tensor | None = None  # (n, C) whose softmax is the probabilities; a loss is more precise with them

    def task_scores(self) -> Tensor:
        """The fused scores (n, K) of a quantity or of tags."""
        if self.logits is None:
            raise InputError("For a regression or for tags, a network's forward must return Output(..., logits=...).")
        return self.logits


class RowTensors(NamedTuple):
    """Encoded rows as the arguments of a network's `forward`. They share the rows' memory."""

    vectors: list[Tensor]
    present: Tensor
    context: Context | None

    @classmethod
    def of(cls, rows: Rows) -> "RowTensors":
        context = rows.context and Context(*map(torch.from_numpy, rows.context))
        return cls([torch.from_numpy(own) for own in rows.vectors], torch.from_numpy(rows.present), context)


class Standardiser(nn.Module):
    """Centres and scales one modality's features. The trainer sets its statistics. A missing row becomes zeros."""

    mean: Tensor
    precision: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("precision", torch.ones(width))

    def forward(self, vectors: Tensor, present: Tensor) -> Tensor:
        standard = (vectors - self.mean) * self.precision
        return torch.where(present[:, None], standard.clamp(-_MAX_DEVIATIONS, _MAX_DEVIATIONS), 0)


class Network(nn.Module, Model):
    """The base of the networks that a `GradientMethod` trains.

    A subclass takes `widths`, `classes`, `hidden` and `dropout`, and writes `forward`. It is loaded as
    `type(network)(**network.config)` and its `state_dict`, so all that it learns must be in parameters or buffers.

    Parameters
    ----------
    widths : sequence of int
        The width of each modality's vectors.
    **config
        The subclass's other arguments. The trainer adds those that it built the network with.
    """

    ignores_damage = True
    quantity_calibration: QuantityCalibration | None = None  # the method sets it, for a regression

    def __init__(self, widths: Sequence[int], **config: Any) -> None:
        super().__init__()
        self.config = {"widths": list(widths), **config}
        self.standardisers = nn.ModuleList(Standardiser(width) for width in widths)

    def forward(self, vectors: list[Tensor], present: Tensor, context: Context | None = None) -> Output:
        """Answer from one finite (n, width) tensor per modality, to be ignored where `present` (n, M) is false."""
        raise NotImplementedError

    @plain_torch()
    def predict(self, rows: Rows, task: Task) -> ModelOutput:
        """Answer encoded rows, as NumPy arrays."""
        output = self(*RowTensors.of(rows))
        tensors = output._replace(logits=None)._asdict()  # for classes, the logits serve only the loss
        arrays = {name: _to_array(tensor) for name, tensor in tensors.items() if tensor is not None}
        if not has_classes(task):
            fused, own = _to_array(output.task_scores()), arrays.get("scores")
            answer = output_from_scores(task, fused, own, rows.present, self.quantity_calibration)
            return answer._replace(weights=arrays.get("weights"), alpha=arrays.get("alpha"))
        for name in arrays.keys() & {"probabilities", "scores"}:
            arrays[name] = np.expand_dims(arrays[name], -2)  # the classes are the outcomes of one target
        return ModelOutput(**arrays)

    def record(self) -> dict[str, Any]:
        """The arguments that rebuild it, and its tensors under their saved names."""
        tensors = {}
        for key, value in self.state_dict().items():
            if not isinstance(value, Tensor):
                raise InputError(f"{type(self).__name__} cannot be saved: {key} is not a tensor. Make it a buffer.")
            tensors[saved_name(key)] = _to_array(value)
        record = {"config": self.config, "tensors": tensors}
        if self.quantity_calibration:
            record["quantity_calibration"] = self.quantity_calibration._asdict()
        return record

    @classmethod
    @plain_torch()
    def restore(cls, record: dict[str, Any]) -> Self:
        """The network that gave this record, ready to predict."""
        with seeded(torch.device("cpu"), 0):  # building draws initial weights
            network = cls(**record["config"])
        keys = {saved_name(key): key for key in network.state_dict()}
        state = {keys.get(name, name): torch.tensor(array) for name, array in record["tensors"].items()}
        network.load_state_dict(state)
        if "quantity_calibration" in record:
            network.quantity_calibration = QuantityCalibration(**record["quantity_calibration"])
        return network.eval().requires_grad_(False)

    def standardise(self, vectors: list[Tensor], present: Tensor) -> list[Tensor]:
        """Each modality's vectors at the training rows' mean and scale. A missing modality becomes zeros."""
        return [scale(own, has) for scale, own, has in zip(self.standardisers, vectors, present.T)]

    def validate(self, vectors: list[Tensor], present: Tensor, context: Context | None = None) -> Output:
        """The answer by which the best epoch is chosen."""
        return self(vectors, present, context)


def tower(width: int, hidden: int, dropout: float) -> nn.Module:
    """Features of width `hidden or width`: one hidden layer, or none."""
    layers = [nn.Linear(width, hidden), nn.ReLU()] if hidden else []
    return nn.Sequential(*layers, nn.Dropout(dropout))


def concatenate(features: list[Tensor], present: Tensor) -> Tensor:
    """Side by side, with zeros for a missing modality."""
    return torch.cat([own * has[:, None] for own, has in zip(features, present.T)], 1)


def _to_array(tensor: Tensor) -> np.ndarray:
    """NumPy has no bfloat16, and float32 holds each of its values exactly."""
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy(force=True)
