"""The base class of the methods that train a network by gradient descent."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor

from fusewise.encoders.runtime import plain_torch
from fusewise.errors import InputError
from fusewise.fusion.losses import fusion_loss, masked_cross_entropy
from fusewise.methods.base import Fit
from fusewise.methods.options import check_options
from fusewise.methods.papers.batches import Batch
from fusewise.methods.papers.objective import Objective
from fusewise.methods.papers.scores import calibrate_quantity, score_loss
from fusewise.methods.papers.trainer import Trainer, TrainingOptions
from fusewise.methods.scenarios import hold_out
from fusewise.methods.training_set import TrainingSet
from fusewise.models.network import Network
from fusewise.models.scores import has_classes


@dataclass(kw_only=True)
class GradientMethod(TrainingOptions):
    """A method that trains a PyTorch network, with early stopping, checkpoints and fine-tuning.

    A subclass sets `name` and `model`, and may write `loss`. Any further dataclass field is an option.
    It does only classification unless it sets `tasks` itself, whatever its parent does.

    Parameters
    ----------
    hidden : int, default=256
        Units in the hidden layer; 0 for none.
    dropout : float, default=0.5
    epochs : int, default=100
        The most that it trains for.
    batch_size : int, optional
        Rows, or dialogues. By default it grows with the data.
    learning_rate, weight_decay : float, default=0.002, 0.3
        Of AdamW.
    decay : float, default=1
        Multiplies the learning rate every ten epochs.
    patience : int or None, default=20
        Stop after so many epochs without progress. None runs them all.
    validation : float, default=0.1
        The share of the rows that is held out, to choose the best epoch and to calibrate prediction sets.
    checkpoint : path, optional
        A folder, from which an interrupted fit resumes.
    finetune_epochs : int, default=3
    finetune_batch_size : int, optional
    encoder_rate : float, optional
        The encoders' learning rate in fine-tuning.
    top_blocks : int, optional
        Fine-tune only the last so many blocks of each encoder.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fusewise import FusionClassifier
    >>> from fusewise.models import ConcatNetwork
    >>> class Smoothed(GradientMethod):
    ...     name = "smoothed"
    ...     model = ConcatNetwork
    ...
    ...     def loss(self, network, batch):
    ...         logits = network(batch.vectors, batch.present).logits
    ...         return torch.nn.functional.cross_entropy(logits, batch.labels, label_smoothing=0.1)
    >>> X, y = load_iris(return_X_y=True)
    >>> FusionClassifier(method=Smoothed(epochs=5)).fit(X, y).predict(X[:2])
    array([0, 0])
    """

    model: ClassVar[type[Network]]

    def __init_subclass__(cls, **options: Any) -> None:
        """`tasks` is not inherited, since a subclass's own loss or network may well assume classes."""
        super().__init_subclass__(**options)
        cls.tasks = vars(cls).get("tasks", GradientMethod.tasks)

    def loss(self, network: Any, batch: Batch) -> Tensor:
        """The loss to minimise.

        By default it is the cross-entropy of the network's answer, plus each modality's own if it gives `scores`.
        For a regression it is half the squared error, and for tags the sum of their binary cross-entropies.

        Parameters
        ----------
        network : an instance of `model`
        batch : Batch

        Returns
        -------
        Tensor
            The mean over the batch's rows, as a scalar.
        """
        output = network(batch.vectors, batch.present, batch.context)
        if not has_classes(batch.task):
            return score_loss(output, batch)
        logits = output.logits
        if logits is None:
            logits = output.probabilities.clamp(min=torch.finfo().tiny).log()
        if output.scores is None:
            return masked_cross_entropy(logits, batch.labels)
        return fusion_loss(logits, output.scores, batch.labels, batch.present)

    def network_options(self) -> dict[str, Any]:
        """What `model` is built with, besides `widths`, `classes`, `hidden` and `dropout`.

        Returns
        -------
        dict
            Keyword arguments. They are saved with the model, so they must be plain JSON or NumPy arrays.
        """
        return {}

    def objective(self, trainer: Trainer) -> Objective:
        """A new network with its loss. Override it if the loss must remember something between epochs."""
        if not (isinstance(self.model, type) and issubclass(self.model, Network)):
            raise InputError(f"{type(self).__name__} must set `model` to a subclass of fusewise.models.Network.")
        return Objective(trainer.build(self.model, **self.network_options()), self.loss)

    def train(self, trainer: Trainer) -> tuple[Objective, dict[str, Any]]:
        """Train on the frozen vectors. Returns the objective that fine-tuning continues, and the history.

        Override it if training has several stages.
        """
        objective = self.objective(trainer)
        return objective, trainer.train(objective)

    def trainer(self, data: TrainingSet, seed: int) -> Trainer:
        """The trainer of one fit, which has split the rows into training and validation."""
        return Trainer(self, data, seed, in_context=False)

    @plain_torch()
    def fit(self, data: TrainingSet, seed: int, finetune: bool) -> Fit:
        """Train the network, and then, with `finetune`, the encoders with it. See `Method.fit`."""
        check_options(self)
        trainer = self.trainer(data, seed)
        objective, history = self.train(trainer)
        if finetune:
            data, history["finetune"] = trainer.finetune(objective)
        model = objective.network.cpu().eval().requires_grad_(False)
        if data.task.continuous:
            model.quantity_calibration = calibrate_quantity(model, data, trainer.validation.numpy(), trainer.seed)
        held_out = hold_out(model, data, trainer.validation.numpy(), trainer.seed)
        return Fit(model, data, held_out, history)
