"""Predictive Dynamic Fusion as a layer with its loss, and the variants that its paper tries."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, get_args

import torch
from torch import Tensor, nn

from fusewise.errors import InputError, suggest
from fusewise.fusion.arguments import LABELS, LOGITS, PRESENT, Shaped, check, count, switch
from fusewise.fusion.certainty import CERTAINTIES
from fusewise.fusion.late import weighted_logits
from fusewise.fusion.losses import fusion_loss, masked_mean, modality_losses
from fusewise.fusion.pdf import Calibration, pdf_weights

Certainty = Literal["du", "mcp", "entropy", "evidence", "energy"]
Target = Literal["p_true", "loss"]
Distance = Literal["mse", "l1"]


class Fused(NamedTuple):
    """What `PredictiveFusion` gives for n rows, M modalities and C classes.

    Attributes
    ----------
    logits : Tensor of shape (n, C)
        The fused logits.
    weights : Tensor of shape (n, M)
    estimates : Tensor of shape (n, M)
        Each modality's predicted p_true, or its predicted loss.
    scores : Tensor of shape (n, M, C)
        Each modality's own logits.
    present : Tensor of shape (n, M), or None
    """

    logits: Tensor
    weights: Tensor
    estimates: Tensor
    scores: Tensor
    present: Tensor | None


class PredictiveFusion(nn.Module):
    """Weights each modality's logits by a confidence that it predicts from that modality's features.

    As in the authors' code, the predictors learn from the confidence loss alone, that loss never reaches
    the features, and calibration applies only in eval mode.

    Parameters
    ----------
    widths : sequence of int
        The width of each modality's features.
    mono, holo : bool, default=True
        Which terms make up Co-Belief (Table 2). With neither, calibration alone sets the weights.
    calibration : {"asymmetric", "relative", "absolute", "none"}
        Co-Belief is multiplied by min(1, RC), by RC, by the certainty itself (Table 7), or by nothing.
    certainty : {"du", "mcp", "entropy", "evidence", "energy"}
        The score that calibration compares (Table 4).
    target : {"p_true", "loss"}
        What the predictors estimate (Figure 4).
    distance : {"mse", "l1"}
        The confidence loss: squared as in Eq. 30, or absolute as in the authors' code.

    Examples
    --------
    >>> layer = PredictiveFusion([4, 3])
    >>> features, logits = [torch.ones(1, 4), torch.ones(1, 3)], torch.tensor([[[2.0, 0.0], [0.0, 1.0]]])
    >>> fused = layer(features, logits, present=torch.tensor([[True, False]]))
    >>> fused.weights
    tensor([[1., 0.]])
    >>> layer.loss(fused, labels=torch.tensor([0])).backward()
    """

    checks_inputs = True  # a loop that makes its own inputs may turn this off: reading values waits for a GPU

    def __init__(
        self,
        widths: Sequence[int],
        mono: bool = True,
        holo: bool = True,
        calibration: Calibration = "asymmetric",
        certainty: Certainty = "du",
        target: Target = "p_true",
        distance: Distance = "mse",
    ) -> None:
        super().__init__()
        for value, kind in (calibration, Calibration), (certainty, Certainty), (target, Target), (distance, Distance):
            if value not in get_args(kind):
                raise InputError(f"PDF has no variant {value!r}. {suggest(str(value), get_args(kind))}")
        if not isinstance(widths, Iterable) or not (widths := list(widths)):
            raise InputError(f"widths must list each modality's feature width, such as [768, 512], not {widths!r}.")
        for width in widths:
            count("Each width", width)
        switch("mono", mono)
        switch("holo", holo)
        self.mono, self.holo, self.calibration = mono, holo, calibration
        self.certainty, self.target, self.distance = certainty, target, distance
        # The authors stack three linear layers with nothing between them, which is one linear layer.
        self.predictors = nn.ModuleList(nn.Linear(width, 1) for width in widths)

    def forward(
        self, features: Sequence[Tensor], logits: Tensor, present: Tensor | None = None, calibrate: bool = True
    ) -> Fused:
        """Fuse the modalities' logits.

        Parameters
        ----------
        features : sequence of M tensors of shape (n, width)
            They must be finite, also where a modality is missing.
        logits : Tensor of shape (n, M, C)
            Each modality's own logits.
        present : Tensor of shape (n, M), optional
            False where a modality is missing.
        calibrate : bool, default=True
            False turns calibration off in eval mode too.

        Returns
        -------
        Fused
        """
        if self.checks_inputs:
            self._check_inputs(features, logits, present)
        raw = torch.cat([predict(own.detach()) for predict, own in zip(self.predictors, features, strict=True)], 1)
        if self.target == "p_true":
            estimates = confidence = raw.float().sigmoid()
        else:
            estimates = nn.functional.softplus(raw.float())
            confidence = (-estimates).exp()
        with torch.no_grad():
            weights = pdf_weights(
                confidence,
                logits.float(),
                present,
                mono=self.mono,
                holo=self.holo,
                calibration=self.calibration if calibrate and not self.training else "none",
                certainty=CERTAINTIES[self.certainty],
            )
        return Fused(weighted_logits(logits, weights, present), weights, estimates, logits, present)

    def loss(self, fused: Fused, labels: Tensor) -> Tensor:
        """Eq. 30 and 31: the fused and the unimodal cross-entropies, plus each predictor's error.

        Parameters
        ----------
        fused : Fused
            What `forward` gave.
        labels : Tensor of shape (n,)
            The indices of the true classes.

        Returns
        -------
        Tensor
            A scalar.
        """
        if not isinstance(fused, Fused):
            raise InputError(f"PredictiveFusion.loss takes all that the layer gave, not a {type(fused).__name__}.")
        if self.checks_inputs:
            given = {"logits": fused.scores, "labels": labels}
            check("PredictiveFusion.loss", given, {"logits": LOGITS, "labels": LABELS})
        losses = modality_losses(fused.scores.detach(), labels)
        target = (-losses).exp() if self.target == "p_true" else losses
        gap = fused.estimates - target
        errors = gap.square() if self.distance == "mse" else gap.abs()
        confidence_loss = masked_mean(errors, fused.present).sum()
        return fusion_loss(fused.logits, fused.scores, labels, fused.present) + confidence_loss

    def _check_inputs(self, features: Sequence[Tensor], logits: Tensor, present: Tensor | None) -> None:
        given = {f"features[{m}]": own for m, own in enumerate(features)}
        expected = {name: Shaped(f"n width{m}", numbers="floats") for m, name in enumerate(given)}
        given_too, expected_too = {"logits": logits, "present": present}, {"logits": LOGITS, "present": PRESENT}
        check("PredictiveFusion", given | given_too, expected | expected_too)
        widths, found = [predict.in_features for predict in self.predictors], [own.shape[1] for own in features]
        if found != widths or logits.shape[1] != len(widths):
            raise InputError(
                f"PredictiveFusion was made for {len(widths)} modalities of the widths {widths}, but the features "
                f"have the widths {found} and the logits (n, M, C) the shape {tuple(logits.shape)}."
            )
