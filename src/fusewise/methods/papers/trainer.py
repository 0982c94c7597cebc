"""One fit by gradient descent: its split, and the runs that share it."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from fusewise.encoders.base import Pretrained
from fusewise.errors import InputError
from fusewise.learners.distance import TrainingRange
from fusewise.methods.base import Method
from fusewise.methods.options import Count, Positive, Range, Strength
from fusewise.methods.papers.checkpoint import checkpoint_file
from fusewise.methods.papers.loop import Run, Schedule, answer
from fusewise.methods.papers.objective import Objective
from fusewise.methods.papers.reader import Reader
from fusewise.methods.papers.seeds import seeded
from fusewise.methods.papers.splits import deal, validation_mask
from fusewise.methods.papers.team import Team
from fusewise.methods.training_set import TrainingSet
from fusewise.models.dialogue import split_dialogues
from fusewise.models.network import Network, RowTensors, Standardiser

_PRETRAINED_RATE, _OWN_MODULE_RATE = 2e-5, 3e-4
N = TypeVar("N", bound=Network)


@dataclass(kw_only=True)
class Options(Method):
    """The options of every method that trains by gradient descent."""

    hidden: Annotated[int, Range(0)] = 256  # units in the hidden layer; 0 for none
    dropout: Annotated[float, Range(0, 0.9)] = 0.5
    epochs: Count = 100
    batch_size: Count | None = None  # rows, or dialogues; None suits it to the data
    learning_rate: Positive = 2e-3
    weight_decay: Strength = 0.3
    decay: Annotated[float, Range(0, 1, above=True)] = 1.0  # of the learning rate, every ten epochs
    patience: Count | None = 20  # epochs without progress; None runs them all
    validation: Annotated[float, Range(0, 0.5)] = 0.1  # share of the rows
    checkpoint: str | Path | None = None  # a folder, from which an interrupted fit resumes
    finetune_epochs: Count = 3
    finetune_batch_size: Count | None = None
    encoder_rate: Positive | None = None
    top_blocks: Count | None = None  # of each encoder to tune; None for all of it

    def saved_options(self) -> dict[str, Any]:
        return {name: value for name, value in self.changed_options().items() if name != "checkpoint"}


class Trainer:
    def __init__(self, options: Options, data: TrainingSet, seed: int, in_context: bool) -> None:
        self.options, self.data, self.team = options, data, Team(data.runtime.device)
        self.seed = self.team.agree(seed)
        self.context = RowTensors.of(data.rows).context if in_context else None
        self.reader = Reader(data, self.context, self.team.device)
        held = validation_mask(data.y, data.groups, options.validation, np.random.default_rng(self.seed))
        self.rows, self.validation = (torch.from_numpy(np.flatnonzero(mask)) for mask in (~held, held))
        self.folder = None if options.checkpoint is None else Path(options.checkpoint).expanduser()
        if self.folder and self.folder.is_file():
            raise InputError(f"checkpoint must name a folder, but {self.folder} is a file.")

    def build(self, network: Callable[..., N], rows: Tensor | None = None, **config: Any) -> N:
        """A seeded network that standardises its input as these training rows require."""
        rows, data, options = self.rows if rows is None else rows, self.data, self.options
        shape = {"widths": data.widths, "classes": data.task.prior.size}
        with seeded(self.team.device, self.seed):
            built = network(**shape, hidden=int(options.hidden), dropout=float(options.dropout), **config)
        for scaler, vectors, present in zip(_standardisers(built), data.rows.vectors, data.rows.present.T):
            if len(seen := rows.numpy()[present[rows.numpy()]]):
                measured = TrainingRange.fit(vectors[seen[:: 1 + len(seen) // 8192]])
                scaler.mean, scaler.precision = torch.from_numpy(measured.mean), torch.from_numpy(measured.precision)
            else:
                scaler.precision.zero_()
        return built

    def train(self, objective: Objective, rows: Tensor | None = None, title: str = "Training") -> dict[str, Any]:
        """Train on the frozen vectors. Returns the history."""
        rows = self.rows if rows is None else rows
        return self._run(objective, self.reader, rows, self._schedule(rows), title)

    def finetune(self, objective: Objective) -> tuple[TrainingSet, dict[str, Any]]:
        """Train a warm network with its encoders. Returns the rows as those now read them, and the history."""
        options, reader = self.options, Reader(self.data, self.context, self.team.device)
        reader.unfreeze(options.top_blocks)
        if not reader.encoders:
            warnings.warn("finetune=True changes nothing: no modality has an encoder to train.", stacklevel=2)
            return self.data, {}
        for place, scaler in enumerate(_standardisers(objective.network)):
            if str(place % len(self.data.modalities)) in reader.encoders:
                # A feature that barely varied would explode at the encoder's first update.
                scaler.precision.clamp_(max=20 * scaler.precision[scaler.precision > 0].median().nan_to_num(1))
        pretrained = [isinstance(self.data.modalities[int(m)].encoder, Pretrained) for m in reader.encoders]
        schedule = replace(
            self._schedule(self.rows),
            epochs=options.finetune_epochs,
            batch_size=options.finetune_batch_size or (2 if self.context else 16) * self.team.size,
            learning_rate=options.learning_rate / (30 if all(pretrained) else 3),  # a warm head needs little
            encoder_rates=tuple(
                options.encoder_rate or (_PRETRAINED_RATE if p else _OWN_MODULE_RATE) for p in pretrained
            ),
        )
        history = self._run(objective, reader, self.rows, schedule, "Fine-tuning")
        return reader.tuned_data(), history

    def folds(self, count: int) -> list[tuple[Tensor, Tensor]]:
        """The training rows, split again: for each fold, the rows to train on and those to score."""
        rows, rng = self.rows.numpy(), np.random.default_rng([self.seed, count])
        masks = deal(self.data.y[rows], self.data.groups[rows], count, rng)
        return [(self.rows[~held], self.rows[held]) for held in masks if held.any()]

    def probabilities(self, network: Network, rows: Tensor) -> Tensor:
        return answer(network, self.reader, rows, self.team).probabilities

    def _schedule(self, rows: Tensor) -> Schedule:
        options = self.options
        if self.context:
            suited = np.clip(len(split_dialogues(self.context.dialogue[rows])) // 6, 2, 32)
        else:
            suited = np.clip(len(rows) // 12, 8, 256)
        size = int(options.batch_size or suited)
        return Schedule(
            options.epochs, size, options.learning_rate, options.weight_decay, options.decay, options.patience
        )

    def _run(self, objective: Objective, reader: Reader, rows: Tensor, schedule: Schedule, title: str) -> Any:
        run, file = Run(objective, reader, rows, self.validation, schedule, self.team), None
        if self.folder:
            options = self.options
            settings = options.name, options.saved_options(), objective.network.config, self.seed, self.team.size, title
            given = [
                *reader.frozen.vectors,
                reader.frozen.present,
                reader.labels,
                *(self.context or ()),
                rows,
                self.validation,
            ]
            file = checkpoint_file(self.folder, settings, [*given, *run.modules.state_dict().values()])
        return run.train(self.seed, title, file)


def _standardisers(network: Network) -> list[Standardiser]:
    """One a modality, in order, for each network within it."""
    return [module for module in network.modules() if isinstance(module, Standardiser)]
