"""The gradient loop: epochs, validation, early stopping and resuming."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from fusewise import progress
from fusewise.errors import InputError
from fusewise.fusion.measures import weight_change
from fusewise.methods.papers import checkpoint
from fusewise.methods.papers.batches import BatchLoader
from fusewise.methods.papers.distributed import ProcessGroup
from fusewise.methods.papers.objective import Objective
from fusewise.methods.papers.splits import batches, shuffled_batches
from fusewise.models.network import Network
from fusewise.models.scores import has_classes, output_width
from fusewise.models.seeds import seeded

_MIN_VALIDATION_ROWS = 8  # with fewer, the best epoch would be chosen by luck
_MIN_IMPROVEMENT = 1e-3  # the fall in the validation error that renews the patience
_MAX_GRADIENT_NORM = 5.0
_ADAM_BETAS = (0.9, 0.99)
_ENCODER_WEIGHT_DECAY = 0.01
_WARM_UP = 0.1  # the share of fine-tuning over which the rates rise
_DECAY_EVERY = 10  # epochs
_PREDICTION_BATCH = 256  # rows, or dialogues
_SEED_STRIDE = 100_003  # more than any number of epochs, so that two seeds never share an epoch's shuffle


@dataclass(frozen=True)
class Schedule:
    """How long and how fast one stage trains."""

    epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    decay: float  # of the rates, every ten epochs
    patience: int | None
    encoder_rates: tuple[float, ...] = ()  # with any, every rate warms up and then falls to 0

    def factor(self, epoch: float) -> float:
        """What the rates are multiplied by at a fractional epoch.

        PyTorch's schedulers count steps, and with dialogues the number of steps can differ from epoch to epoch.
        """
        if not self.encoder_rates:
            return self.decay ** (epoch // _DECAY_EVERY)
        done = epoch / self.epochs
        return min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))


@dataclass
class TrainingState:
    """How far training has come."""

    epoch: int = 0
    best_epoch: int = 0
    best_score: float = np.inf
    improved: int = 0  # the last epoch that made real progress
    curves: dict[str, list[Any]] = field(default_factory=dict)


class Predictions(NamedTuple):
    """A network's class probabilities (n, C), or its scores (n, K) for another task, and modality weights (n, M)."""

    outputs: Tensor
    weights: Tensor  # zeros for a network without them


@torch.no_grad()
def predict_rows(network: Network, loader: BatchLoader, rows: Tensor, processes: ProcessGroup) -> Predictions:
    """The predictions, on the CPU, for rows whose indices are in rising order."""
    network.to(processes.device).eval()
    loader.eval()
    task = loader.data.task
    outputs = torch.zeros(len(rows), output_width(task))
    weights = torch.zeros(len(rows), len(loader.data.modalities))
    for pieces in processes.shard(batches(rows, loader.context, _PREDICTION_BATCH) if len(rows) else []):
        batch = loader(torch.cat(pieces))
        output = network.validate(batch.vectors, batch.present, batch.context)
        places = torch.searchsorted(rows, batch.rows)
        outputs[places] = (output.probabilities if has_classes(task) else output.task_scores()).float().cpu()
        if output.weights is not None:
            weights[places] = output.weights.float().cpu()
    return Predictions(processes.sum(outputs), processes.sum(weights))


