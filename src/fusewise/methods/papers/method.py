"""The road from rows to a fit that every method trained by gradient descent takes."""

from dataclasses import dataclass
from typing import Any

from fusewise.encoders.runtime import plain_torch
from fusewise.methods.base import Fit
from fusewise.methods.options import check_options
from fusewise.methods.papers.objective import Objective
from fusewise.methods.papers.trainer import Options, Trainer
from fusewise.methods.scenarios import hold_out
from fusewise.methods.training_set import TrainingSet


@dataclass(kw_only=True)
class GradientMethod(Options):
    """A subclass gives its `objective`, or overrides `train` if it has several stages."""

    def objective(self, trainer: Trainer) -> Objective:
        raise NotImplementedError

    def train(self, trainer: Trainer) -> tuple[Objective, dict[str, Any]]:
        """Train on the frozen vectors. Returns the objective that fine-tuning continues, and the history."""
        objective = self.objective(trainer)
        return objective, trainer.train(objective)

    def trainer(self, data: TrainingSet, seed: int) -> Trainer:
        return Trainer(self, data, seed, in_context=False)

    @plain_torch()
    def fit(self, data: TrainingSet, seed: int, finetune: bool) -> Fit:
        check_options(self)
        trainer = self.trainer(data, seed)
        objective, history = self.train(trainer)
        if finetune:
            data, history["finetune"] = trainer.finetune(objective)
        model = objective.network.cpu().eval().requires_grad_(False)
        return Fit(model, data, hold_out(model, data, trainer.validation.numpy(), trainer.seed), history)
