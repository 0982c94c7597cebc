"""Predictive Dynamic Fusion and its baselines."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from fusewise.encoders.runtime import plain_torch
from fusewise.fusion.evidential import tmc_loss
from fusewise.fusion.late import weighted_logits
from fusewise.fusion.losses import fusion_loss, masked_cross_entropy, modality_losses
from fusewise.fusion.pdf import Calibration
from fusewise.fusion.predictive import Certainty, Distance, Target
from fusewise.fusion.quality import qmf_difficulty, qmf_ranking_loss, qmf_weights
from fusewise.fusion.routing import routing_cost
from fusewise.methods.options import Count, Strength
from fusewise.methods.papers.batches import Batch
from fusewise.methods.papers.distributed import ProcessGroup
from fusewise.methods.papers.method import GradientMethod
from fusewise.methods.papers.objective import Objective
from fusewise.methods.papers.trainer import Trainer
from fusewise.methods.training_set import TrainingSet
from fusewise.models.late import ConcatNetwork, DynMMNetwork, LateNetwork, PDFNetwork, QMFNetwork, TMCNetwork
from fusewise.models.network import Network

_GATE_FOLDS = 3  # DynMM's gate learns on one of so many folds


@dataclass(kw_only=True)
class PDF(GradientMethod):
    """Predictive Dynamic Fusion: each modality's logits, weighted by its calibrated Co-Belief.

    Parameters
    ----------
    mono, holo, calibration, certainty, target, distance
        The paper's variants, as for `fusewise.fusion.PredictiveFusion`.
    **options
        The training options of `GradientMethod`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fusewise import FusionClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> views = {"sepal": X[:, :2], "petal": X[:, 2:]}
    >>> FusionClassifier(method=PDF(holo=False, epochs=5)).fit(views, y).predict(views)[:2]
    array([0, 0])
    """

    name = "pdf"
    model = PDFNetwork
    mono: bool = True
    holo: bool = True
    calibration: Calibration = "asymmetric"
    certainty: Certainty = "du"
    target: Target = "p_true"
    distance: Distance = "mse"

    def network_options(self) -> dict[str, Any]:
        """The variant."""
        return {"variant": {name: getattr(self, name) for name in PDF.__annotations__}}

    def loss(self, network: PDFNetwork, batch: Batch) -> Tensor:
        """Eq. 30 and 31."""
        return network.fusion.loss(network.fuse(batch.vectors, batch.present), batch.labels)


@dataclass(kw_only=True)
class Late(GradientMethod):
    """Late fusion: the mean of the modalities' logits.

    Parameters
    ----------
    **options
        The training options of `GradientMethod`.
    """

    name = "late"
    model = LateNetwork
    tasks = ("classification", "regression", "multilabel")


@dataclass(kw_only=True)
class Concat(GradientMethod):
    """One linear layer on the modalities' concatenated features.

    Parameters
    ----------
    **options
        The training options of `GradientMethod`.
    """

    name = "concat"
    model = ConcatNetwork
    tasks = ("classification", "regression", "multilabel")


@dataclass(kw_only=True)
class TMC(GradientMethod):
    """Trusted Multi-view Classification: Dirichlet opinions, joined by Dempster's rule.

    Parameters
    ----------
    annealing_epochs : int, default=50
        Until the penalty on misleading evidence has its full weight.
    **options
        The training options of `GradientMethod`.
    """

    name = "tmc"
    model = TMCNetwork
    annealing_epochs: Count = 50

    def loss(self, network: TMCNetwork, batch: Batch, annealing: float = 1.0) -> Tensor:
        """The evidential loss, with its penalty weighted by `annealing`."""
        return tmc_loss(network.scores(batch.vectors, batch.present), batch.labels, batch.present, annealing)

    def objective(self, trainer: Trainer) -> Objective:
        """It counts the epochs, to give `loss` its `annealing`."""
        return _Annealed(super().objective(trainer).network, self)


class _Annealed(Objective):
    epochs_done: Tensor

    def __init__(self, network: Network, method: TMC) -> None:
        super().__init__(network, self._loss)
        self.method = method
        self.register_buffer("epochs_done", torch.zeros(()))

    def _loss(self, network: TMCNetwork, batch: Batch) -> Tensor:
        annealing = min(1, float(self.epochs_done) / self.method.annealing_epochs)
        return self.method.loss(network, batch, annealing)

    def end_epoch(self, processes: ProcessGroup) -> None:
        self.epochs_done += 1


@dataclass(kw_only=True)
class QMF(GradientMethod):
    """Quality-aware Multimodal Fusion: logits weighted by their energy, with the authors' settings for RGB-D scenes.

    Parameters
    ----------
    ranking : float, default=0.1
        The weight of the ranking loss.
    detach : bool, default=False
        Keep the fused loss from training the weights.
    **options
        The training options of `GradientMethod`.
    """

    name = "qmf"
    model = QMFNetwork
    ranking: Strength = 0.1
    detach: bool = False

    def loss(self, network: QMFNetwork, batch: Batch, history: "_LossHistory | None" = None) -> Tensor:
        """The cross-entropies, plus the ranking loss if a history of the rows' losses is given, which it adds to."""
        scores = network.scores(batch.vectors, batch.present)
        weights = qmf_weights(scores, batch.present)
        fused = weighted_logits(scores, weights.detach() if self.detach else weights)
        ranking: Tensor | float = 0.0
        if history is not None:
            history.latest[batch.rows] = modality_losses(scores.detach(), batch.labels) * batch.present
            ranking = qmf_ranking_loss(weights, history.difficulty[batch.rows], batch.present)
        return fusion_loss(fused, scores, batch.labels, batch.present) + self.ranking * ranking

    def objective(self, trainer: Trainer) -> Objective:
        """It keeps the `history` that `loss` takes."""
        return _LossHistory(super().objective(trainer).network, self, trainer.data.rows.present.shape)


