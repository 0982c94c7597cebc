"""Predictive Dynamic Fusion and its baselines."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fusewise import fusion
from fusewise.encoders.runtime import plain_torch
from fusewise.fusion.predictive import Calibration, Certainty, Distance, Target
from fusewise.methods.options import Count, Strength
from fusewise.methods.papers.method import GradientMethod
from fusewise.methods.papers.objective import Objective
from fusewise.methods.papers.reader import Batch
from fusewise.methods.papers.team import Team
from fusewise.methods.papers.trainer import Trainer
from fusewise.methods.training_set import TrainingSet
from fusewise.modalities.rows import Context
from fusewise.models.late import ConcatNetwork, DynMMNetwork, LateNetwork, PDFNetwork, QMFNetwork, TMCNetwork
from fusewise.models.network import Output


@dataclass(kw_only=True)
class PDF(GradientMethod):
    """Predictive Dynamic Fusion. `fusewise.fusion.PredictiveFusion` explains its own options."""

    name = "pdf"
    mono: bool = True
    holo: bool = True
    calibration: Calibration = "asymmetric"
    certainty: Certainty = "du"
    target: Target = "p_true"
    distance: Distance = "mse"

    def objective(self, trainer: Trainer) -> Objective:
        variant = {name: getattr(self, name) for name in PDF.__annotations__}
        return Objective(trainer.build(PDFNetwork, variant=variant), self._loss)

    def _loss(self, network: PDFNetwork, batch: Batch) -> Tensor:
        return network.fusion.loss(network.fuse(batch.vectors, batch.present), batch.labels)


@dataclass(kw_only=True)
class Late(GradientMethod):
    """The mean of the modalities' logits."""

    name = "late"

    def objective(self, trainer: Trainer) -> Objective:
        return Objective(trainer.build(LateNetwork), self._loss)

    def _loss(self, network: LateNetwork, batch: Batch) -> Tensor:
        scores = network.scores(batch.vectors, batch.present)
        fused = fusion.weighted_logits(scores, fusion.equal_weights(batch.present))
        return fusion.fusion_loss(fused, scores, batch.labels, batch.present)


@dataclass(kw_only=True)
class Concat(GradientMethod):
    """One linear classifier on the modalities' concatenated features."""

    name = "concat"

    def objective(self, trainer: Trainer) -> Objective:
        return Objective(trainer.build(ConcatNetwork), self._loss)

    def _loss(self, network: ConcatNetwork, batch: Batch) -> Tensor:
        return fusion.masked_cross_entropy(network.logits(batch.vectors, batch.present), batch.labels)


@dataclass(kw_only=True)
class TMC(GradientMethod):
    """Trusted Multi-view Classification."""

    name = "tmc"
    annealing_epochs: Count = 50  # until the penalty on misleading evidence has its full weight

    def objective(self, trainer: Trainer) -> Objective:
        return _Annealed(trainer.build(TMCNetwork), self.annealing_epochs)


class _Annealed(Objective):
    epochs_done: Tensor

    def __init__(self, network: TMCNetwork, epochs: int) -> None:
        super().__init__(network, self._loss)
        self.epochs = epochs
        self.register_buffer("epochs_done", torch.zeros(()))

    def _loss(self, network: TMCNetwork, batch: Batch) -> Tensor:
        annealing = min(1, float(self.epochs_done) / self.epochs)
        return fusion.tmc_loss(network.scores(batch.vectors, batch.present), batch.labels, batch.present, annealing)

    def end_epoch(self, team: Team) -> None:
        self.epochs_done += 1


@dataclass(kw_only=True)
class QMF(GradientMethod):
    """Quality-aware Multimodal Fusion, with the settings of its code for RGB-D scenes."""

    name = "qmf"
    ranking: Strength = 0.1  # the weight of the ranking loss
    detach: bool = False  # keep the fused loss from training the weights

    def objective(self, trainer: Trainer) -> Objective:
        return _Ranked(trainer.build(QMFNetwork), self, trainer.data.rows.present.shape)


