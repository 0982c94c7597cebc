"""auto-CODES and its baselines: early fusion, through DialogueRNN where the rows are dialogues."""

from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any

import torch
from torch import Tensor

from fusewise import fusion
from fusewise.methods.options import Count, Range, Strength
from fusewise.methods.papers.method import GradientMethod
from fusewise.methods.papers.objective import Objective
from fusewise.methods.papers.reader import Batch, Reader
from fusewise.methods.papers.trainer import Trainer
from fusewise.methods.training_set import TrainingSet
from fusewise.modalities.rows import Context
from fusewise.models.early import EarlyNetwork, HGRNetwork, MixedNetwork

_SETTLED = 0.01  # a change of alpha that ends the alternation


@dataclass(kw_only=True)
class EarlyMethod(GradientMethod):
    hidden: Annotated[int, Range(0)] = 128
    context: bool = True  # use DialogueRNN if the table has a dialogue column

    def trainer(self, data: TrainingSet, seed: int) -> Trainer:
        return Trainer(self, data, seed, self.context)


@dataclass(kw_only=True)
class CrossEntropy(EarlyMethod):
    """Padding never reaches the loss, so on dialogues it is MaskedNLL."""

    name = "cross-entropy"

    def objective(self, trainer: Trainer) -> Objective:
        return Objective(trainer.build(EarlyNetwork, context=trainer.context is not None), self._loss)

    def _loss(self, network: EarlyNetwork, batch: Batch) -> Tensor:
        return fusion.masked_cross_entropy(_scores(network, batch), batch.labels)


@dataclass(kw_only=True)
class Focal(CrossEntropy):
    """Cross-entropy that discounts the rows it already gets right."""

    name = "focal"
    gamma: Strength = 2.0

    def _loss(self, network: EarlyNetwork, batch: Batch) -> Tensor:
        return fusion.focal_loss(_scores(network, batch), batch.labels, gamma=self.gamma)


@dataclass(kw_only=True)
class SoftHGR(EarlyMethod):
    """auto-CODES without its shuffled rows."""

    name = "soft-hgr"

    def objective(self, trainer: Trainer) -> Objective:
        return _Shuffled(_hgr_network(trainer, None, trainer.rows))


@dataclass(kw_only=True)
class AutoCODES(EarlyMethod):
    """Soft-HGR on real rows and, with weight alpha, on rows whose modalities are shuffled within each class."""

    name = "auto-codes"
    alpha: Annotated[float, Range(0, 1)] | None = None  # None estimates it out of fold
    folds: Annotated[int, Range(2)] = 3
    rounds: Count = 1  # the most updates of alpha
    mix: bool = False  # Eq. 13: mix two trained models, and not the two losses

    def train(self, trainer: Trainer) -> tuple[Objective, dict[str, Any]]:
        alphas = self._alternate(trainer) if self.alpha is None else [float(self.alpha)]
        if not self.mix:
            objective, history = _train_at(trainer, alphas[-1], trainer.rows)
            return objective, history | {"alpha": alphas}
        (joint, history), (independent, second) = (_train_at(trainer, end, trainer.rows) for end in (0.0, 1.0))
        return _Pair(alphas[-1], joint, independent), history | {"alpha": alphas, "independent": second}

    def _alternate(self, trainer: Trainer) -> list[float]:
        """Algorithm 1, from alpha = 0: train at alpha, then move it towards 0 or 1 as far as held-out rows bear out.

        The rows that trained the features would always vouch for the joint model, hence the folds.
        """
        folds, alphas = trainer.folds(self.folds), [0.0]
        if not folds or len(trainer.data.modalities) == 1:
            return alphas
        labels = trainer.reader.labels[torch.cat([held for _, held in folds])]
        prior = _prior(trainer, trainer.rows)

        @cache
        def out_of_fold(alpha: float) -> Tensor:
            networks = ((_train_at(trainer, alpha, rows, "Estimating alpha")[0].network, held) for rows, held in folds)
            return torch.cat([trainer.probabilities(network, held) for network, held in networks])

        for _ in range(1 if self.mix else self.rounds):
            now = alphas[-1]
            pulls = {e: fusion.out_of_fold_alpha(out_of_fold(now), out_of_fold(e), labels, prior) for e in (0.0, 1.0)}
            alphas.append(now + sum(float(pull) * (end - now) for end, pull in pulls.items()))
            if abs(alphas[-1] - now) < _SETTLED:
                break
        return alphas


class _Shuffled(Objective):
    """Eq. 19. A shuffled row draws on all the training rows, and keeps its own place in its dialogue."""

    network: HGRNetwork

    def __init__(self, network: HGRNetwork) -> None:
        super().__init__(network, lambda own, batch: fusion.soft_hgr_loss(_scores(own, batch), batch.labels, own.prior))
        self.alpha = network.config["alpha"] or 0.0

    def start_epoch(self, rows: Tensor, labels: Tensor, generator: torch.Generator) -> None:
        modalities = len(self.network.standardisers)
        self.source = torch.arange(len(labels))[:, None].repeat(1, modalities)
        self.source[rows] = rows[fusion.shuffle_within_classes(labels[rows], modalities, generator)]

    def forward(self, reader: Reader, rows: Tensor) -> Tensor:
        source = self.source[rows]
        if self.alpha in (0, 1):
            return self.loss(self.network, reader(rows, source if self.alpha else None))
        both = reader(rows.repeat(2), torch.cat([rows[:, None].expand_as(source), source]))  # one pass is quicker
        if both.context:
            shuffled = torch.arange(2 * len(rows)) >= len(rows)
            both = both._replace(context=Context(2 * both.context.dialogue + shuffled, both.context.speaker))
        real, recombined = _scores(self.network, both).chunk(2)
        return fusion.auto_codes_loss(real, recombined, both.labels[: len(rows)], self.network.prior, self.alpha)


class _Pair(Objective):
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

    def forward(self, reader: Reader, rows: Tensor) -> Tensor:
        return torch.stack([weight * part(reader, rows) for weight, part in self.parts if weight]).sum()


def _train_at(
    trainer: Trainer, alpha: float, rows: Tensor, title: str = "Training"
) -> tuple[_Shuffled, dict[str, Any]]:
    objective = _Shuffled(_hgr_network(trainer, alpha, rows))
    return objective, trainer.train(objective, rows, title)


def _hgr_network(trainer: Trainer, alpha: float | None, rows: Tensor) -> HGRNetwork:
    network = trainer.build(HGRNetwork, rows, alpha=alpha, context=trainer.context is not None)
    network.prior = _prior(trainer, rows)
    return network


def _prior(trainer: Trainer, rows: Tensor) -> Tensor:
    return torch.from_numpy(trainer.data.task.for_rows(trainer.data.y[rows.numpy()]).prior[0])


def _scores(network: EarlyNetwork, batch: Batch) -> Tensor:
    return network.scores(batch.vectors, batch.present, batch.context)
