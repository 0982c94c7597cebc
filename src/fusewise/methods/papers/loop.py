"""The gradient loop: epochs, validation, early stopping and resuming."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from fusewise import progress
from fusewise.errors import InputError
from fusewise.fusion import weight_change
from fusewise.methods.papers import checkpoint
from fusewise.methods.papers.objective import Objective
from fusewise.methods.papers.reader import Reader
from fusewise.methods.papers.seeds import seeded
from fusewise.methods.papers.splits import batches, shuffled_batches
from fusewise.methods.papers.team import Team
from fusewise.models.network import Network

_FEWEST_TO_JUDGE = 8  # validation rows; with fewer, the best epoch would be chosen by luck
_PROGRESS = 1e-3  # the fall in Brier score that renews the patience
_LARGEST_GRADIENT = 5.0


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    decay: float  # of the rates, every ten epochs
    patience: int | None
    encoder_rates: tuple[float, ...] = ()  # with any, every rate warms up and then falls to 0

    def factor(self, epoch: float) -> float:
        done = epoch / self.epochs
        return min(done / 0.1, (1 - done) / 0.9) if self.encoder_rates else self.decay ** (epoch // 10)


@dataclass
class Record:
    """How far a run has come."""

    epoch: int = 0
    best_epoch: int = 0
    best_score: float = np.inf
    improved: int = 0  # the last epoch that made real progress
    curves: dict[str, list[Any]] = field(default_factory=dict)


class Answer(NamedTuple):
    probabilities: Tensor
    weights: Tensor  # zeros for a network without them


@torch.no_grad()
def answer(network: Network, reader: Reader, rows: Tensor, team: Team) -> Answer:
    """For rows in rising order, on the CPU."""
    network.to(team.device).eval()
    reader.eval()
    probabilities = torch.zeros(len(rows), reader.data.task.prior.size)
    weights = torch.zeros(len(rows), len(reader.data.modalities))
    for pieces in team.share(batches(rows, reader.context, 256) if len(rows) else []):
        batch = reader(torch.cat(pieces))
        output = network.validate(batch.vectors, batch.present, batch.context)
        places = torch.searchsorted(rows, batch.rows)
        probabilities[places] = output.probabilities.cpu()
        if output.weights is not None:
            weights[places] = output.weights.cpu()
    return Answer(team.total(probabilities), team.total(weights))


class Run:
    """Trains an objective's network, and the reader's encoders with it, and leaves them at their best epoch.

    Each epoch's randomness follows from the seed and its number, so a checkpoint needs no generator's state.
    """

    def __init__(
        self, objective: Objective, reader: Reader, rows: Tensor, validation: Tensor, schedule: Schedule, team: Team
    ) -> None:
        self.objective, self.reader, self.rows, self.validation = objective, reader, rows, validation
        self.schedule, self.team, self.record = schedule, team, Record()
        self.modules = nn.ModuleList([objective, reader]).to(team.device)
        self.rates = [schedule.learning_rate, *schedule.encoder_rates]
        parts = [objective, *reader.encoders.values()]
        groups = [{"params": [p for p in part.parameters() if p.requires_grad]} for part in parts]
        groups[0]["weight_decay"] = schedule.weight_decay  # type: ignore[assignment]
        self.parameters = [parameter for group in groups for parameter in group["params"]]
        self.optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.99), weight_decay=0.01, fused=True)
        self.best: dict[str, Tensor] = {}

    def train(self, seed: int, title: str, file: Path | None) -> dict[str, Any]:
        """Returns the history."""
        resumed = file is not None and self._resume(file)
        before = answer(self.objective.network, self.reader, self.validation, self.team)
        if self.reader.encoders and not resumed:  # tuning has to beat the frozen encoders
            self._judge(before)
        with progress.task(title, self.schedule.epochs) as advance:
            advance(self.record.epoch)
            while not self._finished():
                with seeded(self.team.device, seed, self.record.epoch, self.team.rank), torch.enable_grad():
                    loss = self._epoch(torch.Generator().manual_seed(seed * 100_003 + self.record.epoch))
                self.record.epoch += 1
                after = answer(self.objective.network, self.reader, self.validation, self.team)
                scores = {"loss": loss} | self._judge(after)
                if after.weights.any():
                    scores["weight_change"] = weight_change(before.weights, after.weights).tolist()
                for name, score in scores.items():
                    self.record.curves.setdefault(name, []).append(score)
                before = after
                if file and self.team.leads:
                    checkpoint.write(file, self._snapshot())
                advance(1)
            advance(self.schedule.epochs - self.record.epoch)
        self.modules.load_state_dict(self.best, strict=False)
        self.modules.zero_grad()
        return self.record.curves | {"best_epoch": self.record.best_epoch}

    def _finished(self) -> bool:
        record, patience = self.record, self.schedule.patience
        return record.epoch >= self.schedule.epochs or (
            patience is not None and record.epoch - record.improved >= patience
        )

    def _epoch(self, generator: torch.Generator) -> float:
        self.modules.train()
        self.objective.start_epoch(self.rows, self.reader.labels, generator)
        drawn = shuffled_batches(self.rows, self.reader.context, self.schedule.batch_size, generator)
        summed = torch.zeros((), device=self.team.device)
        for step, pieces in enumerate(drawn):
            factor = self.schedule.factor(self.record.epoch + (step + 0.5) / len(drawn))
            for group, rate in zip(self.optimiser.param_groups, self.rates):
                group["lr"] = rate * factor
            self.optimiser.zero_grad()
            if mine := self.team.share(pieces):
                rows = torch.cat(mine)
                loss = self.objective(self.reader, rows) * len(rows)
                (loss * len(drawn) / len(self.rows)).backward()  # a row counts the same in a batch of any size
                summed += loss.detach()
            self.team.sum_gradients(self.parameters)
            nn.utils.clip_grad_norm_(self.parameters, _LARGEST_GRADIENT, foreach=True)
            self.optimiser.step()
        self.objective.end_epoch(self.team)
        mean = float(self.team.total(summed)) / len(self.rows)
        if not np.isfinite(mean):
            raise InputError(f"Training diverged in epoch {self.record.epoch + 1}. Lower the method's learning_rate.")
        return mean

    def _judge(self, given: Answer) -> dict[str, Any]:
        """Score the validation rows, and keep the weights if they are the best so far."""
        record, labels = self.record, self.reader.labels[self.validation]
        truth = nn.functional.one_hot(labels, given.probabilities.shape[1])
        brier = float((given.probabilities - truth).square().sum(1).mean())
        if len(labels) < _FEWEST_TO_JUDGE:
            record.best_epoch = record.improved = record.epoch
        elif brier < record.best_score:
            if brier < record.best_score - _PROGRESS:
                record.improved = record.epoch
            record.best_epoch, record.best_score = record.epoch, brier
            self.best = {name: tensor.to("cpu", copy=True) for name, tensor in self._changing().items()}
        accuracy = float((given.probabilities.argmax(1) == labels).float().mean())
        return {"validation_brier": brier, "validation_accuracy": accuracy} if len(labels) else {}

    def _changing(self) -> dict[str, Tensor]:
        frozen = {name for name, parameter in self.modules.named_parameters() if not parameter.requires_grad}
        return {name: tensor for name, tensor in self.modules.state_dict().items() if name not in frozen}

    def _snapshot(self) -> checkpoint.Snapshot:
        if self._finished():
            return checkpoint.Snapshot(asdict(self.record), {"now": self.best or self._changing()})
        moments = {str(place): state for place, state in self.optimiser.state_dict()["state"].items()}
        return checkpoint.Snapshot(asdict(self.record), {"now": self._changing(), "best": self.best, **moments})

    def _resume(self, file: Path) -> bool:
        snapshot = self.team.agree(checkpoint.read(file) if self.team.leads else None)
        if snapshot is None:
            return False
        self.record, self.best = Record(**snapshot.record), snapshot.sections.pop("best", {})
        self.modules.load_state_dict(snapshot.sections.pop("now"), strict=False)
        moments = {int(place): state for place, state in snapshot.sections.items()}
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})
        return True
