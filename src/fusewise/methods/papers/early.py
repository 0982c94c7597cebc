"""auto-CODES and its baselines: early fusion, through DialogueRNN where the rows are dialogues."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, ClassVar

import torch
from annotated_types import Interval
from torch import Tensor

from fusewise.errors import InputError
from fusewise.fusion.hgr import auto_codes_loss, shuffle_within_classes, soft_hgr_loss
from fusewise.fusion.losses import focal_loss
from fusewise.fusion.mixing import out_of_fold_alpha
from fusewise.methods.options import Count, Strength
from fusewise.methods.papers.batches import Batch, BatchLoader
from fusewise.methods.papers.method import GradientMethod
from fusewise.methods.papers.objective import Objective
from fusewise.methods.papers.trainer import Trainer
from fusewise.methods.training_set import TrainingSet
from fusewise.modalities.rows import Context
from fusewise.models.early import EarlyNetwork, HGRNetwork, MixedNetwork

_ALPHA_TOLERANCE = 0.01  # a change of alpha that ends the alternation


@dataclass(kw_only=True)
class EarlyMethod(GradientMethod):
    """A method that concatenates the modalities first, and can read each row in the context of its dialogue."""

    model: ClassVar[type[EarlyNetwork]] = EarlyNetwork
    hidden: Annotated[int, Interval(ge=0)] = 128
    context: bool = True

    def trainer(self, data: TrainingSet, seed: int) -> Trainer:
        """Its batches hold whole dialogues."""
        return Trainer(self, data, seed, self.context)

    def objective(self, trainer: Trainer) -> Objective:
        """The network has DialogueRNN if the rows have dialogues."""
        return Objective(self._network(trainer, trainer.rows), self.loss)

    def _network(self, trainer: Trainer, rows: Tensor, **config: Any) -> Any:
        return trainer.build(self.model, rows, **config, context=trainer.context is not None, **self.network_options())


@dataclass(kw_only=True)
class CrossEntropy(EarlyMethod):
    """Early fusion with cross-entropy. Padding never reaches the loss, so on dialogues it is MaskedNLL.

    Parameters
    ----------
    context : bool, default=True
        Use DialogueRNN if the table has a dialogue column.
    **options
        The training options of `GradientMethod`.
    """

    name = "cross-entropy"


@dataclass(kw_only=True)
class Focal(EarlyMethod):
    """Early fusion with the focal loss, which discounts the rows that it already gets right.

    Parameters
    ----------
    gamma : float, default=2
        How strongly; 0 gives cross-entropy.
    context : bool, default=True
        Use DialogueRNN if the table has a dialogue column.
    **options
        The training options of `GradientMethod`.
    """

    name = "focal"
    gamma: Strength = 2.0

    def loss(self, network: EarlyNetwork, batch: Batch) -> Tensor:
        """The focal loss."""
        return focal_loss(_scores(network, batch), batch.labels, gamma=self.gamma)


@dataclass(kw_only=True)
class SoftHGR(EarlyMethod):
    """Early fusion with the Soft-HGR loss: auto-CODES without its shuffled rows.

    Parameters
    ----------
    context : bool, default=True
        Use DialogueRNN if the table has a dialogue column.
    **options
        The training options of `GradientMethod`.
    """

    name = "soft-hgr"
    model = HGRNetwork

    def loss(self, network: HGRNetwork, batch: Batch) -> Tensor:
        """Eq. 20, negated."""
        return soft_hgr_loss(_scores(network, batch), batch.labels, network.prior)

    def objective(self, trainer: Trainer) -> Objective:
        """The network knows the classes' prior."""
        return self._objective_at(trainer, None, trainer.rows)

    def _objective_at(self, trainer: Trainer, alpha: float | None, rows: Tensor) -> "_Shuffled":
        network = self._network(trainer, rows, alpha=alpha)
        network.prior = _prior(trainer, rows)
        return _Shuffled(network, self.loss)


