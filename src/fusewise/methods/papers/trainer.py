"""One fit by gradient descent: its split, and the stages of training that share it."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, TypeVar

import numpy as np
import torch
from annotated_types import Interval
from torch import Tensor

from fusewise.encoders.base import Pretrained
from fusewise.errors import InputError
from fusewise.learners.distance import TrainingRange
from fusewise.methods.base import Method
from fusewise.methods.options import Count, Positive, Strength
from fusewise.methods.papers.batches import BatchLoader
from fusewise.methods.papers.checkpoint import checkpoint_file
from fusewise.methods.papers.distributed import ProcessGroup
from fusewise.methods.papers.loop import Schedule, TrainingLoop, predict_rows
from fusewise.methods.papers.objective import Objective
from fusewise.methods.papers.splits import fold_masks, validation_mask
from fusewise.methods.training_set import TrainingSet
from fusewise.models.dialogue import split_dialogues
from fusewise.models.network import Network, RowTensors, Standardiser
from fusewise.models.scores import output_width
from fusewise.models.seeds import seeded
from fusewise.sampling import sample_rows

_STATISTICS_ROWS = 8192  # the most from which a feature's mean and spread are estimated

# The default batch size is a share of the rows or of the dialogues, within limits.
_ROW_BATCHES, _ROWS_A_BATCH = 12, (8, 256)
_DIALOGUE_BATCHES, _DIALOGUES_A_BATCH = 6, (2, 32)

# Fine-tuning. The network is already trained, so its own learning rate is divided by a slowdown.
_FINETUNE_ROWS, _FINETUNE_DIALOGUES = 16, 2  # in a batch, for each process
_PRETRAINED_RATE, _PRETRAINED_SLOWDOWN = 2e-5, 30
_OWN_MODULE_RATE, _OWN_MODULE_SLOWDOWN = 3e-4, 3
_MAX_PRECISION = 20  # times the median: a feature that barely varied would explode at the encoder's first update

N = TypeVar("N", bound=Network)


@dataclass(kw_only=True)
class TrainingOptions(Method):
    """The options of every method that trains by gradient descent. `GradientMethod` describes them."""

    hidden: Annotated[int, Interval(ge=0)] = 256  # units in the hidden layer; 0 for none
    dropout: Annotated[float, Interval(ge=0, le=0.9)] = 0.5
    epochs: Count = 100
    batch_size: Count | None = None  # rows, or dialogues; None suits it to the data
    learning_rate: Positive = 2e-3
    weight_decay: Strength = 0.3
    decay: Annotated[float, Interval(gt=0, le=1)] = 1.0  # of the learning rate, every ten epochs
    patience: Count | None = 20  # epochs without progress; None runs them all
    validation: Annotated[float, Interval(ge=0, le=0.5)] = 0.1  # share of the rows
    checkpoint: str | Path | None = None  # a folder, from which an interrupted fit resumes
    finetune_epochs: Count = 3
    finetune_batch_size: Count | None = None
    encoder_rate: Positive | None = None
    top_blocks: Count | None = None  # of each encoder to tune; None for all of it

    def saved_options(self) -> dict[str, Any]:
        """All but `checkpoint`, a local path that does not shape the model."""
        return {name: value for name, value in self.changed_options().items() if name != "checkpoint"}


class Trainer:
    """Builds and trains the networks of one fit.

    Parameters
    ----------
    options : GradientMethod
    data : TrainingSet
    seed : int
    in_context : bool
        Whether batches hold whole dialogues, where the rows have any.

    Attributes
    ----------
    rows, validation : Tensor
        The indices of the training rows and of the validation rows.
    """

    def __init__(self, options: TrainingOptions, data: TrainingSet, seed: int, in_context: bool) -> None:
        self.options, self.data = options, data
        self.processes = ProcessGroup(data.runtime.device)
        self.seed = self.processes.broadcast(seed)
        self.context = RowTensors.of(data.rows).context if in_context else None
        self.loader = BatchLoader(data, self.context, self.processes.device)
        self.strata = data.task.strata(data.y)
        held = validation_mask(self.strata, data.groups, options.validation, np.random.default_rng(self.seed))
        self.rows = torch.from_numpy(np.flatnonzero(~held))
        self.validation = torch.from_numpy(np.flatnonzero(held))
        self.folder = None if options.checkpoint is None else Path(options.checkpoint).expanduser()
        if self.folder and self.folder.is_file():
            raise InputError(f"checkpoint must name a folder, but {self.folder} is a file.")

    def build(self, network: Callable[..., N], rows: Tensor | None = None, **config: Any) -> N:
        """A seeded network that standardises its input as these training rows require."""
        data = self.data
        indices = (self.rows if rows is None else rows).numpy()
        sizes = {"widths": data.widths, "classes": output_width(data.task)}
        arguments = sizes | {"hidden": int(self.options.hidden), "dropout": float(self.options.dropout)} | config
        with seeded(self.processes.device, self.seed):
            built = network(**arguments)
        built.config |= arguments  # so that a network need not record its own arguments to be loaded again
        for scaler, vectors, present in zip(_standardisers(built), data.rows.vectors, data.rows.present.T):
            seen = indices[present[indices]]
            if len(seen):
                measured = TrainingRange.fit(vectors[seen[sample_rows(len(seen), _STATISTICS_ROWS)]])
                scaler.mean, scaler.precision = torch.from_numpy(measured.mean), torch.from_numpy(measured.precision)
            else:
                scaler.precision.zero_()
        return built

    def train(self, objective: Objective, rows: Tensor | None = None, title: str = "Training") -> dict[str, Any]:
        """Train on the frozen vectors. Returns the history."""
        rows = self.rows if rows is None else rows
        return self._run(objective, self.loader, rows, self._schedule(rows), title)

    def finetune(self, objective: Objective) -> tuple[TrainingSet, dict[str, Any]]:
        """Train a warm network with its encoders. Returns the rows as those now read them, and the history."""
        loader = BatchLoader(self.data, self.context, self.processes.device)
        loader.unfreeze(self.options.top_blocks)
        if not loader.encoders:
            warnings.warn("finetune=True changes nothing: no modality has an encoder to train.", stacklevel=2)
            return self.data, {}
        for place, scaler in enumerate(_standardisers(objective.network)):
            if str(place % len(self.data.modalities)) in loader.encoders:
                typical = scaler.precision[scaler.precision > 0].median().nan_to_num(1)
                scaler.precision.clamp_(max=_MAX_PRECISION * typical)
        schedule = self._finetune_schedule(loader)
        history = self._run(objective, loader, self.rows, schedule, "Fine-tuning")
        return loader.tuned_data(), history

    def folds(self, count: int) -> list[tuple[Tensor, Tensor]]:
        """The training rows, split again: for each fold, the rows to train on and those to score."""
        rows, rng = self.rows.numpy(), np.random.default_rng([self.seed, count])
        masks = fold_masks(self.strata[rows], self.data.groups[rows], count, rng)
        return [(self.rows[~held], self.rows[held]) for held in masks if held.any()]

    def probabilities(self, network: Network, rows: Tensor) -> Tensor:
        """The network's class probabilities for rows whose indices are in rising order."""
        return predict_rows(network, self.loader, rows, self.processes).outputs

    def _schedule(self, rows: Tensor) -> Schedule:
        options = self.options
        if self.context:
            dialogues = split_dialogues(self.context.dialogue[rows])
            suited = np.clip(len(dialogues) // _DIALOGUE_BATCHES, *_DIALOGUES_A_BATCH)
        else:
            suited = np.clip(len(rows) // _ROW_BATCHES, *_ROWS_A_BATCH)
        size = int(options.batch_size or suited)
        return Schedule(
            options.epochs, size, options.learning_rate, options.weight_decay, options.decay, options.patience
        )

    def _finetune_schedule(self, loader: BatchLoader) -> Schedule:
        options = self.options
        pretrained = [isinstance(self.data.modalities[int(m)].encoder, Pretrained) for m in loader.encoders]
        default_rates = [_PRETRAINED_RATE if is_pretrained else _OWN_MODULE_RATE for is_pretrained in pretrained]
        slowdown = _PRETRAINED_SLOWDOWN if all(pretrained) else _OWN_MODULE_SLOWDOWN
        per_process = _FINETUNE_DIALOGUES if self.context else _FINETUNE_ROWS
        return replace(
            self._schedule(self.rows),
            epochs=options.finetune_epochs,
            batch_size=options.finetune_batch_size or per_process * self.processes.size,
            learning_rate=options.learning_rate / slowdown,
            encoder_rates=tuple(options.encoder_rate or rate for rate in default_rates),
        )

    def _run(self, objective: Objective, loader: BatchLoader, rows: Tensor, schedule: Schedule, title: str) -> Any:
        loop = TrainingLoop(objective, loader, rows, self.validation, schedule, self.processes)
        if self.folder is None:
            return loop.train(self.seed, title, None)
        method = self.options.name, self.options.saved_options()
        settings = *method, objective.network.config, self.seed, self.processes.size, title
        inputs = [*loader.frozen.vectors, loader.frozen.present, loader.labels, *(self.context or ())]
        tensors = [*inputs, rows, self.validation, *loop.modules.state_dict().values()]
        return loop.train(self.seed, title, checkpoint_file(self.folder, settings, tensors))


def _standardisers(network: Network) -> list[Standardiser]:
    """One a modality, in order, for each network within it."""
    return [module for module in network.modules() if isinstance(module, Standardiser)]