class _LossHistory(Objective):
    """Remembers each row's losses, and ranks the rows by those of the epochs before."""

    summed: Tensor

    def __init__(self, network: Network, method: QMF, shape: tuple[int, ...]) -> None:
        super().__init__(network, lambda network, batch: method.loss(network, batch, self))
        self.register_buffer("summed", torch.zeros(shape))

    def start_epoch(self, rows: Tensor, labels: Tensor, generator: torch.Generator) -> None:
        self.latest, self.difficulty = torch.zeros_like(self.summed), torch.zeros_like(self.summed)
        self.difficulty[rows] = qmf_difficulty(self.summed[rows])

    def end_epoch(self, processes: ProcessGroup) -> None:
        self.summed += processes.sum(self.latest)


@dataclass(kw_only=True)
class DynMM(GradientMethod):
    """Dynamic Multimodal Fusion: a gate sends each row to one modality's expert, or to a costly joint one.

    Parameters
    ----------
    cost : float, default=0.1
        The penalty for sending a row to the expert that reads every modality.
    hard : bool, default=True
        Train with the hard choice that prediction makes, and not a soft mix.
    **options
        The training options of `GradientMethod`.
    """

    name = "dynmm"
    model: ClassVar[type[DynMMNetwork]] = DynMMNetwork
    cost: Strength = 0.1
    hard: bool = True

    def loss(self, network: DynMMNetwork, batch: Batch) -> Tensor:
        """The cross-entropy of the expert that the gate picks, plus its cost."""
        logits, available = network.experts(batch.vectors, batch.present)
        shares = network.route(batch.vectors, batch.present, available, self.hard)
        costs = shares.new_tensor([0] * len(batch.vectors) + [self.cost])
        cross_entropy = masked_cross_entropy(weighted_logits(logits, shares), batch.labels)
        return cross_entropy + routing_cost(shares, costs)

    def train(self, trainer: Trainer) -> tuple[Objective, dict[str, Any]]:
        """Experts rarely err on their training rows, so the gate learns on rows that draft experts have not seen."""
        folds = trainer.folds(_GATE_FOLDS)
        seen, unseen = folds[0] if folds else (trainer.rows, trainer.rows)
        draft, _ = self._train_experts(trainer, seen)
        draft.requires_grad_(False)
        draft.gate.requires_grad_(True)
        history = trainer.train(Objective(draft, self.loss), unseen, "Training the gate")
        network, history["experts"] = self._train_experts(trainer, trainer.rows)
        network.gate = draft.gate
        return Objective(network, self.loss), history

    def _train_experts(self, trainer: Trainer, rows: Tensor) -> tuple[DynMMNetwork, dict[str, Any]]:
        network = trainer.build(self.model, rows, **self.network_options())
        network.gate_is_trained = False
        history = trainer.train(Objective(network, self._expert_loss), rows, "Training the experts")
        network.gate_is_trained = True
        return network, history

    def _expert_loss(self, network: DynMMNetwork, batch: Batch) -> Tensor:
        logits, _ = network.experts(batch.vectors, batch.present)
        return fusion_loss(logits[:, -1], logits[:, :-1], batch.labels, batch.present)


@plain_torch()
def tune_encoders(data: TrainingSet, seed: int) -> tuple[TrainingSet, np.ndarray]:
    """Fine-tune the encoders under late fusion. Returns the rows as they now read them, and those never trained on."""
    method = Late()
    trainer = method.trainer(data, seed)
    objective, _ = method.train(trainer)
    tuned, history = trainer.finetune(objective)
    if not history.get("best_epoch"):  # no epoch beat the frozen encoders
        return data, np.arange(len(data))
    return tuned, trainer.validation.numpy()