class _Ranked(Objective):
    """Remembers each row's losses, and ranks the rows by those of the epochs before."""

    summed: Tensor

    def __init__(self, network: QMFNetwork, method: QMF, shape: tuple[int, ...]) -> None:
        super().__init__(network, self._loss)
        self.method = method
        self.register_buffer("summed", torch.zeros(shape))

    def start_epoch(self, rows: Tensor, labels: Tensor, generator: torch.Generator) -> None:
        self.latest, self.difficulty = torch.zeros_like(self.summed), torch.zeros_like(self.summed)
        self.difficulty[rows] = fusion.qmf_difficulty(self.summed[rows])

    def _loss(self, network: QMFNetwork, batch: Batch) -> Tensor:
        scores = network.scores(batch.vectors, batch.present)
        weights = fusion.qmf_weights(scores, batch.present)
        self.latest[batch.rows] = fusion.modality_losses(scores.detach(), batch.labels) * batch.present
        fused = fusion.weighted_logits(scores, weights.detach() if self.method.detach else weights)
        ranking = fusion.qmf_ranking_loss(weights, self.difficulty[batch.rows], batch.present)
        return fusion.fusion_loss(fused, scores, batch.labels, batch.present) + self.method.ranking * ranking

    def end_epoch(self, team: Team) -> None:
        self.summed += team.total(self.latest)


@dataclass(kw_only=True)
class DynMM(GradientMethod):
    """Dynamic Multimodal Fusion: a gate sends each row to one modality's expert, or to a costly joint one."""

    name = "dynmm"
    cost: Strength = 0.1  # of sending a row to the expert that reads every modality
    hard: bool = True  # train with the hard choice that prediction makes, and not a soft mix

    def train(self, trainer: Trainer) -> tuple[Objective, dict[str, Any]]:
        """Experts are all right on their own training rows, so the gate learns from a draft that missed some rows."""
        seen, unseen = next(iter(trainer.folds(3)), (trainer.rows, trainer.rows))
        draft, _ = self._experts(trainer, seen)
        draft.requires_grad_(False).gate.requires_grad_(True)
        history = trainer.train(Objective(draft, self._gated_loss), unseen, "Training the gate")
        network, history["experts"] = self._experts(trainer, trainer.rows)
        network.gate = draft.gate
        return Objective(network, self._gated_loss), history

    def _experts(self, trainer: Trainer, rows: Tensor) -> tuple[DynMMNetwork, dict[str, Any]]:
        ungated, network = trainer.build(_Ungated, rows), trainer.build(DynMMNetwork, rows)
        history = trainer.train(Objective(ungated, self._expert_loss), rows, "Training the experts")
        network.load_state_dict(ungated.state_dict())
        return network, history

    def _expert_loss(self, network: DynMMNetwork, batch: Batch) -> Tensor:
        logits, _ = network.experts(batch.vectors, batch.present)
        return fusion.fusion_loss(logits[:, -1], logits[:, :-1], batch.labels, batch.present)

    def _gated_loss(self, network: DynMMNetwork, batch: Batch) -> Tensor:
        logits, available = network.experts(batch.vectors, batch.present)
        shares = network.route(batch.vectors, batch.present, available, self.hard)
        costs = shares.new_tensor([0] * len(batch.vectors) + [self.cost])
        task = fusion.masked_cross_entropy(fusion.weighted_logits(logits, shares), batch.labels)
        return task + fusion.routing_cost(shares, costs)


class _Ungated(DynMMNetwork):
    """Judged by its joint expert, while the gate is still untrained."""

    def validate(self, vectors: list[Tensor], present: Tensor, context: Context | None = None) -> Output:
        return Output(self.experts(vectors, present)[0][:, -1].softmax(-1))


@plain_torch()
def tune_encoders(data: TrainingSet, seed: int) -> tuple[TrainingSet, np.ndarray]:
    """Fine-tune the encoders under late fusion. Returns the rows as they now read them, and those never trained on."""
    method = Late()
    trainer = method.trainer(data, seed)
    tuned, history = trainer.finetune(method.train(trainer)[0])
    return (tuned, trainer.validation.numpy()) if history.get("best_epoch") else (data, np.arange(len(data)))