@dataclass(kw_only=True)
class AutoCODES(SoftHGR):
    """Soft-HGR on real rows and, with weight alpha, on rows whose modalities are shuffled within each class.

    Parameters
    ----------
    alpha : float, optional
        From 0 to 1. By default it is estimated out of fold.
    folds : int, default=3
        For that estimate.
    rounds : int, default=1
        The most updates of alpha.
    mix : bool, default=False
        Eq. 13: mix the answers of two trained networks, and not the two losses.
    context : bool, default=True
        Use DialogueRNN if the table has a dialogue column.
    **options
        The training options of `GradientMethod`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fusewise import FusionClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> views = {"sepal": X[:, :2], "petal": X[:, 2:]}
    >>> FusionClassifier(method=AutoCODES(alpha=0.5, epochs=5)).fit(views, y).predict(views)[:2]
    array([0, 0])
    """

    name = "auto-codes"
    alpha: Annotated[float, Interval(ge=0, le=1)] | None = None
    folds: Annotated[int, Interval(ge=2)] = 3
    rounds: Count = 1
    mix: bool = False

    def train(self, trainer: Trainer) -> tuple[Objective, dict[str, Any]]:
        """Estimate alpha unless it is given, then train on all the training rows.

        Between alpha 0 and 1, the real and the shuffled rows share one pass under Eq. 19, which does not call `loss`.
        """
        if self.mix and self.model is not HGRNetwork:
            raise InputError(f"mix=true mixes two built-in networks, so it cannot use {self.model.__name__}.")
        alphas = self._estimate_alpha(trainer) if self.alpha is None else [float(self.alpha)]
        if not self.mix:
            objective, history = self._train_at(trainer, alphas[-1], trainer.rows)
            return objective, history | {"alpha": alphas}
        joint, history = self._train_at(trainer, 0.0, trainer.rows)
        independent, second_history = self._train_at(trainer, 1.0, trainer.rows)
        return _Mixture(alphas[-1], joint, independent), history | {"alpha": alphas, "independent": second_history}

    def _train_at(
        self, trainer: Trainer, alpha: float, rows: Tensor, title: str = "Training"
    ) -> tuple["_Shuffled", dict[str, Any]]:
        objective = self._objective_at(trainer, alpha, rows)
        return objective, trainer.train(objective, rows, title)

    def _estimate_alpha(self, trainer: Trainer) -> list[float]:
        """Algorithm 1, from alpha = 0: train at alpha, then move it towards 0 or 1 as far as held-out rows bear out.

        The rows that trained the features would always favour the joint model, hence the folds.
        """
        folds, alphas = trainer.folds(self.folds), [0.0]
        if not folds or len(trainer.data.modalities) == 1:
            return alphas
        labels = trainer.loader.labels[torch.cat([held for _, held in folds])]
        prior = _prior(trainer, trainer.rows)

        @cache
        def out_of_fold(alpha: float) -> Tensor:
            parts = []
            for rows, held in folds:
                objective, _ = self._train_at(trainer, alpha, rows, "Estimating alpha")
                parts.append(trainer.probabilities(objective.network, held))
            return torch.cat(parts)

        for _ in range(1 if self.mix else self.rounds):
            alpha, step = alphas[-1], 0.0
            for end in (0.0, 1.0):
                share = out_of_fold_alpha(out_of_fold(alpha), out_of_fold(end), labels, prior)
                step += float(share) * (end - alpha)
            alphas.append(alpha + step)
            if abs(step) < _ALPHA_TOLERANCE:
                break
        return alphas


class _Shuffled(Objective):
    """Eq. 19. A shuffled row draws on all the training rows, and keeps its own place in its dialogue."""

    network: HGRNetwork

    def __init__(self, network: HGRNetwork, loss: Callable[[Any, Batch], Tensor]) -> None:
        super().__init__(network, loss)
        self.alpha = network.config["alpha"] or 0.0

    def start_epoch(self, rows: Tensor, labels: Tensor, generator: torch.Generator) -> None:
        modalities = len(self.network.standardisers)
        self.source = torch.arange(len(labels))[:, None].repeat(1, modalities)
        self.source[rows] = rows[shuffle_within_classes(labels[rows], modalities, generator)]

    def forward(self, loader: BatchLoader, rows: Tensor) -> Tensor:
        source = self.source[rows]
        if self.alpha in (0, 1):
            return self.loss(self.network, loader(rows, source if self.alpha else None))
        unshuffled = rows[:, None].expand_as(source)
        both = loader(rows.repeat(2), torch.cat([unshuffled, source]))  # one pass is quicker than two
        if both.context:
            shuffled = torch.arange(2 * len(rows)) >= len(rows)
            dialogue = 2 * both.context.dialogue + shuffled  # a shuffled copy is a dialogue of its own
            both = both._replace(context=Context(dialogue, both.context.speaker))
        real, recombined = _scores(self.network, both).chunk(2)
        return auto_codes_loss(real, recombined, both.labels[: len(rows)], self.network.prior, self.alpha)


class _Mixture(Objective):
    """Two trained objectives as one mixed network, so that fine-tuning serves both with the same encoders."""

    def __init__(self, alpha: float, joint: _Shuffled, independent: _Shuffled) -> None:
        shape = {key: value for key, value in joint.network.config.items() if key != "alpha"}
        with torch.device("meta"):
            network = MixedNetwork(alpha, shape)
        network.joint, network.independent = joint.network, independent.network
        super().__init__(network, joint.loss)
        self.parts = (1 - alpha, joint), (alpha, independent)

    def start_epoch(self, rows: Tensor, labels: Tensor, generator: torch.Generator) -> None:
        for _, part in self.parts:
            part.start_epoch(rows, labels, generator)

    def forward(self, loader: BatchLoader, rows: Tensor) -> Tensor:
        return torch.stack([weight * part(loader, rows) for weight, part in self.parts if weight]).sum()


def _prior(trainer: Trainer, rows: Tensor) -> Tensor:
    task = trainer.data.task.for_rows(trainer.data.y[rows.numpy()])
    return torch.from_numpy(task.prior[0])


def _scores(network: EarlyNetwork, batch: Batch) -> Tensor:
    return network.scores(batch.vectors, batch.present, batch.context)