class TrainingLoop:
    """Trains an objective's network, and the loader's encoders with it, and leaves them at their best epoch.

    Each epoch's randomness follows from the seed and its number, so a checkpoint needs no generator's state.
    """

    def __init__(
        self,
        objective: Objective,
        loader: BatchLoader,
        rows: Tensor,
        validation: Tensor,
        schedule: Schedule,
        processes: ProcessGroup,
    ) -> None:
        self.objective, self.loader, self.rows, self.validation = objective, loader, rows, validation
        self.schedule, self.processes = schedule, processes
        self.state = TrainingState()
        self.modules = nn.ModuleList([objective, loader]).to(processes.device)
        self.rates = [schedule.learning_rate, *schedule.encoder_rates]
        groups = [{"params": _trainable(objective), "weight_decay": schedule.weight_decay}]
        for encoder in loader.encoders.values():
            groups.append({"params": _trainable(encoder), "weight_decay": _ENCODER_WEIGHT_DECAY})
        self.parameters = _trainable(self.modules)
        self.optimiser = torch.optim.AdamW(groups, betas=_ADAM_BETAS, fused=True)
        self.best: dict[str, Tensor] = {}

    def train(self, seed: int, title: str, file: Path | None) -> dict[str, Any]:
        """Train under a progress bar's title, with a checkpoint file if one is given. Returns the history."""
        resumed = file is not None and self._resume(file)
        before = predict_rows(self.objective.network, self.loader, self.validation, self.processes)
        if self.loader.encoders and not resumed:  # tuning has to beat the frozen encoders
            self._validate(before)
        with progress.task(title, self.schedule.epochs) as advance:
            advance(self.state.epoch)
            while not self._finished():
                generator = torch.Generator().manual_seed(seed * _SEED_STRIDE + self.state.epoch)
                with seeded(self.processes.device, seed, self.state.epoch, self.processes.rank), torch.enable_grad():
                    loss = self._epoch(generator)
                self.state.epoch += 1
                after = predict_rows(self.objective.network, self.loader, self.validation, self.processes)
                scores = {"loss": loss} | self._validate(after)
                if after.weights.any():
                    scores["weight_change"] = weight_change(before.weights, after.weights).tolist()
                for name, score in scores.items():
                    self.state.curves.setdefault(name, []).append(score)
                before = after
                if file and self.processes.is_main:
                    checkpoint.write(file, self._snapshot())
                advance(1)
            advance(self.schedule.epochs - self.state.epoch)
        self.modules.load_state_dict(self.best, strict=False)
        self.modules.zero_grad()
        return self.state.curves | {"best_epoch": self.state.best_epoch}

    def _finished(self) -> bool:
        state, patience = self.state, self.schedule.patience
        stalled = patience is not None and state.epoch - state.improved >= patience
        return stalled or state.epoch >= self.schedule.epochs

    def _epoch(self, generator: torch.Generator) -> float:
        self.modules.train()
        self.objective.start_epoch(self.rows, self.loader.labels, generator)
        drawn = shuffled_batches(self.rows, self.loader.context, self.schedule.batch_size, generator)
        summed = torch.zeros((), device=self.processes.device)
        for step, pieces in enumerate(drawn):
            factor = self.schedule.factor(self.state.epoch + (step + 0.5) / len(drawn))
            for group, rate in zip(self.optimiser.param_groups, self.rates):
                group["lr"] = rate * factor
            self.optimiser.zero_grad()
            if own_pieces := self.processes.shard(pieces):
                rows = torch.cat(own_pieces)
                loss = self.objective(self.loader, rows) * len(rows)
                (loss * len(drawn) / len(self.rows)).backward()  # a row counts the same in a batch of any size
                summed += loss.detach()
            self.processes.sum_gradients(self.parameters)
            nn.utils.clip_grad_norm_(self.parameters, _MAX_GRADIENT_NORM)
            self.optimiser.step()
        self.objective.end_epoch(self.processes)
        mean = float(self.processes.sum(summed)) / len(self.rows)
        if not np.isfinite(mean):
            raise InputError(f"Training diverged in epoch {self.state.epoch + 1}. Lower the method's learning_rate.")
        return mean

    def _validate(self, given: Predictions) -> dict[str, Any]:
        """Score the validation rows, and keep the weights if they are the best so far."""
        state, labels = self.state, self.loader.labels[self.validation]
        task = self.loader.data.task
        if has_classes(task):
            truth = nn.functional.one_hot(labels, given.outputs.shape[1])
            error = float((given.outputs - truth).square().sum(1).mean())
            accuracy = float((given.outputs.argmax(1) == labels).float().mean())
            scores = {"validation_brier": error, "validation_accuracy": accuracy}
        else:
            losses, _ = task.loss(given.outputs.numpy(), labels.numpy())
            error = float(losses.sum()) / max(1, len(losses))
            scores = {"validation_loss": error}
        if len(labels) < _MIN_VALIDATION_ROWS:
            state.best_epoch = state.improved = state.epoch
        elif error < state.best_score:
            if error < state.best_score - _MIN_IMPROVEMENT:
                state.improved = state.epoch
            state.best_epoch, state.best_score = state.epoch, error
            self.best = {name: tensor.to("cpu", copy=True) for name, tensor in self._unfrozen_tensors().items()}
        return scores if len(labels) else {}

    def _unfrozen_tensors(self) -> dict[str, Tensor]:
        frozen = {name for name, parameter in self.modules.named_parameters() if not parameter.requires_grad}
        state = self.modules.state_dict()
        return {name: value for name, value in state.items() if name not in frozen and isinstance(value, Tensor)}

    def _snapshot(self) -> checkpoint.Snapshot:
        if self._finished():
            return checkpoint.Snapshot(asdict(self.state), {"now": self.best or self._unfrozen_tensors()})
        moments = {str(place): state for place, state in self.optimiser.state_dict()["state"].items()}
        return checkpoint.Snapshot(asdict(self.state), {"now": self._unfrozen_tensors(), "best": self.best, **moments})

    def _resume(self, file: Path) -> bool:
        snapshot = self.processes.broadcast(checkpoint.read(file) if self.processes.is_main else None)
        if snapshot is None:
            return False
        self.state = TrainingState(**snapshot.record)
        self.best = snapshot.sections.pop("best", {})
        self.modules.load_state_dict(snapshot.sections.pop("now"), strict=False)
        moments = {int(place): state for place, state in snapshot.sections.items()}
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})
        return True


def _trainable(module: nn.Module) -> list[nn.Parameter]:
    return [parameter for parameter in module.parameters() if parameter.requires_grad]
